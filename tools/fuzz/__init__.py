"""Random, well-defined kernels, run at every level and compared. See `python -m tools.fuzz -h`."""
