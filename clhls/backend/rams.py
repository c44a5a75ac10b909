"""On-chip memory, and the sites that share its ports."""

from __future__ import annotations

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import memory

from clhls.ir.nodes import Load, Node, Store
from clhls.schedule.plan import Ram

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

    def __init__(self, m: Module, ram: Ram, name: str) -> None:
        self._m, self._ram = m, ram
        size, contents = ram.memory.element_bytes, ram.memory.contents or b""
        init = [
            int.from_bytes(contents[k : k + size], "little") for k in range(0, len(contents), size)
        ]
        attrs = {"ram_style": _STYLES[ram.storage], "no_rw_check": 1}
        m.submodules[name] = array = memory.Memory(
            shape=ram.width, depth=max(ram.depth, 2), init=init, attrs=attrs
        )
        self._write_port = array.write_port() if ram.writers else None
        self._read_ports = [array.read_port() for _ in ram.readers]
        self._reads: dict[Load, tuple[Value, Value, Value]] = {}
        self._writes: dict[Store, tuple[Value, Value, Value]] = {}
        self.writing: dict[Node, Signal] = {
            store: Signal(name=f"{name}_write") for stores in ram.writers for store in stores
        }
        """High in the cycle that each store happens."""

    def read(self, load: Load, present: Value, moves: Value, index: Value) -> Value:
        """The word, from the cycle after the token `moves` until another does."""
        self._reads[load] = present, moves, index
        port = next(k for k, loads in enumerate(self._ram.readers) if load in loads)
        return self._read_ports[port].data

    def write(self, store: Store, present: Value, strobe: Value, index: Value, data: Value) -> None:
        self._m.d.comb += self.writing[store].eq(strobe)
        self._writes[store] = self.writing[store] if self._ram.arbitrated else present, index, data

    def taken_from(self, store: Store) -> Value | None:
        """High when a store with priority has the port; None if none ever does."""
        rank = next(k for k, stores in enumerate(self._ram.writers) if store in stores)
        rivals = [self.writing[rival] for stores in self._ram.writers[:rank] for rival in stores]
        return Cat(rivals).any() if rivals and self._ram.arbitrated else None

    def finish(self) -> None:
        comb = self._m.d.comb
        for port, loads in zip(self._read_ports, self._ram.readers, strict=True):
            sites = [self._reads[load] for load in loads]
            comb += port.addr.eq(pick([(present, index) for present, _, index in sites]))
            comb += port.en.eq(Cat(moves for _, moves, _ in sites).any())
        if self._write_port is not None:
            sites = list(self._writes.values())
            comb += self._write_port.addr.eq(pick([(on, index) for on, index, _ in sites]))
            comb += self._write_port.data.eq(pick([(on, data) for on, _, data in sites]))
            comb += self._write_port.en.eq(Cat(self.writing.values()).any())
