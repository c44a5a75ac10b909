"""Lowers every kind of loop to the IR's do-while."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from clhls.frontend import tree
from clhls.frontend.lower import expressions, statements
from clhls.frontend.lower.flow import Path, Values
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import NULL_TAG, Reference, Scalar, reference
from clhls.ir.nodes import FALSE, TRUE, Carried, Loop, Node
from clhls.ir.objects import Ivdep, LoopHints


def lower(cx: Lowering, statement: tree.Loop) -> None:
    b, flow = cx.b, cx.flow
    outer = entered = flow.pred
    if statement.test == "rotated":
        entered = b.and_(outer, expressions.condition(cx, statement.condition))
    if entered is FALSE:
        return
    before, waiting = flow.values, flow.waiting
    with b.loop(entered, _hints(cx, statement)) as loop:
        carried = {
            variable: [
                _carry(cx, (cx.calls, statement, variable, k), scalar, variable.name)
                for k, scalar in enumerate(before[variable])
            ]
            for variable in statement.assigned
            if variable in before
        }
        flow.pred, flow.values, flow.waiting = TRUE, before | carried, []
        exits = _iteration(cx, statement, loop)
        for variable, scalars in carried.items():
            for k, pair in enumerate(zip(scalars, flow.values[variable], strict=True)):
                _close(cx, (cx.calls, statement, variable, k), *pair)
        last = flow.merged(exits, before)
        labels = dict.fromkeys(path.label for path in exits)
        escapes = {
            label: flow.any_of([path for path in exits if path.label is label])
            for label in labels
            if label is not None and label is not statement.end
        }
    flow.pred, flow.values, flow.waiting = outer, _results(cx, loop, last, before), waiting
    for label, taken in escapes.items():
        flow.jump(label, b.result(loop, taken, FALSE))
    if statement.end not in labels and entered is outer:
        flow.pred = FALSE


def _iteration(cx: Lowering, statement: tree.Loop, loop: Loop) -> list[Path]:
    """Lowers the body and sets `again`. Gives the paths that leave the loop."""
    b, flow = cx.b, cx.flow
    if statement.test == "top":
        flow.jump(statement.end, b.not_(expressions.condition(cx, statement.condition)))
    with cx.unrolling(statement.unrolls_inner):
        statements.run(cx, statement.body)
    b.span = statement.span
    if flow.land(statement.next):
        flow.pred = b.not_(flow.any_of(flow.waiting))
    holds: Node = TRUE
    if not flow.dead:
        if statement.step:
            expressions.value(cx, statement.step)
        if statement.test != "top":
            holds = expressions.condition(cx, statement.condition)
    loop.again = b.and_(flow.pred, holds)
    if holds is TRUE:
        return flow.waiting
    return [*flow.waiting, Path(statement.end, flow.pred, flow.values)]


def _hints(cx: Lowering, statement: tree.Loop) -> LoopHints:
    promises = []
    for safelen, array in statement.ivdep:
        memories = None
        if array is not None:
            tags = reference(expressions.value(cx, array)).candidates - {NULL_TAG}
            memories = tuple(cx.objects.memory(tag) for tag in sorted(tags))
        promises.append(Ivdep(safelen, memories))
    carried = [variable for variable in statement.assigned if variable in cx.flow.values]
    hinted = [variable for variable in carried if variable.hints.storage]
    storage = hinted[0].hints.storage if hinted else None
    for other in hinted:
        if other.hints.storage != storage:
            reason = f"this loop keeps all that it carries as it keeps '{hinted[0].name}'"
            message = f"the storage of '{other.name}' is ignored: {reason}"
            cx.warnings.append((statement.span, message))
    unroll = "full" if cx.unrolls else statement.hints.unroll
    return replace(statement.hints, unroll=unroll, ivdep=tuple(promises), feedback_storage=storage)


def _carry(cx: Lowering, key: Hashable, first: Scalar, name: str) -> Scalar:
    b = cx.b
    cx.charge(1)
    if isinstance(first, Node):
        return b.carried(first, name)
    cx.objects.observe(key, first.candidates)
    candidates, offset = cx.objects.assume(key), b.carried(first.offset, name)
    if len(candidates) <= 1:
        return Reference.among(candidates, offset)
    return Reference(candidates, b.carried(first.tag, name), offset)


def _close(cx: Lowering, key: Hashable, carried: Scalar, following: Scalar) -> None:
    if isinstance(carried, Reference) and isinstance(following, Reference):
        cx.objects.observe(key, following.candidates)
        _close(cx, key, carried.offset, following.offset)
        _close(cx, key, carried.tag, following.tag)
    elif isinstance(carried, Carried) and isinstance(following, Node):
        carried.next = following


def _results(cx: Lowering, loop: Loop, last: Values, before: Values) -> Values:
    def result(value: Scalar, skipped: Scalar, name: str) -> Scalar:
        if value is skipped:
            return value
        if isinstance(value, Node):
            assert isinstance(skipped, Node)
            return cx.b.result(loop, value, skipped, name)
        assert isinstance(skipped, Reference)
        candidates = value.candidates | skipped.candidates
        offset = cx.b.result(loop, value.offset, skipped.offset, name)
        if len(candidates) <= 1:
            return Reference.among(candidates, offset)
        return Reference(candidates, cx.b.result(loop, value.tag, skipped.tag, name), offset)

    return {
        variable: value
        if value is before[variable]
        else [result(*pair, variable.name) for pair in zip(value, before[variable], strict=True)]
        for variable, value in last.items()
    }
