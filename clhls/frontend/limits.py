"""Limits on the input, each far above real use. docs/language.md lists them."""

SOURCE_CHARACTERS = 2 << 20
"""In the source and everything that it includes."""
INCLUDE_DEPTH = 64
INCLUDES = 10_000
EXPANDED_TOKENS = 500_000
"""That macros take as arguments or produce."""
BRACKET_DEPTH = 256
TREE_DEPTH = 2_000
"""Of operators and statements: each term of a sum and each `else if` is a level."""
OBJECT_BYTES = 16 << 20
VALUE_SCALARS = 16_384
"""In a struct that is copied, passed or sent whole."""
OPERATIONS = 150_000
"""In a program, with every call inlined."""
COMPUTE_UNITS = 1_024
ERRORS = 20
"""After this many, the compiler stops."""
