"""Holds a load back only while an earlier store to the same place may be on its way to memory."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.stream.counters import Tally
from clhls.rtl_templates.stream.queue import Queue, Room

INDEX_BITS = 10
TURN_BITS = 18
"""A table of this size is one block RAM."""
STAGES = 4
_POLYNOMIAL = 0b111_1101_1011
"""Primitive and dense, so that addresses a power of two apart get indices far apart."""


class Scoreboard(wiring.Component):
    """Stands before a load unit, in a loop where each iteration loads and then stores.

    A request gives an iteration's load, and where each of its stores will go. For each store, a
    table has the latest iteration that wrote to each hash of an address. The load goes on when the
    store's unit has `retired` that iteration. An entry that is stale, or is another address's, can
    only make it wait too long. `waiting` is high for each store that it waits for.

    One request a cycle, with a latency of `STAGES` and the queue's. It holds the queue's depth.
    `request.ready` is a register; `load.valid` is a comparison behind registers.

    Parameters
    ----------
    granule_bits:
        The low bits of an address that are ignored. No access may cross such a granule.
    count_bits:
        The width of each store's `retired`.
    age_bits:
        Fewer than `2**age_bits` iterations are between here and their stores' acknowledgements.
    """

    def __init__(
        self, address_bits: int, granule_bits: int, count_bits: list[int], age_bits: int, room: Room
    ) -> None:
        if age_bits >= TURN_BITS:
            raise ValueError(f"An age must have fewer than {TURN_BITS} bits, not {age_bits}")
        self._granule_bits, self._age_bits, self._room = granule_bits, age_bits, room
        self._stores = len(count_bits)
        access = data.StructLayout({"address": address_bits, "enable": 1})
        request = {"load": access, "stores": data.ArrayLayout(access, self._stores)}
        super().__init__(
            {
                "request": In(stream.Signature(data.StructLayout(request))),
                "load": Out(stream.Signature(access)),
                "retired": In(data.StructLayout({f"_{k}": n for k, n in enumerate(count_bits)})),
                "waiting": Out(self._stores),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, age_bits = self.request, self._age_bits
        valid = _delays(m, request.valid & request.ready, STAGES, reset_less=False)
        load = request.payload.load
        loads = _delays(m, Value.cast(load), STAGES)
        index = _delays(m, self._hash(load.address), 1)[1]
        turn = Signal(TURN_BITS, init=1 << TURN_BITS - 1)  # far from what the tables start with
        m.d.sync += turn.eq(turn + valid[1])
        later_turn = _delays(m, turn, 2)[2]
        ages = []
        for store in request.payload.stores:
            writer = self._latest_writer(m, store, index, turn, valid[1])
            between = _delays(m, (later_turn + ~writer)[:TURN_BITS], 1)[1]
            is_far = between[age_bits:].any() | ~loads[STAGES][-1]
            ages.append(Mux(is_far, (1 << age_bits) - 1, between[:age_bits]))

        entry = Cat(loads[STAGES], *ages)
        m.submodules.queue = queue = Queue(len(entry), *self._room)
        m.submodules.inside = inside = Tally(self._room.depth)
        leaves = self.load.valid & self.load.ready
        m.d.comb += [
            request.ready.eq(~inside.full),
            inside.up.eq(valid[0]),
            inside.down.eq(leaves),
            queue.i.valid.eq(valid[STAGES]),
            queue.i.payload.eq(entry),
            queue.o.ready.eq(leaves),
            self.load.payload.eq(queue.o.payload[: len(loads[0])]),
            self.load.valid.eq(queue.o.valid & ~self.waiting.any()),
        ]
        for k in range(self._stores):
            pending = Signal(age_bits, name=f"pending{k}")
            m.d.sync += pending.eq(pending - self.retired[f"_{k}"] + leaves)
            age = queue.o.payload[len(loads[0]) :].word_select(k, age_bits)
            m.d.comb += self.waiting[k].eq(queue.o.valid & (age < pending))
        return m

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
        for bit in address[self._granule_bits :]:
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
