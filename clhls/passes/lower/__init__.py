"""Passes that bring the IR down to what the scheduler takes."""
