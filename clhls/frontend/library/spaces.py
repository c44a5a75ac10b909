"""OpenCL C 2.0's functions that ask which address space a generic pointer leads to."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce

from clhls.frontend import tree
from clhls.frontend.library.sites import Handler, Site
from clhls.frontend.library.work_items import GLOBAL_FENCE, LOCAL_FENCE
from clhls.frontend.lower import values
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import NULL_TAG, Reference, Value, reference
from clhls.frontend.types import UINT, AddressSpace
from clhls.ir.nodes import FALSE, Node, const


def _objects_in(cx: Lowering, pointer: Reference, space: AddressSpace) -> frozenset[int]:
    def space_of(tag: int) -> str:
        if tag in cx.static_at:  # one that is never written is kept as a table
            return "global"
        return "private" if (found := cx.objects.memory(tag).space.value) == "constant" else found

    return frozenset(tag for tag in pointer.candidates - {NULL_TAG} if space_of(tag) == space)


def _leads_to(cx: Lowering, pointer: Reference, tags: frozenset[int]) -> Node:
    return reduce(cx.b.or_, [FALSE, *(pointer.points_to(cx.b, tag) for tag in sorted(tags))])


def _narrow(space: AddressSpace, site: Site) -> tree.Expr:
    """Gives a null pointer for one that leads elsewhere."""
    site.expect(1)
    type = site.pointer(0, writes=False)

    def emit(cx: Lowering, given: list[Value]) -> Value:
        pointer, null = reference(given[0]), Reference.to(NULL_TAG)
        if (tags := _objects_in(cx, pointer, space)) == pointer.candidates:
            return [pointer]
        narrowed = replace(pointer, candidates=tags)
        return values.select(cx.b, _leads_to(cx, pointer, tags), [narrowed], [null])

    return site.launch_value(replace(type, qualifiers=replace(type.qualifiers, space=space)), emit)


def _fence(site: Site) -> tree.Expr:
    site.expect(1)
    site.pointer(0, writes=False)

    def emit(cx: Lowering, given: list[Value]) -> Value:
        pointer = reference(given[0])
        is_local = _leads_to(cx, pointer, _objects_in(cx, pointer, "local"))
        return [cx.b.select(is_local, const(32, LOCAL_FENCE), const(32, GLOBAL_FENCE))]

    return site.launch_value(UINT, emit)


def handlers() -> dict[str, Handler]:
    return {
        "to_global": partial(_narrow, "global"),
        "to_local": partial(_narrow, "local"),
        "to_private": partial(_narrow, "private"),
        "get_fence": _fence,
    }
