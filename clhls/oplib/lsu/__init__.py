"""Load and store units, put together from their parts for a given pattern of accesses."""
