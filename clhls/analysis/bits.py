"""Which bits of each value are known, and which are needed."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

from clhls.analysis.counted import hands_back
from clhls.analysis.facts import Fact, mask, trailing_ones
from clhls.analysis.ranges import Ranges
from clhls.ir.nodes import Access, Carried, Check, Const, Effect, Loop, Node, Op, Result, walk
from clhls.ir.objects import Space
from clhls.ir.opcodes import Opcode


class Window(NamedTuple):
    """The bits `low` up to `high` of a value. The others are constants, or are not needed."""

    low: int
    high: int
    signed: bool = False
    """The bits above are copies of the highest one instead."""

    @property
    def width(self) -> int:
        return self.high - self.low

    @property
    def mask(self) -> int:
        return mask(self.high) & ~mask(self.low)


@lru_cache(maxsize=1 << 14)
def _window(known: Fact, demand: int) -> Window:
    needed = demand & known.unknown
    if not needed:
        return Window(0, 0)
    low, top = trailing_ones(~needed), known.signed_bits
    return Window(min(low, top - 1), min(needed.bit_length(), top), needed >> top != 0)


def _persistent_values(nodes: list[Node]) -> dict[Node, list[Node]]:
    """The carried values and results that hand one variable through a nest.

    They get one window, so that the scheduler can still keep them in one register.
    """
    persistent: dict[Node, list[Node]] = {}
    for loop in (node for node in nodes if isinstance(node, Loop)):
        for carried in (each for each in loop.carried if hands_back(each, loop)):
            members = persistent.setdefault(carried.init, [carried.init])
            for node in carried, carried.init.args[1]:
                members.append(node)
                persistent[node] = members
    return persistent


class Demands:
    """What each value must compute, working back from the effects."""

    def __init__(self, body: list[Node]) -> None:
        self.ranges = Ranges(body)
        self._demands: dict[Node, int] = defaultdict(int)
        nodes = list(walk(body))
        self.persistent = _persistent_values(nodes)
        order = {node: k for k, node in enumerate(nodes)}
        heap = sorted(-k for k, node in enumerate(nodes) if isinstance(node, Effect))
        queued = set(heap)
        while heap:
            queued.remove(heap[0])
            for arg, demand in self._operand_demands(nodes[-heapq.heappop(heap)]):
                for each in (
                    self.persistent.get(arg, (arg,)) if demand & ~self._demands[arg] else ()
                ):
                    self._demands[each] |= demand
                    if isinstance(each, Op | Carried | Result) and -order[each] not in queued:
                        queued.add(-order[each])
                        heapq.heappush(heap, -order[each])

    def window(self, node: Node) -> Window:
        known = self.ranges[node]
        if node in self.persistent:
            known = reduce(Fact.join, (self.ranges[each] for each in self.persistent[node]))
        return _window(known, self._demands[node])

    def needed(self, node: Node) -> int:
        """A mask of the bits of the node's window that must be right."""
        window = self.window(node)
        return (self._demands[node] | window.signed << window.high >> 1) & window.mask

    def can_fault(self, check: Check) -> bool:
        size_bytes = check.memory.size_bytes
        if size_bytes is None or check.memory.argument is not None:
            return True
        return self.ranges.given(check.args[1], check).unsigned[1] + check.size_bytes > size_bytes

    def offset_bits(self, access: Access) -> int:
        """An access to on-chip memory that is not within bounds has faulted already."""
        size_bytes = access.memory.size_bytes
        if size_bytes is None or access.memory.space is Space.GLOBAL:
            return access.offset.width
        return max((size_bytes - 1).bit_length(), 1)

    def repeats_bits(self, loop: Loop) -> int:
        assert loop.repeats
        return self.ranges.given(loop.repeats, loop).unsigned_bits

    def compared(self, op: Op) -> Window:
        """The bits of both operands that decide a comparison, and whether the top one is a sign."""
        x, y = (self.ranges[arg] for arg in op.args)
        unsigned, signed = max(x.unsigned_bits, y.unsigned_bits), max(x.signed_bits, y.signed_bits)
        by_sign = op.code is Opcode.SLT and unsigned == x.width
        high = signed if by_sign else min(unsigned, signed)
        low = trailing_ones(x.zeros & y.zeros | x.ones & y.ones)
        if op.code is not Opcode.EQ:
            # x < y is decided above any low bits in which x is at least y.
            low = trailing_ones(x.ones | y.zeros)
        return Window(min(low, high - 1), high, by_sign)

    def shifted(self, op: Op) -> Window:
        """The bits of its operand that a shift to the right by a variable count uses."""
        x, count = (self.ranges[arg] for arg in op.args)
        signed = op.code is Opcode.ASHR and x.unsigned_bits == x.width
        high = self.window(op).high
        reach = min(x.signed_bits if signed else x.unsigned_bits, high + count.unsigned[1])
        return Window(0, max(high, reach), signed)

    def _operand_demands(self, node: Node) -> Iterator[tuple[Node, int]]:
        demands = [mask(arg.width) for arg in node.args]
        match node:
            case Op() if needed := self.needed(node):
                demands = self._through(node, needed) or demands
            case Op():
                return
            case Carried() | Result():
                demands = [self.needed(node)] * 2
            case Check() if not self.can_fault(node):
                return
            case Access():
                demands[1] = mask(self.offset_bits(node))
            case Loop() if node.repeats:
                demands[2] = mask(self.repeats_bits(node))
        for arg, demand in zip(node.args, demands, strict=True):
            yield arg, demand & mask(arg.width)

    def _through(self, op: Op, needed: int) -> list[int] | None:
        """What each operand must give; None if it is everything."""
        below = mask(needed.bit_length())
        match op.code, op.args, op.attr:
            case Opcode.ADD | Opcode.SUB, _, _:
                return [below, below]
            case Opcode.MUL, [x, y], _:
                return [below >> self.ranges[other].trailing_zeros for other in (y, x)]
            case Opcode.AND, [_, Const(value=value)], _:
                return [needed & value, needed]
            case Opcode.AND | Opcode.OR | Opcode.XOR | Opcode.NOT | Opcode.REG | Opcode.ZEXT, _, _:
                return [needed] * len(op.args)
            case Opcode.SELECT, _, _:
                return [1, needed, needed]
            case Opcode.SHL, [_, count], _:
                return [needed >> count.value if isinstance(count, Const) else below, -1]
            case Opcode.LSHR, [_, Const(value=count)], _:
                return [needed << count, -1]
            case Opcode.ASHR, [x, Const(value=count)], _:
                return [_with_sign(needed << count, x.width), -1]
            case Opcode.LSHR | Opcode.ASHR, _, _:
                return [self.shifted(op).mask, -1]
            case Opcode.EQ | Opcode.ULT | Opcode.SLT, _, _:
                return [self.compared(op).mask] * 2
            case Opcode.SLICE, _, int(low):
                return [needed << low]
            case Opcode.SEXT, [x], _:
                return [_with_sign(needed, x.width)]
            case Opcode.CONCAT, parts, _:
                demands = []
                for part in parts:
                    demands.append(needed)
                    needed >>= part.width
                return demands
            case Opcode.PARITY, _, tuple(masks):
                return [reduce(or_, (m for k, m in enumerate(masks) if needed >> k & 1))]
        return None


def _with_sign(needed: int, width: int) -> int:
    return needed | (needed >> width != 0) << width - 1
