"""A write-back cache that a pipeline uses as it would a RAM.

Every word has a tag of its own. So a store never misses: it takes the word's place, and what was
there is written to memory if it is dirty. Nothing else ever is. A load that misses holds its
pipeline, and is answered while the words round it are fetched.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from clhls.rtl_templates.lsu.load import LoadUnit
from clhls.rtl_templates.lsu.part import Fifo, Figures, Ram, choice_luts, room
from clhls.rtl_templates.lsu.store import StoreUnit
from clhls.rtl_templates.stream.parts import fires
from clhls.rtl_templates.stream.queue import Queue

HIT_CYCLES = 2
"""From a load's address to its word, or to the stall for its miss."""
EVICTIONS_UNDER_WAY = 5
"""The words that may still be evicted after the queue has asked for a pause."""
_BLOCK_BITS = 8
"""Of a block's number: enough to tell that one miss is next to another."""
_PENDING_BITS = 4
"""Of a block's number: those by which a fetch finds the writes that it must wait for."""


@dataclass(frozen=True)
class CacheShape:
    """A miss fetches an aligned `block_words` if its place is empty, or if its load last missed in
    the next block or the one before. Otherwise it fetches `line_words`."""

    word_bytes: int
    align_bytes: int
    """Of the buffer's start."""
    address_bits: int
    words: int
    line_words: int
    block_words: int
    readers: int
    """The read ports. Each has a replica, and one more finds what a store or a fetch evicts."""
    loads: int
    evictions: Fifo

    @property
    def word_bits(self) -> int:
        """Of an address in words."""
        return self.address_bits - int(exact_log2(self.word_bytes))

    @property
    def index_bits(self) -> int:
        return int(exact_log2(self.words))

    @property
    def entry(self) -> data.StructLayout:
        tag_bits = self.word_bits - self.index_bits
        fields = {"data": 8 * self.word_bytes, "tag": tag_bits, "valid": 1, "dirty": 1}
        return data.StructLayout(fields)

    @property
    def figures(self) -> Figures:
        """Without its two units. The latency is what a miss adds to the load unit's."""
        bits, data_bits, entry_bits = self.word_bits, 8 * self.word_bytes, self.entry.size
        replicas = [Ram(entry_bits - 1, self.words)] * self.readers
        each_load = Figures(luts=data_bits + bits // 2 + 8, ffs=data_bits + _BLOCK_BITS + 12)
        own = Figures(
            latency_cycles=12 + self.line_words // 2,
            luts=(bits + _BLOCK_BITS) * choice_luts(self.loads) + 2 * entry_bits + 7 * bits + 250,
            ffs=2 * entry_bits + 4 * bits + 60,
            lone_ffs=2 * entry_bits + 3 * data_bits + (2 + 2 * self.loads) * bits,
            queues=(self.evictions,),
            rams=(*replicas, Ram(entry_bits, self.words)),
        )
        return sum([each_load] * self.loads, own)


class _Step(Enum):
    """What is done at one place in the cache."""

    NONE = 0
    STORE = 1
    FILL = 2
    LOOK = 3
    FLUSH = 4
    CLEAR = 5


class WriteBackCache(wiring.Component):
    """Addresses count words from `base`.

    A reader's `data` and `tag` follow its `word` by a cycle, and stay until the next `enable`. They
    are a hit if the tag is the word's and `valid` is high. A load that has missed holds `missed`
    and its `word` until it is `answered`. It gets the word as it is then, so no later store to that
    word may come first. `store` takes effect at once, and may not be enabled while `blocked`.
    While `flush` is high, the cache writes back and forgets all that it holds, and becomes `idle`.
    """

    def __init__(self, shape: CacheShape, loader: LoadUnit, storer: StoreUnit) -> None:
        self._shape, self._loader, self._storer = shape, loader, storer
        word, width, entry = In(shape.word_bits), 8 * shape.word_bytes, shape.entry
        found = {name: Out(entry[name].width) for name in ("data", "tag", "valid")}
        miss = {"missed": In(1), "word": word, "answered": Out(1)}
        super().__init__(
            {
                "base": In(shape.address_bits),
                "readers": Out(wiring.Signature({"enable": In(1), "word": word, **found})).array(
                    shape.readers
                ),
                "loads": Out(wiring.Signature(miss)).array(shape.loads),
                "answer": Out(width),
                "store": Out(wiring.Signature({"enable": In(1), "word": word, "data": In(width)})),
                "blocked": Out(1, init=1),
                "flush": In(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.loader, m.submodules.storer = self._loader, self._storer
        m.submodules.places = places = _Places(self._shape, self)
        m.submodules.evictions = evictions = _Evictions(
            self._shape, places, self._storer, self.base
        )
        _Controller(m, self._shape, self, places, evictions, self._loader).build()
        return m


def _register(shape: Any, name: str) -> Any:
    return Signal(shape, name=name, reset_less=True)


class _Places(wiring.Component):
    """The RAMs. A step reads its place, has the entry two cycles later, and may then write it.

    The last replica is written a cycle after the others, so that a store can first read it.
    """

    def __init__(self, shape: CacheShape, cache: WriteBackCache) -> None:
        self._shape, self._cache = shape, cache
        width = 8 * shape.word_bytes
        super().__init__(
            {
                "step": In(_Step),
                "word": In(shape.word_bits),
                "data": In(width),
                "is_clearing": In(1),
                "is_still": Out(1),
                "looked": Out(1),
                "present": Out(1),
                "old": Out(shape.entry),
                "evicts": Out(1),
                "evicted": Out(shape.word_bits),
            }
        )
        self.top = _register(shape.index_bits, "top")
        """No entry above it is valid. It outlasts a reset, as the entries do."""
        self.emptied = Signal()

    def _ram(self, m: Module, name: str, width: int) -> tuple[Any, Any]:
        attrs = {"ram_style": "block", "no_rw_check": 1}
        m.submodules[name] = ram = memory.Memory(
            shape=width, depth=self._shape.words, init=[], attrs=attrs
        )
        return ram.write_port(), ram.read_port()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, store, bits = self._shape, self._cache.store, self._shape.index_bits
        layout = data.StructLayout({"enable": 1, "index": bits, "entry": shape.entry})
        write, own, late = Signal(layout), _register(layout, "own"), _register(layout, "late")
        stored = Cat(store.enable, store.word[:bits], store.data, store.word[bits:], 1, 1)
        m.d.comb += write.eq(Mux(self._cache.blocked, own, stored))
        m.d.sync += late.eq(write)
        for k, reader in enumerate(self._cache.readers):
            self._replica(m, f"replica{k}", reader, write)
        with m.If(self.emptied):
            m.d.sync += self.top.eq(0)
        with m.Elif(late.enable & late.entry.valid & (late.index > self.top)):
            m.d.sync += self.top.eq(late.index)

        word = Mux(self._cache.blocked, self.word, store.word)
        steps = [Signal(_Step, name=f"step{k}") for k in (1, 2)]
        words = [_register(shape.word_bits, f"word{k}") for k in (1, 2)]
        fetched = [_register(len(self.data), f"fetched{k}") for k in (1, 2)]
        m.d.sync += [steps[0].eq(Mux(store.enable, _Step.STORE, self.step)), steps[1].eq(steps[0])]
        m.d.sync += [words[0].eq(word), words[1].eq(words[0])]
        m.d.sync += [fetched[0].eq(self.data), fetched[1].eq(fetched[0])]
        m.d.comb += self.old.eq(self._read_old(m, word[:bits], late))
        self._decide(m, steps[1], words[1], fetched[1], own)
        is_passing = Cat(*(each != _Step.NONE for each in steps), own.enable, late.enable).any()
        m.d.comb += self.is_still.eq(~is_passing)
        return m

    def _replica(self, m: Module, name: str, reader: Any, write: Any) -> None:
        """A block RAM gives no sure data for a word that is being written, so that is a miss."""
        writing, reading = self._ram(m, name, self._shape.entry.size - 1)
        m.d.comb += [writing.en.eq(write.enable), writing.addr.eq(write.index)]
        m.d.comb += [writing.data.eq(write.entry), reading.addr.eq(reader.word)]
        m.d.comb += reading.en.eq(reader.enable)
        is_sure = _register(1, f"{name}_sure")
        with m.If(reader.enable):
            clashes = write.enable & (write.index == reading.addr)
            m.d.sync += is_sure.eq(~clashes & ~self.is_clearing)
        m.d.comb += Cat(reader.data, reader.tag).eq(reading.data)
        m.d.comb += reader.valid.eq(reading.data[-1] & is_sure)

    def _read_old(self, m: Module, index: Value, late: Any) -> Any:
        entry = self._shape.entry
        writing, reading = self._ram(m, "victims", entry.size)
        m.d.comb += [writing.en.eq(late.enable), writing.addr.eq(late.index)]
        m.d.comb += [writing.data.eq(late.entry), reading.addr.eq(index)]
        clashed, written = _register(1, "clashed"), _register(entry, "written")
        m.d.sync += [clashed.eq(late.enable & (late.index == index)), written.eq(late.entry)]
        old = _register(entry, "old")
        m.d.sync += old.eq(Mux(clashed, written, reading.data))
        return old

    def _decide(self, m: Module, step: Value, word: Value, fetched: Value, own: Any) -> None:
        bits, old = self._shape.index_bits, self.old
        fills, replaces = step == _Step.FILL, step.matches(_Step.STORE, _Step.FILL) & ~self.present
        m.d.comb += [
            self.present.eq(old.valid & (old.tag == word[bits:])),
            self.looked.eq(step == _Step.LOOK),
            self.evicts.eq(old.dirty & (replaces | (step == _Step.FLUSH))),
            self.evicted.eq(Cat(word[:bits], old.tag)),
        ]
        writes = fills & ~self.present | step.matches(_Step.FLUSH, _Step.CLEAR)
        m.d.sync += own.eq(Cat(writes, word[:bits], fetched, word[bits:], fills, 0))


class _Evictions(wiring.Component):
    """Takes dirty words to the store unit, and knows roughly which are not yet in memory."""

    def __init__(self, shape: CacheShape, places: _Places, storer: StoreUnit, base: Value) -> None:
        self._shape, self._places, self._storer, self._base = shape, places, storer, base
        outputs = {"is_crowded": Out(1), "is_quiet": Out(1), "pending": Out(1 << _PENDING_BITS)}
        super().__init__({"hurry": In(1), **outputs})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, places, request = self._shape, self._places, self._storer.request
        m.submodules.queue = queue = Queue(
            shape.evictions.width, *room(shape.evictions), guarded=False
        )
        word, content = queue.o.payload[: shape.word_bits], queue.o.payload[shape.word_bits :]
        m.d.comb += [
            queue.i.valid.eq(places.evicts),
            queue.i.payload.eq(Cat(places.evicted, places.old.data)),
            request.valid.eq(queue.o.valid),
            queue.o.ready.eq(request.ready),
            request.payload.eq(Cat(_address(shape, self._base, word), content, 1)),
        ]
        count = Signal(range(shape.evictions.depth + 1))
        with m.If(places.evicts ^ fires(request)):
            m.d.sync += count.eq(count + Mux(fires(request), -1, 1))
        m.d.sync += self.is_crowded.eq(count >= shape.evictions.depth - EVICTIONS_UNDER_WAY)
        m.d.comb += self.is_quiet.eq((count == 0) & self._storer.idle)
        m.d.sync += self._storer.flush.eq(self.hurry & (count == 0))
        evicted = Mux(places.evicts, 1 << _pending_place(shape, places.evicted), 0)
        m.d.sync += self.pending.eq(Mux(self.is_quiet, 0, self.pending) | evicted)
        return m


def _address(shape: CacheShape, base: Value, word: Value) -> Value:
    offset, bits = word.shift_left(exact_log2(shape.word_bytes)), exact_log2(shape.align_bytes)
    return Cat(offset[:bits], base[bits:] + offset[bits:])[: shape.address_bits]


def _pending_place(shape: CacheShape, word: Value) -> Value:
    return word[exact_log2(shape.block_words) :][:_PENDING_BITS]


class _Controller:
    """Serves one miss at a time, and sweeps the cache after a launch or a reset."""

    def __init__(
        self,
        m: Module,
        shape: CacheShape,
        cache: WriteBackCache,
        places: _Places,
        evictions: _Evictions,
        loader: LoadUnit,
    ) -> None:
        self._m, self._shape, self._cache = m, shape, cache
        self._places, self._evictions, self._loader = places, evictions, loader
        self._block_bits = int(exact_log2(shape.block_words))
        self._wanted = _register(shape.word_bits, "wanted")
        self._cursor = _register(shape.word_bits, "cursor")
        """The word of the next step."""
        self._chosen = _register(shape.loads, "chosen")
        self._last_block = _register(_BLOCK_BITS, "last_block")
        self._span = _register(self._block_bits, "span")
        """The words to fetch, less one."""
        self._is_used, self._is_clearing = Signal(name="used"), Signal(name="clearing", init=1)
        self._answers = Signal(name="answers")
        self._is_asking = Signal(name="asking")
        self._asked = _register(self._block_bits, "asked")

    def build(self) -> None:
        m, cache, places, evictions = self._m, self._cache, self._places, self._evictions
        m.d.comb += [places.word.eq(self._cursor), places.data.eq(self._loader.response.payload)]
        m.d.comb += places.is_clearing.eq(self._is_clearing)
        for load, chosen in zip(cache.loads, self._chosen, strict=True):
            m.d.sync += load.answered.eq(self._answers & chosen)
        m.d.sync += cache.blocked.eq(1)
        with m.If(cache.store.enable):
            m.d.sync += self._is_used.eq(1)
        with m.If(evictions.is_quiet):
            m.d.sync += evictions.hurry.eq(0)
        self._ask()
        missed = self._missed()
        with m.FSM(init="before sweep"):
            self._wait(missed)
            self._serve()
            self._sweep()

    def _missed(self) -> Value:
        """A bit for each load that waits, from a cycle after it began to."""
        m, cache = self._m, self._cache
        noted, answered = (
            Signal(len(cache.loads), name="noted"),
            Cat(x.answered for x in cache.loads),
        )
        m.d.sync += noted.eq(Cat(load.missed for load in cache.loads) & ~answered)
        return noted & ~answered

    def _wait(self, missed: Value) -> None:
        m, cache = self._m, self._cache
        with m.State("idle"):
            m.d.comb += cache.idle.eq(~self._is_used & self._evictions.is_quiet)
            with m.If(missed.any()):
                m.next = "look"
            with m.Elif(cache.flush & self._is_used):
                m.next = "before sweep"
            with m.Else():
                m.d.sync += cache.blocked.eq(self._evictions.is_crowded)
            for k, load in enumerate(cache.loads):
                with m.If(missed[k]):
                    m.d.sync += [self._wanted.eq(load.word), self._cursor.eq(load.word)]
                    m.d.sync += self._chosen.eq(1 << k)
        with m.State("settle"):
            m.d.sync += self._evictions.hurry.eq(1)
            with m.If(self._places.is_still):
                m.d.sync += self._is_clearing.eq(0)
                m.next = "idle"

    def _serve(self) -> None:
        """The word may have come since the load read its place."""
        m, places, block = self._m, self._places, self._wanted[self._block_bits :][:_BLOCK_BITS]
        last_blocks = [_register(_BLOCK_BITS, "last_block") for _ in self._chosen]
        with m.State("look"):
            m.d.comb += places.step.eq(_Step.LOOK)
            for chosen, last in zip(self._chosen, last_blocks, strict=True):
                with m.If(chosen):
                    m.d.sync += [self._last_block.eq(last), last.eq(block)]
            m.next = "judge"
        with m.State("judge"):
            is_next = _register(1, "is_next")
            m.d.sync += is_next.eq(
                (block - self._last_block)[: len(block)].matches(1, "1" * len(block))
            )
            words = Mux(
                is_next | ~places.old.valid, self._shape.block_words, self._shape.line_words
            )
            m.d.sync += [self._span.eq(words - 1), self._cache.answer.eq(places.old.data)]
            with m.If(places.looked):
                m.d.comb += self._answers.eq(places.present)
                with m.If(places.present):
                    m.next = "idle"
                with m.Else():
                    m.next = "drain"
        self._fetch()

    def _fetch(self) -> None:
        m, places, evictions, bits = self._m, self._places, self._evictions, self._block_bits
        response, place = self._loader.response, self._cursor[:bits]
        with m.State("drain"):
            first = self._wanted[:bits] & ~self._span
            m.d.sync += [place.eq(first), self._asked.eq(first), self._is_used.eq(1)]
            m.d.comb += self._loader.invalidate.eq(1)
            with m.If(evictions.pending.bit_select(_pending_place(self._shape, self._wanted), 1)):
                m.d.sync += evictions.hurry.eq(1)
            with m.Else():
                m.d.sync += self._is_asking.eq(1)
                m.next = "fill"
        with m.State("fill"):
            m.d.comb += response.ready.eq(~evictions.is_crowded)
            m.d.sync += [evictions.hurry.eq(0), self._cache.answer.eq(response.payload)]
            with m.If(fires(response)):
                m.d.comb += [
                    places.step.eq(_Step.FILL),
                    self._answers.eq(place == self._wanted[:bits]),
                ]
                m.d.sync += place.eq(place + 1)
                with m.If((place | ~self._span).all()):
                    m.next = "settle"

    def _ask(self) -> None:
        m, request, asked = self._m, self._loader.request, self._asked
        word = Cat(asked, self._wanted[self._block_bits :])
        m.d.comb += request.valid.eq(self._is_asking)
        m.d.comb += request.payload.eq(Cat(_address(self._shape, self._cache.base, word), 1))
        with m.If(fires(request)):
            m.d.sync += [asked.eq(asked + 1), self._is_asking.eq(~(asked | ~self._span).all())]

    def _sweep(self) -> None:
        m, places, index = self._m, self._places, self._cursor[: self._shape.index_bits]
        with m.State("before sweep"):
            m.d.sync += [index.eq(0), self._is_used.eq(0), self._evictions.hurry.eq(0)]
            with m.If(places.is_still):
                m.next = "sweep"
        with m.State("sweep"), m.If(~self._evictions.is_crowded):
            m.d.comb += places.step.eq(Mux(self._is_clearing, _Step.CLEAR, _Step.FLUSH))
            m.d.sync += index.eq(index + 1)
            with m.If(index == places.top):
                m.next = "swept"
        with m.State("swept"), m.If(places.is_still):
            m.d.comb += places.emptied.eq(1)
            m.next = "settle"
