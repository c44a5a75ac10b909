"""Devices, buffers and launches, over the back ends that run a program."""
