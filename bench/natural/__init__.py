"""Twenty loops as a C programmer first writes them, each against its ideal cycles."""
