"""Recognises a global id or size that the source works out for itself, as ports from CUDA do."""

from __future__ import annotations

from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Input, Node, Op, Role, launch_input, walk
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.scalar.dead_code import dead_code


def recognise_global_ids(kernel: Kernel) -> Kernel:
    """A kernel that then cannot tell its groups apart runs as plain loops over its global ids."""
    nodes = list(walk(kernel.body))
    found = {x: d for x in nodes if (d := _dimension(x)) is not None}
    sizes = {x: size for x in nodes if (size := _global_size(x))}
    return dead_code(_Replacer(found, sizes).run(kernel)) if found or sizes else kernel


def _global_size(node: Node) -> Node | None:
    """What `get_num_groups(d) * get_local_size(d)` is."""
    for d in range(3) if isinstance(node, Op) and node.code is Opcode.MUL else ():
        if set(node.args) == {launch_input(x, d) for x in (Role.NUM_GROUPS, Role.LOCAL_SIZE)}:
            return launch_input(Role.GLOBAL_SIZE, d)
    return None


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
    def __init__(self, dimensions: dict[Node, int], sizes: dict[Node, Node]) -> None:
        super().__init__()
        self._dimensions, self._sizes = dimensions, sizes

    def node(self, node: Node) -> Node | None:
        if (d := self._dimensions.get(node)) is None:
            return self._sizes.get(node) or super().node(node)
        return self.b.sub(launch_input(Role.GLOBAL_ID, d), launch_input(Role.GLOBAL_OFFSET, d))
