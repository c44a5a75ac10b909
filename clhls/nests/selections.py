"""Turns a load from one of two places that were just loaded into a choice between their values.

After `if (a[j + 1] > a[j]) j++;` a heap or a search loads `a[j]` again, which puts a second trip to
the RAM on its recurrence. This is for arrays on chip, where a load that is not needed is harmless.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass

from clhls.analysis.affine import ZERO, Affine, Polynomial
from clhls.analysis.predicates import implies
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Load, Loop, Node, Op, Store, walk
from clhls.ir.objects import Memory
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.nests.outline import loops_in


@dataclass(frozen=True)
class _Selection:
    condition: Node
    if_true: Load
    if_false: Load


def select_loaded(kernel: Kernel, memories: Container[Memory]) -> Kernel:
    """Nothing else may change the memories while the kernel runs."""
    affine = Affine(kernel.body)
    bodies = (each.body for each in loops_in(walk(kernel.body)))
    found = {x: y for body in bodies for x, y in _selections(body, memories, affine)}
    return _Selector(found).run(kernel) if found else kernel


def _selections(
    body: list[Node], memories: Container[Memory], affine: Affine
) -> Iterator[tuple[Node, _Selection]]:
    loaded: dict[Memory, dict[tuple[Polynomial, int], Load]] = {}
    for node in body:
        if isinstance(node, Loop):
            loaded.clear()
        elif isinstance(node, Store):
            loaded.pop(node.memory, None)
        elif isinstance(node, Load) and node.memory in memories:
            known, offset = loaded.setdefault(node.memory, {}), affine[node.offset]
            for condition, arms in _alternatives(offset, affine):
                if_true, if_false = (known.get((each, node.width)) for each in arms)
                if if_true and if_false:
                    yield node, _Selection(condition, if_true, if_false)
                    break
            else:
                known[offset, node.width] = node


def _alternatives(offset: Polynomial, affine: Affine) -> Iterator[tuple[Node, list[Polynomial]]]:
    """Each bit that the offset follows from, with the offset if it is 1 and if it is 0."""
    for monomial, coefficient in offset.terms.items():
        match monomial:
            case (Op(code=Opcode.SELECT, width=32, args=[condition, a, b]),):
                arms = affine[a], affine[b]
            case (Op(code=Opcode.ZEXT, args=[condition]),) if condition.width == 1:
                arms = ZERO + 1, ZERO
            case _:
                continue
        rest = offset - Polynomial({monomial: coefficient})
        yield condition, [rest + each * coefficient for each in arms]


class _Selector(Rewriter):
    def __init__(self, selections: dict[Node, _Selection]) -> None:
        super().__init__()
        self._selections = selections
        self._unguarded: set[Node] = {each.if_false for each in selections.values()}
        self._unguarded |= {
            x.if_true for x in selections.values() if not implies(x.condition, x.if_true.pred)
        }

    def node(self, node: Node) -> Node | None:
        if each := self._selections.get(node):
            return self.b.select(*map(self.value, (each.condition, each.if_true, each.if_false)))
        if node in self._unguarded:
            return self.copy(node, [TRUE, *self.args(node)[1:]])
        return super().node(node)
