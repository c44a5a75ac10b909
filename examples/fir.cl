// A low-pass filter that takes one sample in each cycle. The unrolled loops become a shift
// register, a row of constant multipliers and an adder tree.
//
//   clhls run examples/fir.cl samples=range:4096 filtered=zeros:4096 count=4096

#define TAPS 15

// A Hamming-windowed sinc with its cut-off at a tenth of the sample rate. The taps sum to 1024.
__constant short taps[TAPS] = {-4, -4, 0, 22, 69, 133, 190, 212, 190, 133, 69, 22, 0, -4, -4};

__kernel void fir(__global const short *restrict samples, __global int *restrict filtered,
                  int count)
{
    short window[TAPS] = {0};
    for (int i = 0; i < count; i++) {
        #pragma unroll
        for (int k = TAPS - 1; k > 0; k--)
            window[k] = window[k - 1];
        window[0] = samples[i];

        int sum = 0;
        #pragma unroll
        for (int k = 0; k < TAPS; k++)
            sum += taps[k] * window[k];
        filtered[i] = sum >> 10;
    }
}
