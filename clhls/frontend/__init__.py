"""OpenCL C source to IR. No pycparser node leaves this package."""
