"""AXI4 ports, the interconnect and the control registers."""
