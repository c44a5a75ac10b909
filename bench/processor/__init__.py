"""A soft processor, VexRiscv, that runs the benchmark's kernels as C."""
