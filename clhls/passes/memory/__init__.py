"""Passes on loads, stores and on-chip arrays."""
