"""Holds a load back only while an earlier store to the same place may be on its way to memory."""

from __future__ import annotations

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.lsu.load import LoadPart, LoadWires, access_layout
from clhls.rtl_templates.lsu.part import Fifo, Figures, Ram, Stream, room, through
from clhls.rtl_templates.stream.counters import Tally
from clhls.rtl_templates.stream.parts import fires, new_stream
from clhls.rtl_templates.stream.queue import Queue

INDEX_BITS = 10
TURN_BITS = 18
TABLE = Ram(TURN_BITS, 1 << INDEX_BITS)
"""One block RAM of an ECP5."""
STAGES = 4
_POLYNOMIAL = 0b111_1101_1011
"""Primitive and dense, so that addresses a power of two apart get indices far apart."""


@dataclass(frozen=True)
class Scoreboard(LoadPart):
    """The first part of a load unit, in a loop where each iteration loads and then stores.

    With each request, the unit's `stores` port tells where the iteration's stores will go. For each
    store, a table has the latest iteration that wrote to each hash of an address. The load goes on
    when the store's unit has `retired` that iteration. An entry that is stale, or is another
    address's, can only make it wait too long. `waiting` is high for each store that it waits for.

    It takes one request a cycle, and holds as many as its queue. `valid` at its output is a
    comparison behind registers.
    """

    address_bits: int
    granule_bits: int
    """The low bits of an address that are ignored. No access may cross such a granule."""
    count_bits: tuple[int, ...]
    """The width of each store's `retired`."""
    age_bits: int
    """Fewer than `2**age_bits` iterations are between here and their stores' acknowledgements."""
    queue: Fifo

    def __post_init__(self) -> None:
        if self.age_bits >= TURN_BITS:
            raise ValueError(f"An age must have fewer than {TURN_BITS} bits, not {self.age_bits}")

    @property
    def ports(self) -> dict[str, wiring.Member]:
        retired = data.StructLayout({f"_{k}": bits for k, bits in enumerate(self.count_bits)})
        stores = data.ArrayLayout(access_layout(self.address_bits), len(self.count_bits))
        return {"stores": In(stores), "retired": In(retired), "waiting": Out(len(self.count_bits))}

    @property
    def figures(self) -> Figures:
        hashing = Figures(luts=2 * INDEX_BITS, ffs=INDEX_BITS)
        table = hashing + Figures(
            luts=2 * TURN_BITS + 4 * self.age_bits,
            ffs=TURN_BITS + self.age_bits,
            lone_ffs=3 * TURN_BITS,
            rams=(TABLE,),
        )
        common = hashing + Figures(
            latency_cycles=STAGES,
            luts=TURN_BITS,
            ffs=TURN_BITS,
            lone_ffs=2 * TURN_BITS + STAGES * (self.address_bits + 2),
            tallies=(self.queue.depth,),
        )
        return sum([table] * len(self.count_bits), common) + through(self.queue)

    def build(self, m: Module, i: Stream, wires: LoadWires) -> Stream:
        unit, age_bits = wires.unit, self.age_bits
        valid = _delays(m, fires(i), STAGES, reset_less=False)
        load = _delays(m, Value.cast(i.payload), STAGES)[STAGES]
        index = _delays(m, self._hash(i.payload.address), 1)[1]
        turn = Signal(TURN_BITS, init=1 << TURN_BITS - 1)  # far from what the tables start with
        m.d.sync += turn.eq(turn + valid[1])
        later_turn = _delays(m, turn, 2)[2]
        ages = []
        for store in unit.stores:
            writer = self._latest_writer(m, store, index, turn, valid[1])
            between = _delays(m, (later_turn + ~writer)[:TURN_BITS], 1)[1]
            is_far = between[age_bits:].any() | ~load[-1]
            ages.append(Mux(is_far, (1 << age_bits) - 1, between[:age_bits]))

        entry, o = Cat(load, *ages), new_stream(i.payload.shape(), "cleared")
        m.submodules.queue = queue = Queue(len(entry), *room(self.queue))
        m.submodules.inside = inside = Tally(self.queue.depth)
        m.d.comb += [
            i.ready.eq(~inside.full),
            inside.up.eq(valid[0]),
            inside.down.eq(fires(o)),
            queue.i.valid.eq(valid[STAGES]),
            queue.i.payload.eq(entry),
            queue.o.ready.eq(fires(o)),
            o.payload.eq(queue.o.payload[: len(load)]),
            o.valid.eq(queue.o.valid & ~unit.waiting.any()),
        ]
        for k in range(len(ages)):
            pending = Signal(age_bits, name=f"pending{k}")
            m.d.sync += pending.eq(pending - unit.retired[f"_{k}"] + fires(o))
            age = queue.o.payload[len(load) :].word_select(k, age_bits)
            m.d.comb += unit.waiting[k].eq(queue.o.valid & (age < pending))
        return o

    def _latest_writer(
        self, m: Module, store: data.View, index: Value, turn: Value, valid: Value
    ) -> Value:
        """Two stages after `index`. The read does not see its own iteration's write."""
        table = memory.Memory(shape=TURN_BITS, depth=1 << INDEX_BITS, init=[])
        m.submodules += table
        write, read = table.write_port(), table.read_port()
        m.d.comb += [
            write.addr.eq(_delays(m, self._hash(store.address), 1)[1]),
            write.en.eq(valid & _delays(m, store.enable, 1)[1]),
            write.data.eq(turn),
            read.addr.eq(index),
        ]
        return _delays(m, read.data, 1)[1]

    def _hash(self, address: Value) -> Value:
        """A remainder of polynomials: no two granules of an aligned block of 1,024 agree in it."""
        terms: list[list[Value]] = [[] for _ in range(INDEX_BITS)]
        power = 1
        for bit in address[self.granule_bits :]:
            for k, each in enumerate(terms):
                each += [bit] * (power >> k & 1)
            power = min(2 * power, 2 * power ^ _POLYNOMIAL)
        return Cat(Cat(each).xor() for each in terms)


def _delays(m: Module, value: Value, stages: int, *, reset_less: bool = True) -> list[Value]:
    """The value now, and after each number of cycles up to `stages`."""
    values = [value]
    for _ in range(stages):
        values.append(Signal(len(value), name="delayed", reset_less=reset_less))
        m.d.sync += values[-1].eq(values[-2])
    return values
