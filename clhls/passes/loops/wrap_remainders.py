"""Takes the divider out of a recurrence such as `p = (p + 1) % n` or `a = (a + x) % 255`.

The carried value is already less than the divisor, so a comparison and a subtraction will do.
"""

from __future__ import annotations

from clhls.analysis.ranges import Ranges
from clhls.analysis.recurrences import recurrences
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Carried, Const, Loop, Node, Op, Result, Undef, const, walk
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter

_REMAINDERS = Opcode.UREM, Opcode.SREM
_DIVISIONS = *_REMAINDERS, Opcode.UDIV, Opcode.SDIV
_MOST_WRAPS = 2
"""Each takes a comparison and a subtraction, all side by side."""


def wrap_remainders(kernel: Kernel) -> Kernel:
    """Gives the same kernel if no recurrence divides."""
    divisions = [x for x in walk(kernel.body) if isinstance(x, Op) and x.code in _DIVISIONS]
    leaders = recurrences(kernel.body) if divisions else {}
    if leaders.keys().isdisjoint(divisions):
        return kernel
    return _Wrapper(kernel, leaders).run(kernel)


class _Wrapper(Rewriter):
    def __init__(self, kernel: Kernel, leaders: dict[Node, Node]) -> None:
        super().__init__()
        self._leaders, self._ranges = leaders, Ranges(kernel.body)
        loops = (node for node in walk(kernel.body) if isinstance(node, Loop))
        self._loops = {carried: loop for loop in loops for carried in loop.carried}
        self._counters: dict[Node, bool] = {}
        """What `_is_counter` has said of the remainders so far."""

    def node(self, node: Node) -> Node | None:
        if not (isinstance(node, Op) and node.code in _DIVISIONS and node in self._leaders):
            return super().node(node)
        b, (x, divisor) = self.b, self.args(node)
        if isinstance(divisor, Const):
            return self._by_constant(node, divisor.signed) or super().node(node)
        self._counters[node] = node.code in _REMAINDERS and self._is_counter(node)
        if not self._counters[node]:
            return super().node(node)
        if node.code is Opcode.SREM:
            divisor = b.select(b.lt(divisor, 0, signed=True), b.sub(0, divisor), divisor)
        return b.select(b.eq(x, divisor), 0, x)

    def _by_constant(self, op: Op, divisor: int) -> Node | None:
        b, dividend = self.b, op.args[0]
        low, largest = self._ranges[dividend].signed
        if low < 0 or divisor <= 0:
            return None
        if largest // divisor <= _MOST_WRAPS:
            return self._wrapped(op, self.value(dividend), divisor, largest // divisor)
        if not (
            op.code in _REMAINDERS and isinstance(dividend, Op) and dividend.code is Opcode.ADD
        ):
            return None
        # The term that is not carried is reduced on its own, in stages before the recurrence.
        early, late = sorted(dividend.args, key=lambda x: self._leaders.get(x) is self._leaders[op])
        (least, _), (low, high) = self._ranges[early].signed, self._ranges[late].signed
        wraps = min(high + divisor - 1, largest) // divisor
        is_early = self._leaders.get(early) is not self._leaders[op]
        if not is_early or min(least, low) < 0 or wraps > _MOST_WRAPS:
            return None
        total = b.add(self.value(late), b.binary(Opcode.UREM, self.value(early), divisor))
        return self._wrapped(op, total, divisor, wraps)

    def _wrapped(self, op: Op, x: Node, divisor: int, wraps: int) -> Node:
        b, is_remainder = self.b, op.code in _REMAINDERS
        value = x if is_remainder else const(op.width, 0)
        for k in range(1, wraps + 1):
            less = b.no_wrap(Opcode.SUB, x, k * divisor) if is_remainder else const(op.width, k)
            value = b.select(b.lt(x, k * divisor, signed=True), value, less)
        return value

    def _is_counter(self, remainder: Op) -> bool:
        """Whether it is `(p + 1) % n`, where `p` is always 0 or such a remainder by `n`."""
        divisor, seen, pending = remainder.args[1], set[Node](), list[Node]([remainder])
        while pending:
            if (node := pending.pop()) in seen:
                continue
            seen.add(node)
            match node:
                case Op(args=[Op(code=Opcode.ADD, args=[p, Const(value=1)]), n]) if (
                    node.code is remainder.code and n is divisor
                ):
                    if not self._counters.get(node, True):
                        return False
                    pending += [] if node in self._counters else [p]
                case Op(code=Opcode.SELECT):
                    pending += node.args[1:]
                case Carried() if divisor not in walk([self._loops[node]]):
                    pending += node.args
                case Result():
                    pending += node.args
                case Const(value=0) | Undef():
                    pass
                case _:
                    return False
        return True
