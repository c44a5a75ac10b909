"""Checks statements, and turns every jump into one to a label."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from pycparser import c_ast

from clhls.diagnostics import Span
from clhls.frontend import tree
from clhls.frontend.check import conversions, declarations, expressions, pragmas
from clhls.frontend.check.context import Body, Context, Goto
from clhls.frontend.check.pragmas import LoopPragmas
from clhls.frontend.problems import Invalid
from clhls.frontend.types import BOOL, INT, VOID, Int, Qualifiers, promoted
from clhls.ir.objects import LoopHints


def block(cx: Context, items: list[Any], span: Span) -> tree.Block:
    """Checks the items in the scope that is open."""
    result: list[tree.Statement] = []
    pending = LoopPragmas()
    for item in _flattened(items):
        with cx.problems.recovering():
            if isinstance(item, c_ast.Pragma):
                pragmas.apply(cx, item, pending)
            elif isinstance(item, c_ast.Label | c_ast.Case | c_ast.Default):
                result.append(tree.Mark(item.coord, _label(cx, item), labelled=True))
            else:
                asked, pending = pending, LoopPragmas()
                with cx.nested(item.coord):
                    result += _statement(cx, item, asked)
    pending.drop(cx)
    return tree.Block(span, result, labelled=any(inner.labelled for inner in result))


def _flattened(items: list[Any]) -> Iterator[Any]:
    """Makes each label an item of its own, and undoes the blocks that pycparser gives pragmas."""
    stack = items[::-1]
    while stack:
        item = stack.pop()
        if isinstance(item, c_ast.Compound) and _holds_pragmas(item):
            stack += reversed(item.block_items)
            continue
        yield item
        if isinstance(item, c_ast.Label):
            stack.append(item.stmt)
        elif isinstance(item, c_ast.Case | c_ast.Default):
            stack += reversed(item.stmts)


def _holds_pragmas(node: c_ast.Compound) -> bool:
    return bool(node.block_items) and node.block_items[0].coord is node.coord


def _scoped(cx: Context, node: c_ast.Node | None, span: Span) -> tree.Statement:
    # A long `else if` chain would make every look-up pass as many empty scopes.
    with nullcontext() if isinstance(node, c_ast.If) else cx.scope():
        return block(cx, [node] if node else [], span)


def _body(cx: Context) -> Body:
    assert cx.body is not None
    return cx.body


def _statement(cx: Context, node: Any, asked: LoopPragmas) -> list[tree.Statement]:
    span = node.coord
    if isinstance(node, c_ast.For | c_ast.While | c_ast.DoWhile):
        with cx.scope():
            return [_loop(cx, node, asked)]
    fusing = asked.fuse_block and isinstance(node, c_ast.Compound)
    asked.asked = [pair for pair in asked.asked if not (fusing and pair[0] == "loop_fuse")]
    asked.drop(cx)
    match node:
        case c_ast.Decl() | c_ast.Typedef() | c_ast.StaticAssert():
            declaration = declarations.check(cx, node)
            return [declaration] if declaration else []
        case c_ast.Compound():
            with cx.scope(), _fusing(_body(cx), fusing or _body(cx).fusing):
                return [block(cx, node.block_items or [], span)]
        case c_ast.If():
            condition = _condition(cx, node.cond, span)
            then, otherwise = _scoped(cx, node.iftrue, span), _scoped(cx, node.iffalse, span)
            labelled = then.labelled or otherwise.labelled
            return [tree.If(span, condition, then, otherwise, labelled=labelled)]
        case c_ast.Switch():
            return [_switch(cx, node)]
        case c_ast.Return():
            return _return(cx, node)
        case c_ast.Break() | c_ast.Continue() | c_ast.Goto():
            return [tree.Jump(span, _destination(_body(cx), node))]
        case c_ast.EmptyStatement():
            return []
    return [tree.Evaluate(span, expressions.discarded(cx, node))]


@contextmanager
def _fusing(body: Body, fusing: bool) -> Iterator[None]:
    outer, body.fusing = body.fusing, fusing
    yield
    body.fusing = outer


def _condition(cx: Context, node: c_ast.Node | None, span: Span) -> tree.Expr:
    """An error here does not keep the statement's body from being checked."""
    with cx.problems.recovering():
        if node is not None:
            return conversions.condition(expressions.rvalue(cx, node))
    return tree.Constant(BOOL, span, 1)


def _loop(cx: Context, node: Any, asked: LoopPragmas) -> tree.Statement:
    body, span = _body(cx), node.coord
    first = node.init if isinstance(node, c_ast.For) else None
    setup = block(
        cx, first.decls if isinstance(first, c_ast.DeclList) else [first] * bool(first), span
    )
    loop = tree.Loop(span, tree.Constant(BOOL, span, 1), setup, ivdep=asked.ivdep)
    fuse = True if body.fusing or asked.fuse_block else None
    loop.hints = LoopHints(**{"fuse": fuse, **asked.hints})
    body.enclosing.append(loop)
    costly = body.function.costly
    loop.condition = _condition(cx, node.cond, span)
    if isinstance(node, c_ast.DoWhile):
        loop.test = "bottom"
    elif body.function.costly > costly:
        loop.test = "top"
    if isinstance(node, c_ast.For) and node.next is not None:
        with cx.problems.recovering():
            loop.step = expressions.discarded(cx, node.next)
    with _fusing(body, False):
        loop.body = _scoped(cx, node.stmt, span)
    body.enclosing.pop()
    cx.mark_costly()
    return tree.Block(span, [*setup.statements, loop])


def _switch(cx: Context, node: c_ast.Switch) -> tree.Statement:
    body, span = _body(cx), node.coord
    switch = tree.Switch(span, tree.Constant(INT, span, 0), tree.Block(span, []))
    with cx.problems.recovering():
        selector = expressions.rvalue(cx, node.cond)
        if not isinstance(selector.type, Int):
            raise Invalid(selector.span, f"'switch' needs an integer, not '{selector.type}'")
        switch.selector = conversions.to(selector, promoted(selector.type))
    body.enclosing.append(switch)
    labels = body.labels
    switch.body = _scoped(cx, node.stmt, span)
    switch.labelled = body.labels > labels
    body.enclosing.pop()
    return switch


def _return(cx: Context, node: c_ast.Return) -> list[tree.Statement]:
    function, span = _body(cx).function, node.coord
    result, jump = function.result, tree.Jump(span, function.end)
    if node.expr is None:
        if result.type != VOID:
            raise Invalid(span, f"'{function.name}' must return a value of type '{result.type}'")
        return [jump]
    value = expressions.rvalue(cx, node.expr)
    if result.type != VOID:
        target = tree.Name(result.type, span, Qualifiers(), result)
        value = conversions.implicit(cx, value, result.type, "return")
        value = tree.Assign(result.type, span, target, value)
    elif value.type != VOID:
        raise Invalid(value.span, f"'{function.name}' is void, so it cannot return a value")
    return [tree.Evaluate(span, value), jump]


def _destination(body: Body, node: c_ast.Break | c_ast.Continue | c_ast.Goto) -> tree.Label:
    if isinstance(node, c_ast.Break):
        if not body.enclosing:
            raise Invalid(node.coord, "'break' is outside any loop or switch")
        return body.enclosing[-1].end
    if isinstance(node, c_ast.Continue):
        if not body.loops:
            raise Invalid(node.coord, "'continue' is outside any loop")
        return body.loops[-1].next
    goto = body.gotos.setdefault(node.name, Goto())
    body.is_unstructured |= goto.defined is not None
    goto.uses.append((node.coord, body.loops))
    return goto.label


def _label(cx: Context, node: c_ast.Label | c_ast.Case | c_ast.Default) -> tree.Label:
    body, span = _body(cx), node.coord
    if not isinstance(node, c_ast.Label):
        return _case(cx, node)
    goto = body.gotos.setdefault(node.name, Goto())
    if goto.defined:
        note = goto.defined, "it was first defined here"
        raise Invalid(span, f"label '{node.name}' is already defined", note=note)
    goto.defined = span
    body.labels += 1
    body.is_unstructured |= any(loops[: len(body.loops)] != body.loops for _, loops in goto.uses)
    return goto.label


def _case(cx: Context, node: c_ast.Case | c_ast.Default) -> tree.Label:
    enclosing, span, label = _body(cx).enclosing, node.coord, tree.Label()
    switch = next((outer for outer in reversed(enclosing) if isinstance(outer, tree.Switch)), None)
    if switch is None:
        raise Invalid(span, "this label is outside any switch")
    _body(cx).is_unstructured |= switch is not enclosing[-1]
    if isinstance(node, c_ast.Default):
        if switch.default:
            raise Invalid(span, "this switch already has a 'default'")
        switch.default = label
        return label
    value = expressions.integer_constant(cx, node.expr, "the value of a case")
    assert isinstance(switch.selector.type, Int)
    if switch.cases.setdefault(value % (1 << switch.selector.type.bits), label) is not label:
        raise Invalid(span, f"this switch already has a case {value}")
    return label
