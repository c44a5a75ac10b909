"""Which nodes the hardware needs, and which only a simulator's checks do."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from clhls.ir.nodes import Check, Effect, Fence, Leaf, Load, Loop, Node, cone, walk


@dataclass(frozen=True)
class Liveness:
    live: set[Node]
    sim_only: set[Node]
    """Live, but only for a `Check`. They take no time and no area."""
    reads: dict[Loop, list[tuple[Node, Node]]]
    """What each loop's iterations take from the bodies round it: pairs of a user and a value."""

    def inputs(self, loop: Loop) -> tuple[list[Node], list[Node]]:
        """As `split`: all that the loop takes from outside, initial values included."""
        inits = [(carried, carried.init) for carried in loop.carried if carried in self.live]
        return self.split([*inits, *self.reads[loop]])

    def split(self, uses: Iterable[tuple[Node, Node]]) -> tuple[list[Node], list[Node]]:
        """Of pairs of a user and a value: the values with real users, and the others."""
        pairs = list(uses)
        real = dict.fromkeys(value for user, value in pairs if user not in self.sim_only)
        return list(real), list(dict.fromkeys(value for _, value in pairs if value not in real))


def liveness(body: list[Node], controls: dict[Node, list[Node]]) -> Liveness:
    """`controls` has the values that each loop's controller reads."""
    effects = [node for node in walk(body) if isinstance(node, Effect)]
    needed: list[Node] = [value for values in controls.values() for value in values]
    needed += [e for e in effects if not isinstance(e, Check | Load | Fence)]
    needed += [e for e in effects if isinstance(e, Load) and e.volatile]
    live = cone([*needed, *(e for e in effects if isinstance(e, Check))])
    real = cone([*needed, *(e for e in effects if isinstance(e, Load) and e in live)])

    def reads(loop: Loop) -> list[tuple[Node, Node]]:
        pairs: list[tuple[Node, Node]] = [(loop, value) for value in controls[loop]]
        pairs += [(carried, carried.next) for carried in loop.carried if carried in live]
        pairs += [(result, result.value) for result in loop.results if result in live]
        for node in walk(loop.body):
            if node in live:
                pairs += [(node, value) for value in [*node.args, *controls.get(node, ())]]
        defined = {*loop.carried, *walk(loop.body)}
        return [(u, v) for u, v in pairs if v not in defined and not isinstance(v, Leaf)]

    loops = [node for node in walk(body) if isinstance(node, Loop)]
    return Liveness(live, live - real, {loop: reads(loop) for loop in loops})
