"""Pragmas, and attributes on statements: each is honoured, refused, or reported as ignored."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from pycparser import c_ast

from clhls.diagnostics import Span
from clhls.frontend import tree
from clhls.frontend.check import attributes, expressions, vitis
from clhls.frontend.check.attributes import unrolling
from clhls.frontend.check.context import Context
from clhls.frontend.problems import Invalid, suggestion
from clhls.frontend.syntax.keywords import AttributeGroup
from clhls.frontend.syntax.tokens import Token, spelling, split_list
from clhls.frontend.types import Pointer
from clhls.ir.objects import LONGEST_II

# Pragmas that take one number, in which 0 leaves the choice to the compiler.
_LIMITS = ("max_concurrency", "max_interleaving")
_FIXED: dict[str, dict[str, Any]] = {
    "nounroll": {"unroll": None, "rolled": True},
    "nofusion": {"fuse": False},
    "disable_loop_pipelining": {"max_concurrency": 1},
}
_LOOP_PRAGMAS = (
    *("unroll", "ii", "ivdep", "loop_coalesce", "speculated_iterations", "loop_fuse", "loop_count"),
    *_LIMITS,
    *_FIXED,
)
_EXTENSIONS = (
    "all",
    "cl_khr_fp64",
    "cl_amd_fp64",
    "cl_khr_fp16",
    "cl_khr_byte_addressable_store",
    *(f"cl_khr_{s}_int32_{k}_atomics" for s in ("global", "local") for k in ("base", "extended")),
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_intel_channels",
    "cl_altera_channels",
    "cl_intel_fpga_host_pipe",
    "cl_intel_arbitrary_precision_integers",
    "cl_altera_arbitrary_precision_integers",
    "cl_intel_printf",
    "cl_amd_printf",
)
# The program would mean something else without these, so each is an error, with its remedy.
_REFUSED = {
    "pack": "put __attribute__((packed)) on each struct",
    "push_macro": "use #undef and #define",
    "pop_macro": "use #undef and #define",
}


@dataclass
class LoopPragmas:
    """What has been asked of the next statement."""

    asked: list[tuple[str, Span]] = field(default_factory=list)
    hints: dict[str, Any] = field(default_factory=dict)
    ivdep: list[tuple[int | None, tree.Expr | None]] = field(default_factory=list)
    fuse_block: bool = False

    def drop(self, cx: Context) -> None:
        """Reports that the next statement is not a loop."""
        for name, span in self.asked:
            follower = "block" if name == "loop_fuse" else "loop"
            cx.problems.warn(span, f"'{name}' is ignored: no {follower} follows it")


def apply(cx: Context, node: c_ast.Pragma, pending: LoopPragmas) -> None:
    if isinstance(node.string, AttributeGroup):
        _statement_attributes(cx, node.string, pending)
        return
    words: list[Token] = list(node.string.words)
    if words and words[-1].text == ";":
        words.pop()
    match [word.text for word in words]:
        case []:
            pass
        case ["OPENCL", "EXTENSION", name, ":", "enable" | "disable" as behaviour]:
            if name not in _EXTENSIONS and behaviour == "enable":
                hint = suggestion(name, _EXTENSIONS, likeness=0.9)
                cx.problems.warn(words[2].span, f"extension '{name}' is not supported{hint}")
        case ["OPENCL" | "STDC", "FP_CONTRACT", "ON" | "OFF" | "DEFAULT"]:
            pass  # It allows fusing, and nothing is fused.
        case ["clang", "fp", *_]:
            _float_settings(cx, words[2:], node.coord)
        case ["clang", "loop", "unroll", "(", "full" | "enable" | "disable" as how, ")"]:
            pending.asked.append(("unroll", node.coord))
            pending.hints |= unrolling(1 if how == "disable" else None)
        case ["clang", "loop", "unroll_count", *_] | ["GCC", "unroll", *_]:
            _loop_pragma(cx, "unroll", node.coord, words[2 + (words[0].text == "clang") :], pending)
        case [name, *_] if name in _LOOP_PRAGMAS or name == "II":
            _loop_pragma(cx, name.lower(), node.coord, words[1:], pending)
        case ["HLS" | "hls", _, *_]:
            vitis.apply(cx, words[1:], node.coord)
        case [name, *_] if name in _REFUSED:
            raise Invalid(node.coord, f"'#pragma {name}' is not supported", _REFUSED[name])
        case ["OPENCL" | "STDC" | "clang" | "GCC" | "HLS" | "omp", *_]:
            message = f"'#pragma {spelling(words)[:60]}' is ignored: it is not one that clhls has"
            cx.problems.warn(node.coord, message)
        case [name, *_]:
            hint = suggestion(name, [*_LOOP_PRAGMAS, "OPENCL", "once"])
            cx.problems.warn(node.coord, f"unknown pragma '{name}' is ignored{hint}")


def _loop_pragma(
    cx: Context, name: str, span: Span, words: list[Token], pending: LoopPragmas
) -> None:
    def number(least: int) -> int:
        return attributes.count(cx, name, span, words, least)

    if name == "unroll":
        pending.hints |= unrolling(number(0) if words else None)
    elif name == "loop_count":
        pending.hints["likely_trips"] = number(1)
    elif name == "ii":
        pending.hints["ii"] = attributes.count(cx, name, span, words, most=LONGEST_II)
    elif name == "speculated_iterations":
        pending.hints[name] = number(0)
    elif name in _LIMITS:
        pending.hints[name] = number(0) or None
    elif name == "loop_coalesce":
        pending.hints["coalesce"] = number(1) if words else 0
    elif name == "ivdep":
        safelen, array = _ivdep(cx, words, span)
        if array is not None and _is_part(array):
            reason = "this is only part of a variable, and the promise would cover all of it"
            cx.problems.warn(array.span, f"'ivdep' is ignored: {reason}; declare it on its own")
        else:
            pending.ivdep.append((safelen, array))
    else:
        pending.hints |= _FIXED.get(name, {})
        pending.fuse_block |= name == "loop_fuse"
        if words:
            cx.problems.warn(words[0].span, f"the arguments of '#pragma {name}' are ignored")
    pending.asked.append((name, span))


def _clauses(words: list[Token], span: Span, usage: str) -> list[tuple[str, list[Token]]]:
    """Splits `name(argument) name(argument) ...`."""
    clauses = []
    position = 0
    while position < len(words):
        opened = position + 1 < len(words) and words[position + 1].text == "("
        found = split_list(words, position + 1) if opened else None
        if found is None or len(found[0]) != 1:
            raise Invalid(span, usage)
        clauses.append((words[position].text, found[0][0]))
        position = found[1]
    return clauses


def _ivdep(cx: Context, words: list[Token], span: Span) -> tuple[int | None, tree.Expr | None]:
    usage = "'#pragma ivdep' takes safelen(N), array(NAME) or both"
    safelen = array = None
    for name, argument in _clauses(words, span, usage):
        if name == "safelen" and safelen is None:
            safelen = attributes.count(cx, name, span, argument)
        elif name == "array" and array is None:
            array = expressions.rvalue(cx, cx.parse(argument, span))
            if not isinstance(array.type, Pointer) or array.type.qualifiers.space == "channel":
                raise Invalid(array.span, f"expected an array or a pointer, not '{array.type}'")
        else:
            raise Invalid(span, usage)
    return safelen, array


def _is_part(expr: tree.Expr) -> bool:
    """Whether it names a member or a row that shares its memory with others."""
    match expr:
        case tree.Member():
            return expr.type.size_bytes < expr.base.type.size_bytes or _is_part(expr.base)
        case tree.Dereference(pointer=tree.Advance()):
            return True
        case tree.AddressOf(target=inner) | tree.Convert(operand=inner):
            return _is_part(inner)
    return False


def _float_settings(cx: Context, words: list[Token], span: Span) -> None:
    usage = "'#pragma clang fp' takes reassociate(on|off) and contract(fast|on|off)"
    for name, argument in _clauses(words, span, usage):
        state = spelling(argument)
        if name not in ("reassociate", "reassoc", "contract") or state not in ("on", "off", "fast"):
            raise Invalid(span, usage)
        if name != "contract":
            cx.mode = replace(cx.mode, reassociate=state != "off")


def _statement_attributes(cx: Context, group: AttributeGroup, pending: LoopPragmas) -> None:
    given = attributes.Attributes(cx, [group])
    if found := given.take("opencl_unroll_hint"):
        copies = given.integers(found, [0, 1])
        pending.hints |= unrolling(copies[0] if copies else None)
        pending.asked.append((found.name, found.span))
    if found := given.take("xcl_loop_tripcount"):
        pending.hints["likely_trips"] = given.integers(found, [2, 3], 0)[-1] or None
        pending.asked.append((found.name, found.span))
    if found := given.take("xcl_pipeline_loop"):
        given.ignore(found, "every loop is pipelined; '#pragma ii N' requires an interval")
    given.finish()
