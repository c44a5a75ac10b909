"""The IR as text, for people and for snapshots. The same kernel always gives the same text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from typing import Any

from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import (
    TRUE,
    Access,
    ChannelAccess,
    Const,
    Effect,
    Input,
    Loop,
    Node,
    Op,
    Role,
    Store,
    Undef,
    walk,
)
from clhls.ir.objects import Channel, Memory

_SHOWN_OTHERWISE = ("width", "args", "span", "name", "code", "attr", "carried", "body", "results")
_MOST_ENTRIES = 8


def dump(code: Kernel | Module) -> str:
    kernels = code.kernels if isinstance(code, Module) else (code,)
    return "\n".join("".join(f"{line}\n" for line in _Printer(k).lines()) for k in kernels)


class _Printer:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        valued = [node for node in walk(kernel.body) if node.width]
        self._names = {
            node: f"%{node.name}.{k}" if node.name else f"%{k}" for k, node in enumerate(valued)
        }
        self._objects: dict[Memory | Channel, str] = {}

    def lines(self) -> Iterator[str]:
        kernel = self._kernel
        signature = ", ".join(f"{each.type_name} {each.name}" for each in kernel.arguments)
        copy = "" if kernel.compute_id is None else f" copy {kernel.compute_id}"
        yield f"{kernel.kind} {kernel.name}({signature}){copy}{self._settings(kernel.attributes)}"
        body = list(self._body(kernel.body, "  "))
        for thing, name in list(self._objects.items()):
            if not isinstance(thing, Memory) or thing.argument is None:
                kind = type(thing).__name__.lower()
                yield f"  {kind} {name}{self._settings(thing, ('name', 'span', 'contents'))}"
        yield from body
        for dependence in kernel.dependences:
            yield f"  dependence{self._settings(dependence)}"

    def _body(self, body: list[Node], indent: str) -> Iterator[str]:
        for node in body:
            if isinstance(node, Loop):
                yield from self._loop(node, indent)
            else:
                target = f"{self._defined(node)} = " if node.width else ""
                yield f"{indent}{target}{self._node(node)}"

    def _loop(self, loop: Loop, indent: str) -> Iterator[str]:
        count = "" if loop.repeats is None else f" repeats {self._value(loop.repeats)}"
        yield f"{indent}loop{count}{self._guard(loop)}{self._settings(loop.hints)}"
        for carried in loop.carried:
            first, then = map(self._value, carried.args)
            yield f"{indent}  {self._defined(carried)} = carried {first} then {then}"
        yield from self._body(loop.body, indent + "  ")
        if loop.repeats is None:
            yield f"{indent}  again {self._value(loop.again)}"
        for result in loop.results:
            value, skipped = map(self._value, result.args)
            yield f"{indent}{self._defined(result)} = result {value} else {skipped}"

    def _node(self, node: Node) -> str:
        if isinstance(node, Op):
            attr = "" if node.attr is None else f" <{self._show(node.attr)}>"
            attr += " [no_wrap]" * node.no_wrap
            return f"{node.code.name.lower()} {', '.join(map(self._value, node.args))}{attr}"
        args = node.args[1:-1] if isinstance(node, Store) and node.mask is TRUE else node.args[1:]
        operands = [self._value(arg) for arg in args]
        if thing := getattr(node, "channel" if isinstance(node, ChannelAccess) else "memory", None):
            indexed = isinstance(node, Effect)
            operands[:1] = [self._show(thing) + (f"[{operands[0]}]" if indexed else "")]
        words = " ".join([type(node).__name__.lower(), ", ".join(operands)]).rstrip()
        hidden = [*_SHOWN_OTHERWISE, "memory", "channel"]
        if isinstance(node, Access) and node.align_bytes == node.size_bytes:
            hidden.append("align_bytes")
        return words + self._guard(node) + self._settings(node, tuple(hidden))

    def _guard(self, node: Node) -> str:
        guarded = isinstance(node, Effect) and node.pred is not TRUE
        return f" if {self._value(node.args[0])}" if guarded else ""

    def _defined(self, node: Node) -> str:
        return f"{self._value(node)}:{node.width}"

    def _value(self, node: Node) -> str:
        match node:
            case Const():
                small = abs(node.signed) < 1 << 16 and node.width > 8
                return f"{node.signed}" if small else f"{node.value:{'#x' * (node.value > 255)}}"
            case Undef():
                return "undef"
            case Input(role=Role.VALUE):
                return f"${self._kernel.arguments[node.index].name}"
            case Input(role=Role.ADDRESS):
                return f"&{self._kernel.arguments[node.index].name}"
            case Input():
                return f"${node.role.value}.{node.index}"
        return self._names.get(node, "%?")

    def _settings(self, record: Any, hidden: tuple[str, ...] = ()) -> str:
        """The fields of a dataclass that are not at their defaults."""
        changed = [
            field.name if value is True else f"{field.name}={self._show(value)}"
            for field in fields(record)
            if field.name not in hidden
            for value in [getattr(record, field.name)]
            if value != field.default
            and (field.default_factory is MISSING or value != field.default_factory())
        ]
        return f" [{', '.join(changed)}]" if changed else ""

    def _show(self, value: object) -> str:
        match value:
            case Memory() | Channel():
                namesakes = sum(other.name == value.name for other in self._objects)
                return self._objects.setdefault(
                    value, f"@{value.name}" + f".{namesakes}" * (namesakes > 0)
                )
            case Enum():
                return str(value.value)
            case tuple():
                more = [f"... {len(value)} in all"] * (len(value) > _MOST_ENTRIES)
                return f"({', '.join([*map(self._show, value[:_MOST_ENTRIES]), *more])})"
        if is_dataclass(value):
            return self._settings(value).strip() or "default"
        return repr(value)
