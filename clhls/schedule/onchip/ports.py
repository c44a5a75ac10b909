"""The reservation table by which the accesses of one cluster share the ports of RAMs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping
from itertools import combinations

from clhls.ir.nodes import Access, Load, Node, Store
from clhls.ir.objects import Memory

_SERIAL_READS = 4
"""Where there is one token at a time, this many reads queue up for a port."""


class Ports:
    """A memory has as few ports as the interval allows."""

    def __init__(
        self,
        sites: Mapping[tuple[Memory, type], int],
        replicas: Mapping[Memory, int],
        dual: Container[Memory],
        ii: int | None,
        spare_cycles: int,
    ) -> None:
        """`ii` is None if tokens never overlap. A read may then wait `spare_cycles` for a port.

        The `dual` memories may have two write ports.
        """
        self._sites = sites
        self._replicas, self._dual = replicas, dual
        self._ii = ii
        self._turns = ii or max(spare_cycles, _SERIAL_READS)
        self._slots: dict[tuple[Memory, type, int], list[Access]] = defaultdict(list)
        self._stages: dict[Node, int] = {}

    def reserve(self, access: Access, stage: int, spare_ports: bool) -> int:
        """Takes the first free stage from `stage` on. A recurrence spares time, not ports."""
        memory, is_store = access.memory, isinstance(access, Store)
        ports = 1 + (memory in self._dual) if is_store else self._replicas[memory]
        if is_store or spare_ports:
            needed = -(-self._sites[memory, type(access)] // self._turns)
            ports = min(ports, needed)
        while len(self._slot(access, stage)) >= ports:
            stage += 1
        self._slot(access, stage).append(access)
        self._stages[access] = stage
        return stage

    def release(self, node: Node) -> None:
        if isinstance(node, Access) and node in self._stages:
            self._slot(node, self._stages.pop(node)).remove(node)

    def read_ports(self) -> dict[Load, int]:
        slots = self._slots.values()
        return {site: k for slot in slots for k, site in enumerate(slot) if isinstance(site, Load)}

    def second_writes(self) -> list[Store]:
        return [x for slot in self._slots.values() for x in slot[1:] if isinstance(x, Store)]

    def spacings(self) -> set[int]:
        """The distances between two tokens at which they would want one port together."""
        sharing: dict[tuple[Memory, type, int], list[int]] = defaultdict(list)
        for (memory, kind, _), slot in self._slots.items():
            for port, site in enumerate(slot):
                sharing[memory, kind, port].append(self._stages[site])
        pairs = (pair for stages in sharing.values() for pair in combinations(stages, 2))
        return {abs(a - b) for a, b in pairs} if self._ii else set()

    def _slot(self, access: Access, stage: int) -> list[Access]:
        return self._slots[access.memory, type(access), stage % self._ii if self._ii else stage]
