"""What is known of one integer value: a range, and some of its bits."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple


class Fact(NamedTuple):
    """The value is in `low..high`, modulo 2**width. `low` is negative only if that crosses 0."""

    width: int
    low: int
    high: int
    zeros: int
    ones: int

    @property
    def unknown(self) -> int:
        """A mask of the bits that are not known."""
        return mask(self.width) & ~(self.zeros | self.ones)

    @property
    def possible(self) -> int:
        """A mask of the bits that may be 1."""
        return mask(self.width) & ~self.zeros

    @property
    def unsigned(self) -> tuple[int, int]:
        return (self.low, self.high) if self.low >= 0 else (self.ones, self.possible)

    @property
    def signed(self) -> tuple[int, int]:
        half = 1 << self.width - 1
        if self.low >= half:
            return self.low - 2 * half, self.high - 2 * half
        return (
            (self.low, self.high) if -half <= self.low and self.high < half else (-half, half - 1)
        )

    def bounds(self, signed: bool) -> tuple[int, int]:
        return self.signed if signed else self.unsigned

    @property
    def unsigned_bits(self) -> int:
        """The width from which zero extension gives the value back."""
        return max(self.unsigned[1].bit_length(), 1)

    @property
    def signed_bits(self) -> int:
        """The width from which sign extension gives the value back."""
        low, high = self.signed
        return max(~low, high, 0).bit_length() + 1

    @property
    def trailing_zeros(self) -> int:
        return trailing_ones(self.zeros)

    @property
    def trailing_known(self) -> int:
        return trailing_ones(self.zeros | self.ones)

    @lru_cache(maxsize=1 << 12)  # noqa: B019
    def join(self, other: Fact) -> Fact:
        """What holds of a value that is either."""
        hulls = [
            (min(a[0], b[0]), max(a[1], b[1]))
            for a, b in ((self.unsigned, other.unsigned), (self.signed, other.signed))
        ]
        hulls.append((min(self.low, other.low), max(self.high, other.high)))
        low, high = min(hulls, key=lambda hull: hull[1] - hull[0])
        return fact(self.width, low, high, self.zeros & other.zeros, self.ones & other.ones)

    @lru_cache(maxsize=1 << 12)  # noqa: B019
    def meet(self, other: Fact) -> Fact:
        """What holds of a value that is both. If none can be, anything will do."""
        ranges = [
            (max(a[0], b[0]), min(a[1], b[1]))
            for a, b in ((self.unsigned, other.unsigned), (self.signed, other.signed))
        ]
        ranges += [(self.low, self.high), (other.low, other.high)]
        low, high = min(ranges, key=lambda each: each[1] - each[0])
        zeros, ones = self.zeros | other.zeros, self.ones | other.ones
        return self if low > high or zeros & ones else fact(self.width, low, high, zeros, ones)

    def covers(self, other: Fact) -> bool:
        if self.zeros & ~other.zeros or self.ones & ~other.ones:
            return False
        room = (self.high - self.low) - (other.high - other.low)
        by_bits_alone = self.low == self.ones and self.high == self.possible
        return by_bits_alone or (other.low - self.low) & mask(self.width) <= room


def mask(bits: int) -> int:
    return (1 << bits) - 1


def trailing_ones(value: int) -> int:
    return (value ^ value + 1).bit_length() - 1


@lru_cache(maxsize=1 << 14)
def fact(width: int, low: int, high: int, zeros: int = 0, ones: int = 0) -> Fact:
    """The range and the bits, each tightened by the other."""
    size = 1 << width
    zeros, ones = zeros & size - 1, ones & size - 1
    possible = size - 1 & ~zeros
    low, high = low % size, low % size + high - low
    if high >= size:
        low, high = low - size, high - size
        if high - low < possible - ones and ones <= high and low + size <= possible:
            return Fact(width, low, high, zeros, ones)
        if high - low < size and ones > high:
            low, high = low + size, size - 1
        elif high - low < size and low + size > possible:
            low = 0
        else:
            low, high = 0, size - 1
    low, high = max(low, ones), min(high, possible)
    common = size - (1 << (low ^ high).bit_length())
    if low > high or common & (low & zeros | ~low & ones):
        return Fact(width, ones, possible, zeros, ones)
    return Fact(width, low, high, zeros | common & ~low, ones | common & low)


@lru_cache(maxsize=1 << 12)
def of_bits(width: int, zeros: int = 0, ones: int = 0) -> Fact:
    zeros, ones = zeros & mask(width), ones & mask(width)
    return Fact(width, ones, mask(width) & ~zeros, zeros, ones)


def exactly(width: int, value: int) -> Fact:
    return of_bits(width, ~value, value)
