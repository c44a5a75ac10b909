"""The queues, the arbiter and the bus ports, for all inputs and any time. Each proof can fail."""

from functools import partial

import pytest
from amaranth import Cat, ClockDomain, EnableInserter, Mux, Signal

from clhls.rtl_templates.bus import arbiter, control
from clhls.rtl_templates.bus.ports import ReadPort, Words, WritePort
from clhls.rtl_templates.stream import crossing, queue, round_robin
from clhls.rtl_templates.stream.parts import fires
from tests.formal.prover import Bench, holds, planted

pytestmark = pytest.mark.slow


def keeps_order(storage, depth, **options):
    """Tokens are numbered as they enter, and must leave with those numbers, and soon."""

    def prove(m, module):
        m.submodules.queue = fifo = module.Queue(3, depth, storage, **options)
        m.free(fifo.i.valid, fifo.o.ready)
        m.d.comb += fifo.i.payload.eq(Mux(fifo.i.valid, m.count(fires(fifo.i), 0), m.choice(3)))
        level, idle = m.count(fires(fifo.i), fires(fifo.o)), Signal(3)
        m.require(~fifo.o.valid | (level != 0) & (fifo.o.payload == m.count(fires(fifo.o), 0, 3)))
        m.require((level <= depth) & (fifo.i.ready | (level == depth)))
        m.holds_until_taken(fifo.o.valid, fifo.o.ready, fifo.o.payload)
        m.d.sync += idle.eq(Mux((level != 0) & ~fifo.o.valid, idle + 1, 0))
        m.require(idle <= depth)

    return prove


def crosses_in_order(m, module):
    """The solver says in which cycles each clock has an edge, so they may have any relation."""
    edges = {"writer": m.choice(), "reader": m.choice()}
    for name in edges:
        m.module.domains += (domain := ClockDomain(name, reset_less=True))
        m.d.comb += domain.clk.eq(m.sync.clk)
    fifo = module.CrossingQueue(3, 4, i_domain="writer", o_domain="reader")
    m.submodules.queue = EnableInserter(edges)(fifo)
    m.free(fifo.i.valid, fifo.o.ready)
    push, pop = fires(fifo.i) & edges["writer"], fires(fifo.o) & edges["reader"]
    m.d.comb += fifo.i.payload.eq(Mux(fifo.i.valid, m.count(push, 0, 3), m.choice(3)))
    level, idle = m.count(push, pop, 3), Signal(2)
    m.require(~fifo.o.valid | (level != 0) & (fifo.o.payload == m.count(pop, 0, 3)))
    m.holds_until_taken(fifo.o.valid, pop, fifo.o.payload)
    m.d.sync += idle.eq(Mux((level != 0) & ~fifo.o.valid, idle + edges["reader"], 0))
    m.require((level <= 4) & (idle <= 2))


def takes_turns(m, module):
    """A client that goes on asking is served before any other is served twice."""
    m.submodules.turns = turns = module.RoundRobin(3)
    m.free(turns.requests, turns.done)
    m.require(turns.grant == 1 << turns.index)
    for asks, granted in zip(turns.requests, turns.grant, strict=True):
        passed_over = Signal(3)
        m.d.sync += passed_over.eq(
            Mux(asks & ~granted, passed_over + (turns.chosen & turns.done), 0)
        )
        m.require(passed_over < 3)


def interconnect(m, module, readers=(), writers=(), **options):
    m.submodules.bus = bus = module.MemoryInterconnect(
        readers,
        writers,
        [],
        data_bits=16,
        address_bits=3,
        room_for=lambda _, n: queue.Room(n),
        **options,
    )
    for port in (*readers, *writers):
        waits = m.past(port.address.valid & ~port.address.ready)
        burst = port.address.payload.as_value()
        m.d.comb += port.address.valid.eq(waits | m.choice())
        m.d.comb += burst.eq(Mux(waits, m.past(burst), m.choice(len(burst))))
    return bus.axi


def reads_come_back(m, module, **options):
    """The memory answers with the address, so each port can tell that its answers are in order."""
    ports = [ReadPort(Words(2, 3)).create() for _ in range(2)]
    axi = interconnect(m, module, readers=ports, **options)
    m.submodules.memory = memory = queue.Queue(2, 2)
    m.d.comb += [axi.arready.eq(memory.i.ready & m.choice()), memory.i.payload.eq(axi.araddr[1:])]
    m.d.comb += [memory.i.valid.eq(axi.arvalid & axi.arready), memory.o.ready.eq(m.choice())]
    m.d.comb += [axi.rvalid.eq(fires(memory.o)), axi.rdata.eq(memory.o.payload), axi.rlast.eq(1)]
    m.holds_until_taken(axi.arvalid, axi.arready, Cat(axi.araddr, axi.arlen))
    for k, port in enumerate(ports):
        m.submodules[f"asked{k}"] = asked = queue.Queue(2, 3)
        m.d.comb += [asked.i.valid.eq(fires(port.address)), asked.o.ready.eq(port.arrived)]
        m.d.comb += asked.i.payload.eq(port.address.payload.word)
        m.require(~port.arrived | asked.o.valid & (port.data == asked.o.payload))


def bursts_are_whole(m, module):
    """Each address has its beats, the last one marked, and they are those that were taken."""
    ports = [WritePort(Words(2, 3, burst_words=2, outstanding=2)).create() for _ in range(2)]
    axi = interconnect(m, module, writers=ports)
    m.free(axi.awready, axi.wready)
    m.holds_until_taken(axi.awvalid, axi.awready, Cat(axi.awaddr, axi.awlen))
    m.holds_until_taken(axi.wvalid, axi.wready, Cat(axi.wdata, axi.wstrb, axi.wlast))
    taken, beat = Cat(port.taken for port in ports), axi.wvalid & axi.wready
    number = m.count(taken.any(), 0)
    m.require(~taken.all())
    for port in ports:
        owed = Signal()
        is_last = ~fires(port.address) | (port.address.payload.length == 0)
        m.d.comb += port.data.eq(Cat(is_last, number))
        with m.If(port.taken):
            m.d.sync += owed.eq(~is_last)
            m.require(fires(port.address) != owed)
    m.require(~axi.wvalid | (axi.wdata == Cat(axi.wlast, m.count(beat, 0))))
    offered = m.count(axi.awvalid & axi.awready, 0) + axi.awvalid
    m.require(offered == m.count(Cat(fires(port.address) for port in ports).any(), 0))


def lent_words_hold(m, module):
    """A lone unit's own registers drive the bus, and it changes them once they are `taken`."""
    port = WritePort(Words(2, 3, sparse=True, holds=True)).create()
    m.submodules.bus = bus = module.MemoryInterconnect(
        [], [port], [], data_bits=16, address_bits=3, room_for=lambda _, n: queue.Room(n)
    )
    axi, vacant, comes = bus.axi, Signal(init=1), m.choice()
    m.free(axi.awready, axi.wready)
    number = m.count(port.taken, 0, 2)
    m.d.comb += [each.eq(number) for each in (port.data, port.strobe, port.address.payload.word)]
    m.d.sync += vacant.eq(vacant & ~comes | port.taken)
    m.d.sync += port.address.valid.eq(vacant & comes | port.address.valid & ~port.address.ready)
    m.require(~axi.awvalid | (axi.awaddr[1:] == m.count(axi.awvalid & axi.awready, 0, 2)))
    m.require(~axi.wvalid | axi.wlast & (axi.wdata == m.count(axi.wvalid & axi.wready, 0, 2)))
    m.holds_until_taken(axi.awvalid, axi.awready, axi.awaddr)
    m.holds_until_taken(axi.wvalid, axi.wready, Cat(axi.wdata, axi.wstrb))


def blocks_follow(m, module, count):
    """A unit that counts blocks steps on `next_block`, and the bus sees each of its words once.

    The top bit of an address tells whose it is.
    """
    words = Words(2, 5, burst_words=2, counts_blocks=True)
    ports = [ReadPort(words).create() for _ in range(count)]
    m.submodules.bus = bus = module.MemoryInterconnect(
        ports, [], [], data_bits=16, address_bits=5, room_for=lambda _, n: queue.Room(n)
    )
    axi = bus.axi
    m.free(axi.arready, axi.rvalid, axi.rlast)
    m.holds_until_taken(axi.arvalid, axi.arready, axi.araddr)
    for k, port in enumerate(ports):
        burst, low = port.address.payload, m.count(fires(port.address), 0, 1)
        m.free(port.address.valid)
        m.d.comb += [burst.word.eq(Cat(low, m.count(port.next_block, 0, 2), k)), burst.ends.eq(low)]
        is_own = axi.arvalid & (axi.araddr[4] == k)
        m.require(~is_own | (axi.araddr[1:4] == m.count(is_own & axi.arready, 0, 3)))


def registers_answer_once(m, module):
    m.submodules.control = block = module.Control(
        [], address_bits=3, constants={0: 5, 4: 9}, status_address=0, enable_address=0
    )
    bus = block.bus
    for name in ("aw", "w", "ar"):
        valid, ready = (getattr(bus, name + each) for each in ("valid", "ready"))
        m.d.comb += valid.eq(m.past(valid & ~ready) | m.choice())
    m.d.comb += bus.araddr.eq(
        Mux(m.past(bus.arvalid & ~bus.arready), m.past(bus.araddr), m.choice(3))
    )
    m.free(bus.bready, bus.rready)
    writes = m.count(bus.awvalid & bus.awready, bus.bvalid & bus.bready)
    reads = m.count(bus.arvalid & bus.arready, bus.rvalid & bus.rready)
    m.require((writes == bus.bvalid) & (reads == bus.rvalid))
    m.require((bus.awvalid & bus.awready) == (bus.wvalid & bus.wready))
    m.holds_until_taken(bus.rvalid, bus.rready, bus.rdata)
    m.require(~m.past(bus.arready) | (bus.rdata == Mux(m.past(bus.araddr[2]), 9, 5)))


EVERY_CYCLE = "push if self._direct else 1", "1"
PROOFS = {
    "registers": (queue, keeps_order("registers", 3), ("~used[k] | self.o.ready", "~used[k]")),
    "chain": (queue, keeps_order("chain", 3), ("if k == 1:", "if k == 9:")),
    "LUT RAM": (queue, keeps_order("lutram", 3), ("If(fetch & stored)", "If(stored)")),
    "block RAM": (queue, keeps_order("bram", 4), ("advance if self._direct else fetch", "1")),
    "direct LUT RAM": (queue, keeps_order("lutram", 4, direct=True), EVERY_CYCLE),
    "direct block RAM": (queue, keeps_order("bram", 5, direct=True), EVERY_CYCLE),
    "clock crossing": (crossing, crosses_in_order, ("write.en.eq(push)", "write.en.eq(1)")),
    "arbiter": (round_robin, takes_turns, ("self.requests & after", "self.requests")),
    "reads": (arbiter, reads_come_back, ("free.eq(vacant & room)", "free.eq(vacant)")),
    "unregistered reads": (
        arbiter,
        partial(reads_come_back, registers_reads=False),
        ("before += [arrived", "m.d.sync += [arrived"),
    ),
    "writes": (arbiter, bursts_are_whole, ("turns.locked.eq(inside)", "turns.locked.eq(0)")),
    "lone writer": (arbiter, lent_words_hold, ("& ~waits)", "& axi.wready)")),
    "a lone counter of blocks": (
        arbiter,
        partial(blocks_follow, count=1),
        ("leaves & ends", "fires(port.address) & port.address.payload.ends"),
    ),
    "two counters of blocks": (
        arbiter,
        partial(blocks_follow, count=2),
        ("eq(fires(port.address) &", "eq(port.address.valid &"),
    ),
    "control": (
        control,
        registers_answer_once,
        (" & ~bus.arready & ~bus.rvalid", " & ~bus.arready"),
    ),
}


@pytest.mark.parametrize("is_planted", [False, True], ids=["holds", "finds a planted fault"])
@pytest.mark.parametrize("name", PROOFS)
def test_the_proof(name, is_planted, tmp_path):
    module, prove, fault = PROOFS[name]
    prove(bench := Bench(), planted(module, is_planted and fault))
    assert holds(bench, tmp_path) != is_planted
