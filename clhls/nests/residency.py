"""Keeps whole buffers on chip for a launch, where the part that the kernel can reach is small.

That part is copied in at the start. At the end only the words that were stored are written back,
so no byte changes that the source would have left alone. The bounds checks stay with the buffer.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import gcd

from clhls.analysis.ordering import exposes, hands_over, publishes
from clhls.analysis.ranges import Ranges
from clhls.ir.kernel import Kept, Kernel, Rewrite
from clhls.ir.kinds import is_global
from clhls.ir.nodes import (
    TRUE,
    Access,
    Const,
    Fence,
    Load,
    Node,
    Op,
    Store,
    accesses_by_memory,
    const,
    walk,
)
from clhls.ir.objects import BUFFER_ALIGN_BYTES, LoopHints, Memory, MemoryHints, Space, Task
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.ir.semantics import bits_for
from clhls.nests.counters import positions
from clhls.nests.restrictions import is_ordinary
from clhls.nests.selections import select_loaded

_WIDEST_WORD_BYTES = 8


@dataclass(frozen=True)
class Resident:
    """The part of a buffer that the kernel can reach."""

    memory: Memory
    sites: Sequence[Access]
    start_bytes: int
    words: int
    word_bytes: int
    is_lean: bool = False
    """Its loads take turns at one RAM, where they would have had a replica each."""

    @property
    def size_bytes(self) -> int:
        return self.words * self.word_bytes

    @property
    def is_written(self) -> bool:
        return any(isinstance(each, Store) for each in self.sites)


def global_sites(kernel: Kernel) -> dict[Memory, list[Access]]:
    return accesses_by_memory(filter(is_global, walk(kernel.body)))


def word_bytes(sites: Sequence[Access]) -> int:
    return gcd(_WIDEST_WORD_BYTES, *(gcd(x.size_bytes, x.align_bytes) for x in sites))


def own_buffers(kernel: Kernel) -> dict[Memory, list[Access]]:
    """Those that the kernel loads from, and has to itself."""
    nodes = list(walk(kernel.body))
    if any(isinstance(node, Fence) for node in nodes):
        return {}
    signals = [node for node in nodes if hands_over(node)]
    return {
        memory: accesses
        for memory, accesses in global_sites(kernel).items()
        if all(is_ordinary(x) and (isinstance(x, Load) or x.args[3] is TRUE) for x in accesses)
        and any(isinstance(each, Load) for each in accesses)
        and not any(exposes(each, memory) or publishes(each, memory) for each in signals)
    }


def bounded_buffers(kernel: Kernel, most_bytes: int) -> list[Resident]:
    own = own_buffers(kernel)
    ranges = Ranges(kernel.body if own else [])
    found = (reach(memory, accesses, ranges) for memory, accesses in own.items())
    return [each for each in found if 0 < each.size_bytes <= most_bytes]


def reach(memory: Memory, sites: list[Access], ranges: Ranges) -> Resident:
    """An offset below 0 would be a fault."""
    bounds = [ranges.given(each.offset, each).signed for each in sites]
    start = max(min(low for low, _ in bounds), 0) // BUFFER_ALIGN_BYTES * BUFFER_ALIGN_BYTES
    end = max(high + each.size_bytes for (_, high), each in zip(bounds, sites, strict=True))
    end = min(end, memory.declared_bytes or memory.size_bytes or end)
    return Resident(memory, sites, start, (end - start) // word_bytes(sites), word_bytes(sites))


def keep_on_chip(kernel: Kernel, residents: Sequence[Resident]) -> Kernel:
    mover = Mover(residents)
    for each in residents:
        mover.copy_in(each, TRUE, _last(each))
    mover.body(select_loaded(kernel, mover.residents).body)
    for each in (x for x in residents if x.is_written):
        mover.write_back(each, TRUE, _last(each))
    return replace(kernel, body=mover.b.body)


def describe(kernel: Kernel, residents: Sequence[Resident]) -> Rewrite:
    def reason(each: Resident) -> str:
        back = ", and what was stored is written back at the end" * each.is_written
        return f"the kernel can reach no more of it than this{back}"

    names = ", ".join(f"'{each.memory.name}'" for each in residents)
    kept = tuple(Kept(each.memory.name, each.size_bytes, reason(each)) for each in residents)
    return Rewrite(kernel.span, f"keeps {names} on chip for the whole launch", kept=kept)


class Mover(Rewriter):
    """Turns the accesses to some buffers into accesses to their copies."""

    def __init__(self, residents: Sequence[Resident]) -> None:
        super().__init__()
        self.residents = {each.memory: each for each in residents}
        self._copies = {x.memory: _array(x, "", x.word_bytes) for x in residents}
        self._stored = {x.memory: _array(x, " stored", 1) for x in residents if x.is_written}
        """A byte for each word, which is 1 once the kernel has stored to it."""

    def is_copy(self, memory: Memory) -> bool:
        return memory in self._copies.values()

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Access) or node.memory not in self.residents:
            return super().node(node)
        b, resident = self.b, self.residents[node.memory]
        pred, offset, *rest = self.args(node)
        offset = b.sub(offset, resident.start_bytes)
        if isinstance(node, Store):
            word = self._divided(offset, resident.word_bytes)
            words = node.size_bytes // resident.word_bytes
            ones = const(8 * words, int.from_bytes(b"\x01" * words))
            b.store(pred, self._stored[node.memory], word, ones)
        return self.copy(replace(node, memory=self._copies[node.memory]), [pred, offset, *rest])

    def _divided(self, offset: Node, word_bytes: int) -> Node:
        """Term by term where it can be, so that the analyses still see a polynomial."""
        b, bits = self.b, word_bytes.bit_length() - 1
        match offset:
            case Op(code=Opcode.SHL, args=[x, Const(value=count)]) if count >= bits:
                return b.shl(x, count - bits)
            case Op(code=Opcode.MUL, args=[x, Const(signed=factor)]) if factor % word_bytes == 0:
                return b.mul(x, factor // word_bytes)
            case Op(code=Opcode.ADD, args=[x, Const(signed=term)]) if term % word_bytes == 0:
                return b.add(self._divided(x, word_bytes), term // word_bytes)
            case Op(
                code=Opcode.ADD, args=[x, Op(code=Opcode.SHL, args=[_, Const() as count]) as y]
            ):
                if count.value >= bits:
                    return b.add(self._divided(x, word_bytes), self._divided(y, word_bytes))
        return b.ashr(offset, bits)

    def copy_in(self, resident: Resident, pred: Node, last: Node, lanes: int = 1) -> None:
        """Moves `lanes` words in each of `last + 1` iterations, as `write_back` does."""
        b, memory, size = self.b, resident.memory, resident.word_bytes * lanes
        b.span = resident.sites[0].span
        hints = LoopHints(origin="generated", task=Task("copy in", memory.name))
        with positions(b, pred, hints, last) as at:
            offset = b.mul(at.count, size)
            source = b.add(offset, resident.start_bytes)
            value = b.load(TRUE, memory, source, 8 * size, align_bytes=size)
            b.store(TRUE, self._copies[memory], offset, value, align_bytes=size)
            if resident.is_written:
                flags = b.mul(at.count, lanes)
                b.store(TRUE, self._stored[memory], flags, const(8 * lanes, 0), align_bytes=lanes)

    def write_back(self, resident: Resident, pred: Node, last: Node, lanes: int = 1) -> None:
        b, memory, size = self.b, resident.memory, resident.word_bytes
        b.span = next(each for each in resident.sites if isinstance(each, Store)).span
        hints = LoopHints(origin="generated", task=Task("write back", memory.name))
        with positions(b, pred, hints, last) as at:
            start, wide = b.mul(at.count, lanes * size), lanes * size
            first = b.mul(at.count, lanes)
            flags = b.load(TRUE, self._stored[memory], first, 8 * lanes, align_bytes=lanes)
            words = b.load(TRUE, self._copies[memory], start, 8 * wide, align_bytes=wide)
            for k in range(lanes):
                offset = b.add(start, resident.start_bytes + k * size)
                value, align = b.slice(words, 8 * size * k, 8 * size), gcd(wide, k * size)
                b.store(b.slice(flags, 8 * k), memory, offset, value, align_bytes=align)


def _last(resident: Resident) -> Node:
    return const(bits_for(resident.words), resident.words - 1)


def _array(resident: Resident, suffix: str, word_bytes: int) -> Memory:
    return Memory(
        name=resident.memory.name + suffix,
        space=Space.PRIVATE,
        size_bytes=resident.words * word_bytes,
        element_bytes=word_bytes,
        span=resident.memory.span,
        hints=MemoryHints(banks=1, max_replicas=1) if resident.is_lean else MemoryHints(),
    )
