"""Passes that count, unroll, fuse and flatten loops."""
