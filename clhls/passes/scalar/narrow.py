"""Shrinks operations, carried values and trip counts to the bits that matter.

Each value keeps its width, as wiring round a narrower core, and is right in the bits that its
users need. Masks and constant shifts become wiring too. Checks that cannot fault go.
"""

from __future__ import annotations

from itertools import groupby

from clhls.analysis.bits import Demands, Window
from clhls.analysis.counted import constant_step
from clhls.analysis.facts import mask, trailing_ones
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import FALSE, Access, Carried, Check, Const, Load, Loop, Node, Op, const
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.scalar.dead_code import dead_code

_UNSIGNED = {Opcode.SDIV: Opcode.UDIV, Opcode.SREM: Opcode.UREM}
_MOST_RUNS = 8
"""A mask with more runs of bits stays a gate, which is no dearer and is easier to read."""


def narrow(kernel: Kernel) -> Kernel:
    kernel = dead_code(kernel)
    return dead_code(_Narrower(kernel).run(kernel))


class _Narrower(Rewriter):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self._demands = Demands(kernel.body)
        self._ranges = self._demands.ranges

    def _bits(self, node: Node, window: Window) -> Node:
        value, width = self.value(node), window.width
        return value if width == value.width else self.b.slice(value, window.low, width)

    def _constant(self, node: Node) -> Node:
        return const(node.width, self._ranges[node].ones)

    def _widened(self, node: Node, core: Node, window: Window) -> Node:
        """The node's whole value, from the bits of its window."""
        if not core.name and isinstance(core, Op):
            core.name = node.name
        if core.width == node.width:
            return core
        ones = self._ranges[node].ones
        parts = [const(window.low, ones), core] if window.low else [core]
        if not window.signed and window.high < node.width:
            parts.append(const(node.width - window.high, ones >> window.high))
        return self.b.resize(self.b.concat(*parts), node.width, signed=True)

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Op):
            window = self._demands.window(node)
            if not window.width:
                return self._constant(node)
            return self._widened(node, self._core(node, window), window)
        if isinstance(node, Check) and not self._demands.can_fault(node):
            return None
        args = self.args(node)
        if isinstance(node, Access):
            used = self.b.slice(args[1], 0, self._demands.offset_bits(node))
            args[1] = self.b.resize(used, node.offset.width)
        copy = self.copy(node, args)
        if copy and isinstance(node, Load) and self._ranges[node].zeros:
            window = self._demands.window(node)
            if not window.width:
                return self._constant(node)
            return self._widened(node, self.b.slice(copy, window.low, window.width), window)
        return copy

    def loop(self, loop: Loop) -> None:
        b, pred = self.b, self.value(loop.pred)
        if pred is FALSE:
            super().loop(loop)
            return
        repeats = loop.repeats and self._bits(
            loop.repeats, Window(0, self._demands.repeats_bits(loop))
        )
        windows = {each: self._demands.window(each) for each in (*loop.carried, *loop.results)}
        self.new.update({each: self._constant(each) for each in windows})
        skipped = {r: self._bits(r.skipped, windows[r]) for r in loop.results if windows[r].width}
        with b.loop(pred, loop.hints, repeats) as copy:
            cores = {}
            for old in loop.carried:
                if windows[old].width:
                    b.span = old.span
                    cores[old] = self._carry(old, windows[old])
            self.body(loop.body)
            for old, (new, moving) in cores.items():
                new.next = self._bits(old.next, moving)
            copy.again = self.value(loop.again)
            values = {r: self._bits(r.value, windows[r]) for r in skipped}
        for result, value in values.items():
            core = b.result(copy, value, skipped[result], result.name)
            self.new[result] = self._widened(result, core, windows[result])

    def _carry(self, old: Carried, window: Window) -> tuple[Carried, Window]:
        """Carries the bits that change. Those below a counter's step stay as they started."""
        step = 1 if old in self._demands.persistent else constant_step(old) or 1
        first = min(max(trailing_ones(~step), window.low), window.high - 1)
        moving = Window(first, window.high)
        new = self.b.carried(self._bits(old.init, moving), old.name)
        invariant = [self._bits(old.init, Window(window.low, first))] if first > window.low else []
        self.new[old] = self._widened(old, self.b.concat(*invariant, new), window)
        return new, moving

    def _core(self, op: Op, window: Window) -> Node:
        """The operation's bits within the window."""
        b = self.b
        match op.code, op.args, op.attr:
            case Opcode.AND | Opcode.OR | Opcode.XOR, _, _:
                return self._bitwise(op.code, op, window)
            case Opcode.NOT | Opcode.REG, [x], _:
                return b.op(op.code, window.width, [self._bits(x, window)])
            case Opcode.SELECT, [condition, x, y], _:
                return b.select(self.value(condition), self._bits(x, window), self._bits(y, window))
            case Opcode.EQ | Opcode.ULT | Opcode.SLT, operands, _:
                compared = self._demands.compared(op)
                code = Opcode.ULT if op.code is Opcode.SLT and not compared.signed else op.code
                return b.op(code, 1, [self._bits(arg, compared) for arg in operands])
            case Opcode.TABLE, [index], tuple(entries):
                return self._table(index, entries, window)
            case Opcode.PARITY, _, tuple(masks):
                return b.op(op.code, window.width, self.args(op), masks[window.low : window.high])
        return b.slice(self._from_zero(op, window.high), window.low, window.width)

    def _table(self, index: Node, entries: tuple[int, ...], window: Window) -> Node:
        """Leaves out the entries that the index's known bits rule out."""
        known = self._ranges[index]
        used = Window(known.trailing_known, known.unknown.bit_length())
        reached = entries[known.ones & ~used.mask : known.unsigned[1] + 1 : 1 << used.low]
        kept = tuple(entry >> window.low & mask(window.width) for entry in reached)
        return self.b.op(Opcode.TABLE, window.width, [self._bits(index, used)], kept)

    def _from_zero(self, op: Op, high: int) -> Node:
        """At least the low `high` bits of the operation."""
        b = self.b
        match op.code, op.args:
            case Opcode.ADD | Opcode.SUB, [x, y]:
                return self._sum(op, x, y, high)
            case Opcode.MUL, [x, y]:
                skips = [self._ranges[arg].trailing_zeros for arg in (x, y)]
                width = high - sum(skips)
                factors = (
                    self._bits(a, Window(k, k + width)) for a, k in zip((x, y), skips, strict=True)
                )
                return b.append_zeros(b.mul(*factors), sum(skips))
            case Opcode.SHL, [x, Const(value=count)]:
                return b.append_zeros(self.value(x), count)
            case Opcode.LSHR | Opcode.ASHR, [x, Const(value=count)]:
                kept = self._bits(x, Window(count, x.width))
                return b.resize(kept, x.width, signed=op.code is Opcode.ASHR)
            case Opcode.SHL, [x, count]:
                return b.shl(self._bits(x, Window(0, high)), self.value(count))
            case Opcode.LSHR | Opcode.ASHR, [x, count]:
                used = self._demands.shifted(op)
                return (b.ashr if used.signed else b.lshr)(self._bits(x, used), self.value(count))
            case Opcode.SDIV | Opcode.SREM, _ if all(
                self._ranges[a].signed[0] >= 0 for a in op.args
            ):
                return b.op(_UNSIGNED[op.code], op.width, self.args(op))
            case Opcode.POPCOUNT, [x]:
                width = max(self._ranges[x].unsigned_bits, high)
                return b.op(op.code, width, [self._bits(x, Window(0, width))])
        return b.op(op.code, op.width, self.args(op), op.attr)

    def _sum(self, op: Op, x: Node, y: Node, high: int) -> Node:
        """Below the first bit that can carry, a sum is an OR."""
        carries = self._ranges[y].possible
        if op.code is Opcode.ADD:
            carries &= self._ranges[x].possible
        first = trailing_ones(~(carries | 1 << high))
        parts = [self._bitwise(Opcode.OR, op, Window(0, first))] if first else []
        if first < high:
            upper = Window(first, high)
            parts.append(self.b.binary(op.code, self._bits(x, upper), self._bits(y, upper)))
        return self.b.concat(*parts)

    def _bitwise(self, code: Opcode, op: Op, window: Window) -> Node:
        """Wiring, if in every bit one operand leaves the other as it is, or decides alone."""
        x, y = op.args
        p, q = self._ranges[x], self._ranges[y]
        is_and = code is Opcode.AND
        takes_x, takes_y = (q.ones, p.ones) if is_and else (q.zeros, p.zeros)
        if code is not Opcode.XOR:
            takes_y |= q.zeros if is_and else q.ones
        if not window.mask & ~(takes_x | takes_y):
            sources = [x if takes_x >> k & 1 else y for k in range(window.low, window.high)]
            runs = [(source, len(list(bits))) for source, bits in groupby(sources)]
            if len(runs) <= _MOST_RUNS:
                parts, start = [], window.low
                for source, length in runs:
                    parts.append(self._bits(source, Window(start, start + length)))
                    start += length
                return self.b.concat(*parts)
        return self.b.binary(code, self._bits(x, window), self._bits(y, window))
