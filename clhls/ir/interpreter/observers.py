"""Watches a kernel's accesses for data races, and for broken `restrict` and `ivdep` promises."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import gcd

import numpy as np

from clhls.diagnostics import Span
from clhls.errors import KernelFault
from clhls.ir.interpreter.messages import element, quoted
from clhls.ir.nodes import Access, Atomic, Declare, Load, Loop, Node, Store, walk
from clhls.ir.objects import Memory, Space


@dataclass(frozen=True, eq=False, slots=True)
class Site:
    """An access in the source. Observers divide memory into cells that no access splits."""

    number: int
    node: Access
    owner: Memory
    """Stands for all the arguments that are given the same buffer."""
    writes: bool
    cell_bytes: int
    cells: int

    def describe(self) -> str:
        verb = "updates" if isinstance(self.node, Atomic) else "writes" if self.writes else "reads"
        return f"{verb} it {'atomically ' * isinstance(self.node, Atomic)}at {self.node.span}"

    def place(self, offset_bytes: int) -> str:
        return f"'{self.node.memory.name}' at index {element(self.node.memory, offset_bytes)}"


def lane_bytes(node: Access) -> int:
    """The bytes that are always accessed together."""
    return node.size_bytes // node.mask.width if isinstance(node, Store) else node.size_bytes


def find_sites(body: list[Node], owners: Mapping[Memory, Memory]) -> dict[Access, Site]:
    """The accesses to every memory that the kernel writes."""
    accesses = [(n, owners.get(n.memory, n.memory)) for n in walk(body) if isinstance(n, Access)]
    written = {owner for node, owner in accesses if not isinstance(node, Load)}
    cell: dict[Memory, int] = {}
    for node, owner in accesses:
        cell[owner] = gcd(cell.get(owner, 0), lane_bytes(node), node.align_bytes)
    sites: dict[Access, Site] = {}
    for node, owner in accesses:
        if owner in written:
            writes, cells = not isinstance(node, Load), lane_bytes(node) // cell[owner]
            sites[node] = Site(len(sites), node, owner, writes, cell[owner], cells)
    return sites


class Races:
    """Finds two work-items that touch one place with nothing to order them.

    Groups run one after another, and so do a group's items between two barriers. Each such turn
    has a number, so a cell need only remember the turn and the site of one write and one read.
    """

    def __init__(
        self,
        kernel: str,
        sites: Sequence[Site],
        size: Callable[[Memory], int],
        warn: Callable[[Span, str], None],
    ) -> None:
        self._warn = warn
        self._kernel, self._sites, self._step = kernel, sites, len(sites) or 1
        self._turn = self._phase_start = self._group_start = self._step
        self._reported: set[frozenset[Span]] = set()
        cells = {site.owner: size(site.owner) // site.cell_bytes for site in sites}
        self._records = {
            owner: (np.zeros(count, np.int64).data, np.zeros(count, np.int64).data)
            for owner, count in cells.items()
        }

    def next_turn(self) -> None:
        self._turn += self._step

    def next_phase(self) -> None:
        self._phase_start = self._turn + self._step

    def next_group(self) -> None:
        self._group_start = self._turn + self._step

    def see(self, site: Site, offset_bytes: int, changes: bool) -> None:
        written, read = self._records[site.owner]
        turn, phase = self._turn, self._phase_start
        # Each group has its own local memory, so there an earlier group's records mean nothing.
        group = self._group_start if site.owner.space is Space.GLOBAL else 0
        first = offset_bytes // site.cell_bytes
        for cell in range(first, first + site.cells):
            # A record is unordered if it is of an earlier group, or an earlier turn of this phase.
            write, reading = written[cell], read[cell]
            write_unordered = 0 < write < group or phase <= write < turn
            read_unordered = 0 < reading < group or phase <= reading < turn
            if write_unordered and (changes or not site.writes):
                self._report(site, write, offset_bytes)
            if site.writes:
                if read_unordered:
                    self._report(site, reading, offset_bytes)
                if not (write_unordered and isinstance(site.node, Atomic)):
                    written[cell] = turn + site.number
            elif not read_unordered:
                read[cell] = turn + site.number

    def _report(self, site: Site, record: int, offset_bytes: int) -> None:
        other = self._sites[record % self._step]
        if _is_atomic(site, other) and _is_atomic(other, site):
            return
        spans = frozenset(Span(s.node.span.file, s.node.span.line) for s in (site, other))
        if spans in self._reported:
            return
        self._reported.add(spans)
        same_group = record >= self._group_start
        self._warn(
            site.node.span,
            f"data race on {site.place(offset_bytes)} in kernel '{self._kernel}': one work-item "
            f"{other.describe()} and another{'' if same_group else ', in another group,'} "
            f"{site.describe()}. Hardware runs them at once, so its result may differ. Use an "
            f"atomic such as atomic_add{', or put a barrier between them' * same_group}",
        )


def _is_atomic(site: Site, other: Site) -> bool:
    """A volatile read beside an atomic is how a compare-and-swap loop starts."""
    node = site.node
    peeks = node.volatile and not site.writes and isinstance(other.node, Atomic)
    return isinstance(node, Atomic) or node.atomic or peeks


class Restrictions:
    """Finds a place that is changed, and reached both through a `restrict` pointer and another."""

    def __init__(self, kernel: str, warn: Callable[[Span, str], None] | None) -> None:
        """With no `warn`, that is a fault."""
        self._kernel, self._warn = kernel, warn
        self._seen: dict[tuple[Memory, int], list[Site]] = {}

    def see(self, site: Site, offset_bytes: int, changes: bool) -> None:
        first, memory = offset_bytes // site.cell_bytes, site.node.memory
        for cell in range(first, first + site.cells):
            earlier = self._seen.setdefault((site.owner, cell), [])
            if site in earlier:
                continue
            for other in earlier:
                theirs = other.node.memory
                promised = theirs is not memory and (theirs.restrict or memory.restrict)
                if promised and (site.writes or other.writes):
                    message = (
                        f"{site.node.span}: kernel '{self._kernel}' breaks a 'restrict' promise: "
                        f"'{theirs.name}' and '{memory.name}' are one buffer. Of "
                        f"{site.place(offset_bytes)}, '{theirs.name}' {other.describe()} and "
                        f"'{memory.name}' {site.describe()}{quoted(site.node.span)}\n"
                        "  help: pass distinct buffers, or remove 'restrict'"
                    )
                    if self._warn is None:
                        raise KernelFault(message)
                    self._warn(site.node.span, message)
            earlier.append(site)


def promised_distances(
    loop: Loop, sites: Mapping[Access, Site], registers: set[Memory]
) -> dict[Site, float]:
    """The sites under the loop's `ivdep`, each with the least distance a dependence may have.

    The promise says nothing of arrays that become registers, or that the loop declares.
    """
    if not loop.hints.ivdep:
        return {}
    fresh = {node.memory for node in walk(loop.body) if isinstance(node, Declare)}
    inside = [sites[n] for n in walk(loop.body) if isinstance(n, Access) and n in sites]
    written = {site.owner for site in inside if site.writes} - fresh - registers
    distances: dict[Site, float] = {}
    for site in inside:
        for promise in loop.hints.ivdep:
            covered = promise.memories is None or site.node.memory in promise.memories
            if covered and site.owner in written and not isinstance(site.node, Atomic):
                distances[site] = max(distances.get(site, 0), promise.safelen or float("inf"))
    return distances


class Dependences:
    """Checks one invocation of a loop against its `ivdep`."""

    def __init__(self, kernel: str, loop: Loop, distances: Mapping[Site, float]) -> None:
        self._kernel, self._loop, self._distances = kernel, loop, distances
        self.iteration = 0
        self._sites = {site.number: site for site in distances}
        self._step = max(self._sites) + 1
        self._records: dict[Memory, tuple[dict[int, int], ...]] = {
            site.owner: ({}, {}, {}) for site in distances
        }

    def see(self, site: Site, offset_bytes: int, changes: bool) -> None:
        # For each cell: the last write, the last read, and the last read of an earlier iteration.
        written, read, read_before = self._records[site.owner]
        first, now = offset_bytes // site.cell_bytes, self.iteration * self._step
        for cell in range(first, first + site.cells):
            if written.get(cell, now) < now and (changes or not site.writes):
                self._check(site, offset_bytes, written[cell])
            earlier = read[cell] if read.get(cell, now) < now else read_before.get(cell)
            if site.writes:
                if earlier is not None:
                    self._check(site, offset_bytes, earlier)
                written[cell] = now + site.number
            else:
                if earlier is not None:
                    read_before[cell] = earlier
                read[cell] = now + site.number

    def _check(self, site: Site, offset_bytes: int, record: int) -> None:
        iteration, other = record // self._step, self._sites[record % self._step]
        distance = self.iteration - iteration
        if distance < min(self._distances[site], self._distances[other]):
            remedy = f", or write safelen({distance}) if none is closer" * (distance > 1)
            raise KernelFault(
                f"{self._loop.span}: kernel '{self._kernel}' breaks this loop's 'ivdep' promise "
                f"on {site.place(offset_bytes)}: iteration {iteration} {other.describe()} and "
                f"iteration {self.iteration} {site.describe()}{quoted(site.node.span)}\n"
                f"  help: remove the pragma{remedy}"
            )
