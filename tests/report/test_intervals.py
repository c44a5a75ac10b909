"""A reported II is a promise: n more iterations take n * II more cycles."""

import re
from pathlib import Path

import numpy as np
import pytest

import clhls

HEAD, *PARTS = Path(__file__).with_name("intervals.cl").read_text().split("\n\n")[1:]
KERNELS = {re.findall(r"void (\w+)", part)[-1]: part for part in PARTS}

# A round trip through memory sets these, and the report says that it only estimates them.
ESTIMATED = {"chase", "global_links", "four_in_flight"}


def slowest_loop(kernel):
    loops = [each for each in kernel["loops"] + kernel["item_loops"] if not each["inner_loops"]]
    return max(loops, key=lambda each: (each["ii"], each["bus_cycles"]))


def cycles(program, name, sizes):
    kernel = program.report()["kernels"][name]
    data = np.random.default_rng(1).integers(0, 64, 2048)
    data = data.astype(np.float32 if "FLOATS" in KERNELS[name] else np.int32)
    lanes = kernel["simd"] if kernel["kind"] == "ndrange" else None
    with program.open("amaranth") as device:
        a, b = device.buffer(data), device.buffer(np.zeros_like(data))
        return [
            device.launch(name, a, b, n, global_size=lanes and lanes * n).wait().cycles
            for n in sizes
        ]


@pytest.mark.slow
@pytest.mark.parametrize("name", KERNELS)
def test_the_reported_ii_is_the_simulated_one(name, tmp_path):
    program = clhls.compile_source(f"{HEAD}\n{KERNELS[name]}", "-O1" * (name == "chase"))
    program.save_report(tmp_path)
    assert f'id="pipeline-{name}-1"' in (tmp_path / "report.html").read_text("utf-8")
    loop = slowest_loop(program.report()["kernels"][name])
    # Whole bursts, and whole rounds of the invocations that take turns.
    n = 8 if loop["ii"] > 30 else 4 * loop["interleaving"] if loop["interleaving"] > 1 else 64
    short, long = cycles(program, name, [n, 2 * n])
    promised = round(n * max(loop["ii"], loop["bus_cycles"]))
    assert loop["ii_exact"] == (name not in ESTIMATED)
    if loop["interleaving"] > 1:
        assert any("by up to a cycle for each invocation" in each for each in loop["stalls"])
        assert promised <= long - short <= promised + n // loop["trips"]
    elif loop["ii_exact"]:
        assert long - short == pytest.approx(promised, abs=1)  # a last burst may take a cycle more
    else:
        assert 0.75 * promised <= long - short <= 1.05 * promised
