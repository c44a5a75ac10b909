"""Gives all the buffers of a microcoded kernel one load unit and one store unit."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import TRUE, Access, Load, Loop, Node, Role, Store, launch_input, walk
from clhls.ir.rewriter import Rewriter
from clhls.microcode.logic import chosen


def merge_buffers(kernel: Kernel) -> Kernel:
    """Needs what `microcode` made, where one port runs at a time and all have the same operands.

    A buffer that a loop in hardware uses is left as it is. The merged accesses reach each buffer
    from the start of the first. So the interpreter, which keeps buffers apart, cannot run them.
    """
    bodies = (node.body for node in kernel.body if isinstance(node, Loop))
    inner = (node.body for body in bodies for node in body if isinstance(node, Loop))
    apart = {node.memory for body in inner for node in body if isinstance(node, Access)}
    accesses = (x for x in walk(kernel.body) if isinstance(x, Load | Store) and is_global(x))
    sites = [each for each in accesses if each.memory not in apart]
    return _Merger(sites).run(kernel) if sites else kernel


class _Merger(Rewriter):
    def __init__(self, sites: list[Load | Store]) -> None:
        super().__init__()
        self._sites, first = sites, sites[0].memory
        names = ", ".join(dict.fromkeys(each.memory.name for each in sites))
        self._whole = replace(first, name=names, restrict=False, read_only=False, shape=())

    def node(self, node: Node) -> Node | None:
        if node not in self._sites:
            return super().node(node)
        # Each takes the place of the last of its kind. No port uses the answer of another.
        alike = [each for each in self._sites if type(each) is type(node)]
        if node is alike[-1]:
            self.new.update(dict.fromkeys(alike, self._merge(alike)))
        return None

    def _merge(self, sites: list[Load | Store]) -> Node:
        b, args = self.b, self.args(sites[-1])
        preds = [self.value(each.pred) for each in sites]
        start = chosen(b, [(pred, _start(each)) for pred, each in zip(preds, sites, strict=True)])
        args[:2] = reduce(b.or_, preds), b.add(args[1], b.sub(start, _start(self._sites[0])))
        if masks := [x.mask for x in sites if isinstance(x, Store) and x.mask is not TRUE]:
            args[3] = self.value(masks[0])  # a whole store's operand skips no byte
        return b.append(replace(sites[-1], args=args, memory=self._whole))


def _start(access: Access) -> Node:
    assert access.memory.argument is not None
    return launch_input(Role.ADDRESS, access.memory.argument)
