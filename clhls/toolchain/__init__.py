"""Yosys, nextpnr, the C++ compiler and programmers, and their cache."""
