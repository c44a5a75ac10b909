"""Plans the load-store units of global memory."""
