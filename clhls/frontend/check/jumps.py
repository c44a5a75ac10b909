"""Rewrites the jumps that lowering does not take: those that go backward, or into a loop.

Afterwards every jump goes forward, and none enters a loop. The statements from a label to the last
`goto` back to it become a loop, which those `goto`s continue. A jump that must land in the middle
of a loop sets the label's flag and goes to the loop's start, where the flag sends it on. So any
flow of control can be built, and `again: ...; if (c) goto again;` is a plain loop with no flag.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields

from clhls.diagnostics import Span
from clhls.frontend import tree
from clhls.frontend.types import BOOL, Qualifiers

_Route = tuple[tuple[tree.Block, int], ...]
"""The blocks round a statement, outermost first, each with the index that leads on."""


@dataclass
class _Repeat:
    """The statements of a block from one that holds a label to the last that jumps back to it."""

    loop: tree.Loop
    last: int


def structure(function: tree.Function) -> None:
    body = function.body
    assert isinstance(body, tree.Block)
    _jump_to_cases(body)
    flags = _Flags()
    _make_loops(body, flags)
    _enter_loops(body, flags)
    body.statements[:0] = flags.declarations
    _find_entrances(body)
    _find_assignments(body)


class _Flags:
    """A label's flag is set while a jump to it is on its way through the starts of loops."""

    def __init__(self) -> None:
        self._names: dict[tree.Label, tree.Name] = {}
        self._tested: set[tuple[tree.Loop, tree.Label]] = set()
        self.declarations: list[tree.Declaration] = []
        self.tests: dict[tree.Loop, list[tree.Statement]] = defaultdict(list)
        """What each loop's body must start with."""

    def _flag(self, label: tree.Label, span: Span) -> tree.Name:
        if label not in self._names:
            variable = tree.Variable("goto", BOOL, span)
            self._names[label] = tree.Name(BOOL, span, Qualifiers(), variable)
            clear = tree.Initialiser([(0, tree.Constant(BOOL, span, 0))])
            self.declarations.append(tree.Declaration(span, variable, clear))
        return self._names[label]

    def _jump(self, label: tree.Label, value: int, to: tree.Label, span: Span) -> tree.Block:
        assign = tree.Assign(BOOL, span, self._flag(label, span), tree.Constant(BOOL, span, value))
        return tree.Block(span, [tree.Evaluate(span, assign), tree.Jump(span, to)])

    def through(self, loop: tree.Loop, jump: tree.Jump, to: tree.Label) -> tree.Block:
        """What takes the place of a jump: it goes `to` the loop's start, and from there on."""
        label, span = jump.label, jump.span
        if (loop, label) not in self._tested:
            self._tested.add((loop, label))
            is_set = tree.Read(BOOL, span, self._flag(label, span))
            onward = self._jump(label, 0, label, span)
            self.tests[loop].append(tree.If(span, is_set, onward, tree.Block(span, [])))
            if loop.test != "bottom":
                loop.test = "top"
                loop.condition = tree.Logical(BOOL, span, "||", is_set, loop.condition)
        return self._jump(label, 1, to, span)


def _parts(statement: tree.Statement) -> list[tree.Statement]:
    match statement:
        case tree.Block():
            return statement.statements
        case tree.If():
            return [statement.then, statement.otherwise]
        case tree.Loop() | tree.Switch():
            return [statement.body]
    return []


def _walk(root: tree.Statement) -> Iterator[tuple[tree.Statement, _Route]]:
    """In the order of the source."""
    pending: list[tuple[tree.Statement, _Route]] = [(root, ())]
    while pending:
        statement, route = pending.pop()
        yield statement, route
        for index, part in reversed(list(enumerate(_parts(statement)))):
            step = ((statement, index),) if isinstance(statement, tree.Block) else ()
            pending.append((part, route + step))


def _jump_to_cases(body: tree.Block) -> None:
    """Makes each switch reach its cases by plain jumps, which are then rewritten like others."""
    for switch in [each for each, _ in _walk(body) if isinstance(each, tree.Switch)]:
        entries = {old: tree.Label() for old in (*switch.cases.values(), switch.default) if old}
        switch.cases = {value: entries[old] for value, old in switch.cases.items()}
        switch.default = switch.default and entries[switch.default]
        table: list[tree.Statement] = []
        for old, new in entries.items():
            table += tree.Mark(switch.span, new), tree.Jump(switch.span, old)
        switch.body = tree.Block(switch.span, [*table, switch.body])


def _make_loops(body: tree.Block, flags: _Flags) -> None:
    marks: dict[tree.Label, _Route] = {}
    repeats: dict[tree.Block, dict[int, _Repeat]] = defaultdict(dict)
    for statement, route in list(_walk(body)):
        if isinstance(statement, tree.Mark):
            marks[statement.label] = route
        elif isinstance(statement, tree.Jump) and statement.label in marks:
            pairs = zip(marks[statement.label], route, strict=False)
            *_, ((block, first), (_, last)) = (pair for pair in pairs if pair[0][0] is pair[1][0])
            head = block.statements[first]
            forever = tree.Constant(BOOL, head.span, 1)
            new = _Repeat(tree.Loop(head.span, forever, head, test="bottom"), last)
            repeat = repeats[block].setdefault(first, new)
            repeat.last, loop = last, repeat.loop
            if isinstance(head, tree.Mark):
                statement.label = loop.next
            else:
                parent, index = route[-1]
                parent.statements[index] = flags.through(loop, statement, loop.next)

    for block, by_first in repeats.items():
        # Later loops are made first. One that starts within another ends within it too.
        slots = [[statement] for statement in block.statements]
        ends = list(range(len(slots)))
        for first, repeat in sorted(by_first.items(), reverse=True):
            last = ends[first] = max(ends[first : repeat.last + 1])
            inside = [statement for slot in slots[first : last + 1] for statement in slot]
            made = _wrap(repeat.loop, inside, flags.tests.pop(repeat.loop, []))
            slots[first : last + 1] = [made, *([] for _ in range(first, last))]
        block.statements = [statement for slot in slots for statement in slot]


def _wrap(
    loop: tree.Loop, inside: list[tree.Statement], tests: list[tree.Statement]
) -> list[tree.Statement]:
    """The loop, after its label and the variables that must outlive an iteration."""
    declared = [each for each in inside if isinstance(each, tree.Declaration) and not each.hoisted]
    before: list[tree.Statement] = [tree.Declaration(x.span, x.variable, None) for x in declared]
    for declaration in declared:
        declaration.hoisted = True
    if isinstance(inside[0], tree.Mark):
        before.append(inside.pop(0))
    loop.body = tree.Block(loop.span, [*tests, *inside, tree.Jump(inside[-1].span, loop.end)])
    return [*before, loop]


def _enter_loops(body: tree.Block, flags: _Flags) -> None:
    """Takes every jump into one more loop in each round, until none enters any."""
    while True:
        statements = list(_walk(body))
        marks = {each.label: route for each, route in statements if isinstance(each, tree.Mark)}
        starts: dict[tree.Loop, tuple[tree.Block, tree.Mark]] = {}
        for jump, route in statements:
            if isinstance(jump, tree.Jump) and jump.label in marks:
                entered = (step for step in marks[jump.label] if step not in route)
                for block, index in entered:
                    if isinstance(loop := block.statements[index], tree.Loop):
                        new = block, tree.Mark(loop.span, tree.Label())
                        start = starts.setdefault(loop, new)[1].label
                        route[-1][0].statements[route[-1][1]] = flags.through(loop, jump, start)
                        break
        if not starts:
            return
        for loop, (block, mark) in starts.items():
            block.statements.insert(block.statements.index(loop), mark)
            loop.body = tree.Block(loop.span, [*flags.tests.pop(loop, []), loop.body])


def _find_entrances(statement: tree.Statement) -> bool:
    """Sets `labelled` throughout."""
    within = [_find_entrances(part) for part in _parts(statement)]
    statement.labelled = isinstance(statement, tree.Mark) or any(within)
    statement.labelled &= not isinstance(statement, tree.Loop)
    return statement.labelled


def _find_assignments(node: object) -> dict[tree.Variable, None]:
    """Sets each loop's `assigned`."""
    found: dict[tree.Variable, None] = {}
    if isinstance(node, list | tuple):
        for part in node:
            found |= _find_assignments(part)
    elif isinstance(node, tree.Statement | tree.Expr | tree.Initialiser):
        found = _find_assignments([getattr(node, each.name) for each in fields(node)])
    if isinstance(node, tree.Assign | tree.Update) and (target := tree.variable_of(node.target)):
        found[target] = None
    elif isinstance(node, tree.Declaration) and node.hoisted:
        found[node.variable] = None
    elif isinstance(node, tree.Loop):
        node.assigned = dict(found)
    return found
