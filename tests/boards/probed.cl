#pragma OPENCL EXTENSION cl_intel_channels : enable

channel int numbers __attribute__((depth(4)));

__kernel void tell(int n, float x) {
  for (int i = 0; i < n; i++) {
    printf("%d: ", i);
    if (i % 4 != 3)
      printf("%.2f %lx", x, (ulong)i << 33 | 5);
    printf("\n");
  }
}

__kernel void give(int n) {
  for (int i = 0; i < n; i++)
    write_channel_intel(numbers, i);
}

__kernel void take(__global int *out, int n) {
  for (int i = 0; i < n; i++)
    out[i] = read_channel_intel(numbers);
}

__kernel void fill(__global int *out, int n) {
  for (int i = 0; i < n; i++)
    out[i] = i;
}
