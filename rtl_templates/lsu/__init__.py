"""Load, store and atomic units."""
