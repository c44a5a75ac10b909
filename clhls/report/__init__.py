"""What the Plan says, for people and for programs."""
