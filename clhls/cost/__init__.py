"""Delays, areas and memory timing: the one model that the compiler asks."""
