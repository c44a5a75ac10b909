"""Flattens networks that are linear over GF(2), such as a CRC's, into PARITY operations.

They are made of XOR, wiring, constant shifts and masks, linear tables, and selects whose arms
differ by a constant. It finds most after `narrow`, which leaves tests of single bits as wiring.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import xor
from typing import NamedTuple

from clhls.analysis.recurrences import recurrences
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Carried, Const, Loop, Node, Op, const, walk
from clhls.ir.opcodes import Opcode
from clhls.passes.loops.iterations import IterationCopier
from clhls.passes.scalar.dead_code import dead_code

_LINEAR = {
    *(Opcode.XOR, Opcode.NOT, Opcode.AND, Opcode.OR, Opcode.SELECT, Opcode.TABLE),
    *(Opcode.SLICE, Opcode.CONCAT, Opcode.ZEXT, Opcode.SEXT),
    *(Opcode.SHL, Opcode.LSHR, Opcode.ASHR, Opcode.EQ, Opcode.PARITY),
}
_MASKS = {Opcode.AND, Opcode.OR}
_TABLE_DEPTH = 6
_LUT_INPUTS = 4
_MOST_INPUTS = 1024
_WIDEST_TREE = 64
"""A wider XOR is made of several, so that a register can come between them."""
_MOST_GROWTH = 8
"""How many times larger a network may get for a shorter recurrence."""

Bit = frozenset[int]
"""The XOR of numbered source bits. Number 0 is the constant 1."""
_ZERO: Bit = frozenset()
_ONE: Bit = frozenset({0})


class _Linear(NamedTuple):
    bits: list[Bit]
    depth: int = 0
    """Of two-input gates, in the network as it is written."""
    gates: int = 0
    """Along its dearest path."""


def parity(kernel: Kernel) -> Kernel:
    return dead_code(_Flattener(kernel).run(kernel)) if _may_gain(kernel) else kernel


def may_be_linear(nodes: Iterable[Node]) -> bool:
    """Whether they have only the kinds of operation that a linear network is made of."""
    return all(x.code in _LINEAR if isinstance(x, Op) else isinstance(x, Carried) for x in nodes)


def _may_gain(kernel: Kernel) -> bool:
    """Whether some network may be over two gates deep. Most kernels have none."""
    depths: dict[Node, int] = {}
    for op in walk(kernel.body):
        if not isinstance(op, Op) or op.code not in _LINEAR:
            continue
        if op.code is Opcode.TABLE and isinstance(op.attr, tuple) and _is_linear(op.attr):
            return True
        deepest = max(depths.get(arg, 0) for arg in op.args)
        if op.code in (Opcode.XOR, Opcode.PARITY) or _flips(op):
            depths[op] = deepest + _depth(op, 1)
        elif deepest and (op.code not in _MASKS or any(isinstance(a, Const) for a in op.args)):
            depths[op] = deepest
    return max(depths.values(), default=0) > 2


class _Flattener(IterationCopier):
    """Copies networks as they are, and flattens a value when something else first uses it."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self._cycles = recurrences(kernel.body)
        self._sources: list[tuple[Node, int]] = [(const(1, 1), 0)]
        self._forms: dict[Node, _Linear] = {}
        self._unsettled: set[Node] = set()

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, Op):
            return super().node(node)
        starts = node.code in (Opcode.XOR, Opcode.TABLE, Opcode.PARITY) or _flips(node)
        goes_on = any(arg in self._forms and self._forms[arg].depth for arg in node.args)
        form = self._through(node, levels=4) if starts or goes_on else None
        if form is None:
            return super().node(node)
        self._forms[node] = form
        self._unsettled.add(node)
        return self.copy(node, [self.new.get(arg, arg) for arg in node.args])

    def loop(self, loop: Loop) -> None:
        for result in loop.results:
            self.value(result.skipped)
        super().loop(loop)

    def value(self, node: Node) -> Node:
        if node in self._unsettled:
            self._unsettled.remove(node)
            if self._is_better_flat(node):
                self.bind(node, self._flat(node))
            if node not in self._cycles:
                self._forms[node] = self._source(node)
        return super().value(node)

    def _source(self, node: Node) -> _Linear:
        first = len(self._sources)
        self._sources += [(node, k) for k in range(node.width)]
        return _Linear([frozenset({first + k}) for k in range(node.width)])

    def _form(self, node: Node, levels: int) -> _Linear:
        if node not in self._forms:
            if isinstance(node, Const):
                return _Linear([_ONE if node.value >> k & 1 else _ZERO for k in range(node.width)])
            form = self._through(node, levels - 1) if isinstance(node, Op) and levels else None
            self._forms[node] = form or self._source(node)
        return self._forms[node]

    def _through(self, op: Op, levels: int) -> _Linear | None:
        """The operation's bits, if it is linear. Looks `levels` deep into unexplored operands."""
        if op.code not in _LINEAR:
            return None
        args = [self._form(arg, levels) for arg in op.args]
        bits = _bits(op, [arg.bits for arg in args])
        if bits is None or max(map(len, bits)) > _MOST_INPUTS:
            return None
        gates = _gates(op, [arg.bits for arg in args])
        depth = max(arg.depth for arg in args) + _depth(op, gates)
        return _Linear(bits, depth, max(arg.gates for arg in args) + gates)

    def _is_better_flat(self, node: Node) -> bool:
        bits, depth, gates = self._forms[node]
        luts = sum(
            -(-(len(bit - _ONE) - 1) // (_LUT_INPUTS - 1)) for bit in set(bits) if bit - _ONE
        )
        # Synthesis packs about two gates of a chain into each LUT.
        shallower = 2 * _levels(bits) < depth
        if node in self._cycles and shallower:
            return luts <= _MOST_GROWTH * gates
        return depth > 2 and luts <= gates // (1 if shallower else 2)

    def _flat(self, node: Node) -> Node:
        """One PARITY; or two, if taking the rest apart makes the recurrence shorter."""
        bits, cycle = self._forms[node].bits, self._cycles.get(node)
        fed_back = {
            number
            for number in _ZERO.union(*bits)
            if cycle and self._cycles.get(self._sources[number][0]) is cycle
        }
        near, far = [bit & fed_back for bit in bits], [bit - fed_back for bit in bits]
        if not fed_back or _levels(near, extra=1) >= _levels(bits):
            return self._parity(bits)
        rest = Node(width=node.width)
        self.new[rest] = self._parity(far)
        return self._parity([p | q for p, q in zip(near, self._source(rest).bits, strict=True)])

    def _parity(self, bits: Sequence[Bit]) -> Node:
        b, numbers = self.b, sorted(_ZERO.union(*bits) - _ONE)
        if max(map(len, bits)) > _WIDEST_TREE:
            low = frozenset(numbers[: len(numbers) // 2])
            return b.xor(*map(self._parity, ([x & low for x in bits], [x - low for x in bits])))
        inverted = const(len(bits), sum((0 in bit) << k for k, bit in enumerate(bits)))
        if not numbers:
            return inverted
        spans: dict[Node, list[int]] = defaultdict(list)
        for number in numbers:
            spans[self._sources[number][0]].append(number)
        parts: list[Node] = []
        places: dict[int, int] = {}
        start = 0
        for source, used in spans.items():
            width = used[-1] - used[0] + 1
            parts.append(b.slice(self.new.get(source, source), self._sources[used[0]][1], width))
            places |= {number: start + number - used[0] for number in used}
            start += width
        masks = tuple(sum(1 << places[number] for number in bit - _ONE) for bit in bits)
        return b.xor(b.op(Opcode.PARITY, len(bits), [b.concat(*parts)], masks), inverted)


def _flips(op: Op) -> bool:
    """Whether the operation may choose to invert some bits, as in `c ? x ^ k : x`."""
    arms = op.args[1:] if op.code is Opcode.SELECT else []
    return any(isinstance(arm, Op) and arm.code in (Opcode.NOT, Opcode.XOR) for arm in arms)


def _bits(op: Op, args: list[list[Bit]]) -> list[Bit] | None:
    match op.code, args, op.attr:
        case Opcode.XOR, [x, y], _:
            return [p ^ q for p, q in zip(x, y, strict=True)]
        case Opcode.NOT, [x], _:
            return [bit ^ _ONE for bit in x]
        case Opcode.AND | Opcode.OR, [x, y], _:
            neutral = _ONE if op.code is Opcode.AND else _ZERO
            pairs = [(p, q) if q <= _ONE else (q, p) for p, q in zip(x, y, strict=True)]
            if all(q <= _ONE for _, q in pairs):
                return [p if q == neutral else q for p, q in pairs]
        case Opcode.SELECT, [[condition], x, y], _:
            if all(p ^ q <= _ONE for p, q in zip(x, y, strict=True)):
                return [q if p == q else q ^ condition for p, q in zip(x, y, strict=True)]
        case Opcode.TABLE, [index], tuple(entries):
            return _table_bits(entries, index, op.width)
        case Opcode.PARITY, [x], tuple(masks):
            picks = ([bit for k, bit in enumerate(x) if mask >> k & 1] for mask in masks)
            return [reduce(xor, each, _ZERO) for each in picks]
        case Opcode.EQ, [x, y], _:
            differences = {p ^ q for p, q in zip(x, y, strict=True)} - {_ZERO}
            return [differences.pop() ^ _ONE] if len(differences) == 1 else None
        case Opcode.SHL | Opcode.LSHR | Opcode.ASHR, [x, _], _ if isinstance(op.args[1], Const):
            count = min(op.args[1].value, op.width)
            fill = [x[-1] if op.code is Opcode.ASHR else _ZERO] * count
            return (fill + x)[: op.width] if op.code is Opcode.SHL else x[count:] + fill
        case Opcode.SLICE, [x], int(low):
            return x[low : low + op.width]
        case Opcode.CONCAT, parts, _:
            return [bit for part in parts for bit in part]
        case Opcode.ZEXT | Opcode.SEXT, [x], _:
            return x + [x[-1] if op.code is Opcode.SEXT else _ZERO] * (op.width - len(x))
    return None


def _is_linear(table: tuple[int, ...]) -> bool:
    return all(e == table[k & k - 1] ^ table[k & -k] ^ table[0] for k, e in enumerate(table))


def _table_bits(entries: tuple[int, ...], index: list[Bit], width: int) -> list[Bit] | None:
    if len(entries) != 1 << len(index) or not _is_linear(entries):
        return None
    columns = [(_ONE, entries[0])]
    columns += [(bit, entries[1 << k] ^ entries[0]) for k, bit in enumerate(index)]
    return [
        reduce(xor, (bit for bit, word in columns if word >> k & 1), _ZERO) for k in range(width)
    ]


def _depth(op: Op, gates: int) -> int:
    """In two-input gates, of a linear operation that has so many."""
    if op.code is Opcode.PARITY and isinstance(op.attr, tuple):
        return max(mask.bit_count() - 1 for mask in (1, *op.attr)).bit_length()
    return _TABLE_DEPTH if op.code is Opcode.TABLE else gates > 0


def _gates(op: Op, args: list[list[Bit]]) -> int:
    """The two-input gates that a linear operation takes."""
    if op.code is Opcode.PARITY and isinstance(op.attr, tuple):
        return sum(mask.bit_count() - 1 for mask in op.attr if mask)
    if op.code is Opcode.TABLE:
        return op.width << max(len(args[0]) - _LUT_INPUTS + 1, 0)
    if op.code not in (Opcode.XOR, Opcode.SELECT):
        return 0
    pairs = zip(args[-2], args[-1], strict=True)
    return sum(p != q and not p <= _ONE and not q <= _ONE for p, q in pairs)


def _levels(bits: Iterable[Bit], extra: int = 0) -> int:
    """The depth in LUTs of the widest XOR."""
    inputs, levels = max(len(bit - _ONE) for bit in bits) + extra, 0
    while inputs > 1:
        inputs, levels = -(-inputs // _LUT_INPUTS), levels + 1
    return levels
