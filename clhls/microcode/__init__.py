"""Turns a kernel that is too large for hardware of its own into a program and a small datapath."""
