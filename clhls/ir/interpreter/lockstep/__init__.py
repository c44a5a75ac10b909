"""Runs thousands of work-items at once, with each value a NumPy array that has a lane for each.

The order of work-items cannot affect a launch that has no fault, data race or use of uninitialised
data. So such a launch may run in lockstep. The checks here are cautious, and word no message: if
one trips, the buffers are restored and the launch runs again one item at a time.
"""
