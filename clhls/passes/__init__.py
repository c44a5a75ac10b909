"""IR to IR, one file a pass. Their order is in `clhls.driver`."""
