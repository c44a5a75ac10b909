// Yosys can drop a multiplier from a sum of products on the iCE40.
__kernel void products(__global const ushort *restrict x, __global uint *restrict y,
                       ushort a, ushort b, int n) {
  ushort previous = 0;
  for (int i = 0; i < n; i++) {
    ushort sample = x[i];
    y[i] = (uint)sample * a + (uint)previous * b;
    previous = sample;
  }
}
