ushort gcd(ushort a, ushort b)
{
    while (b) {
        ushort rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}
