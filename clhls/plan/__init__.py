"""The Plan, which holds every decision about the hardware, and its verifier."""
