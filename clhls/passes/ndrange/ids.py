"""The loops over work-groups and work-items, and the ids that they count."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod

from clhls.ir.builder import Builder
from clhls.ir.dispatch import Dispatch
from clhls.ir.kernel import DEFAULT_MAX_GROUP_ITEMS, KernelAttributes
from clhls.ir.nodes import (
    FALSE,
    TRUE,
    ChannelRead,
    Const,
    Leaf,
    Loop,
    Node,
    Role,
    const,
    launch_input,
)
from clhls.ir.objects import LoopHints

ITEM = Leaf(width=32, name="item")
"""Stands for the index of a work-item in its group, or with SIMD, of a set of lanes."""

ITEM_IDS = (
    ITEM,
    *(launch_input(role, d) for role in (Role.LOCAL_ID, Role.GLOBAL_ID) for d in range(3)),
)
"""The leaves that differ within a work-group."""

Bindings = dict[Node, Node]


@dataclass(frozen=True)
class Shape:
    """What is known at compile time about the work-items to count."""

    attributes: KernelAttributes
    dimensions: int
    """How many to count through. Along the rest only the first work-item runs."""
    has_barrier: bool

    @property
    def lane_bits(self) -> int:
        return self.attributes.simd.bit_length() - 1

    def limit(self, dimensions: range) -> int:
        """The most trips that an item loop can make through these dimensions of a group."""
        given = self.attributes
        limits = [] if given.max_group_items is None else [given.max_group_items]
        for sizes in given.reqd_work_group_size, given.max_work_group_size:
            limits += [] if sizes is None else [prod(sizes[d] for d in dimensions)]
        items = min(limits, default=DEFAULT_MAX_GROUP_ITEMS if self.has_barrier else 1 << 32)
        return items >> self.lane_bits if 0 in dimensions else items

    @property
    def max_trips(self) -> int:
        return self.limit(range(self.dimensions))

    def constants(self) -> Bindings:
        """The inputs that the kernel's attributes fix."""
        known: Bindings = {}
        if (required := self.attributes.reqd_work_group_size) is not None:
            known[launch_input(Role.GROUP_ITEMS)] = const(32, prod(required))
            known |= {launch_input(Role.LOCAL_SIZE, d): const(32, required[d]) for d in range(3)}
        if not self.attributes.uses_global_offset:
            known |= {launch_input(Role.GLOBAL_OFFSET, d): const(32, 0) for d in range(3)}
        return known

    def input(self, role: Role, index: int = 0) -> Node:
        leaf = launch_input(role, index)
        return self.constants().get(leaf, leaf)


@contextmanager
def global_loop(b: Builder, shape: Shape, dimension: int) -> Iterator[Bindings]:
    """Opens a loop over the global ids of one dimension, with no regard to groups."""
    lane_bits = shape.lane_bits if dimension == 0 else 0
    trips = b.lshr(shape.input(Role.GLOBAL_SIZE, dimension), lane_bits)
    with b.loop(TRUE, LoopHints(origin="items"), b.sub(trips, 1)):
        global_id = b.carried(shape.input(Role.GLOBAL_OFFSET, dimension), f"global_id{dimension}")
        global_id.next = b.add(global_id, 1 << lane_bits)
        yield {launch_input(Role.GLOBAL_ID, dimension): global_id}


@dataclass(frozen=True)
class Group:
    """One iteration of the loop over work-groups."""

    shape: Shape
    exists: Node
    """0 in the iteration that tells a compute unit that the groups have run out."""
    places: Sequence[tuple[Node, Node]]
    """For each dimension that is counted: its id, and the global id of its first work-item."""

    def place(self, dimension: int) -> tuple[Node, Node]:
        if dimension < len(self.places):
            return self.places[dimension]
        return const(32, 0), self.shape.input(Role.GLOBAL_OFFSET, dimension)

    @property
    def ids(self) -> Bindings:
        return {launch_input(Role.GROUP_ID, d): self.place(d)[0] for d in range(3)}


@contextmanager
def groups_loop(b: Builder, shape: Shape, hints: LoopHints) -> Iterator[Group]:
    """Opens one flat loop, so that groups stay in flight from one row to the next."""
    if shape.attributes.compute_units > 1:
        with b.loop(TRUE, hints) as loop:
            group = _dispatched_group(b, shape)
            loop.again = group.exists
            yield group
    else:
        count = shape.input(Role.NUM_GROUPS if shape.dimensions == 1 else Role.TOTAL_GROUPS)
        with b.loop(TRUE, hints, b.sub(count, 1)):
            yield _counted_group(b, shape)


def _dispatched_group(b: Builder, shape: Shape) -> Group:
    channel = Dispatch.of(shape.dimensions)
    read = ChannelRead(
        width=channel.width, args=[TRUE, const(32, 0)], channel=channel, blocking=True
    )
    b.append(read)
    places = [
        (b.slice(read, id_bit, 32), b.slice(read, origin_bit, 32))
        for id_bit, origin_bit in map(channel.fields, range(shape.dimensions))
    ]
    return Group(shape, b.slice(read, 0), places)


def _counted_group(b: Builder, shape: Shape) -> Group:
    places = []
    moves: Node = TRUE
    for d in range(shape.dimensions):
        offset, size = shape.input(Role.GLOBAL_OFFSET, d), shape.input(Role.LOCAL_SIZE, d)
        last = b.sub(shape.input(Role.NUM_GROUPS, d), 1)
        group_id, wraps = _digit(b, moves, last, f"group_id{d}", d + 1 < shape.dimensions)
        if isinstance(size, Const):
            origin = b.add(offset, b.mul(group_id, size))
        else:
            origin = b.carried(offset, f"origin{d}")
            origin.next = b.select(moves, b.select(wraps, offset, b.add(origin, size)), origin)
        places.append((group_id, origin))
        moves = b.and_(moves, wraps)
    return Group(shape, TRUE, places)


@contextmanager
def items_loop(
    b: Builder, group: Group, pred: Node, hints: LoopHints
) -> Iterator[tuple[Loop, Bindings]]:
    """Opens one flat loop over a group's items, x fastest. Binds each of `ITEM_IDS`."""
    shape = group.shape
    count = shape.input(Role.LOCAL_SIZE if shape.dimensions == 1 else Role.GROUP_ITEMS)
    with b.loop(pred, hints, _last(b, b.lshr(count, shape.lane_bits), shape.max_trips)) as loop:
        item = b.carried(const(32, 0), "item")
        item.next = b.add(item, 1)
        ids: Bindings = {ITEM: item}
        for d, digit in enumerate(_local_digits(b, shape, item)):
            local_id = b.shl(b.resize(digit, 32), shape.lane_bits if d == 0 else 0)
            ids[launch_input(Role.LOCAL_ID, d)] = local_id
            ids[launch_input(Role.GLOBAL_ID, d)] = b.add(group.place(d)[1], local_id)
        yield loop, ids


def _local_digits(b: Builder, shape: Shape, item: Node) -> list[Node]:
    """The item's place in each dimension: bits of its index, as far as the sizes allow."""
    limits = [shape.limit(range(d, d + 1)) if d < shape.dimensions else 1 for d in range(3)]
    digits: list[Node] = [const(1, 0)] * 3
    counted = [d for d in range(3) if limits[d] > 1]
    if len(counted) == 1:
        digits[counted[0]] = item
        return digits
    moves: Node = TRUE
    low: int | None = 0
    for d in counted:
        size = b.lshr(shape.input(Role.LOCAL_SIZE, d), shape.lane_bits if d == 0 else 0)
        last = _last(b, size, limits[d])
        whole_bits = isinstance(size, Const) and size.value.bit_count() == 1
        if low is not None and (whole_bits or d == counted[-1]):
            digits[d] = b.slice(item, low, min(last.width, 32 - low))
            wraps = b.eq(b.resize(digits[d], last.width), last)
            low += last.width
        else:
            digits[d], wraps = _digit(b, moves, last, f"local_id{d}", d != counted[-1])
            low = None
        moves = b.and_(moves, wraps)
    return digits


def _last(b: Builder, count: Node, limit: int) -> Node:
    """`count - 1`, in the bits that a count of at most `limit` needs."""
    return b.sub(b.resize(count, max((limit - 1).bit_length(), 1)), 1)


def _digit(b: Builder, moves: Node, last: Node, name: str, wrap: bool) -> tuple[Node, Node]:
    """A counter from 0 to `last`, and whether its next move takes it back to 0.

    The comparison stands beside the addition and not after it, to keep the recurrence short.
    """
    digit = b.carried(const(last.width, 0), name)
    wraps = b.eq(digit, last) if wrap else FALSE
    digit.next = b.select(moves, b.select(wraps, 0, b.add(digit, 1)), digit)
    return digit, wraps
