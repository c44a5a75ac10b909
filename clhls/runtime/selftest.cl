// Every word gets a pattern that depends on all the bits of its address.

uint pattern(uint index, uint seed)
{
    uint x = index + seed;
    x ^= x << 13;
    x ^= x >> 17;
    return x ^ x << 5;
}

kernel void fill(global uint *words, uint count, uint seed)
{
    for (uint i = 0; i < count; i++)
        words[i] = pattern(i, seed);
}

// Gives how many words are wrong, the first of them, and the bits that were ever wrong.
kernel void compare(global const uint *restrict words, uint count, uint seed,
                    global uint4 *restrict found)
{
    uint wrong = 0, first = 0, bits = 0;
    for (uint i = 0; i < count; i++) {
        uint difference = words[i] ^ pattern(i, seed);
        if (difference && !bits) first = i;
        wrong += difference != 0;
        bits |= difference;
    }
    *found = (uint4)(wrong, first, bits, 0);
}
