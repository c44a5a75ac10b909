// Calls a Verilog module as a function. Compile it with -l examples/library/gcd.xml.

ushort gcd(ushort a, ushort b);

__kernel void divisors(__global ushort *x, ushort y)
{
    x[get_global_id(0)] = gcd(x[get_global_id(0)], y);
}
