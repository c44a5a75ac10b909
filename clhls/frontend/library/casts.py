"""`convert_*` and `as_*` (OpenCL C 6.2.3 and 6.2.4), and `__fpga_reg`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from clhls.frontend import tree
from clhls.frontend.library.integers import saturate
from clhls.frontend.library.sites import Handler, Site
from clhls.frontend.lower import scalars, values
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Scalar, Value, nodes
from clhls.frontend.problems import Invalid
from clhls.frontend.types import NAMED_TYPES, NUMERIC_TYPES, Int, Number, Type
from clhls.ir.nodes import Node
from clhls.ir.opcodes import Opcode, Rounding

ROUNDINGS: dict[str, Rounding | None] = {
    "": None,
    "_rte": "rte",
    "_rtz": "rtz",
    "_rtp": "rtp",
    "_rtn": "rtn",
}


def _convert(target: Type, saturating: bool, rounding: Rounding | None, site: Site) -> tree.Expr:
    site.expect(1)
    source, lane = site.types[0].lane, target.lane
    if not isinstance(source, Number) or site.types[0].scalar_count != target.scalar_count:
        raise site.no_match()

    def one(cx: Lowering, x: Node) -> Node:
        if saturating and isinstance(source, Int) and isinstance(lane, Int):
            return saturate(cx.b, x, source.signed, lane)
        return scalars.convert_number(cx.b, x, source, lane, cx.mode, rounding)

    return site.pure(target, lambda cx, given: [one(cx, x) for x in nodes(given[0])])


def _reinterpret(target: Type, site: Site) -> tree.Expr:
    site.expect(1)
    source = site.types[0]
    if not isinstance(source.lane, Number):
        raise site.no_match()
    if source.size_bytes != target.size_bytes:
        sizes = f"'{source}' has {source.size_bytes} bytes and '{target}' {target.size_bytes}"
        raise Invalid(site.span, f"'{site.name}' keeps the bits, but {sizes}")
    return site.pure(
        target, lambda cx, given: values.extract(cx.b, source, given[0], target.layout)
    )


def _register(site: Site) -> tree.Expr:
    site.expect(1)

    def delayed(cx: Lowering, x: Scalar) -> Scalar:
        if isinstance(x, Node):
            return cx.b.op(Opcode.REG, x.width, [x])
        return replace(x, offset=cx.b.op(Opcode.REG, 32, [x.offset]))

    def emit(cx: Lowering, given: list[Value]) -> Value:
        return [delayed(cx, x) for x in given[0]]

    return site.pure(site.types[0], emit)


def handlers() -> dict[str, Handler]:
    table: dict[str, Handler] = {"__fpga_reg": _register}
    for name in (*NUMERIC_TYPES, "size_t", "ptrdiff_t", "intptr_t", "uintptr_t"):
        table[f"as_{name}"] = partial(_reinterpret, NAMED_TYPES[name])
    for name, type in NUMERIC_TYPES.items():
        for suffix, rounding in ROUNDINGS.items():
            table[f"convert_{name}{suffix}"] = partial(_convert, type, False, rounding)
            if isinstance(type.lane, Int):
                table[f"convert_{name}_sat{suffix}"] = partial(_convert, type, True, rounding)
    return table
