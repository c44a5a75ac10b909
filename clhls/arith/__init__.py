"""Float, divide and math operators, written once as integer IR."""
