"""Trades LUTs for DSPs, where those are what limits the lanes of a nest."""

from __future__ import annotations

from dataclasses import replace

from clhls.ir.floats import FORMATS
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Node, Op, walk
from clhls.ir.opcodes import FloatMode, Opcode
from clhls.ir.rewriter import Rewriter
from clhls.nests.prices import Prices


def with_fewer_dsps(kernel: Kernel, prices: Prices) -> Kernel | None:
    """None unless a float product has a few bits too many for the DSPs, which LUTs can take."""
    spared = {x: new for x in walk(kernel.body) if (new := _spared(x, prices))}
    return _Replacer(spared).run(kernel) if spared else None


def _spared(node: Node, prices: Prices) -> Op | None:
    if not (isinstance(node, Op) and node.code is Opcode.FMUL and prices.family.dsp_bits):
        return None
    assert isinstance(node.attr, FloatMode)
    whole_dsps, lut_bits = divmod(FORMATS[node.width].precision, prices.family.dsp_bits)
    if not whole_dsps:
        return None
    new = replace(node, attr=replace(node.attr, lut_bits=lut_bits))
    return new if 0 < prices.operator_area(new).dsps < prices.operator_area(node).dsps else None


class _Replacer(Rewriter):
    def __init__(self, spared: dict[Node, Op]) -> None:
        super().__init__()
        self._spared = spared

    def node(self, node: Node) -> Node | None:
        return super().node(self._spared.get(node, node))
