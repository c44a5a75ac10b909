"""What the planner chooses, and that every choice can be built."""

import pytest
from amaranth.back import rtlil

from clhls.boards.families import ICE40_UP
from clhls.cost.queues import plan_queue
from clhls.cost.unit_areas import unit_area
from clhls.oplib.lsu.loads import plan_load
from clhls.oplib.lsu.stores import plan_store
from clhls.schedule.lsu.atomics import plan_atomic
from tests.rtl_templates.lsu.unit_bench import Bench, target

ECP5, ICE40 = target(), target(32, 6, family=ICE40_UP, clock_mhz=24, address_bits=17)


@pytest.mark.parametrize(
    ("width", "depth", "where", "storage"),
    [
        (32, 2, ECP5, "registers"),
        (32, 16, ECP5, "lutram"),
        (32, 64, ECP5, "bram"),
        (2, 64, ECP5, "lutram"),
        (256, 16, ECP5, "lutram"),
        (32, 64, target(clock_mhz=150), "lutram"),
        (32, 1024, target(clock_mhz=150), "bram"),
        (32, 4, ICE40, "registers"),
        (32, 16, ICE40, "bram"),
        (0, 64, ECP5, "registers"),
    ],
)
def test_a_queue_takes_the_cheapest_storage_that_is_fast_enough(width, depth, where, storage):
    plan = plan_queue(width, depth, where)
    assert (plan.depth, plan.storage) == (depth, storage)
    assert plan.latency_cycles < depth


def test_storage_that_is_asked_for_is_given_if_the_family_has_it():
    assert plan_queue(8, 2, ECP5, "bram").area.brams == 1
    assert plan_queue(8, 9, ICE40, "lutram").storage == "registers"


def test_queues_grow_with_the_latency_and_shrink_with_the_interval():
    def capacity(latency, interval):
        where = target(latency=latency)
        return plan_load(4, 4, None, "pipelined", where, interval=interval).capacity

    assert capacity(200, 1) > 200 > capacity(40, 1) > 50 > capacity(40, 4) > 12
    assert capacity(40, 1000) == 1


def test_a_cold_access_is_tiny():
    assert unit_area(plan_load(4, 4, None, "pipelined", ECP5, interval=1000), ECP5).luts < 30
    assert unit_area(plan_store(4, 4, 1, None, "pipelined", ECP5, interval=1000), ECP5).luts < 30


def test_an_address_that_is_known_to_be_zero_is_no_trouble():
    plan = plan_load(4, 1 << 31, 0, "burst-coalesced", ICE40)
    assert "coalescer" in rtlil.convert(Bench(ICE40, [plan]).module, ports=[])


@pytest.mark.slow
def test_no_unit_has_a_combinational_loop():
    plans = [plan_load(12, 4, 12, kind, ECP5) for kind in ("cached", "prefetching", "pipelined")]
    plans += [plan_load(2, 2, 2, "burst-coalesced", ECP5), plan_atomic("cmpxchg", ECP5)]
    plans += [plan_store(40, 4, 2, s, "burst-coalesced", ECP5, counted=True) for s in (40, -40)]
    assert "interconnect" in rtlil.convert(Bench(ECP5, plans).module, ports=[])
