"""A compiler from OpenCL C to pipelined FPGA hardware."""
