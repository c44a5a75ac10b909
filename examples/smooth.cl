// A moving average, in two forms for a signal that is larger than the device's memory.
// smooth.py runs both.

#define WINDOW 8

short average(short window[WINDOW], short sample)
{
    int sum = sample;
    #pragma unroll
    for (int k = WINDOW - 1; k > 0; k--)
        sum += window[k] = window[k - 1];
    window[0] = sample;
    return sum >> 3;
}

// One launch: the host streams the signal through, and global memory is not used.
__kernel void smooth_stream(
    __attribute__((intel_host_accessible, blocking)) read_only pipe short samples,
    __attribute__((intel_host_accessible, blocking)) write_only pipe short smoothed, int count)
{
    short window[WINDOW] = {0};
    for (int i = 0; i < count; i++) {
        short sample;
        read_pipe(samples, &sample);
        short mean = average(window, sample);
        write_pipe(smoothed, &mean);
    }
}

// One launch for each chunk. `samples` begins with the WINDOW - 1 that came before the chunk.
__kernel void smooth_chunk(__global const short *restrict samples,
                           __global short *restrict smoothed, int count)
{
    short window[WINDOW] = {0};
    for (int i = 1 - WINDOW; i < count; i++) {
        short mean = average(window, samples[i + WINDOW - 1]);
        if (i >= 0)
            smoothed[i] = mean;
    }
}
