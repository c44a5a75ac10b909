"""Gives a narrow counter that never wraps one of 32 bits, from which its extensions are made.

In `for (uchar k = 0; k < 64; k++) a[k]`, the address is then a polynomial in the iteration's
number, as it would be for an `int`. Needs `count_loops` first. `narrow` later drops the spare bits.
"""

from __future__ import annotations

from collections.abc import Iterator

from clhls.analysis.counted import constant_step
from clhls.analysis.transfer import plain_range
from clhls.ir.identities.arithmetic import base_and_offset
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Carried, Const, Loop, Node, Op, cone, const, walk
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter

_Extension = tuple[Carried, int, int]
"""The counter that a value follows, its value in the first iteration, and its step."""


def widen_counters(kernel: Kernel) -> Kernel:
    nodes = list(walk(kernel.body))
    found = {x: y for loop in nodes if isinstance(loop, Loop) for x, y in _extensions(loop)}
    addresses = cone(each.offset for each in nodes if isinstance(each, Access)) if found else ()
    found = {op: each for op, each in found.items() if op in addresses}
    return _Widener(found).run(kernel) if found else kernel


def _extensions(loop: Loop) -> Iterator[tuple[Node, _Extension]]:
    for op in loop.body if loop.repeats else ():
        if not (isinstance(op, Op) and op.code in (Opcode.ZEXT, Opcode.SEXT) and op.width >= 32):
            continue
        counter, offset = base_and_offset(op.args[0])
        if not (isinstance(counter, Carried) and counter in loop.carried and counter.width <= 16):
            continue
        step, width = constant_step(counter), counter.width
        if step and isinstance(counter.init, Const) and loop.repeats:
            least = -(1 << width - 1) if op.code is Opcode.SEXT else 0
            first = (counter.init.value + offset - least) % (1 << width) + least
            if 0 <= first + step * plain_range(loop.repeats).unsigned[1] - least < 1 << width:
                yield op, (counter, first, step)


class _Widener(Rewriter):
    def __init__(self, extensions: dict[Node, _Extension]) -> None:
        super().__init__()
        self._extensions = extensions
        self._wide: dict[Carried, tuple[Node, int]] = {}
        """For each counter: the wide one, and what that starts at."""

    def node(self, node: Node) -> Node | None:
        if node not in self._extensions:
            return super().node(node)
        b, (counter, first, step) = self.b, self._extensions[node]
        if counter not in self._wide:
            made = b.carried(const(32, first), counter.name)
            made.next = b.no_wrap(Opcode.ADD, made, step)
            self._wide[counter] = made, first
        wide, start = self._wide[counter]
        return b.resize(b.no_wrap(Opcode.ADD, wide, first - start), node.width, signed=True)
