"""Kernels as a textbook has them, at each level, on boards with their own memories."""
