"""Plans on-chip memories and their ports."""
