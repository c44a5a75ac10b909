"""Checks and measures the arithmetic of `clhls.arith`. Run `python -m tools.numerics --help`."""
