"""Unrolls the short loops through a small array, so that the array becomes registers.

A filter's delay line and a cipher's state are such arrays. All of one can then be read and written
in a cycle. Unrolling keeps the order of everything, so it is always legal.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from clhls.analysis.affine import Affine
from clhls.ir.kernel import Kernel, Rewrite
from clhls.ir.nodes import (
    Access,
    Carried,
    Const,
    Loop,
    Node,
    Op,
    Store,
    accesses_by_memory,
    cone,
    walk,
)
from clhls.ir.objects import Memory
from clhls.nests.outline import loops_in, tidied
from clhls.nests.restrictions import left_alone
from clhls.nests.unrolling import copies
from clhls.passes.loops.unroll import unroll_fully
from clhls.passes.memory.promote import has_one_user, promote


def in_registers(kernel: Kernel) -> list[Kernel]:
    """For the arrays that a long loop stores to, with notes that name them.

    In a second kernel the loops that only load stay loops, and pick among the registers. That one
    may fit where a multiplier for each element would not.
    """
    if not (arrays := _arrays(kernel)):
        return []
    affine, fixed = Affine(kernel.body), left_alone(kernel)
    loops: set[Loop] = set()
    storing: set[Loop] = set()
    freed = []
    for memory, sites in arrays.items():
        own, stores = _indexing(sites, affine), [x for x in sites if isinstance(x, Store)]
        if own and fixed.isdisjoint(own) and not all(own >= {*affine.nest(x)} for x in stores):
            loops |= own
            storing |= _indexing(stores, affine)
            freed.append(memory)
    choices = [loops, *[storing] * (storing != loops)] if freed else []
    return [flat for each in choices if (flat := _promoted(kernel, each, freed))]


def _promoted(kernel: Kernel, loops: set[Loop], freed: list[Memory]) -> Kernel | None:
    flat = tidied(promote(tidied(unroll_fully(kernel, also=loops))))
    if not _arrays(flat).keys().isdisjoint(freed):
        return None
    names = ", ".join(f"'{each.name}'" for each in freed)
    rewrite = Rewrite(freed[0].span, f"keeps {names} in registers, by unrolling short loops")
    return replace(flat, notes=replace(flat.notes, rewrites=(*flat.notes.rewrites, rewrite)))


def _arrays(kernel: Kernel) -> dict[Memory, list[Access]]:
    found = accesses_by_memory(walk(kernel.body)).items()
    return {x: sites for x, sites in found if has_one_user(kernel, x) and not x.reuse_distance}


def _indexing(sites: Sequence[Access], affine: Affine) -> set[Loop]:
    """The loops to unroll for every offset to be a constant. Empty if no short loops will do."""
    sources: set[Node] = cone(each.offset for each in sites)
    if not all(isinstance(each, Op | Const | Carried) for each in sources):
        return set()
    moving = {affine.nest(each)[-1] for each in sources if isinstance(each, Carried)}
    loops = set(loops_in(walk(moving)))
    outermost = (each for each in moving if loops.isdisjoint(affine.nest(each)))
    return loops if all(map(copies, outermost)) else set()
