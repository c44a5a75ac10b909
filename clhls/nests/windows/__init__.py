"""Sliding windows: each element is loaded once, and line buffers keep it for its neighbours."""
