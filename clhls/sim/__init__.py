"""The simulators and their memory models."""
