"""Pads an array's rows to a power of two, so that row and column each have their own bits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import gcd

from clhls.analysis.ranges import Ranges
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Const, Node, Op, const
from clhls.ir.objects import Memory
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.ir.semantics import to_signed

_DEEPEST_SUM = 6
_ONE = const(32, 1)

_Terms = list[tuple[Node, int]]
"""A sum of values, each times a constant."""


@dataclass(frozen=True)
class Rows:
    """One way to see an array as rows."""

    size_bytes: int
    splits: Mapping[Access, tuple[_Terms, _Terms]]
    """The row and the column of an access, where its own arithmetic has them. Others divide."""

    @property
    def pitch_bytes(self) -> int:
        return 1 << self.size_bytes.bit_length()

    def padded(self, offset: int) -> int:
        row, column = divmod(offset, self.size_bytes)
        return row * self.pitch_bytes + column


def likely_rows(sites: list[Access], word_bytes: int, ranges: Ranges) -> list[Rows]:
    """The ways that at least half of the accesses go by, those that the most do first."""
    total = sites[0].memory.size_bytes
    assert total is not None
    sums = {site: list(_terms(site.offset, 1, _DEEPEST_SUM)) for site in sites}
    sizes = {abs(scale) for terms in sums.values() for node, scale in terms if node is not _ONE}
    sizes.add(gcd(*(scale for terms in sums.values() for node, scale in terms if node is _ONE)))
    found = []
    for size in sorted(sizes):
        if size.bit_count() > 1 and size < total and size % word_bytes == 0:
            tried = {site: _split(site, terms, size, ranges) for site, terms in sums.items()}
            splits = {site: split for site, split in tried.items() if split}
            whole = all(s.size_bytes <= gcd(s.align_bytes, size) for s in sites if s not in splits)
            if whole and 2 * len(splits) >= len(sites):
                found.append(Rows(size, splits))
    return sorted(found, key=lambda rows: -len(rows.splits))


def pad_rows(kernel: Kernel, rows: Mapping[Memory, Rows]) -> Kernel:
    """Changes only the offsets. They reach past their memories until those are banked."""
    return _Padder(rows).run(kernel)


def _terms(node: Node, scale: int, depth: int) -> Iterator[tuple[Node, int]]:
    match node:
        case Const():
            yield _ONE, to_signed(scale * node.value % (1 << 32), 32)
        case Op(code=Opcode.ADD | Opcode.SUB as code, args=[x, y]) if depth:
            yield from _terms(x, scale, depth - 1)
            yield from _terms(y, scale if code is Opcode.ADD else -scale, depth - 1)
        case Op(code=Opcode.MUL, args=[x, Const(signed=factor)]):
            yield from _terms(x, scale * factor, depth)
        case Op(code=Opcode.SHL, args=[x, Const(value=count)]):
            yield from _terms(x, scale << count, depth)
        case _:
            yield node, scale


def _split(site: Access, terms: _Terms, size: int, ranges: Ranges) -> tuple[_Terms, _Terms] | None:
    """None unless the column is sure to stay within one row."""
    variables = [(node, scale) for node, scale in terms if node is not _ONE]
    row = [(node, scale // size) for node, scale in variables if scale % size == 0]
    column = [(node, scale) for node, scale in variables if scale % size]
    constant = sum(scale for node, scale in terms if node is _ONE)
    ends = [[scale * end for end in ranges.given(node, site).signed] for node, scale in column]
    whole_rows = (constant + sum(map(min, ends))) // size
    constant -= whole_rows * size
    if constant + sum(map(max, ends)) + site.size_bytes > size:
        return None
    return [*row, (_ONE, whole_rows)], [*column, (_ONE, constant)]


class _Padder(Rewriter):
    def __init__(self, rows: Mapping[Memory, Rows]) -> None:
        super().__init__()
        self._rows = rows

    def node(self, node: Node) -> Node | None:
        if not (isinstance(node, Access) and node.memory in self._rows):
            return super().node(node)
        b, rows, args = self.b, self._rows[node.memory], self.args(node)
        if node in rows.splits:
            row, column = map(self._sum, rows.splits[node])
        else:
            assert node.memory.size_bytes is not None
            offset = b.slice(args[1], 0, node.memory.size_bytes.bit_length())
            row, column = (
                b.resize(b.binary(code, offset, rows.size_bytes), 32)
                for code in (Opcode.UDIV, Opcode.UREM)
            )
        args[1] = b.add(b.mul(row, rows.pitch_bytes), column)
        copy = self.copy(node, args)
        if isinstance(copy, Access):
            copy.align_bytes = gcd(copy.align_bytes, rows.size_bytes)
        return copy

    def _sum(self, terms: Iterable[tuple[Node, int]]) -> Node:
        total: Node = const(32, 0)
        for node, scale in terms:
            term = self.b.mul(self.value(node), abs(scale))
            total = self.b.add(total, term) if scale > 0 else self.b.sub(total, term)
        return total
