"""Lets bounds checks see an index that is so large that its byte offset wraps round 32 bits.

`a[0x40000001]` has the offset of `a[1]`. Pointer arithmetic is `Op.no_wrap`, so the true offset is
the same sum in more bits, and that is what a check is given. A pointer that a loop moves or a
condition chooses gets a wide copy for the same purpose. The pass needs those promises intact.
"""

from __future__ import annotations

from functools import reduce

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Carried, Check, Const, Effect, Input, Loop, Node, Op, Result, Role, walk
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter

_WIDEST_BITS = 64

_Term = tuple[Node, int]
"""A signed value and its factor."""


def widen_checks(kernel: Kernel, *, for_hardware: bool = True) -> Kernel:
    """Leaves alone what only counters make: those leave a buffer long before they wrap."""
    far = _far(kernel.body, _stepped_late(kernel.body) if for_hardware else set())
    return _Widener(far).run(kernel) if far else kernel


def _offsets(node: Node) -> list[Node]:
    """Those that a check tests, or that a pointer may take where paths join."""
    match node:
        case Check() | Op(code=Opcode.SELECT):
            return node.args[1:]
        case Carried() | Result():
            return node.args
    return []


def _stepped_late(body: list[Node]) -> set[Node]:
    """What an outer loop carries, and moves by a step that its iteration must first work out.

    Hardware has no place for a copy: what only checks need is not part of the schedule, so it
    cannot be read before an inner loop and written after it.
    """
    late: set[Node] = set()
    for loop in walk(body):
        if isinstance(loop, Loop) and any(isinstance(node, Loop) for node in loop.body):
            varying: set[Node] = {*loop.carried}
            for node in loop.body:
                if isinstance(node, Loop):
                    varying.update(node.results)
                elif not isinstance(node, Op) or not varying.isdisjoint(node.args):
                    varying.add(node)
            for each in loop.carried:
                if any(x in varying and x is not each for x, _ in _terms(each.next)):
                    late.add(each)
    return late


def _far(body: list[Node], opaque: set[Node]) -> set[Node]:
    """The checks whose offsets may wrap, and the joins that such offsets come through."""
    data = _from_data(body)
    pending: list[Node] = [node for node in walk(body) if isinstance(node, Check)]
    users: dict[Node, list[Node]] = {check: [] for check in pending}
    scaled = []
    while pending:
        node = pending.pop()
        for value, factor in (term for offset in _offsets(node) for term in _terms(offset)):
            if abs(factor) > 1 and value in data:
                scaled.append(node)
            elif abs(factor) == 1 and _offsets(value) and value not in opaque:
                if value not in users:
                    pending.append(value)
                users.setdefault(value, []).append(node)
    far: set[Node] = set()
    while scaled:
        if (node := scaled.pop()) not in far:
            far.add(node)
            scaled += users[node]
    return far


class _Widener(Rewriter):
    def __init__(self, far: set[Node]) -> None:
        super().__init__()
        self._far = far
        self._wide: dict[Node, Node] = {}
        self._last: dict[Result, tuple[Loop, Node]] = {}

    def node(self, node: Node) -> Node | None:
        if node in self._far and isinstance(node, Check):
            return self.copy(node, [self.value(node.pred), self._sum(node.args[1])])
        if node in self._far:
            one, other = (self._sum(each, _WIDEST_BITS) for each in _offsets(node))
            self._wide[node] = self.b.select(self.value(node.args[0]), one, other)
        return super().node(node)

    def iteration(self, loop: Loop, copy: Loop) -> None:
        pointers = {
            old: self.b.carried(self._sum(old.init, _WIDEST_BITS), old.name)
            for old in loop.carried
            if old in self._far
        }
        self._wide.update(pointers.items())
        super().iteration(loop, copy)
        for old, new in pointers.items():
            new.next = self._sum(old.next, _WIDEST_BITS)
        for result in loop.results:
            if result in self._far:
                self._last[result] = copy, self._sum(result.value, _WIDEST_BITS)

    def loop(self, loop: Loop) -> None:
        super().loop(loop)
        for result in loop.results:
            if result in self._last:
                skipped = self._sum(result.skipped, _WIDEST_BITS)
                self._wide[result] = self.b.result(*self._last[result], skipped)

    def _sum(self, offset: Node, width: int | None = None) -> Node:
        b = self.b
        terms = [(self._wide.get(x) or self.value(x), factor) for x, factor in _terms(offset)]
        growth = sum(abs(factor) for _, factor in terms).bit_length()
        width = width or min(max(x.width for x, _ in terms) + growth, _WIDEST_BITS)
        return reduce(b.add, (b.mul(b.resize(x, width, signed=True), k) for x, k in terms))


def _terms(offset: Node) -> list[_Term]:
    """Stops at each scaling, because what is scaled is the source's index.

    A sum that comes a second time is an integer, never a pointer, and stays whole.
    """
    terms: list[_Term] = []
    pending, opened = [(offset, 1)], set[Node]()
    while pending:
        match pending.pop():
            case Op(code=Opcode.ADD | Opcode.SUB) as total, sign if total in opened:
                terms.append((total, sign))
            case Op(no_wrap=True, code=Opcode.ADD, args=[x, y]) as total, sign:
                opened.add(total)
                pending += (x, sign), (y, sign)
            case Op(no_wrap=True, code=Opcode.SUB, args=[x, y]) as total, sign:
                opened.add(total)
                pending += (x, sign), (y, -sign)
            case Op(no_wrap=True, code=Opcode.MUL, args=[x, Const(signed=factor)]), sign:
                terms.append((x, sign * factor))
            case Op(no_wrap=True, code=Opcode.SHL, args=[x, Const(value=count)]), sign:
                terms.append((x, sign << count))
            case term:
                terms.append(term)
    return terms


def _from_data(body: list[Node]) -> set[Node]:
    """The numbers that are computed from arguments or from what was read. Flags do not count."""
    users: dict[Node, list[Node]] = {}
    for node in walk(body):
        for arg in node.args if not isinstance(node, Effect) else ():
            users.setdefault(arg, []).append(node)
    pending = [x for x in users if isinstance(x, Effect) or _is_argument(x)]
    found: set[Node] = set()
    while pending:
        if (node := pending.pop()) not in found and node.width > 1:
            found.add(node)
            pending += users.get(node, ())
    return found


def _is_argument(node: Node) -> bool:
    return isinstance(node, Input) and node.role is Role.VALUE
