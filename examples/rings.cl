// Draws moving rings on a monitor, a pixel at a time, with no frame buffer:
//
//   clhls build examples/rings.cl --target ulx3s-85f --io screen=dvi

#pragma OPENCL EXTENSION cl_intel_channels : enable

#ifndef WIDTH
#define WIDTH 640
#define HEIGHT 480
#endif

channel uint screen __attribute__((io("screen")));

__attribute__((autorun, max_global_work_dim(0)))
__kernel void rings()
{
    for (uchar frame = 0;; frame++)
        for (short y = -HEIGHT / 2; y < HEIGHT / 2; y++)
            for (short x = -WIDTH / 2; x < WIDTH / 2; x++) {
                uchar red = ((x * x + y * y) >> 5) - frame, green = x ^ y, blue = frame + y;
                write_channel_intel(screen, red << 16 | green << 8 | blue);
            }
}
