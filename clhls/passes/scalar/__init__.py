"""Passes on values and operators."""
