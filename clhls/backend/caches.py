"""A write-back cache, and the sites that share its ports."""

from __future__ import annotations

from amaranth import Cat, Module, Value

from clhls.backend.rams import Sites
from clhls.backend.units import load_unit, store_unit
from clhls.ir.nodes import Load
from clhls.plan.design import Ram
from clhls.rtl_templates.lsu.write_back import WriteBackCache
from clhls.rtl_templates.stream.parts import parts


class CachePorts(Sites):
    def __init__(self, m: Module, ram: Ram, name: str, base: Value) -> None:
        super().__init__(m, [ram], name)
        assert ram.cache is not None
        self.loader, self.storer = load_unit(ram.cache.loader), store_unit(ram.cache.storer)
        self.cache = m.submodules[name] = WriteBackCache(ram.cache.shape, self.loader, self.storer)
        m.d.comb += self.cache.base.eq(base)
        loads = [load for port in ram.readers for load in port]
        self.misses = dict(zip(loads, self.cache.loads, strict=True))
        self._readers = {
            load: reader
            for port, reader in zip(ram.readers, self.cache.readers, strict=True)
            for load in port
        }

    def _data(self, load: Load) -> Value:
        return self._readers[load].data

    def differences(self, load: Load, word: Value) -> Value:
        """Bits that are all 0 if the data that was read is the word's. Each takes a single LUT,
        which is all that a cycle has time for after a block RAM."""
        reader = self._readers[load]
        wrong = reader.tag ^ word[len(word) - len(reader.tag) :]
        return Cat(~reader.valid, *(each.any() for each in parts(wrong, 2)))

    def finish(self) -> None:
        comb, ram, store = self._m.d.comb, self._first, self.cache.store
        for reader, (word, enable) in zip(self.cache.readers, self._read_sites(), strict=True):
            comb += [reader.word.eq(word), reader.enable.eq(enable)]
        if ram.writers:
            enable, word, content = self._port(ram.stores)
            comb += [store.enable.eq(enable), store.word.eq(word), store.data.eq(content)]
