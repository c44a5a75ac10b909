"""Splits each on-chip memory into banks, so that the accesses of one iteration seldom meet.

A bank is chosen by some bits of a word's index. An access for which those bits are constants goes
to one bank alone; any other goes to each that it could reach. Neighbours that are sure to be in
different banks go there together, through a butterfly with a level of multiplexers for each bit.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from clhls.analysis.affine import Affine
from clhls.analysis.neighbours import neighbours
from clhls.analysis.ranges import Ranges
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_on_chip
from clhls.ir.nodes import (
    FALSE,
    TRUE,
    Access,
    Declare,
    Load,
    Node,
    Store,
    accesses_by_memory,
    const,
    undef,
    walk,
)
from clhls.ir.objects import Memory
from clhls.ir.rewriter import Rewriter
from clhls.passes.memory.bank_layout import Layout, Word, halves, word_bytes
from clhls.passes.memory.bank_rows import Rows, likely_rows, pad_rows
from clhls.target import Family

_MOST_ROW_SIZES = 2

_Request = list[Node]
"""What a bank is given: the predicate, the offset, and for a store the value."""


def bank_memories(kernel: Kernel, family: Family) -> Kernel:
    """Afterwards each on-chip access is one whole element of a memory that has `bank_of` set.

    Needs the recorded dependences, and keeps them true of the accesses that it merges.
    """
    if not _sites(kernel):
        return kernel
    ranges = Ranges(kernel.body)
    layouts = _layouts(kernel, ranges, {}, family)
    if rows := _rows_to_pad(kernel, layouts, ranges, family):
        kernel = pad_rows(kernel, rows)
        layouts = _layouts(kernel, Ranges(kernel.body), rows, family)
    awaiting = {x.sink for x in kernel.dependences if x.loop is not None and x.distance is None}
    return _Banker(layouts, awaiting).run(kernel)


def _sites(kernel: Kernel) -> dict[Memory, list[Access]]:
    return accesses_by_memory(filter(is_on_chip, walk(kernel.body)))


def _layouts(
    kernel: Kernel, ranges: Ranges, rows: Mapping[Memory, Rows], family: Family
) -> dict[Memory, Layout]:
    affine, sites = Affine(kernel.body), _sites(kernel)
    sizes = {memory: word_bytes(each) for memory, each in sites.items()}

    def key(access: Access) -> object:
        memory, offset = access.memory, affine[access.offset]
        if memory not in sizes or memory.reuse_distance or access.atomic or access.volatile:
            return None
        return type(access), memory, offset - offset.offset, offset.offset % sizes[memory]

    grouped = {access: group for group in neighbours(kernel, key) for access in group}
    layouts = {}
    for memory, accesses in sites.items():
        groups = [grouped.get(x, [x]) for x in accesses if grouped.get(x, [x])[0] is x]
        layouts[memory] = Layout(groups, rows.get(memory), affine, ranges, family)
    return layouts


def _rows_to_pad(
    kernel: Kernel, layouts: dict[Memory, Layout], ranges: Ranges, family: Family
) -> dict[Memory, Rows]:
    """Tries the likeliest sizes of row, for all the memories at once."""
    options = {
        memory: likely_rows(layout.sites, layout.word_bytes, ranges)
        for memory, layout in layouts.items()
        if not (layout.is_plain or layout.is_asked)
    }
    best = dict(layouts)
    for k in range(_MOST_ROW_SIZES):
        if rows := {memory: each[k] for memory, each in options.items() if len(each) > k}:
            padded = pad_rows(kernel, rows)
            tried = _layouts(padded, Ranges(padded.body), rows, family)
            best.update({m: tried[m] for m in rows if tried[m].cost < best[m].cost})
    return {memory: layout.rows for memory, layout in best.items() if layout.rows}


class _Banker(Rewriter):
    def __init__(self, layouts: dict[Memory, Layout], awaiting: set[int]) -> None:
        """The `awaiting` sites may have to wait for an earlier iteration at their address."""
        super().__init__()
        self._layouts, self._awaiting = layouts, awaiting
        self._rounds: dict[Access, list[list[Word]]] = {}
        """The rounds that are built in each access's place."""
        self._merged_sites: dict[int, int] = {}
        for layout in layouts.values():
            for group in layout.groups:
                rounds = layout.rotation(group, layout.bits)
                anchor = group[0] if isinstance(group[0], Load) else group[-1]
                for access in group:
                    self._rounds[access] = [] if rounds else [[w] for w in layout.words[access]]
                if rounds:
                    self._rounds[anchor] = rounds
                    self._merged_sites.update({access.site: anchor.site for access in group})

    def run(self, kernel: Kernel) -> Kernel:
        site = self._merged_sites.get
        dependences = (
            replace(each, source=site(each.source, each.source), sink=site(each.sink, each.sink))
            for each in kernel.dependences
        )
        if self._merged_sites:
            kernel = replace(kernel, dependences=tuple(dict.fromkeys(dependences)))
        return super().run(kernel)

    def node(self, node: Node) -> Node | None:
        if isinstance(node, Declare) and node.memory in self._layouts:
            for bank in self._layouts[node.memory].banks.values():
                self.b.append(replace(node, memory=bank))
            return None
        if not (isinstance(node, Access) and node.memory in self._layouts):
            return super().node(node)
        layout = self._layouts[node.memory]
        loaded: dict[Word, Node] = {}
        for words in self._rounds[node]:
            loaded |= _Round(self, layout, node).build(words, node.site in self._awaiting)
        for load in dict.fromkeys(word.access for word in loaded):
            self.bind(load, self.b.concat(*(loaded[word] for word in layout.words[load])))
        return None


class _Round:
    """Builds words that never meet in a bank, where the access `anchor` stands."""

    def __init__(self, rewriter: Rewriter, layout: Layout, anchor: Access) -> None:
        self._b, self._value = rewriter.b, rewriter.value
        self._layout, self._anchor = layout, anchor
        self._width = 8 * layout.word_bytes

    def build(self, words: list[Word], is_exact: bool) -> dict[Word, Node]:
        """Gives what is loaded. A load that `is_exact` is enabled only in its own bank."""
        layout, anchor = self._layout, self._anchor
        # The predicates of later loads may not be known yet, and a load does no harm.
        alike = all(word.access.pred is anchor.pred for word in words)
        data: dict[int, Node] = {}
        for key, (pred, offset, *value) in sorted(self._scatter(words, layout.bits).items()):
            if key not in layout.banks:
                continue
            copy = replace(anchor, memory=layout.banks[key], align_bytes=layout.word_bytes)
            if isinstance(anchor, Load):
                enable = self._value(anchor.pred) if alike else TRUE
                args = [self._b.and_(enable, pred) if is_exact else enable, offset]
                data[key] = self._b.append(replace(copy, args=args, width=self._width))
            else:
                self._b.append(replace(copy, args=[pred, offset, *value, TRUE]))
        return self._gather(words, layout.bits, data) if isinstance(anchor, Load) else {}

    def _index(self, word: Word) -> Node:
        b, layout = self._b, self._layout
        first = b.slice(self._value(self._anchor.offset), layout.shift, max(layout.index_bits, 1))
        return b.add(first, word.place - layout.words[self._anchor][0].place)

    def _request(self, word: Word) -> _Request:
        b, layout, access = self._b, self._layout, word.access
        parts = [b.slice(self._index(word), bit) for bit in layout.rest] or [const(1, 0)]
        offset = b.resize(b.append_zeros(b.concat(*parts), layout.shift), 32)
        if not isinstance(access, Store):
            return [TRUE, offset]
        pred, value, mask = map(self._value, (access.pred, access.value, access.mask))
        enable = b.and_(pred, b.slice(mask, word.part * mask.width // len(layout.words[access])))
        return [enable, offset, b.slice(value, word.part * self._width, self._width)]

    def _sides(self, words: list[Word], bit: int) -> list[tuple[list[Word], Node]]:
        """Parts words that agree below a bit: each part, with the value that the bit has there."""
        parts = [part for part in halves(words, bit) if part]
        claims = {
            (word.value >> bit & 1) ^ k if word.known >> bit & 1 else None
            for k, part in enumerate(parts)
            for word in part
        }
        known = claims.pop() if len(claims) == 1 else None
        first = self._b.slice(self._index(parts[0][0]), bit) if known is None else const(1, known)
        return [(part, self._b.not_(first) if k else first) for k, part in enumerate(parts)]

    def _scatter(self, words: list[Word], bits: list[int]) -> dict[int, _Request]:
        """What each bank is asked, by its value of `bits`."""
        if not bits:
            return {0: self._request(*words)}
        b, requests = self._b, dict[int, _Request]()
        for part, is_set in self._sides(words, bits[0]):
            for key, mine in self._scatter(part, bits[1:]).items():
                for bank, goes in (key, b.not_(is_set)), (key | 1 << bits[0], is_set):
                    if goes is FALSE:
                        continue
                    request = [b.and_(mine[0], goes), *mine[1:]]
                    if other := requests.get(bank):
                        fields = zip(mine[1:], other[1:], strict=True)
                        picked = (b.select(goes, x, y) for x, y in fields)
                        request = [b.or_(request[0], other[0]), *picked]
                    requests[bank] = request
        return requests

    def _gather(
        self, words: list[Word], bits: list[int], data: dict[int, Node]
    ) -> dict[Word, Node]:
        """What each word gets of the banks' data."""
        if not bits:
            return {words[0]: data.get(0) or undef(self._width)}
        loaded: dict[Word, Node] = {}
        bit = 1 << bits[0]
        for part, is_set in self._sides(words, bits[0]):
            picked = {
                key & ~bit: self._b.select(is_set, data.get(key | bit, x), data.get(key & ~bit, x))
                for key, x in data.items()
            }
            loaded |= self._gather(part, bits[1:], picked)
        return loaded
