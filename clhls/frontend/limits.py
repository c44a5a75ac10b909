"""Limits on the input, each far above real use. docs/reference/language.md lists them."""

SOURCE_CHARACTERS = 2 << 20
"""In the source and everything that it includes."""
TOKENS = 250_000
"""In the source and its headers, and again after preprocessing."""
INCLUDE_DEPTH = 64
INCLUDES = 10_000
EXPANDED_TOKENS = 400_000
"""That macros take as arguments or produce."""
NESTING = 256
"""Of brackets, of macro calls and of types."""
TREE_DEPTH = 2_000
"""Of operators and statements: each term of a sum and each `else if` is a level."""
OBJECT_BYTES = 16 << 20
TABLE_BYTES = 64 << 20
"""Of all the variables whose contents are worked out at compile time."""
VALUE_SCALARS = 16_384
"""In a struct that is copied, passed or sent whole."""
OPERATIONS = 150_000
"""In a program, with every call inlined."""
INTEGER_BITS = 2_048
COMPUTE_UNITS = 1_024
CHANNELS = 16_384
"""In one array."""
ERRORS = 20
"""After this many, the compiler stops."""
