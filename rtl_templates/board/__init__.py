"""What a design needs on a board: memory controllers and the host link."""
