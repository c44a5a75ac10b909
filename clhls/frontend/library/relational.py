"""The relational functions and the shuffles (OpenCL C 6.12.6 and 6.12.12)."""

from __future__ import annotations

from functools import reduce

from clhls.frontend import tree
from clhls.frontend.library.generic import REALS, Lane, call_type, lanewise
from clhls.frontend.library.real import Real
from clhls.frontend.library.reals import formula
from clhls.frontend.library.sites import Handler, Site
from clhls.frontend.lower import scalars
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Value, nodes
from clhls.frontend.types import INT, INTEGERS, Int, Vector, mask_type
from clhls.ir.nodes import Node

_NUMBERS = (*INTEGERS, *REALS)
_COMPARISONS = {
    "isequal": "==",
    "isnotequal": "!=",
    "isgreater": ">",
    "isgreaterequal": ">=",
    "isless": "<",
    "islessequal": "<=",
}


def _comparison(operator: str) -> Handler:
    return lanewise(
        "R T T", REALS, lambda k, x, y: scalars.binary(k.b, operator, k.type, x, y, k.mode)
    )


def _unordered(x: Real, y: Real) -> Node:
    return x.lane.b.or_(x.is_nan, y.is_nan)


def _bitselect(lane: Lane, x: Node, y: Node, mask: Node) -> Node:
    b = lane.b
    return b.or_(b.and_(x, b.not_(mask)), b.and_(y, mask))


def _any_or_all(site: Site) -> tree.Expr:
    site.expect(1)
    site.convert(0, call_type(site, site.types, INTEGERS))

    def emit(cx: Lowering, arguments: list[Value]) -> Value:
        signs = [scalars.sign(cx.b, x) for x in nodes(arguments[0])]
        return [cx.b.resize(reduce(cx.b.or_ if site.name == "any" else cx.b.and_, signs), 32)]

    return site.pure(INT, emit)


def _select(site: Site) -> tree.Expr:
    site.expect(3)
    type, chooser = call_type(site, site.types[:2], _NUMBERS), site.types[2]
    in_lanes = isinstance(type, Vector) or isinstance(chooser, Vector)
    if not isinstance(chooser.lane, Int) or (in_lanes and mask_type(chooser) != mask_type(type)):
        raise site.no_match("the third argument has integers, as many and as wide as the others")
    site.convert(0, type)
    site.convert(1, type)

    def emit(cx: Lowering, arguments: list[Value]) -> Value:
        b = cx.b
        return [
            b.select(scalars.sign(b, c) if in_lanes else scalars.truth(b, chooser, c), y, x)
            for x, y, c in zip(*map(nodes, arguments), strict=True)
        ]

    return site.pure(type, emit)


def _shuffle(site: Site) -> tree.Expr:
    site.expect(3 if site.name == "shuffle2" else 2)
    source, mask = site.types[0], site.types[-1]
    if not (isinstance(source, Vector) and isinstance(mask, Vector)):
        raise site.no_match()
    fits = isinstance(mask.element, Int) and mask.element.bits == source.element.bits
    if not fits or site.types[-2] != source or 3 in (source.count, mask.count):
        raise site.no_match("the mask has unsigned integers as wide as the lanes")

    def emit(cx: Lowering, arguments: list[Value]) -> Value:
        choices = [x for argument in arguments[:-1] for x in nodes(argument)]
        cx.charge(len(choices) * mask.scalar_count // 2)
        return [cx.b.pick(index, choices) for index in nodes(arguments[-1])]

    return site.pure(Vector(source.element, mask.count), emit)


def handlers() -> dict[str, Handler]:
    return {name: _comparison(operator) for name, operator in _COMPARISONS.items()} | {
        "islessgreater": formula("R T T", lambda x, y: x.lane.b.or_(x < y, x > y)),
        "isordered": formula("R T T", lambda x, y: x.lane.b.not_(_unordered(x, y))),
        "isunordered": formula("R T T", _unordered),
        "isfinite": formula("R T", lambda x: x.is_finite),
        "isinf": formula("R T", lambda x: x.is_infinite),
        "isnan": formula("R T", lambda x: x.is_nan),
        "isnormal": formula(
            "R T", lambda x: x.lane.b.and_(x.is_finite, x.lane.b.ne(x.exponent, 0))
        ),
        "signbit": formula("R T", lambda x: scalars.sign(x.lane.b, x.node)),
        "any": _any_or_all,
        "all": _any_or_all,
        "bitselect": lanewise("T T T T", _NUMBERS, _bitselect),
        "select": _select,
        "shuffle": _shuffle,
        "shuffle2": _shuffle,
    }
