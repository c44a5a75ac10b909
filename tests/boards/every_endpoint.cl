// A stream for each kind of endpoint. With SCREEN there is video, and a kernel for a host.
#pragma OPENCL EXTENSION cl_intel_channels : enable

#define STREAM(type, name) channel type name __attribute__((io(#name)));
#define AUTORUN __attribute__((autorun, max_global_work_dim(0))) kernel void
#define RELAY(type, from, to) \
  STREAM(type, from) STREAM(type, to) \
  AUTORUN relay_##to() { for (;;) write_channel_intel(to, read_channel_intel(from)); }

#ifdef SCREEN
STREAM(uchar, screen)
AUTORUN draw() { for (uchar shade = 0;; shade++) write_channel_intel(screen, shade); }
kernel void greet(global int *p) { printf("%d\n", *p); }
#else
RELAY(uchar, keys, lamps)
RELAY(uchar, typed, echoed)
RELAY(short, line_in, line_out)
RELAY(ushort, sampled, converted)
RELAY(uchar, levels, dimmed)
RELAY(uchar, lost, hummed)
STREAM(uchar, count)
AUTORUN counter() { for (uchar n = 0;; n++) write_channel_intel(count, n); }
#endif
