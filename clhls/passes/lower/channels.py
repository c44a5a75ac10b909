"""Ties every channel access to one channel, and checks that each channel has its two ends.

Needs loops unrolled, since that is what makes most indices constant.
"""

from __future__ import annotations

from dataclasses import replace

from clhls.diagnostics import Diagnostic, Diagnostics, error
from clhls.errors import CompileError
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import ChannelAccess, ChannelWrite, Const, Node, const, walk
from clhls.ir.objects import Channel
from clhls.ir.rewriter import Rewriter

_Ends = dict[tuple[Channel, int], tuple[Kernel, ChannelAccess]]


def resolve_channels(module: Module, diagnostics: Diagnostics) -> Module:
    kernels = tuple(_Resolver().run(k) if _accesses(k) else k for k in module.kernels)
    writers: _Ends = {}
    readers: _Ends = {}
    for kernel in kernels:
        for access in _accesses(kernel):
            _check_replication(kernel, access)
            _claim(writers if isinstance(access, ChannelWrite) else readers, kernel, access)
    for key, (_, access) in (writers | readers).items():
        _check_ends(access, key in writers, key in readers, diagnostics)
    return replace(module, kernels=kernels)


def _accesses(kernel: Kernel) -> list[ChannelAccess]:
    return [node for node in walk(kernel.body) if isinstance(node, ChannelAccess)]


def _index(access: ChannelAccess) -> int:
    assert isinstance(access.index, Const)
    return access.index.value


def _name(access: ChannelAccess) -> str:
    return f"'{access.channel.name_of(_index(access))}'"


def _kernel_name(kernel: Kernel) -> str:
    return f"'{kernel.name}'" + (f" copy {kernel.compute_id}" if kernel.compute_id else "")


class _Resolver(Rewriter):
    """An index that is known only at run time becomes a predicated access to each channel."""

    def node(self, node: Node) -> Node | None:
        if not isinstance(node, ChannelAccess):
            return super().node(node)
        b = self.b
        pred, index, *rest = self.args(node)
        if isinstance(index, Const):
            copy = self.copy(node, [pred, index, *rest])
            if isinstance(copy, ChannelAccess) and index.value >= node.channel.count:
                raise error(
                    node.span,
                    f"index {index.signed} is outside the {node.channel.count} channels "
                    f"of '{node.channel.name}'",
                )
            return copy
        value: Node | None = const(node.width, 0) if node.width else None
        for candidate in range(node.channel.count):
            chosen = b.eq(index, candidate)
            copy = self.copy(node, [b.and_(pred, chosen), const(32, candidate), *rest])
            if value is not None and copy is not None:
                value = b.select(chosen, copy, value)
        return value


def _check_replication(kernel: Kernel, access: ChannelAccess) -> None:
    attributes = kernel.attributes
    units = 1 if kernel.kind == "autorun" else attributes.compute_units
    for attribute, count in ("num_simd_work_items", attributes.simd), ("num_compute_units", units):
        if count > 1:
            raise error(
                access.span,
                f"channel {_name(access)} is used in a kernel with {attribute}({count})",
                "a channel has one writer and one reader; send a vector, or replicate an autorun "
                "kernel and index an array of channels by get_compute_id",
            )


def _claim(ends: _Ends, kernel: Kernel, access: ChannelAccess) -> None:
    owner, first = ends.setdefault((access.channel, _index(access)), (kernel, access))
    if owner is not kernel:
        verb, noun = (
            ("written", "writer") if isinstance(access, ChannelWrite) else ("read", "reader")
        )
        both = f"{_kernel_name(owner)} and {_kernel_name(kernel)}"
        problem = Diagnostic(
            "error",
            access.span,
            f"channel {_name(access)} has two {noun}s: it is {verb} by kernels {both}",
            f"give each {noun} a channel of its own",
            notes=(Diagnostic("note", first.span, f"it is also {verb} here"),),
        )
        raise CompileError(str(problem))


def _check_ends(access: ChannelAccess, written: bool, read: bool, diagnostics: Diagnostics) -> None:
    name = _name(access)
    if access.channel.io is not None:
        if written and read:
            raise error(
                access.span,
                f"channel {name} is both read and written, but one of its ends is the port "
                f"'{access.channel.io}'",
            )
    elif not read:
        diagnostics.warn(
            access.span, f"channel {name} has no reader", "a write blocks once it is full"
        )
    elif not written:
        diagnostics.warn(access.span, f"channel {name} has no writer", "a read never succeeds")
