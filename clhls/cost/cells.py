"""The area of the plain parts that everything is made of: logic, counters and RAMs."""

from __future__ import annotations

from clhls.ir.objects import Storage
from clhls.target import Family, Resources

LUTRAM_WORDS = 16


def logic(family: Family, luts: float, ffs: float, lone_ffs: float = 0) -> Resources:
    """Logic with `ffs` flip-flops behind its LUTs and `lone_ffs` that have no LUT before them.

    In a family without LUT RAM, the iCE40, each of the latter takes a logic cell too.
    """
    return Resources(round(luts + (0 if family.has_lutram else lone_ffs)), round(ffs + lone_ffs))


def tally_area(family: Family, limit: int) -> Resources:
    bits = (limit - 1).bit_length()
    return (
        logic(family, 2 * limit - 1, limit) if limit <= 2 else logic(family, 2 * bits + 4, bits + 2)
    )


def bram_count(family: Family, width: int, words: int) -> int:
    return min(-(-words // depth) * -(-width // bits) for depth, bits in family.bram_shapes)


def rom_count(family: Family, width: int, entries: int) -> int:
    """The block RAMs of a table, which is padded with zeros to a power of two."""
    return bram_count(family, width, 1 << (entries - 1).bit_length())


def delay_area(family: Family, width: int, steps: int) -> Resources:
    """A circular buffer in block RAM, with its two addresses."""
    bits = (steps - 1).bit_length()
    return logic(family, 2 * bits, 2 * bits) + Resources(brams=bram_count(family, width, 1 << bits))


def lutram_luts(width: int, words: int) -> int:
    """A LUT RAM of 16 x 4 bits takes 6, and a read multiplexer about one for every two of them."""
    banks = -(-words // LUTRAM_WORDS)
    return banks * (6 * -(-width // 4) + 1) + width * (banks // 2)


def ram_area(family: Family, storage: Storage, width: int, words: int) -> Resources:
    """With one write port and one read port, whose data comes from a register."""
    match storage:
        case "bram":
            return Resources(brams=bram_count(family, width, words))
        case "lutram":
            return Resources(luts=lutram_luts(width, words), ffs=width)
        case "registers":
            return Resources(luts=width * (words // 2), ffs=width * (words + 1))
