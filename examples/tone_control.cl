// A stereo low-pass filter with no PC attached. With a Digilent Pmod I2S2 on an iCEBreaker:
//
//   clhls build examples/tone_control.cl --target icebreaker \
//       --io line_out=i2s:pins=pmod0.1..4 --io line_in=i2s:pins=pmod0.7..10

#pragma OPENCL EXTENSION cl_intel_channels : enable

channel short2 line_in __attribute__((io("line_in")));
channel short2 line_out __attribute__((io("line_out")));

__attribute__((autorun, max_global_work_dim(0)))
__kernel void tone_control()
{
    int2 sum = 0;
    while (1) {
        sum += convert_int2(read_channel_intel(line_in)) - (sum >> 3);
        write_channel_intel(line_out, convert_short2(sum >> 3));
    }
}
