"""How the values of one loop move from each iteration to the next."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable

from clhls.analysis.predicates import literals
from clhls.ir import semantics
from clhls.ir.identities.arithmetic import base_and_offset
from clhls.ir.nodes import Carried, Const, Loop, Node, Op
from clhls.ir.opcodes import OPAQUE, Opcode


def varying(loop: Loop) -> dict[Node, int]:
    """The values that the loop's own body makes, each with its place in program order."""
    nodes: list[Node] = [*loop.carried]
    for node in loop.body:
        nodes += node.results if isinstance(node, Loop) else [node]
    return {node: k for k, node in enumerate(nodes)}


def constant_step(carried: Carried) -> int | None:
    """What each iteration adds to an induction variable, as a signed number."""
    base, offset = base_and_offset(carried.next)
    return semantics.to_signed(offset, carried.width) if base is carried else None


def hands_back(carried: Carried, inner: Loop) -> bool:
    """Whether each run of the inner loop starts the value where the last one left it."""
    source = carried.init
    if not isinstance(source, Carried) or source.next not in inner.results:
        return False
    return source.next.args[0] is carried.next


def steps(loop: Loop, inside: Container[Node]) -> dict[Node, int]:
    """The values to which every iteration adds the same constant."""
    found: dict[Node, int] = {c: s for c in loop.carried if (s := constant_step(c)) is not None}
    for op in loop.body:
        if not isinstance(op, Op) or any(arg in inside and arg not in found for arg in op.args):
            continue
        match op.code, op.args, [found.get(arg, 0) for arg in op.args]:
            case Opcode.ADD, _, [p, q]:
                step = p + q
            case Opcode.SUB, _, [p, q]:
                step = p - q
            case Opcode.MUL, [_, Const(value=factor)], [p, _]:
                step = p * factor
            case Opcode.SHL, [_, Const(value=count)], [p, _]:
                step = p << count
            case _:
                continue
        found[op] = semantics.to_signed(step % (1 << op.width), op.width)
    return found


def never_wraps(value: Node, inside: Container[Node]) -> bool:
    """Whether the source promises that a value of a loop moves without signed overflow.

    It does if every step from the loop's counters to the value, and each counter's own, is
    `Op.no_wrap`. What comes from outside the loop may have wrapped: it does not move.
    """
    seen, pending = set(), [value]
    while pending:
        node = pending.pop()
        if node in seen or node not in inside:
            continue
        seen.add(node)
        if isinstance(node, Carried):
            pending.append(node.next)
        elif isinstance(node, Op) and node.no_wrap:
            pending += node.args
        else:
            return False
    return True


def cone(roots: Iterable[Node], inside: dict[Node, int]) -> list[Node]:
    """The loop's values that the roots depend on, in any iteration, in program order."""
    found: set[Node] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node in inside and node not in found:
            found.add(node)
            pending += node.args
    return sorted(found, key=inside.__getitem__)


def simulated_trips(
    loop: Loop, outside: Callable[[Node], Node], limit: int
) -> tuple[int | None, bool]:
    """Runs the exit tests that depend only on constants, for `limit` iterations at most.

    `outside` gives what a value from outside the loop stands for. Returns the trips after which
    one of those tests ends the loop, if any can, and whether the loop has no other test. If they
    outlast the limit, that is `limit + 1` and False.
    """
    inside = varying(loop)
    tests = literals(loop.again)
    usable = [test for test in tests if _is_constant(cone([test[0]], inside), test[0], outside)]
    nodes = cone([node for node, _ in usable], inside)
    carried = [node for node in nodes if isinstance(node, Carried)]
    operations = [
        (op, semantics.function(op.code, op.width, tuple(arg.width for arg in op.args), op.attr))
        for op in nodes
        if isinstance(op, Op)
    ]
    values: dict[Node, int] = {}
    for node in [*(arg for each in nodes for arg in each.args), *(node for node, _ in usable)]:
        if node not in inside and isinstance(leaf := outside(node), Const):
            values[node] = leaf.value
    state = [values[each.init] for each in carried]
    for trips in range(1, limit + 1):
        values.update(zip(carried, state, strict=True))
        for op, compute in operations:
            values[op] = compute(*[values[arg] for arg in op.args])
        if any(values[node] != wanted for node, wanted in usable):
            return trips, len(usable) == len(tests)
        state, previous = [values[each.next] for each in carried], state
        if state == previous:
            return None, False
    return limit + 1, False


def _is_constant(nodes: list[Node], root: Node, outside: Callable[[Node], Node]) -> bool:
    members = set(nodes)
    if not all(
        isinstance(n, Carried) or (isinstance(n, Op) and n.code not in OPAQUE) for n in nodes
    ):
        return False
    used = [root, *(arg for node in nodes for arg in node.args)]
    return all(node in members or isinstance(outside(node), Const) for node in used)
