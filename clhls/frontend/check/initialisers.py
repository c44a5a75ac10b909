"""Flattens initialisers, with their designators and elided braces (C99 6.7.8)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pycparser import c_ast

from clhls.diagnostics import Span
from clhls.frontend import literals, tree
from clhls.frontend.check import conversions, expressions, selections
from clhls.frontend.check.context import Context
from clhls.frontend.problems import Invalid
from clhls.frontend.types import CHAR, UCHAR, Array, Record, Type, Vector


@dataclass
class _Level:
    """An aggregate, and which of its parts is next."""

    type: Array | Record
    offset_bytes: int
    index: int = 0

    @property
    def full(self) -> bool:
        count = self.type.count if isinstance(self.type, Array) else len(self.type.fields)
        return count is not None and self.index >= count

    @property
    def current(self) -> tuple[Type, int]:
        if isinstance(self.type, Array):
            return self.type.element, self.offset_bytes + self.index * self.type.element.size_bytes
        field = self.type.fields[self.index]
        return field.type, self.offset_bytes + field.offset_bytes

    def advance(self) -> None:
        self.index += 1
        if isinstance(self.type, Record) and self.type.union:
            self.index = len(self.type.fields)


def check(cx: Context, type: Type, node: Any) -> tuple[Type, tree.Initialiser]:
    """Also gives the type, which is new if the initialiser sets the length of an array."""
    if not type.complete and not isinstance(type, Array):
        raise Invalid(node.coord, f"cannot initialise the incomplete type '{type}'")
    flattener = _Flattener(cx)
    count = flattener.whole(type, 0, node)
    if isinstance(type, Array) and type.count is None:
        if count == 0:
            raise Invalid(node.coord, "an array needs at least one element")
        type = Array(type.element, count)
    return type, tree.Initialiser(flattener.parts)


def offset_of(cx: Context, type: Type, designator: Any) -> tuple[Type, int]:
    """The member that `offsetof` names, and its offset."""
    offset, span = 0, designator.coord
    if not isinstance(designator, c_ast.ID):
        type, offset = offset_of(cx, type, designator.name)
    if isinstance(designator, c_ast.ArrayRef):
        if not isinstance(type, Array):
            raise Invalid(span, f"'{type}' is not an array")
        index = expressions.integer_constant(cx, designator.subscript, "the index")
        return type.element, offset + index * type.element.size_bytes
    if not isinstance(type, Record):
        raise Invalid(span, f"'{type}' has no members")
    name = designator.name if isinstance(designator, c_ast.ID) else designator.field.name
    path = selections.path_to(cx, type, name, span)
    return path[-1].type, offset + sum(field.offset_bytes for field in path)


def _takes_string(type: Type, node: Any) -> bool:
    is_string = isinstance(node, c_ast.Constant) and node.type == "string"
    return is_string and isinstance(type, Array) and type.element in (CHAR, UCHAR)


class _Flattener:
    def __init__(self, cx: Context) -> None:
        self._cx = cx
        self.parts: list[tuple[int, tree.Expr]] = []
        self._end_bytes = 0

    def whole(self, type: Type, offset: int, node: Any) -> int:
        """Initialises one object from one initialiser. Gives the number of elements used."""
        if _takes_string(type, node):
            assert isinstance(type, Array)
            return self._string(type, offset, node)
        if not isinstance(node, c_ast.InitList):
            if isinstance(type, Array):
                raise Invalid(node.coord, "an array's initialiser is a list in braces")
            self._add(type, offset, expressions.rvalue(self._cx, node))
            return 1
        self._forget(offset, type.size_bytes)
        if len(node.exprs) == 1 and _takes_string(type, node.exprs[0]):
            return self.whole(type, offset, node.exprs[0])
        if isinstance(type, Array | Record):
            return self._aggregate(_Level(type, offset), node.exprs)
        if any(isinstance(item, c_ast.NamedInitializer) for item in node.exprs):
            raise Invalid(node.coord, f"'{type}' has no parts to designate")
        if isinstance(type, Vector):
            self._vector(type, offset, node)
        elif len(node.exprs) > 1:
            raise Invalid(node.exprs[1].coord, f"too many initialisers for '{type}'")
        elif node.exprs:
            self.whole(type, offset, node.exprs[0])
        return 1

    def _add(self, type: Type, offset: int, value: tree.Expr) -> None:
        self.parts.append((offset, conversions.implicit(self._cx, value, type, "use")))
        self._end_bytes = max(self._end_bytes, offset + type.size_bytes)

    def _forget(self, offset: int, size_bytes: int) -> None:
        """A designator has come back to an object, which starts again from zero."""
        if offset < self._end_bytes:
            self.parts = [part for part in self.parts if not 0 <= part[0] - offset < size_bytes]

    def _string(self, type: Array, offset: int, node: c_ast.Constant) -> int:
        text = literals.strings(node.value, node.coord)
        if type.count is not None and len(text) > type.count:
            raise Invalid(node.coord, f"the string is too long for '{type}'")
        self._forget(offset, type.size_bytes)
        for k, byte in enumerate(text):
            self._add(type.element, offset + k, tree.Constant(type.element, node.coord, byte))
        return len(text) + 1

    def _vector(self, type: Vector, offset: int, node: c_ast.InitList) -> None:
        parts = [expressions.rvalue(self._cx, item) for item in node.exprs]
        missing = type.count - sum(part.type.scalar_count for part in parts)
        parts += [tree.Constant(type.element, node.coord, 0)] * missing
        self._add(type, offset, expressions.compose(self._cx, type, parts, node.coord))

    def _aggregate(self, top: _Level, items: list[Any]) -> int:
        levels, count = [top], 0
        for item in items:
            if isinstance(item, c_ast.NamedInitializer):
                levels = self._designated(top, item.name)
                item = item.expr
            while len(levels) > 1 and levels[-1].full:
                levels.pop()
                levels[-1].advance()
            if top.full:
                raise Invalid(item.coord, f"too many initialisers for '{top.type}'")
            count = max(count, top.index + 1)
            self._element(levels, item)
            levels[-1].advance()
        return count

    def _element(self, levels: list[_Level], item: Any) -> None:
        """Goes down through elided braces to the object that the item is for.

        A vector is such an object: a scalar fills all its lanes, as in an assignment.
        """
        value = None
        while True:
            type, offset = levels[-1].current
            if isinstance(item, c_ast.InitList) or _takes_string(type, item):
                self.whole(type, offset, item)
                return
            value = value or expressions.rvalue(self._cx, item)
            if isinstance(type, Array | Record) and value.type != type:
                levels.append(_Level(type, offset))
            else:
                self._add(type, offset, value)
                return

    def _designated(self, top: _Level, designators: list[Any]) -> list[_Level]:
        levels: list[_Level] = []
        for designator in designators:
            span = designator.coord
            levels.append(_inside(levels[-1], span) if levels else top)
            type = levels[-1].type
            if isinstance(designator, c_ast.ArrayDesignator) and isinstance(type, Array):
                index = expressions.integer_constant(self._cx, designator.expr, "the index")
                levels[-1].index = index
                if index < 0 or levels[-1].full:
                    raise Invalid(span, f"index {index} is outside '{type}'")
            elif isinstance(designator, c_ast.ID) and isinstance(type, Record):
                for k, field in enumerate(
                    selections.path_to(self._cx, type, designator.name, span)
                ):
                    if k:
                        levels.append(_inside(levels[-1], span))
                    record = levels[-1].type
                    assert isinstance(record, Record)
                    levels[-1].index = record.fields.index(field)
            else:
                raise Invalid(span, f"this designator does not fit '{type}'")
        return levels


def _inside(level: _Level, span: Span) -> _Level:
    type, offset = level.current
    if not isinstance(type, Array | Record):
        raise Invalid(span, f"'{type}' has no parts to designate")
    return _Level(type, offset)
