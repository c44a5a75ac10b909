// The Adler-32 checksum, continued from its last value.
kernel void adler(global const uchar *data, global uint *sum, int n)
{
    uint a = *sum & 0xffff, b = *sum >> 16;
    for (int i = 0; i < n; i++) {
        a += data[i];
        if (a >= 65521)
            a -= 65521;
        b += a;
        if (b >= 65521)
            b -= 65521;
    }
    *sum = b << 16 | a;
}
