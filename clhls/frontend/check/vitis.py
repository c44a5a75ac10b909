"""Vitis's `#pragma HLS`. One stands inside the loop or the function that it is about."""

from __future__ import annotations

from dataclasses import replace
from math import prod

from clhls.diagnostics import Span
from clhls.frontend import tree
from clhls.frontend.check import attributes
from clhls.frontend.check.context import Body, Context
from clhls.frontend.problems import Invalid, suggestion
from clhls.frontend.syntax.tokens import Token, spelling
from clhls.frontend.types import Array, innermost
from clhls.ir.objects import LONGEST_II

_Options = dict[str, list[Token]]
"""`name=value`, or a bare word with no tokens. Names are in lower case."""

_IGNORED = {
    name: reason
    for reason, names in {
        "arrays are buffers in global memory, and scalars are registers": "interface protocol "
        "stable aggregate disaggregate data_pack alias cache",
        "every call is inlined": "inline function_instantiate",
        "--top names the kernel": "top",
        "loops overlap wherever their dependences allow": "dataflow stream",
        "'#pragma ivdep' before the loop makes this promise": "dependence",
        "nests are flattened and fused where that pays": "loop_flatten loop_merge",
        "words are as wide as the accesses need": "array_reshape array_map array_stencil",
        "--limit sets the budget, and the compiler chooses within it": "allocation resource "
        "bind_op bind_storage latency occurrence expression_balance performance",
        "static data is set up when a device is opened": "reset",
    }.items()
    for name in names.split()
}
_KNOWN_OPTIONS = {
    "pipeline": ("ii", "off", "rewind", "style", "enable_flush"),
    "unroll": ("factor", "skip_exit_check", "off"),
    "loop_tripcount": ("min", "max", "avg"),
    "array_partition": ("variable", "type", "factor", "dim", "off", "complete", "cyclic", "block"),
}


class _Ignored(Exception):
    """With the reason."""


def apply(cx: Context, words: list[Token], span: Span) -> None:
    """The words are those after `HLS`."""
    name = words[0].text.lower()
    try:
        if name not in _KNOWN_OPTIONS:
            hint = suggestion(name, [*_KNOWN_OPTIONS, *_IGNORED])
            raise _Ignored(_IGNORED.get(name) or f"it is not one that clhls has{hint}")
        if cx.body is None:
            raise _Ignored("it is outside any function")
        options = _options(words[1:])
        for option in (each for each in options if each not in _KNOWN_OPTIONS[name]):
            raise _Ignored(f"it has no option '{option}'{suggestion(option, _KNOWN_OPTIONS[name])}")
        honour = {
            "pipeline": _pipeline,
            "unroll": _unroll,
            "loop_tripcount": _trip_count,
            "array_partition": _partition,
        }[name]
        honour(cx, cx.body, options, span)
    except _Ignored as reason:
        cx.problems.warn(span, f"'#pragma HLS {name}' is ignored: {reason}")


def _options(words: list[Token]) -> _Options:
    options: _Options = {}
    value: list[Token] | None = None
    for word in words:
        complete = value and (value[-1].kind != "punctuator" or value[-1].text == ")")
        if word.text == "=" and options and value is None:
            value = options[next(reversed(options))]
        elif value is None or (word.kind == "name" and complete):
            options[word.text.lower()], value = [], None
        else:
            value.append(word)
    return options


def _is_off(options: _Options) -> bool:
    return "off" in options and spelling(options["off"]).lower() != "false"


def _pipeline(cx: Context, body: Body, options: _Options, span: Span) -> None:
    """As in Vitis, every loop within is unrolled, and the interval is a goal."""
    if not body.loops:
        body.function.unrolls_inner = not _is_off(options)
        return
    loop = body.loops[-1]
    loop.unrolls_inner = not _is_off(options)
    if _is_off(options):
        loop.hints = replace(loop.hints, max_concurrency=1)
    elif "ii" in options:
        interval = attributes.count(cx, "II", span, options["ii"], most=LONGEST_II)
        loop.hints = replace(loop.hints, ii=interval if interval > 1 else None, ii_is_goal=True)


def _unroll(cx: Context, body: Body, options: _Options, span: Span) -> None:
    if not body.loops:
        raise _Ignored("it is outside any loop")
    loop, factor = body.loops[-1], 1 if _is_off(options) else None
    if "factor" in options and not factor:
        factor = attributes.count(cx, "factor", span, options["factor"])
    loop.hints = replace(loop.hints, **attributes.unrolling(factor))


def _trip_count(cx: Context, body: Body, options: _Options, span: Span) -> None:
    if not body.loops:
        raise _Ignored("it is outside any loop")
    loop = body.loops[-1]
    if name := next((each for each in ("avg", "max", "min") if each in options), None):
        trips = attributes.count(cx, name, span, options[name], 0)
        loop.hints = replace(loop.hints, likely_trips=trips or None)


def _partition(cx: Context, body: Body, options: _Options, span: Span) -> None:
    name = spelling(options.get("variable", []))
    variable = cx.names.get(name)
    if not isinstance(variable, tree.Variable):
        raise _Ignored(f"'{name}' is not a variable here")
    if not isinstance(type := variable.type, Array):
        raise _Ignored(f"'{name}' is not an array on the chip")
    if _is_off(options):
        return
    shape = []
    while isinstance(type, Array):
        shape.append(type.count or 1)
        type = type.element
    bare = [kind for kind in ("cyclic", "block") if kind in options]
    kind = spelling(options.get("type", [])).lower() or next(iter(bare), "complete")
    if kind not in ("complete", "cyclic", "block"):
        raise Invalid(span, f"an array_partition is complete, cyclic or block, not '{kind}'")
    dimension = 1
    if "dim" in options:
        dimension = attributes.count(cx, "dim", span, options["dim"], 0, len(shape))
    if kind == "complete" and (dimension == 0 or len(shape) == 1):
        variable.hints = replace(variable.hints, storage="registers")
        return
    if kind != "complete" and "factor" not in options:
        raise Invalid(span, f"a {kind} array_partition needs factor=N")
    factor = None if kind == "complete" else attributes.count(cx, "factor", span, options["factor"])
    bits = set(variable.hints.bank_bits)
    for k in [dimension - 1] if dimension else range(len(shape)):
        bits.update(_bank_bits(shape, k, factor or shape[k], cyclic=kind != "block"))
    if innermost(variable.type).size_bytes.bit_count() > 1:
        raise _Ignored(_NOT_BY_BITS)
    variable.hints = replace(variable.hints, bank_bits=tuple(sorted(bits)))


_NOT_BY_BITS = (
    "address bits choose a bank, and these sizes are not powers of two, so the banks are chosen "
    "from the accesses"
)


def _bank_bits(shape: list[int], dimension: int, factor: int, *, cyclic: bool) -> range:
    """The bits of an element's index that part one dimension into at least `factor` banks."""
    stride = prod(shape[dimension + 1 :])
    if not cyclic:
        stride *= -(-shape[dimension] // factor)
    if stride.bit_count() > 1:
        raise _Ignored(_NOT_BY_BITS)
    low = stride.bit_length() - 1
    return range(low, low + (factor - 1).bit_length())
