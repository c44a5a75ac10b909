"""Fuses the adjacent loops of a `loop_fuse` block, or says why not. Needs `count_loops` first."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from clhls.analysis.affine import Affine
from clhls.analysis.ordering import hands_over
from clhls.analysis.overlap import may_alias
from clhls.diagnostics import Diagnostics
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Check, Declare, Effect, Load, Loop, Node, Op, Store, walk
from clhls.ir.rewriter import Rewriter


def fuse_loops(kernel: Kernel, diagnostics: Diagnostics) -> Kernel:
    if not any(isinstance(node, Loop) and node.hints.fuse for node in walk(kernel.body)):
        return kernel
    return _Fuser(Affine(kernel.body), diagnostics).run(kernel)


class _Fuser(Rewriter):
    def __init__(self, affine: Affine, diagnostics: Diagnostics) -> None:
        super().__init__()
        self._affine, self._diagnostics = affine, diagnostics

    def body(self, nodes: Iterable[Node]) -> None:
        group: list[Loop] = []
        # The group's results, and the operations on them, which must wait for it.
        after: dict[Node, None] = {}
        seen = False
        for node in nodes:
            if isinstance(node, Op) and any(arg in after for arg in node.args):
                after[node] = None
            elif isinstance(node, Op | Declare):
                super().body([node])
            elif isinstance(node, Loop) and node.hints.fuse:
                obstacle = self._obstacle(group, node, after) if seen else None
                if obstacle:
                    self._diagnostics.remark(
                        node.span, f"this loop is not fused with the one before, because {obstacle}"
                    )
                    self._flush(group, after)
                seen = True
                group.append(node)
                after |= dict.fromkeys(node.results)
            else:
                self._flush(group, after)
                super().body([node])
        self._flush(group, after)

    def _flush(self, group: list[Loop], after: dict[Node, None]) -> None:
        if group:
            fused = replace(
                group[0],
                carried=[carried for loop in group for carried in loop.carried],
                body=[node for loop in group for node in loop.body],
                results=[result for loop in group for result in loop.results],
            )
            super().body([fused, *(node for node in after if isinstance(node, Op))])
        group.clear()
        after.clear()

    def _obstacle(self, group: list[Loop], loop: Loop, after: dict[Node, None]) -> str | None:
        if not group:
            return "other work stands between them"
        if any(arg in after for node in walk([loop]) for arg in node.args):
            return "it uses a result of that loop"
        if loop.repeats is None or loop.args != group[0].args:
            return "their trip counts are not known to be the same"
        if loop.hints != group[0].hints:
            return "their pragmas differ"
        effects = [node for node in walk([*group, loop]) if isinstance(node, Effect)]
        if not all(isinstance(node, Load | Store | Check | Loop) for node in effects):
            return "that would reorder barriers, atomics, channels or output"
        if any(a.volatile for each in group for a in _accesses(each)) and any(
            access.volatile for access in _accesses(loop)
        ):
            return "that would reorder volatile accesses"
        if any(map(hands_over, effects)):
            return "one of them uses a flag that guards other data"
        for earlier in group:
            for a, b in product(_accesses(earlier), _accesses(loop)):
                if not (isinstance(a, Load) and isinstance(b, Load)):
                    if may_alias(a, b):
                        return f"'{a.memory.name}' and '{b.memory.name}' lack restrict"
                    if a.memory is b.memory and not self._stays_behind(a, earlier, b, loop):
                        return f"both use '{a.memory.name}', in an order that could change"
        return None

    def _stays_behind(self, a: Access, first: Loop, b: Access, second: Loop) -> bool:
        """Whether `b` keeps off the bytes that `a` takes in later iterations."""
        x, y = self._affine[a.offset], self._affine[b.offset]
        stride = self._affine.stride(x, first)
        gap = (y.start(second) - x.start(first)).constant
        if not stride or stride != self._affine.stride(y, second) or first.hints.ivdep:
            return False
        if not stride.constant or gap is None:
            return False
        step = stride.constant
        return gap + b.size_bytes <= step if step > 0 else gap >= step + a.size_bytes


def _accesses(loop: Loop) -> list[Access]:
    return [node for node in walk(loop.body) if isinstance(node, Access)]
