"""Functions of the specification's "gentype", from a signature and a function on one lane.

A signature is the result's letter and then the parameters'. With T the type of the call:

    T  that type                      U  unsigned integers of T's size
    I  ints, as many as T has lanes   W  integers of twice T's size
    E  T's element                    R  a truth: an int, or for a vector a mask
    *X a pointer to X, which takes the function's second result
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from clhls.frontend import tree
from clhls.frontend.library.sites import Handler, Site
from clhls.frontend.lower import places
from clhls.frontend.lower.scalars import convert_number
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Value, nodes, reference
from clhls.frontend.types import (
    DOUBLE,
    FLOAT,
    HALF,
    INT,
    Float,
    Int,
    Number,
    Pointer,
    Type,
    Vector,
    align_of,
    common_type,
    mask_type,
    promoted,
    shaped_like,
)
from clhls.ir.builder import Builder
from clhls.ir.nodes import Node
from clhls.ir.opcodes import FloatMode

REALS = (HALF, FLOAT, DOUBLE)


@dataclass(frozen=True)
class Lane:
    """What a function on one lane is given before its operands."""

    b: Builder
    type: Any
    """The lane's `Int` or `Float`."""
    mode: FloatMode


def call_type(site: Site, given: Sequence[Type], family: Sequence[Type]) -> Type:
    """T. Where OpenCL would call mixed scalars ambiguous, C's usual conversions decide."""
    if not all(isinstance(type.lane, Number) for type in given):
        raise site.no_match()
    vectors = [type for type in given if isinstance(type, Vector)]
    if vectors:
        type: Type = vectors[0]
    elif isinstance(given[0], Int) and all(other == given[0] for other in given):
        type = given[0]
    else:
        type = reduce(common_type, given)
    if isinstance(type, Int) and type.bits > 64:
        raise site.no_match("built-in functions take integers of up to 64 bits")
    if isinstance(type, Int) and type not in family:
        wider = Int(max(32, 8 * type.size_bytes), type.signed) if type.arbitrary else promoted(type)
        type = wider if wider in family else FLOAT
    elif isinstance(type, Float) and type not in family:
        type = FLOAT
    if type.lane not in family or any(vector != type for vector in vectors):
        floats_only = site.name == "abs" and isinstance(type.lane, Float)
        raise site.no_match("use fabs()" if floats_only else "")
    return type


def _letter_type(letter: str, type: Type) -> Type:
    lane = type.lane
    assert isinstance(lane, Number)
    signed = isinstance(lane, Int) and lane.signed
    return {
        "T": type,
        "E": lane,
        "U": shaped_like(type, Int(lane.bits, False)),
        "W": shaped_like(type, Int(2 * lane.bits, signed)),
        "I": shaped_like(type, INT),
        "R": mask_type(type) if isinstance(type, Vector) else INT,
    }[letter]


def _resolve(site: Site, letters: list[str], family: Sequence[Type]) -> Type:
    """Finds T, and converts the arguments."""
    site.expect(len(letters))
    pairs = list(zip(letters, site.types, strict=True))
    given = [type for letter, type in pairs if letter == "T"]
    pointed = [
        type.target for letter, type in pairs if letter == "*T" and isinstance(type, Pointer)
    ]
    type = call_type(site, pointed or given, family)
    for index, letter in enumerate(letters):
        wanted = _letter_type(letter[-1], type)
        if letter[0] != "*":
            site.convert(index, wanted)
        elif site.pointer(index, writes=True).target != wanted:
            raise site.no_match()
    if isinstance(type.lane, Float):
        site.cx.mark_costly()
        site.cx.note_arithmetic(type, site.span)
    return type


def lanewise(signature: str, family: Sequence[Type], function: Callable[..., Any]) -> Handler:
    """`function(lane, *operands)` gives a node, or two for a pointer. A truth is one bit."""

    def handle(site: Site) -> tree.Expr:
        result_letter, *letters = signature.split()
        type, mode = _resolve(site, letters, family), site.cx.mode
        result_type = _letter_type(result_letter, type)
        out = site.types[-1] if letters[-1][0] == "*" else None

        def emit(cx: Lowering, arguments: list[Value]) -> Value:
            lane = Lane(cx.b, type.lane, mode)
            operands = arguments[:-1] if out else arguments
            results = [function(lane, *column) for column in zip(*operands, strict=True)]
            if isinstance(out, Pointer):
                place = places.InMemory(reference(arguments[-1]), out.target.layout, align_of(out))
                places.write(cx, place, [second for _, second in results])
                return [first for first, _ in results]
            if result_letter == "R":
                return truths(cx.b, results, result_type)
            return results

        return site.effect(result_type, emit) if out else site.pure(result_type, emit)

    return handle


def whole(signature: str, lengths: Sequence[int], function: Callable[..., list[Node]]) -> Handler:
    """For floats, where `function(lane, *operands)` takes and gives lists of lanes."""

    def handle(site: Site) -> tree.Expr:
        result_letter, *letters = signature.split()
        type, mode = _resolve(site, letters, REALS), site.cx.mode
        if type.scalar_count not in lengths:
            raise site.no_match()

        def emit(cx: Lowering, arguments: list[Value]) -> Value:
            # The squares of halves would overflow, so those are worked on as floats.
            b, inner = cx.b, FLOAT if type.lane == HALF else type.lane
            operands = [
                [convert_number(b, x, type.lane, inner, mode) for x in nodes(each)]
                for each in arguments
            ]
            results = function(Lane(b, inner, mode), *operands)
            return [convert_number(b, x, inner, type.lane, mode) for x in results]

        return site.pure(_letter_type(result_letter, type), emit)

    return handle


def truths(b: Builder, bits: list[Node], type: Type) -> Value:
    """True is 1 in a scalar, and all ones in a vector."""
    width = 8 * type.lane.size_bytes
    return [b.resize(bit, width, signed=isinstance(type, Vector)) for bit in bits]
