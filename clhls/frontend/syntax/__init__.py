"""Text to a syntax tree: the preprocessor and the parser."""
