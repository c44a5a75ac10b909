"""Work-item functions, barriers, fences and copies by the work-group."""

from __future__ import annotations

from functools import partial

from clhls.frontend import tree
from clhls.frontend.check import declarators
from clhls.frontend.library.sites import Handler, Site
from clhls.frontend.lower import constants, places
from clhls.frontend.lower.places import InMemory
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Value, node, reference
from clhls.frontend.problems import Invalid
from clhls.frontend.types import UINT, VOID, align_of, alignment_at
from clhls.ir.nodes import TRUE, Barrier, Const, Fence, Node, Role, const, launch_input
from clhls.ir.objects import LoopHints

LOCAL_FENCE, GLOBAL_FENCE = 1, 2

# Each function's input, and its value in a dimension that the launch does not have.
_QUERIES = {
    "get_global_id": (Role.GLOBAL_ID, 0),
    "get_local_id": (Role.LOCAL_ID, 0),
    "get_group_id": (Role.GROUP_ID, 0),
    "get_global_offset": (Role.GLOBAL_OFFSET, 0),
    "get_global_size": (Role.GLOBAL_SIZE, 1),
    "get_local_size": (Role.LOCAL_SIZE, 1),
    "get_num_groups": (Role.NUM_GROUPS, 1),
}


def _uses_work_items(site: Site) -> None:
    if site.cx.body:
        site.cx.body.function.uses_work_items = True


def _along(cx: Lowering, name: str, dimension: int) -> Node:
    (role, absent), attributes = _QUERIES[name], cx.entry.attributes
    required = attributes.reqd_work_group_size
    if dimension >= attributes.max_work_dim:
        return const(32, absent)
    if required and role is Role.LOCAL_SIZE:
        return const(32, required[dimension])
    if required and role is Role.LOCAL_ID and required[dimension] == 1:
        return const(32, 0)
    if role is Role.GLOBAL_OFFSET and not attributes.uses_global_offset:
        return const(32, 0)
    return launch_input(role, dimension)


def _query(site: Site) -> tree.Expr:
    site.expect(1)
    site.convert(0, UINT)
    _uses_work_items(site)

    def emit(cx: Lowering, given: list[Value]) -> Value:
        result: Node = const(32, _QUERIES[site.name][1])
        for dimension in range(3):
            asked = cx.b.eq(node(given[0]), dimension)
            result = cx.b.select(asked, _along(cx, site.name, dimension), result)
        return [result]

    return site.launch_value(UINT, emit)


def _work_dim(site: Site) -> tree.Expr:
    site.expect(0)
    _uses_work_items(site)

    def emit(cx: Lowering, given: list[Value]) -> Value:
        several = cx.entry.attributes.max_work_dim > 1
        return [launch_input(Role.WORK_DIM) if several else const(32, 1)]

    return site.launch_value(UINT, emit)


def _compute_id(site: Site) -> tree.Expr:
    site.expect(1)
    dimension = constants.integer(site.arguments.pop())
    if dimension not in (0, 1, 2):
        raise Invalid(site.span, "'get_compute_id' takes the constant 0, 1 or 2")

    def emit(cx: Lowering, given: list[Value]) -> Value:
        if cx.entry.kind != "autorun":
            raise Invalid(site.span, "'get_compute_id' is only for autorun kernels")
        return [const(32, cx.compute_id[dimension] if cx.compute_id else 0)]

    return site.launch_value(UINT, emit)


def _wait_for_group(cx: Lowering, given: list[Value]) -> Value:
    """A barrier orders all memory, whatever its flags. One work-item has nobody to wait for."""
    if not cx.flow.dead:
        cx.b.append((Barrier if cx.entry.kind == "ndrange" else Fence)(args=[cx.flow.pred]))
    return []


def _barrier(site: Site) -> tree.Expr:
    has_scope = site.name == "work_group_barrier" and len(site.arguments) > 1
    site.expect(1 + has_scope)
    for index in range(1 + has_scope):
        site.convert(index, UINT)
    _uses_work_items(site)
    return site.effect(VOID, _wait_for_group)


def _fence(site: Site) -> tree.Expr:
    site.expect(1)
    site.convert(0, UINT)

    def emit(cx: Lowering, given: list[Value]) -> Value:
        # Local memory and channels keep program order without being asked.
        flags = node(given[0])
        if not cx.flow.dead and (not isinstance(flags, Const) or flags.value & GLOBAL_FENCE):
            cx.b.append(Fence(args=[cx.flow.pred]))
        return []

    return site.effect(VOID, emit)


def _place_in_group(cx: Lowering) -> tuple[Node, Node]:
    """This work-item's number in its group, and how many the group has."""
    b = cx.b
    number: Node = const(32, 0)
    items: Node = const(32, 1)
    for dimension in range(3):
        number = b.add(number, b.mul(_along(cx, "get_local_id", dimension), items))
        items = b.mul(items, _along(cx, "get_local_size", dimension))
    return number, items if isinstance(items, Const) else launch_input(Role.GROUP_ITEMS)


def _copy(strided: bool, site: Site) -> tree.Expr:
    """The work-items share the elements; `wait_group_events` is a barrier."""
    site.expect(5 if strided else 4)
    target, source = site.pointer(0, writes=True), site.pointer(1, writes=False)
    spaces = target.qualifiers.space, source.qualifiers.space
    type = target.target
    if type != source.target or sorted(spaces) != ["global", "local"]:
        raise site.no_match("it copies elements of one type between __global and __local memory")
    declarators.require_value(type, site.span)
    for index in range(2, len(site.arguments)):
        site.convert(index, UINT)
    _uses_work_items(site)

    def emit(cx: Lowering, given: list[Value]) -> Value:
        b, outer, count = cx.b, cx.flow.pred, node(given[2])
        first, items = _place_in_group(cx)

        def element(side: int, index: Node) -> InMemory:
            if strided and spaces[side] == "global":
                index = b.mul(index, node(given[3]))
            start = reference(given[side]).moved(b, places.distance(cx, index, type.size_bytes))
            align_bytes = alignment_at(align_of((target, source)[side]), type.size_bytes)
            return InMemory(start, type.layout, align_bytes)

        with b.loop(b.and_(outer, b.lt(first, count)), LoopHints(origin="generated")) as loop:
            cx.flow.pred, index = TRUE, b.carried(first)
            places.write(cx, element(0, index), places.read(cx, element(1, index)))
            index.next = b.add(index, items)
            loop.again = b.lt(index.next, count)
        cx.flow.pred = outer
        return given[-1]

    return site.effect(UINT, emit)


def _wait_for_copies(site: Site) -> tree.Expr:
    site.expect(2)
    site.convert(0, UINT)
    site.pointer(1, writes=False)
    _uses_work_items(site)
    return site.effect(VOID, _wait_for_group)


def handlers() -> dict[str, Handler]:
    return {
        **dict.fromkeys(_QUERIES, _query),
        **dict.fromkeys(("mem_fence", "read_mem_fence", "write_mem_fence"), _fence),
        "get_work_dim": _work_dim,
        "get_compute_id": _compute_id,
        "barrier": _barrier,
        "work_group_barrier": _barrier,
        "async_work_group_copy": partial(_copy, False),
        "async_work_group_strided_copy": partial(_copy, True),
        "wait_group_events": _wait_for_copies,
    }
