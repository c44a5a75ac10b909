"""On-chip memory, and the sites that share its ports."""

from __future__ import annotations

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import memory

from clhls.ir.nodes import Load, Store
from clhls.plan.design import Ram

_STYLES = {"registers": "logic", "lutram": "distributed", "bram": "block"}


def pick(choices: Sequence[tuple[Value, Value]]) -> Value:
    """The value whose strobe is high. If none is, any of them."""
    level = list(choices)
    while len(level) > 1:
        pairs = zip(level[::2], level[1::2], strict=False)
        merged = [(a | b, Mux(a, x, y)) for (a, x), (b, y) in pairs]
        level = merged + level[2 * len(merged) :]
    return level[0][1]


class RamPorts:
    """The schedule never reads a word in the cycle that it is written, unless it bypasses."""

    def __init__(self, m: Module, lanes: list[Ram], name: str) -> None:
        """`lanes` are banks side by side in one wide word. The first one's sites address all."""
        self._m, self._lanes = m, {lane.memory: lane for lane in lanes}
        self._first = ram = lanes[0]
        attrs = {"ram_style": _STYLES[ram.storage], "no_rw_check": 1}
        contents, size = ram.memory.contents or b"", ram.memory.element_bytes
        init = [
            int.from_bytes(contents[k : k + size], "little") for k in range(0, len(contents), size)
        ]
        m.submodules[name] = array = memory.Memory(
            shape=ram.width * len(lanes), depth=max(ram.depth, 2), init=init, attrs=attrs
        )
        self._write_port = array.write_port(granularity=ram.width) if ram.writers else None
        self._read_ports = [array.read_port() for _ in ram.readers]
        self._reads: dict[Load, tuple[Value, Value, Value]] = {}
        self._writes: dict[Store, tuple[Value, Value, Value]] = {}
        self._writing = {store: Signal(name=f"{name}_write") for x in lanes for store in x.stores}
        """High in the cycle that each store happens."""

    def read(self, load: Load, present: Value, moves: Value, index: Value) -> Value:
        """The word, from the cycle after the token `moves` until another does."""
        self._reads[load] = present, moves, index
        ram = self._lanes[load.memory]
        port = next(k for k, loads in enumerate(ram.readers) if load in loads)
        return self._read_ports[port].data.word_select([*self._lanes].index(ram.memory), ram.width)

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

    def finish(self) -> None:
        comb, write = self._m.d.comb, self._write_port
        for port, loads in zip(self._read_ports, self._first.readers, strict=True):
            sites = [self._reads[load] for load in loads]
            comb += port.addr.eq(pick([(present, index) for present, _, index in sites]))
            comb += port.en.eq(Cat(moves for _, moves, _ in sites).any())
        if write is None:
            return
        comb += write.addr.eq(pick([self._writes[store][:2] for store in self._first.stores]))
        for k, ram in enumerate(self._lanes.values()):
            sites = [self._writes[store] for store in ram.stores]
            comb += write.data.word_select(k, ram.width).eq(pick([(on, x) for on, _, x in sites]))
            comb += write.en[k].eq(Cat(self._writing[store] for store in ram.stores).any())
