"""Plan to Amaranth. It builds, and decides nothing."""
