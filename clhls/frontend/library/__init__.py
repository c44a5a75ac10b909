"""The built-in functions (OpenCL C 6.12) and those of Intel's dialect.

Each module has a table from names to handlers. A handler checks a call's arguments and gives a
typed expression, usually an `Intrinsic` that holds the function's lowering.
"""
