"""Makes a kernel of one loop, so that passes can try things on it, and puts the outcome back."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Declare, Input, Leaf, Loop, Node, Op, Print, Role, Store, walk
from clhls.ir.rewriter import Rewriter
from clhls.passes.memory.forward_values import forward_values
from clhls.passes.memory.hoist_loads import hoist_loads
from clhls.passes.scalar.dead_code import dead_code
from clhls.passes.scalar.simplify import simplify


@dataclass(frozen=True)
class Outline:
    """The kernel's body is the arithmetic that the loop takes from outside, and then the loop.

    If the loop has results, a last `Print` of them keeps them alive.
    """

    kernel: Kernel
    parameters: Mapping[Node, Node]
    """For each input that was made up: the value from round the loop that it stands for."""


def outline(kernel: Kernel, loop: Loop, order: Mapping[Node, int]) -> Outline:
    """`order` numbers the kernel's nodes in program order."""
    inside = set(walk([loop]))
    outside: set[Node] = set()
    pending = [arg for node in inside for arg in node.args]
    while pending:
        node = pending.pop()
        if not (node in inside or node in outside or isinstance(node, Leaf)):
            outside.add(node)
            pending += node.args if isinstance(node, Op) else []
    copier, parameters = Rewriter(), dict[Node, Node]()
    for node in sorted(outside, key=order.__getitem__):
        if isinstance(node, Op):
            copier.body([node])
        else:
            index = len(kernel.arguments) + len(parameters)
            leaf = Input(width=node.width, name=node.name, role=Role.VALUE, index=index)
            copier.new[node], parameters[leaf] = leaf, node
    copier.body([loop])
    if loop.results:
        copier.b.append(Print(args=[TRUE, *map(copier.value, loop.results)], format=""))
    return Outline(replace(kernel, body=copier.b.body, assumptions=()), parameters)


def inline(host: Rewriter, loop: Loop, rewritten: Outline) -> None:
    """Builds the outline where `host` would have copied the loop, and binds the loop's results."""
    copier = Rewriter(host.b)
    copier.new = {leaf: host.value(value) for leaf, value in rewritten.parameters.items()}
    body = rewritten.kernel.body
    copier.body(body[:-1] if loop.results else body)
    if loop.results:
        host.new.update(zip(loop.results, copier.args(body[-1])[1:], strict=True))


def fingerprint(outlined: Outline) -> Hashable:
    """Equal for two outlines only if they are the same code on the same memories."""
    nodes = list(walk(outlined.kernel.body))
    numbers: dict[Node, object] = {
        x: (k, x.width) for k, x in enumerate((*outlined.parameters, *nodes))
    }

    def plain(value: object) -> object:
        return tuple(numbers.get(x, x) for x in value) if isinstance(value, list) else value

    ids = tuple(each.hints.id for each in loops_in(nodes))
    return ids, *((type(node), *map(plain, vars(node).values())) for node in nodes)


def root_of(kernel: Kernel) -> Loop | None:
    """The outlined loop, unless a pass has removed it or made several of it."""
    loops = loops_in(kernel.body)
    return loops[0] if len(loops) == 1 else None


def loops_in(nodes: Iterable[Node]) -> list[Loop]:
    return [node for node in nodes if isinstance(node, Loop)]


def tidied(kernel: Kernel) -> Kernel:
    """An array that the outline does not declare may be read by the code round it."""
    nodes = list(walk(kernel.body))
    stored = {node.memory for node in nodes if isinstance(node, Store)}
    outliving = stored - {node.memory for node in nodes if isinstance(node, Declare)}
    return dead_code(forward_values(hoist_loads(simplify(kernel))), outliving)
