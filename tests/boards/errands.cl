#pragma OPENCL EXTENSION cl_intel_channels : enable

channel ushort questions __attribute__((io("questions")));
channel uint4 answers __attribute__((io("answers")));

__kernel void add(__global const int *restrict a, __global const int *restrict b,
                  __global int *restrict c, int n) {
  for (int i = 0; i < n; i++)
    c[i] = a[i] + b[i];
}

__kernel void sum(__global const int *restrict a, __global int *restrict total, int n) {
  int s = 0;
  for (int i = 0; i < n; i++)
    s += a[i];
  total[0] += s;
}

__kernel void answer(int n) {
  for (int i = 0; i < n; i++) {
    uint x = read_channel_intel(questions);
    write_channel_intel(answers, (uint4)(x, i, ~x, x << 16));
  }
}
