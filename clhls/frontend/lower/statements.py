"""Lowers statements, and inlines calls."""

from __future__ import annotations

from clhls.frontend import tree
from clhls.frontend.lower import expressions, initialisers, loops, values
from clhls.frontend.lower.libraries import modelled
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Value, node
from clhls.frontend.types import VOID
from clhls.ir.nodes import FALSE, Node


def run(cx: Lowering, statement: tree.Statement) -> None:
    flow = cx.flow
    if flow.dead and not statement.labelled and not isinstance(statement, tree.Declaration):
        return
    cx.b.span = statement.span
    cx.charge(1)
    match statement:
        case tree.Evaluate():
            expressions.value(cx, statement.expression)
        case tree.Declaration():
            initialisers.declare(cx, statement)
        case tree.Block():
            for inner in statement.statements:
                run(cx, inner)
            for inner in statement.statements:
                if isinstance(inner, tree.Declaration) and not inner.hoisted:
                    flow.values.pop(inner.variable, None)
        case tree.If():
            flow.branch(
                expressions.condition(cx, statement.condition),
                lambda: run(cx, statement.then),
                lambda: run(cx, statement.otherwise),
                labelled=statement.labelled,
            )
        case tree.Jump():
            flow.jump(statement.label)
        case tree.Mark():
            flow.land(statement.label)
        case tree.Switch():
            _switch(cx, statement)
        case tree.Loop():
            loops.lower(cx, statement)
        case _:
            raise AssertionError(statement)


def _switch(cx: Lowering, switch: tree.Switch) -> None:
    b, flow = cx.b, cx.flow
    selector = node(expressions.value(cx, switch.selector))
    outer, waiting = flow.pred, len(flow.waiting)
    matched: Node = FALSE
    for case, label in switch.cases.items():
        flow.send(label, equal := b.eq(selector, case))
        matched = b.or_(matched, equal)
    flow.send(switch.default or switch.end, b.not_(matched))
    flow.pred = FALSE
    run(cx, switch.body)
    b.span = switch.span
    flow.land(switch.end)
    if len(flow.waiting) == waiting and not switch.labelled:
        flow.pred = outer


def inline(cx: Lowering, call: tree.Call, arguments: list[Value]) -> Value:
    flow = cx.flow
    caller = flow.pred, flow.values, flow.waiting, cx.calls
    flow.values, flow.waiting, cx.calls = {}, [], (*cx.calls, call)
    result = run_function(cx, call.function, arguments)
    flow.pred, flow.values, flow.waiting, cx.calls = caller
    if call.function.library:
        cx.b.span = call.span
        return modelled(cx, call.function, arguments, result)
    return result


def run_function(cx: Lowering, function: tree.Function, arguments: list[Value]) -> Value:
    assert function.body is not None
    cx.flow.values[function.result] = values.undefined(function.result.type.layout)
    for parameter, argument in zip(function.parameters, arguments, strict=True):
        initialisers.bind(cx, parameter, argument)
    with cx.unrolling(function.unrolls_inner):
        run(cx, function.body)
    if not cx.flow.dead and function.result.type != VOID:
        cx.warnings.append((function.span, f"'{function.name}' can end without returning a value"))
    cx.flow.values = {function.result: cx.flow.values[function.result]}
    cx.flow.land(function.end)
    return cx.flow.values[function.result]
