"""The one loop that refines the decisions about a program, until it is right, fast and fits."""
