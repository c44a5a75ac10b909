"""Gives every buffer that may have one a write-back cache, so small that its words conflict."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import inf
from unittest.mock import patch

from clhls.nests import optimise, small_launches, variants, write_back


@contextmanager
def tiny_caches(words: int) -> Iterator[None]:
    """For a program that is built with `-O3`. Its loops get only the rewrites of `-O2`."""
    always = {"_SIZES": (words,), "_GAIN": 0, "_LOSS": inf, "may_come_back": lambda *_: True}
    narrow = partial(variants.variants, widely=False)
    with (
        patch.multiple(write_back, **always),
        patch.object(small_launches, "_unbounded", lambda *_: []),
        patch.object(optimise, "variants", lambda kernel, prices, widely: narrow(kernel, prices)),
    ):
        yield
