"""The saved program: a file of plain data, whose schemas every later release must read.

It holds the program's tokens, its options and its target. OpenCL C changes less than any IR, so
a later compiler can still plan them. The manifest is kept too, for a board that was flashed.
"""
