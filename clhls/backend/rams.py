"""On-chip memory, and the sites that share its ports."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import cycle

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import memory

from clhls.ir.nodes import Load, Store
from clhls.plan.design import Ram
from clhls.rtl_templates.stream.queue import RAM_STYLES


def pick(choices: Sequence[tuple[Value, Value]]) -> Value:
    """The value whose strobe is high. If none is, any of them."""
    level = list(choices)
    while len(level) > 1:
        pairs = zip(level[::2], level[1::2], strict=False)
        merged = [(a | b, Mux(a, x, y)) for (a, x), (b, y) in pairs]
        level = merged + level[2 * len(merged) :]
    return level[0][1]


class Sites(ABC):
    """The loads and stores that share the ports of a RAM or a cache."""

    def __init__(self, m: Module, lanes: list[Ram], name: str) -> None:
        """`lanes` are banks side by side in one wide word. The first one's sites address all."""
        self._m, self._lanes = m, {lane.memory: lane for lane in lanes}
        self._first = lanes[0]
        self._reads: dict[Load, tuple[Value, Value, Value]] = {}
        self._releases: dict[Load, Value | None] = {}
        self._writes: dict[Store, tuple[Value, Value, Value]] = {}
        self._writing = {store: Signal(name=f"{name}_write") for x in lanes for store in x.stores}
        """High in the cycle that each store happens."""

    def read(
        self, load: Load, present: Value, moves: Value, index: Value, releases: Value | None
    ) -> Value:
        """The word, from the cycle after the token `moves` until another does.

        Where a word is used only in the next stage, `releases` is high when that stage moves on.
        """
        self._reads[load], self._releases[load] = (present, moves, index), releases
        return self._data(load)

    def write(self, store: Store, present: Value, strobe: Value, index: Value, data: Value) -> None:
        self._m.d.comb += self._writing[store].eq(strobe)
        self._writes[store] = (
            self._writing[store] if self._first.arbitrated else present,
            index,
            data,
        )

    def taken_from(self, store: Store) -> Value | None:
        """High when a store with priority has the port; None if none ever does."""
        ram = self._lanes[store.memory]
        rank = next(k for k, stores in enumerate(ram.writers) if store in stores)
        rivals = [self._writing[rival] for stores in ram.writers[:rank] for rival in stores]
        return Cat(rivals).any() if rivals and ram.arbitrated else None

    @abstractmethod
    def finish(self) -> None:
        """Joins the ports to the sites, once all are known."""

    @abstractmethod
    def _data(self, load: Load) -> Value: ...

    def _read_sites(self) -> list[tuple[Value, Value]]:
        """The address and the enable of each read port."""
        reads = [[self._reads[load] for load in loads] for loads in self._first.readers]
        addresses = [pick([(present, index) for present, _, index in sites]) for sites in reads]
        return list(zip(addresses, map(self._read_enable, self._first.readers), strict=True))

    def _read_enable(self, loads: list[Load]) -> Value:
        """A port may read whenever no site needs its last word. If none stalls, that is always."""
        wanted = Cat(self._reads[load][1] for load in loads).any()
        releases = [self._releases[load] for load in loads]
        if self._first.second_writes or any(each is None for each in releases):
            return wanted
        return releases[0] if len(loads) == 1 else wanted | Cat(releases).all()

    def _port(self, stores: list[Store]) -> tuple[Value, Value, Value]:
        """The enable, address and data of a write port that the stores share."""
        sites = [self._writes[store] for store in stores]
        address = pick([(present, index) for present, index, _ in sites])
        data = pick([(present, data) for present, _, data in sites])
        return Cat(self._writing[store] for store in stores).any(), address, data


class RamPorts(Sites):
    """The schedule never reads a word in the cycle that it is written, unless it bypasses."""

    def __init__(self, m: Module, lanes: list[Ram], name: str) -> None:
        super().__init__(m, lanes, name)
        ram = lanes[0]
        attrs = {"ram_style": RAM_STYLES[ram.storage], "no_rw_check": 1}
        contents, size = ram.memory.contents or b"", ram.memory.element_bytes
        init = [
            int.from_bytes(contents[k : k + size], "little") for k in range(0, len(contents), size)
        ]
        # Synthesis makes the replicas, but would not know to let each read share a write's port.
        self._arrays = [
            memory.Memory(
                shape=ram.width * len(lanes), depth=max(ram.depth, 2), init=init, attrs=attrs
            )
            for _ in range(max(len(ram.readers), 1) if ram.second_writes else 1)
        ]
        for k, array in enumerate(self._arrays):
            m.submodules[f"{name}_replica{k}" if k else name] = array
        self._read_ports = [
            x.read_port() for x, _ in zip(cycle(self._arrays), ram.readers, strict=False)
        ]

    def _data(self, load: Load) -> Value:
        ram = self._lanes[load.memory]
        port = next(k for k, loads in enumerate(ram.readers) if load in loads)
        return self._read_ports[port].data.word_select([*self._lanes].index(ram.memory), ram.width)

    def finish(self) -> None:
        comb, ram, reads = self._m.d.comb, self._first, self._read_sites()
        if ram.second_writes:
            self._write_twice([x for x, _ in reads], [x for _, x in reads])
            return
        for port, (address, enable) in zip(self._read_ports, reads, strict=True):
            comb += [port.addr.eq(address), port.en.eq(enable)]
        if ram.writers:
            write = self._arrays[0].write_port(granularity=ram.width)
            for k, lane in enumerate(self._lanes.values()):
                enable, address, data = self._port(lane.stores)
                comb += [write.en[k].eq(enable), write.data.word_select(k, lane.width).eq(data)]
                comb += [] if k else [write.addr.eq(address)]

    def _write_twice(self, addresses: list[Value], enables: list[Value]) -> None:
        """The second write takes the read's port, whose data then stays as it was."""
        comb, ram = self._m.d.comb, self._first
        writes, at, data = self._port([x for x in ram.stores if x not in ram.second_writes])
        writes_too, other_at, other_data = self._port(ram.second_writes)
        is_present = Cat(self._writes[store][0] for store in ram.second_writes).any()
        for k, array in enumerate(self._arrays):
            first, second = array.write_port(), array.write_port()
            comb += [first.addr.eq(at), first.data.eq(data)]
            comb += first.en.eq(writes & ~(writes_too & (at == other_at)))
            comb += [second.en.eq(writes_too), second.data.eq(other_data)]
            comb += second.addr.eq(
                Mux(is_present, other_at, addresses[k]) if addresses else other_at
            )
            for read in self._read_ports[k : k + 1]:
                comb += [read.addr.eq(second.addr), read.en.eq(enables[k] & ~writes_too)]
