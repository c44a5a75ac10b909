"""The Amaranth components that generated hardware is made of."""
