"""Queues, counters and arbiters, and the controllers made of them."""
