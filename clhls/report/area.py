"""The estimated area by source line, in plain words."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict

from clhls.cost.area import Item, total
from clhls.cost.delays import is_wiring
from clhls.diagnostics import Span
from clhls.ir.nodes import Node, Op
from clhls.ir.opcodes import Opcode
from clhls.plan.design import KernelPlan, SharedOperator
from clhls.report.data import UNITS, Facts, listed
from clhls.report.names import Names
from clhls.target import Resources


def area_by_line(items: list[Item], plan: KernelPlan, names: Names) -> list[Facts]:
    operators = _operators(plan, names)
    lines: dict[tuple[str, int], dict[str, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for item in items:
        if item.area != Resources():
            what = operators.get(item.span, item.what) if item.what == "operators" else item.what
            lines[item.span.file, item.span.line][what].append(item)
    rows = []
    for (file, line), parts in sorted(lines.items()):
        areas = {what: total(each) for what, each in parts.items()}
        largest_first = sorted(areas, key=lambda what: (-areas[what].luts, -areas[what].ffs))
        rows.append(
            {
                "file": file,
                "line": line,
                **asdict(sum(areas.values(), Resources())),
                "parts": [{"what": what, **asdict(areas[what])} for what in largest_first],
            }
        )
    return rows


def _operators(plan: KernelPlan, names: Names) -> dict[Span, str]:
    """What each expression has become, in one compute unit."""
    ops: dict[Span, list[Node]] = defaultdict(list)
    for body in plan.body.walk():
        for node in (node for cluster in body.clusters for node in cluster.nodes):
            if isinstance(node, Op) and not is_wiring(node):
                ops[node.span].append(node)
    loops = [each.loop for each in plan.body.all_loops()]
    labels = [None, *(loop.hints.label for loop in loops)]
    purposes = {
        loop.span: "counting work-items" if loop.hints.origin in UNITS else "running the loop"
        for loop in loops
        if loop.hints.origin != "generated"
    }
    described = {}
    for span, nodes in ops.items():
        described[span] = names.operation(nodes, labels)
        selects = [x for x in nodes if isinstance(x, Op) and x.code is Opcode.SELECT]
        chosen = [f"'{name}'" for name in map(names.variable, selects) if name]
        if chosen:
            picks = f"select (picks {listed(chosen)} by a condition)"
            described[span] = described[span].replace("select", picks)
        if span in purposes:
            described[span] = f"{purposes[span]}: {described[span]}"
    shared = plan.operators
    for span in dict.fromkeys(each.sites[0].span for each in shared):
        described[span] = _shared([each for each in shared if each.sites[0].span == span])
    return described


def _shared(operators: list[SharedOperator]) -> str:
    """They are counted at the line of their first operation."""
    circuit, sites = operators[0].circuit, [op for each in operators for op in each.sites]
    what = "iterative " * bool(circuit.steps) + circuit.name.replace("_", " ")
    if len(sites) == len(operators):
        return what
    lines = listed(str(op.span.line) for op in sites)
    return f"{what}: {len(operators)} shared by {len(sites)} operations (line {lines})"
