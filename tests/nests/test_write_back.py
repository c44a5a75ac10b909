"""Write-back caches: who gets one, that they are right when words conflict, and their speed."""

from pathlib import Path

import numpy as np
import pytest

from tests.collisions import spoilt_collisions
from tests.harness import SOFTWARE, Call, build, check, open_level
from tools.fuzz.cached import tiny_caches
from tools.fuzz.choices import unplanned

KERNELS = Path(__file__).with_name("updates.cl").read_text().split("\n\n")
SOURCES = {each.partition("(")[0].split()[-1]: each for each in KERNELS}
i32 = np.int32


def is_cached(source, options="-O3", target="ulx3s-25f"):
    with unplanned():
        kernel = build(source, options, target=target).compilation.optimised.kernels[0]
    return any(each.summary.startswith("caches") for each in kernel.notes.rewrites)


def call(name, rng, n):
    values, keys = (rng.integers(0, 24, 2 * n + 1).astype(i32) for _ in range(2))
    return {
        "heap_sort": Call(name, values, i32(n)),
        "insertion_sort": Call(name, values, i32(n)),
        "knapsack": Call(name, values, keys % 9 + 1, i32(min(n, 3)), i32(2 * n)),
        "unite": Call(name, np.arange(24, dtype=i32), keys, i32(n)),
        "histogram": Call(name, np.arange(24, dtype=i32), keys, i32(2 * n)),
        "mixed": Call(name, np.arange(900, 913, dtype=np.uint16), keys, i32(n)),
    }[name]


@pytest.mark.parametrize("name", ["heap_sort", "insertion_sort", "knapsack", "unite"])
def test_a_buffer_whose_updates_wait_for_memory_gets_a_cache(name):
    assert is_cached(SOURCES[name])
    assert not is_cached(SOURCES[name], "-O2")


def test_the_forecast_and_the_loops_count_what_the_cache_moves():
    (kernel,) = (
        build(SOURCES["insertion_sort"], "-O3", target="ulx3s-25f").report()["kernels"].values()
    )
    forecast = kernel["forecast"]
    assert forecast["moved_bytes"] == 2 * 4 * forecast["size"]
    assert 2 * forecast["cycles"] < forecast["cycles_as_written"]
    assert all(each["bus_cycles"] > 1 for each in kernel["loops"])


def test_no_cache_stops_for_each_miss_where_a_scoreboard_would_overlap_them():
    assert not is_cached(SOURCES["histogram"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("global int", "volatile global int"),
        ("a[j] = value", "atomic_xchg(&a[j], value)"),
        ("a[j] = value", "mem_fence(CLK_GLOBAL_MEM_FENCE); a[j] = value"),
    ],
)
def test_what_others_may_see_meanwhile_is_not_cached(old, new):
    with tiny_caches(8):
        assert is_cached(SOURCES["insertion_sort"])
        assert not is_cached(SOURCES["insertion_sort"].replace(old, new))


def test_compute_units_get_no_caches():
    source = SOURCES["insertion_sort"].replace("int n) {", "int n) { a += get_global_id(0) * n;")
    with tiny_caches(8):
        assert is_cached(source)
        assert not is_cached(f"__attribute__((num_compute_units(2))) {source}")


def test_a_buffer_that_is_handed_over_is_not_cached():
    source = "channel int ready;\n" + SOURCES["insertion_sort"].removesuffix("}")
    source += """write_channel_intel(ready, 0); }
    kernel void next(global int *restrict a) { a[0] += read_channel_intel(ready); }"""
    with tiny_caches(8):
        assert not is_cached(source)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words", "least"),
    [
        ("heap_sort", 8, False),
        ("insertion_sort", 4, True),
        ("histogram", 8, True),
        ("mixed", 8, False),
    ],
)
def test_it_is_right_when_words_conflict_and_memory_stalls(name, words, least, rng):
    calls = [call(name, rng, n) for n in (0, 1, 14)]
    options, levels = "-O3 --bus-width 64", (*SOFTWARE, "stalling")
    with tiny_caches(words), spoilt_collisions():
        assert is_cached(SOURCES[name])
        check(
            SOURCES[name],
            *calls,
            options=options,
            levels=levels,
            max_cycles=4000,
            least_queues=least,
        )


@pytest.mark.slow
def test_a_channel_is_written_only_once_a_miss_has_been_answered():
    source = """channel int sent, back;
    __attribute__((autorun, max_global_work_dim(0))) kernel void echo() {
        while (1) write_channel_intel(back, read_channel_intel(sent));
    }
    kernel void k(global int *restrict a, global int *restrict out, int n) {
        a[n] = 0;
        write_channel_intel(sent, a[n * n]);
        *out = read_channel_intel(back);
    }"""
    with tiny_caches(8):
        program = build(source, "-O3 --bus-width 32")
    assert any(ram.cache for each in program.compilation.plan.kernels for (ram,) in each.rams)
    with open_level(program, "calm") as device:
        out = device.buffer(np.zeros(1, i32))
        device.launch("k", device.buffer(np.arange(100, 110, dtype=i32)), out, i32(3)).wait()
        assert out.read().tolist() == [109]


@pytest.mark.slow
def test_hits_run_at_one_a_cycle_and_only_stored_words_are_written():
    with tiny_caches(64):
        program = build(SOURCES["histogram"], "-O3 --bus-width 32")
    with open_level(program, "calm", profile=True) as device:
        bins, cycles = device.buffer(np.zeros(64, i32)), []
        for n in (12, 112):
            keys = device.buffer(np.resize(i32([3, 3, 9, 20]), n))
            launch = device.launch("histogram", bins, keys, i32(n)).wait()
            cycles.append(launch.cycles)
        assert np.flatnonzero(bins.read()).tolist() == [3, 9, 20]
    assert cycles[1] - cycles[0] == 100
    assert launch.profile["bus"]["write"]["beats"] == 3
