"""Strength reduction: addresses and products that advance with a loop become counters."""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.affine import ZERO, Affine, Polynomial
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Const, Loop, Node, Op, buffer_address, const
from clhls.ir.objects import BUFFER_ALIGN_BYTES, Space
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.target import Target

_ALIGN_BITS = BUFFER_ALIGN_BYTES.bit_length() - 1


def reduce_addresses(kernel: Kernel, target: Target) -> Kernel:
    """Makes every global access absolute, computing only the address bits that can vary."""
    return _Reducer(Affine(kernel.body, expand_products=False), target.address_bits).run(kernel)


class _Reducer(Rewriter):
    def __init__(self, affine: Affine, address_bits: int) -> None:
        super().__init__()
        self._affine = affine
        self._address_bits = address_bits
        self._counters: dict[tuple[Loop, Node, Node], Node] = {}

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Access) and node.memory.space is Space.GLOBAL:
            args = self.args(node)
            args[1] = self._address(node)
            return self.b.append(replace(node, args=args, absolute=True))
        match node:
            case Op(code=Opcode.MUL, width=32, args=[_, factor]) if not isinstance(factor, Const):
                if self._innermost(self._affine[node]):
                    return self._build(self._affine[node], const(32, 0), node.name)
        return super().node(node)

    def _address(self, access: Access) -> Node:
        b, offset = self.b, self._affine[access.offset]
        zeros = min(offset.alignment.bit_length() - 1, _ALIGN_BITS)
        start = buffer_address(access.memory)
        varying = b.slice(start, _ALIGN_BITS, self._address_bits - _ALIGN_BITS)
        base = b.append_zeros(varying, _ALIGN_BITS - zeros)
        units = Polynomial({monomial: c >> zeros for monomial, c in offset.terms.items()})
        address = self._build(units, base, f"{access.memory.name}_address")
        return b.resize(b.append_zeros(address, zeros), 32)

    def _innermost(self, value: Polynomial) -> Loop | None:
        loops = [symbol for symbol in value.symbols if isinstance(symbol, Loop)]
        return max(loops, key=self._affine.depth, default=None)

    def _build(self, value: Polynomial, base: Node, name: str) -> Node:
        """base + value, at the width of `base`."""
        loop = self._innermost(value)
        if loop is None:
            return self._sum(value, base)
        depth = self._affine.depth(loop)
        fixed = value.start(loop).where(lambda m: all(self._affine.depth(s) < depth for s in m))
        init = self._build(fixed, base, name)
        step = self._build(value.stride(loop), const(base.width, 0), name)
        if (loop, init, step) not in self._counters:
            counter = self.b.carried(init, name, depth)
            counter.next = self.b.add(counter, step)
            self._counters[loop, init, step] = counter
        rest = value.start(loop) - fixed
        counted = self._counters[loop, init, step]
        return counted if rest == ZERO else self._build(rest, counted, name)

    def _sum(self, value: Polynomial, total: Node) -> Node:
        """Adds the terms, the most invariant first so that their sum is hoisted."""
        b, width = self.b, total.width
        for monomial in sorted(
            value.terms, key=lambda m: max(map(self._affine.depth, m), default=-1)
        ):
            coefficient = value.terms[monomial]
            term: Node = const(width, 1)
            for symbol in monomial:
                term = b.mul(term, b.resize(self.value(symbol), width))
            term = b.mul(term, abs(coefficient))
            total = b.add(total, term) if coefficient > 0 else b.sub(total, term)
        return total
