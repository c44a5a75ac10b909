"""FPGA families and boards."""
