"""The simulators' global memory."""

from collections import defaultdict

from clhls.runtime.settings import Settings
from clhls.sim.memory_model import OUTSTANDING, MemoryModel

LATENCY = 5


def memory_of(storage, **settings):
    return MemoryModel(storage, 4, Settings(**{"latency": LATENCY, **settings}))


def cycle(memory, **manager):
    shown = dict(memory.drive())
    memory.sample(defaultdict(int, arsize=2, awsize=2, **manager).__getitem__)
    return shown


def beats(memory, cycles):
    shown = [cycle(memory, rready=1, bready=1) for _ in range(cycles)]
    return [(at, s["rdata"], s["rlast"]) for at, s in enumerate(shown, start=1) if s["rvalid"]]


def test_a_burst_comes_after_the_latency_with_filler_past_the_end():
    memory = memory_of(bytearray(b"\1\0\0\0\2\0"))
    cycle(memory, arvalid=1, araddr=0, arlen=2)
    assert beats(memory, 10) == [(5, 1, False), (6, 0xA5A5_0002, False), (7, 0xA5A5_A5A5, True)]
    assert not memory.busy


def test_a_write_takes_effect_only_with_its_response():
    storage = bytearray(4)
    memory = memory_of(storage)
    cycle(memory, awvalid=1, wvalid=1, wdata=0x4433_2211, wstrb=0b0110)
    assert not any(cycle(memory)["bvalid"] for _ in range(LATENCY - 1))
    assert storage == bytes(4)
    assert cycle(memory, arvalid=1)["bvalid"]
    assert storage == b"\0\x22\x33\0"
    cycle(memory, arvalid=1)
    assert [data for _, data, _ in beats(memory, 10)] == [0, 0x0033_2200]


def test_only_so_many_requests_are_taken():
    memory = memory_of(bytearray())
    shown = [cycle(memory, arvalid=1, awvalid=1) for _ in range(100)]
    assert sum(s["arready"] for s in shown) == sum(s["awready"] for s in shown) == OUTSTANDING


def test_channels_pause_as_often_as_asked_and_by_seed():
    def pattern(seed):
        memory = memory_of(bytearray(), stall=0.25, seed=seed)
        return [cycle(memory)["wready"] for _ in range(2000)]

    assert 1400 < sum(pattern(1)) < 1600
    assert pattern(1) == pattern(1) != pattern(2)
