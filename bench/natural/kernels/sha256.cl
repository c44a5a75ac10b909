// SHA-256's compression function over whole blocks. The round constants are passed in.
#define ROR(x, n) ((x) >> (n) | (x) << (32 - (n)))
kernel void sha256(global const uint *words, constant uint *k, global uint *state, int blocks)
{
    for (int block = 0; block < blocks; block++) {
        global uint *s = state + 8 * block;
        uint a = s[0], b = s[1], c = s[2], d = s[3], e = s[4], f = s[5], g = s[6], h = s[7];
        uint w[16] = {0};
        for (int t = 0; t < 64; t++) {
            uint s0 = ROR(w[1], 7) ^ ROR(w[1], 18) ^ w[1] >> 3;
            uint s1 = ROR(w[14], 17) ^ ROR(w[14], 19) ^ w[14] >> 10;
            uint word = t < 16 ? words[16 * block + t] : w[0] + s0 + w[9] + s1;
            for (int i = 0; i < 15; i++)
                w[i] = w[i + 1];
            w[15] = word;
            uint t1 = h + (ROR(e, 6) ^ ROR(e, 11) ^ ROR(e, 25)) + (e & f ^ ~e & g) + k[t] + word;
            uint t2 = (ROR(a, 2) ^ ROR(a, 13) ^ ROR(a, 22)) + (a & b ^ a & c ^ b & c);
            h = g, g = f, f = e, e = d + t1;
            d = c, c = b, b = a, a = t1 + t2;
        }
        s[0] += a, s[1] += b, s[2] += c, s[3] += d, s[4] += e, s[5] += f, s[6] += g, s[7] += h;
    }
}
