"""Endpoints: components that join a stream to pins.

Each has a `stream`, which is `In` if the endpoint takes elements and `Out` if it gives them. `lost`
is high for a cycle when an element comes too late or finds no room. The other members are pins.
"""
