"""From a simulator's or a board's counters to a profile: where the cycles went, and why."""
