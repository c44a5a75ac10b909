"""A stepper runs the loop of a division or a root beside the program, a step for each instruction.

The program sets its words, waits for as many places as it has steps, and gets them back. No trap
may come in between, because the steppers are values that the datapath's loop carries.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from clhls.ir.builder import Builder
from clhls.ir.nodes import Const, Loop, Node, Undef, const, undef
from clhls.ir.rewriter import Rewriter
from clhls.microcode.isa import word_count
from clhls.microcode.logic import words_of
from clhls.microcode.operators import steps


@dataclass(frozen=True)
class Stepper:
    loop: Loop
    first_set: int
    first_got: int
    """The numbers of its first words."""

    @property
    def given(self) -> list[tuple[Node, Node]]:
        """Each value that the program sets, with the one outside the loop that it comes from."""
        loop = self.loop
        inside = {*loop.carried, *loop.body}
        used = [*(x for node in loop.body for x in node.args), *(x.next for x in loop.carried)]
        pairs: list[tuple[Node, Node]] = [(each, each.init) for each in loop.carried]
        pairs += [(x, x) for x in dict.fromkeys(used) if x not in inside]
        return [(own, source) for own, source in pairs if not isinstance(source, Const | Undef)]

    @property
    def sets(self) -> range:
        count = sum(word_count(each.width) for each, _ in self.given)
        return range(self.first_set, self.first_set + count)

    @property
    def gets(self) -> range:
        count = sum(word_count(each.width) for each in self.loop.carried)
        return range(self.first_got, self.first_got + count)

    def build(self, b: Builder, strobes: Sequence[Node], word: Node) -> list[Node]:
        """In the open loop. Takes a strobe for each of `sets`, and gives the words of `gets`."""
        loop, starts, unused = self.loop, strobes[-1], iter(strobes)
        left = b.carried(const(steps(loop).bit_length(), 0), "steps left")
        runs = b.ne(left, 0)
        left.next = b.select(starts, steps(loop), b.select(runs, b.sub(left, 1), left))
        kept = dict.fromkeys([*loop.carried, *(each for each, _ in self.given)])
        own = {each: b.carried(undef(each.width), "stepper") for each in kept}
        step = Rewriter(b)
        step.new.update(own.items())
        step.body(loop.body)
        for old in loop.carried:
            following = b.select(runs, step.value(old.next), own[old])
            is_known = isinstance(old.init, Const)
            own[old].next = b.select(starts, old.init, following) if is_known else following
        for given in (own[each] for each, _ in self.given):
            parts = [b.select(next(unused), word, x) for x in words_of(b, given.next)]
            given.next = b.resize(b.concat(*parts), given.width)
        return [x for each in loop.carried for x in words_of(b, own[each])]
