// Stamps each frame with hours, minutes, seconds and frames.
kernel void timecode(global uint *stamps, int rate, int frame, int second, int minute, int n)
{
    int hour = 0;
    for (int i = 0; i < n; i++) {
        stamps[i] = hour << 24 | minute << 16 | second << 8 | frame;
        if (++frame == rate) {
            frame = 0;
            if (++second == 60) {
                second = 0;
                if (++minute == 60) {
                    minute = 0;
                    hour++;
                }
            }
        }
    }
}
