"""Lets bounds checks see an index that is so large that its byte offset wraps round 32 bits.

`a[0x40000001]` has the offset of `a[1]`. Pointer arithmetic is `Op.no_wrap`, so the true offset is
the same sum in more bits, and that is what a check is given. It needs those promises intact.
"""

from __future__ import annotations

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Check, Const, Effect, Input, Node, Op, Role, walk
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter

_WIDEST_BITS = 64

_Term = tuple[Node, int]
"""A signed value and its factor."""


def widen_checks(kernel: Kernel) -> Kernel:
    """Leaves alone what only counters make: those leave a buffer long before they wrap."""
    data = _from_data(kernel.body)
    sums = {node: _terms(node.args[1]) for node in walk(kernel.body) if isinstance(node, Check)}
    far: dict[Node, list[_Term]] = {
        check: terms
        for check, terms in sums.items()
        if any(abs(factor) > 1 and value in data for value, factor in terms)
    }
    return _Widener(far).run(kernel) if far else kernel


class _Widener(Rewriter):
    def __init__(self, far: dict[Node, list[_Term]]) -> None:
        super().__init__()
        self._far = far

    def node(self, node: Node) -> Node | None:
        if node not in self._far:
            return super().node(node)
        b, terms = self.b, self._far[node]
        width = min(32 + sum(abs(factor) for _, factor in terms).bit_length(), _WIDEST_BITS)
        offset, *rest = (b.mul(b.resize(self.value(x), width, signed=True), k) for x, k in terms)
        for product in rest:
            offset = b.add(offset, product)
        return self.copy(node, [self.value(node.args[0]), offset])


def _terms(offset: Node) -> list[_Term]:
    """Stops at each scaling, because what is scaled is the source's index."""
    terms, pending = [], [(offset, 1)]
    while pending:
        match pending.pop():
            case Op(no_wrap=True, code=Opcode.ADD, args=[x, y]), sign:
                pending += (x, sign), (y, sign)
            case Op(no_wrap=True, code=Opcode.SUB, args=[x, y]), sign:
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
