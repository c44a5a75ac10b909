"""Recognises a global id that the source works out for itself, as ports from CUDA do."""

from __future__ import annotations

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Input, Node, Op, Role, launch_input, walk
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.scalar.dead_code import dead_code


def recognise_global_ids(kernel: Kernel) -> Kernel:
    """A kernel that then cannot tell its groups apart runs as plain loops over its global ids."""
    found = {x: d for x in walk(kernel.body) if (d := _dimension(x)) is not None}
    return dead_code(_Replacer(found).run(kernel)) if found else kernel


def _dimension(node: Node) -> int | None:
    """Of `get_group_id(d) * get_local_size(d) + get_local_id(d)`."""
    if not (isinstance(node, Op) and node.code is Opcode.ADD):
        return None
    for product, item in node.args, node.args[::-1]:
        if isinstance(item, Input) and item.role is Role.LOCAL_ID and isinstance(product, Op):
            factors = {launch_input(role, item.index) for role in (Role.GROUP_ID, Role.LOCAL_SIZE)}
            if product.code is Opcode.MUL and set(product.args) == factors:
                return item.index
    return None


class _Replacer(Rewriter):
    def __init__(self, dimensions: dict[Node, int]) -> None:
        super().__init__()
        self._dimensions = dimensions

    def node(self, node: Node) -> Node | None:
        if (d := self._dimensions.get(node)) is None:
            return super().node(node)
        return self.b.sub(launch_input(Role.GLOBAL_ID, d), launch_input(Role.GLOBAL_OFFSET, d))
