"""Tiling: a nest runs a tile at a time, on lanes, from operands that are staged on chip."""
