"""clhls as an OpenCL 1.2 platform: an installable client driver, and stand-ins for Intel's tools.

`library.c` runs in the host program. It passes each call, unread, to a `server` process of its own,
which holds every object and asks the library for the bytes behind the pointers.
"""
