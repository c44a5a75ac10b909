"""The plainest source of words for a load unit: each is read from memory when it is wanted."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace

from amaranth import Module, Value

from clhls.rtl_templates.bus.ports import Words
from clhls.rtl_templates.lsu.bursts import Gatherer, GatherWires
from clhls.rtl_templates.lsu.load import LoadPart, LoadWires
from clhls.rtl_templates.lsu.part import Fifo, Figures, Stream, room, spared_ffs, through, total
from clhls.rtl_templates.lsu.walker import BlockCounter
from clhls.rtl_templates.stream.counters import Tally
from clhls.rtl_templates.stream.parts import fires, join, new_stream
from clhls.rtl_templates.stream.queue import Queue


@dataclass(frozen=True)
class WordSource(LoadPart):
    """Takes a stream of wanted words, and gives their contents in order."""

    @property
    def block_bits(self) -> int:
        """`follows` should be reported within blocks of `2**block_bits` words."""
        return 0

    @property
    def ready_when_idle(self) -> bool:
        """If not, `ready` may stay low for as long as no word is wanted."""
        return True


@dataclass(frozen=True)
class ReadBuffer(LoadPart):
    """Keeps the words that have come from the bus. It cannot refuse one."""

    @property
    @abstractmethod
    def depth(self) -> int: ...

    @property
    @abstractmethod
    def width(self) -> int:
        """Of what it gives at once."""

    @property
    def restarts(self) -> bool:
        """Whether it drops what is left of a run's last word by itself."""
        return False

    def frees(self, o: Stream, wires: LoadWires) -> Value:
        """High when it makes room for a word. `o` is the stream that it gives."""
        return fires(o)


@dataclass(frozen=True)
class OwnBuffer(ReadBuffer):
    queue: Fifo
    direct: bool = False
    """The words go straight into a register, so a queue in RAM needs none of its own."""

    @property
    def depth(self) -> int:
        return self.queue.depth

    @property
    def width(self) -> int:
        return self.queue.width

    @property
    def figures(self) -> Figures:
        return replace(through(self.queue), lone_ffs=-self.direct * spared_ffs(self.queue))

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        m.submodules.queue = queue = Queue(
            self.queue.width, *room(self.queue), guarded=False, direct=self.direct
        )
        join(m, i, queue.i)
        return queue.o


@dataclass(frozen=True)
class Fetcher(WordSource):
    """Reads each word from memory, once there is room for it in the buffer. One word a cycle."""

    words: Words
    gatherer: Gatherer | None
    """Without one, a wanted word waits where it is until the bus takes it."""
    bus_cycles: int
    """From an address on the unit's port to its first word."""
    buffer: ReadBuffer
    counter: BlockCounter | None = None

    @property
    def block_bits(self) -> int:
        return self.words.block_bits

    @property
    def ready_when_idle(self) -> bool:
        """The bus gives turns only to those that ask."""
        return self.gatherer is not None

    @property
    def figures(self) -> Figures:
        own = Figures(latency_cycles=self.bus_cycles, luts=4)
        return total(filter(None, (self.gatherer, self.counter))) + own + self.buffer.figures

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        bus = wires.bus
        arrivals = new_stream(self.words.word_bits, "arrivals")
        m.d.comb += [arrivals.valid.eq(bus.arrived), arrivals.payload.eq(bus.data)]
        o = self.buffer.add_to(m, arrivals, wires)

        m.submodules.reserved = reserved = Tally(self.buffer.depth)
        m.d.comb += [reserved.up.eq(fires(i)), reserved.down.eq(self.buffer.frees(o, wires))]
        admitted = new_stream(i.payload.shape(), "admitted")
        m.d.comb += [admitted.valid.eq(i.valid & ~reserved.full), admitted.payload.eq(i.payload)]
        m.d.comb += i.ready.eq(admitted.ready & ~reserved.full)
        if self.gatherer:
            admitted = self.gatherer.add_to(m, admitted, GatherWires(wires.more))
        if self.counter:
            admitted = self.counter.add_to(m, admitted, wires)
        join(m, admitted, bus.address)
        return o
