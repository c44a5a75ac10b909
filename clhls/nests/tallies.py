"""Gives lanes to a histogram, by giving each update of its table a private copy to count in.

A *tally* is a table that a nest only updates, at places that the data choose, by one kind of
integer operation that commutes: `t[f] += g`, `|=`, `&=`, `^=`, a minimum or a maximum. Nothing else
in the nest sees its values, so the order of the updates cannot matter.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from clhls.analysis.places import are_whole_words
from clhls.analysis.predicates import literals
from clhls.analysis.reductions import Family, family, terms
from clhls.ir.kernel import Kept, Kernel, Rewrite
from clhls.ir.nodes import Access, Declare, Load, Node, Op, Store, accesses_by_memory, walk
from clhls.ir.opcodes import Opcode
from clhls.nests.lanes import lanes_for, with_lanes
from clhls.nests.nest import Nest
from clhls.nests.outline import tidied
from clhls.nests.prices import Prices
from clhls.nests.private_copies import EXTREMES, Tally, with_private_copies
from clhls.nests.residency import Resident, reach
from clhls.nests.sketch import Sketch

_MOST_LANES = 16
"""More would gain little beside the clearing and the merging, and their spread slows the clock."""


class Tallies:
    def __init__(self, nest: Nest, tallies: Sequence[Tally], prices: Prices) -> None:
        self._nest, self._tallies, self._prices = nest, tallies, prices
        sites = [site for each in tallies for site in each.part.sites]
        self._loops, most = lanes_for(nest, sites)
        self.most_lanes = min(most, _MOST_LANES)

    def build(self, lanes: int) -> Kernel:
        wide = with_lanes(self._nest.kernel, self._loops, lanes)
        return tidied(with_private_copies(wide, self._tallies, self._prices))

    def describe(self, lanes: int) -> Rewrite:
        root, parts = self._nest.root, [each.part for each in self._tallies]
        names = ", ".join(f"'{each.memory.name}'" for each in parts)
        reason = "each update has a copy of its own, and the copies are merged after the loop"
        kept = tuple(
            Kept(x.memory.name, x.size_bytes * self._copies(x, lanes), reason) for x in parts
        )
        sketch = Sketch()
        sketch.comment(f"clear the copies of {names}")
        sketch.nest(root, self._loops, lanes)
        sketch.comment(f"merge the copies into {names}")
        summary = f"updates private copies of {names}" + f", with {lanes} lanes" * (lanes > 1)
        return Rewrite(root.span, summary, lanes, kept=kept, code=sketch.lines)

    def _copies(self, part: Resident, lanes: int) -> int:
        loops = (self._nest.affine.nest(each)[-1] for each in part.sites[::2])
        return sum(lanes if each in self._loops else 1 for each in loops)


def find_tallies(nest: Nest, prices: Prices) -> Tallies | None:
    """For an outlined loop whose buffers are distinct."""
    sites = accesses_by_memory(walk(nest.root.body))
    declared = {node.memory for node in nest.inside if isinstance(node, Declare)}
    tables = nest.written.keys() - declared
    scattered = [each for x, each in sites.items() if x in tables and _scatters(nest, each)]
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in walk(nest.kernel.body) if scattered else ():
        for arg in node.args:
            users[arg].append(node)
    most_bytes = prices.ram_bytes(prices.budget)
    found = (_tally(nest, each, users) for each in scattered)
    tallies = [each for each in found if each and 0 < each.part.size_bytes <= most_bytes]
    return Tallies(nest, tallies, prices) if tallies else None


def _scatters(nest: Nest, sites: Sequence[Access]) -> bool:
    """Whether they are whole aligned words of one size, and the data choose some of them."""
    size = sites[0].size_bytes
    is_affine = all(nest.is_affine(nest.affine[each.offset]) for each in sites)
    return are_whole_words(sites) and size <= 8 and size.bit_count() == 1 and not is_affine


def _tally(nest: Nest, sites: list[Access], users: Mapping[Node, list[Node]]) -> Tally | None:
    """Each load must have its store before the next load, or one update could undo another."""
    kinds: set[Family | None] = {None} if len(sites) % 2 else set()
    for load, store in zip(sites[::2], sites[1::2], strict=False):
        if not (isinstance(load, Load) and isinstance(store, Store)):
            return None
        following = _following(load, store, users)
        is_in_place = load.offset is store.offset
        if not (following and is_in_place and nest.affine.nest(load) == nest.affine.nest(store)):
            return None
        is_tested = store.pred in following
        kinds.update(
            _tests(load, store, following) if is_tested else _steps(load, store, following)
        )
    kind = kinds.pop() if len(kinds) == 1 else None
    if kind is None or kind is Family.FLOAT_SUM:
        return None
    return Tally(reach(sites[0].memory, sites, nest.ranges), kind)


def _following(load: Load, store: Store, users: Mapping[Node, list[Node]]) -> set[Node] | None:
    """The load and the arithmetic on it. None if anything but the store depends on those."""
    found: set[Node] = set()
    pending: list[Node] = [load]
    while pending:
        if (node := pending.pop()) not in found and node is not store:
            if not (node is load or isinstance(node, Op)):
                return None
            found.add(node)
            pending += users[node]
    return found


def _steps(load: Load, store: Store, following: set[Node]) -> Iterator[Family | None]:
    """Of the operations that lead from the load to the stored value. None for any other step."""
    node = store.value
    while node is not load:
        running = [x for x in terms(node) if x in following] if isinstance(node, Op) else []
        if not isinstance(node, Op) or len(running) != 1:
            yield None
            return
        is_negated = node.code is Opcode.SUB and running[0] is not node.args[0]
        yield None if is_negated else family(node)
        (node,) = running


def _tests(load: Load, store: Store, following: set[Node]) -> Iterator[Family | None]:
    """For `if (x > t[f]) t[f] = x` and its like."""
    match [each for each in literals(store.pred) if each[0] in following]:
        case [(Op(code=Opcode.SLT | Opcode.ULT as code, args=[x, y]), holds)] if (
            store.value not in following and {x, y} == {load, store.value}
        ):
            yield EXTREMES[code][(x is load) == holds]
        case _:
            yield None
