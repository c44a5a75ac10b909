"""The baselines are a fair yardstick: right for any size, under stalls, and at the full rate."""

from functools import cache

import numpy as np
import pytest

import clhls
from bench import workloads
from bench.baselines import BASELINES
from bench.baselines.simulate import simulate
from bench.suite import KERNELS
from clhls.runtime.settings import Settings

CASES = [("vector_add", 256), ("vector_add", 32), ("fir", 256), ("histogram", 256)]


@cache
def manifest(name, bus_width):
    return clhls.compile(KERNELS / f"{name}.cl", bus_width=bus_width).manifest


def run(name, bus_width, jobs, **settings):
    """One design takes all the jobs in turn, so each finds what the last left behind."""
    launches = [job.launches[0].arguments for job in jobs]
    cycles = simulate(BASELINES[name](manifest(name, bus_width)), launches, Settings(**settings))
    for job in jobs:
        job.check()
    return cycles


@pytest.mark.parametrize(("name", "bus_width"), CASES)
def test_short_launches_write_only_their_results(name, bus_width):
    jobs = [getattr(workloads, name)(n) for n in (13, -5, 0, 32)]
    run(name, bus_width, jobs, latency=3, stall=0.3)


@pytest.mark.slow
@pytest.mark.parametrize(("latency", "stall"), [(1, 0.0), (5, 0.7), (150, 0.2)])
@pytest.mark.parametrize(("name", "bus_width"), CASES)
def test_any_size_and_any_memory(name, bus_width, latency, stall):
    jobs = [getattr(workloads, name)(n) for n in (1, 31, 8, 333)]
    run(name, bus_width, jobs, latency=latency, stall=stall, seed=latency)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "bus_width"), CASES)
def test_the_rate_is_an_element_a_cycle_or_the_limit_of_the_bus(name, bus_width):
    short, long = run(name, bus_width, [getattr(workloads, name)(n) for n in (256, 768)])
    assert long - short == 512 * (2 if bus_width == 32 else 1)


@pytest.mark.slow
@pytest.mark.parametrize("values", [1, 2, 3])
def test_the_histogram_counts_bytes_that_repeat(values):
    job = workloads.histogram(300, values=values)
    run("histogram", 256, [job])
    assert np.count_nonzero(job.result) == values
