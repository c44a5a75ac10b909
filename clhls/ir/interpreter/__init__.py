"""Runs the IR, by translating it to Python."""
