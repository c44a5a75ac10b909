/* Makefiles for Intel's FPGA SDK test that this file is here. The system's is the real one. */

#pragma GCC system_header
#include_next <CL/opencl.h>
#include <CL/cl_ext_intelfpga.h>
