"""Shares operators among the operations that have time to wait for them."""
