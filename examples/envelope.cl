// A streaming block with no host and no memory: it follows the peaks of a signal, and lets them
// decay. envelope.py places it in an Amaranth design.

#pragma OPENCL EXTENSION cl_intel_channels : enable

channel short audio __attribute__((io("audio")));
channel ushort level __attribute__((io("level")));

__attribute__((autorun, max_global_work_dim(0)))
__kernel void follow()
{
    ushort peak = 0;
    while (1) {
        ushort magnitude = abs(read_channel_intel(audio));
        ushort decayed = peak - (peak >> 4);
        peak = max(magnitude, decayed);
        write_channel_intel(level, peak);
    }
}
