"""Attributes: each is honoured, refused, or reported as ignored with the reason."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod
from typing import Any, Literal

from clhls.diagnostics import Span
from clhls.frontend import limits, literals, tree
from clhls.frontend.check import expressions
from clhls.frontend.check.context import Context
from clhls.frontend.problems import Invalid, suggestion
from clhls.frontend.syntax.keywords import Attribute, AttributeGroup
from clhls.frontend.syntax.tokens import Token
from clhls.ir.kernel import KernelAttributes, Size3
from clhls.ir.objects import MemoryHints, Storage

# What each attribute that is honoured applies to.
_APPLIES = {
    name: subject
    for subject, names in {
        "kernels": "reqd_work_group_size max_work_group_size num_simd_work_items num_compute_units "
        "autorun max_global_work_dim task uses_global_work_offset",
        "on-chip variables": "register memory numbanks bankwidth bank_bits max_replicates "
        "private_copies",
        "__local pointer arguments": "local_mem_size",
        "channels and pipes": "depth io xcl_reqd_pipe_depth",
        "pipe arguments": "blocking intel_host_accessible",
        "the definition of a struct or an enum, and members": "packed",
        "types, members and variables": "aligned",
        "integer types": "ap_int",
        "typedefs": "ext_vector_type",
        "loops": "opencl_unroll_hint xcl_pipeline_loop xcl_loop_tripcount",
    }.items()
    for name in names.split()
}
_IGNORED = {
    name: reason
    for reason, names in {
        "ports are chosen from the accesses, with banks and replicas": "singlepump doublepump "
        "simple_dual_port numreadports numwriteports",
        "each variable has a memory of its own": "merge",
        "a memory is as deep as its variable": "force_pow2_depth",
        "a program has one clock, which --clock sets": "scheduler_target_fmax_mhz",
        "there is one global memory": "buffer_location",
        "every call is inlined": "noinline",
        "the launch chooses the size; reqd_work_group_size fixes it": "work_group_size_hint",
        "lanes come from num_simd_work_items and from unrolling": "vec_type_hint",
        "banks are chosen from the accesses, or by numbanks": "xcl_array_partition "
        "xcl_array_reshape",
        "loops overlap wherever their dependences allow": "xcl_dataflow",
        "work-items are always pipelined": "xcl_pipeline_workitems",
        "'#pragma ivdep' makes this promise": "xcl_dependence",
        "each function needs a name of its own": "overloadable",
    }.items()
    for name in names.split()
}
# The program would mean something else without these, so each is an error, with its remedy.
_REFUSED = {
    "vector_size": "use a type such as int4, or ext_vector_type",
    "mode": "use the type that has that size",
    "address_space": "write __global, __constant, __local or __private",
    "cleanup": "call the function at the end of the block",
}
# These ask for what is done anyway.
_SATISFIED = ("always_inline", "const", "pure", "unused", "used", "fallthrough", "nothrow")
_MEMORY_KINDS: dict[str, Storage] = {"BLOCK_RAM": "bram", "MLAB": "lutram"}
_MOST = 1 << 24


class Attributes:
    """Those of one declaration. Take what applies, then `finish` to report the rest."""

    def __init__(self, cx: Context, groups: Iterable[str] = ()) -> None:
        self._cx = cx
        self._left: list[Attribute] = []
        self.add(groups)

    def add(self, groups: Iterable[str]) -> None:
        """Finds the attributes in a list of qualifiers."""
        for group in groups:
            if isinstance(group, AttributeGroup):
                self._left += group.attributes

    def absorb(self, other: Attributes) -> None:
        self._left += other._left

    def take(self, name: str) -> Attribute | None:
        found = [attribute for attribute in self._left if attribute.name == name]
        self._left = [attribute for attribute in self._left if attribute.name != name]
        return found[-1] if found else None

    def integers(self, found: Attribute, counts: Iterable[int], least: int = 1) -> list[int]:
        if len(found.arguments) not in counts:
            raise Invalid(found.span, f"wrong number of arguments for '{found.name}'")
        return [count(self._cx, found.name, found.span, given, least) for given in found.arguments]

    def integer(self, name: str, least: int = 1, *, power_of_two: bool = False) -> int | None:
        found = self.take(name)
        return None if found is None else self._one(found, least, power_of_two)

    def _one(self, found: Attribute, least: int, power_of_two: bool) -> int:
        (value,) = self.integers(found, [1], least)
        if power_of_two and value & (value - 1):
            raise Invalid(found.span, f"'{found.name}' must be a power of two, not {value}")
        return value

    def string(self, found: Attribute) -> str:
        match found.arguments:
            case [[Token(kind="string", text=text)]] if text != '""':
                return literals.string(text, found.span).decode(errors="replace")
        raise Invalid(found.span, f"'{found.name}' takes one string")

    def alignment(self) -> int | None:
        """The strictest `aligned`. With no argument, as much as any scalar or short vector."""
        given = [found for found in self._left if found.name == "aligned"]
        self.take("aligned")
        asked = (self._one(found, 1, True) if found.arguments else 16 for found in given)
        return max(asked, default=None)

    def finish(self) -> None:
        for found in self._left:
            if found.name in _REFUSED:
                message = f"attribute '{found.name}' is not supported"
                self._cx.problems.report(Invalid(found.span, message, _REFUSED[found.name]))
            elif found.name in _APPLIES:
                self.ignore(found, f"it applies to {_APPLIES[found.name]}")
            elif found.name in _IGNORED:
                self.ignore(found, _IGNORED[found.name])
            elif found.name not in _SATISFIED:
                hint = suggestion(found.name, [*_APPLIES, *_IGNORED, *_SATISFIED])
                message = f"unknown attribute '{found.name}' is ignored{hint}"
                self._cx.problems.warn(found.span, message)
        self._left = []

    def ignore(self, found: Attribute, reason: str) -> None:
        self._cx.problems.warn(found.span, f"attribute '{found.name}' is ignored: {reason}")


def count(
    cx: Context, name: str, span: Span, tokens: list[Token], least: int = 1, most: int = _MOST
) -> int:
    """The argument of an attribute or a pragma."""
    node = cx.parse(tokens, span)
    value = expressions.integer_constant(cx, node, f"the argument of '{name}'")
    if not least <= value <= most:
        raise Invalid(span, f"the argument of '{name}' must be {least} to {most:,}, not {value}")
    return value


def unrolling(factor: int | None) -> dict[str, Any]:
    """The loop hints for a factor, or with none for unrolling fully. 0 and 1 forbid unrolling."""
    if factor is None:
        return {"unroll": "full"}
    return {"unroll": factor} if factor > 1 else {"unroll": None, "rolled": True}


def memory_hints(attributes: Attributes) -> MemoryHints:
    storage: Storage | Literal["ram"] | None = "registers" if attributes.take("register") else None
    if found := attributes.take("memory"):
        if storage:
            raise Invalid(found.span, "a variable cannot be both 'register' and 'memory'")
        storage = "ram"
        if found.arguments:
            if (kind := attributes.string(found)) not in _MEMORY_KINDS:
                raise Invalid(found.span, f'\'memory\' takes "BLOCK_RAM" or "MLAB", not "{kind}"')
            storage = _MEMORY_KINDS[kind]
    bits = attributes.take("bank_bits")
    hints = MemoryHints(
        storage=storage,
        banks=attributes.integer("numbanks", power_of_two=True),
        bank_width_bytes=attributes.integer("bankwidth", power_of_two=True),
        bank_bits=tuple(attributes.integers(bits, range(1, 17), least=0)) if bits else (),
        max_replicas=attributes.integer("max_replicates"),
        private_copies=attributes.integer("private_copies", least=0) or None,
    )
    if bits and len(set(hints.bank_bits)) < len(hints.bank_bits):
        raise Invalid(bits.span, "'bank_bits' names a bit twice")
    if bits and hints.banks not in (None, banks := 1 << len(hints.bank_bits)):
        raise Invalid(bits.span, f"'bank_bits' gives {banks} banks, and 'numbanks' {hints.banks}")
    return hints


def entry(function: tree.Function, attributes: Attributes, uses_work_items: bool) -> tree.Entry:
    """A kernel, with its attributes checked against each other."""
    fields = _launch_limits(attributes)
    required = fields.get("reqd_work_group_size")
    autorun = attributes.take("autorun")
    grouped = required not in (None, (1, 1, 1))
    if grouped and (autorun or fields["max_work_dim"] == 0):
        raise Invalid(function.span, "this kernel has one work-item, so its group must be 1, 1, 1")
    kind: Literal["task", "ndrange", "autorun"] = "task"
    if autorun:
        if function.parameters:
            raise Invalid(function.parameters[0].span, "an autorun kernel takes no arguments")
        kind, fields["max_work_dim"] = "autorun", 0
    elif (grouped or uses_work_items) and fields["max_work_dim"]:
        kind = "ndrange"
    if lanes := attributes.take("num_simd_work_items"):
        fields["simd"] = _lanes(attributes, lanes, required)
    copies = None
    if units := attributes.take("num_compute_units"):
        shape = _size3(attributes.integers(units, [1, 2, 3]))
        if prod(shape) > limits.COMPUTE_UNITS:
            message = (
                f"{prod(shape):,} compute units are past the limit of {limits.COMPUTE_UNITS:,}"
            )
            raise Invalid(units.span, message)
        if autorun:
            copies = shape
        elif kind == "ndrange":
            fields["compute_units"] = prod(shape)
        elif prod(shape) > 1:
            attributes.ignore(units, "a task has one work-item, so only one unit would work")
    return tree.Entry(function, kind, KernelAttributes(**fields), copies)


def _launch_limits(attributes: Attributes) -> dict[str, Any]:
    dimensions = attributes.integer("max_global_work_dim", least=0)
    if attributes.take("task"):
        dimensions = 0
    fields: dict[str, Any] = {
        "max_work_dim": 3 if dimensions is None else min(dimensions, 3),
        "uses_global_offset": attributes.integer("uses_global_work_offset", least=0) != 0,
    }
    required = 1, 1, 1
    if found := attributes.take("reqd_work_group_size"):
        fields["reqd_work_group_size"] = required = _size3(attributes.integers(found, [3]))
        if prod(required) > _MOST:
            raise Invalid(found.span, f"a work-group is limited to {_MOST:,} work-items")
    if found := attributes.take("max_work_group_size"):
        sizes = attributes.integers(found, [1, 3])
        if len(sizes) == 1:
            fields["max_group_items"], fits = sizes[0], prod(required) <= sizes[0]
        else:
            fields["max_work_group_size"] = _size3(sizes)
            fits = all(size <= most for size, most in zip(required, sizes, strict=True))
        if not fits:
            raise Invalid(found.span, "'reqd_work_group_size' is more than 'max_work_group_size'")
    return fields


def _lanes(attributes: Attributes, found: Attribute, required: Size3 | None) -> int:
    (lanes,) = attributes.integers(found, [1])
    if lanes & (lanes - 1):
        help = "num_compute_units takes any number, and the two combine"
        raise Invalid(found.span, f"num_simd_work_items must be a power of two, not {lanes}", help)
    if required is None and lanes > 1:
        help = f"add reqd_work_group_size(X, Y, Z), with X a multiple of {lanes}"
        raise Invalid(found.span, "num_simd_work_items needs the size of the work-group", help)
    if required and required[0] % lanes:
        message = f"num_simd_work_items({lanes}) does not divide the group's width, {required[0]}"
        raise Invalid(found.span, message)
    return lanes


def _size3(sizes: list[int]) -> Size3:
    x, y, z, *_ = *sizes, 1, 1
    return x, y, z
