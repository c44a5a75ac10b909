// CRC-16/CCITT, a bit at a time.
kernel void crc16(global const uchar *data, global ushort *result, int n)
{
    ushort crc = 0xffff;
    for (int i = 0; i < n; i++) {
        crc ^= data[i] << 8;
        for (int bit = 0; bit < 8; bit++)
            crc = crc & 0x8000 ? crc << 1 ^ 0x1021 : crc << 1;
    }
    *result = crc;
}
