"""No design uses the word that a RAM gives in the cycle in which that word is written."""

import numpy as np
import pytest
from amaranth.lib.memory import Memory
from amaranth.sim import Simulator

from tests.collisions import spoilt_collisions
from tests.harness import Call, assert_same, build, execute

BODIES = {
    "a histogram": """
        int bins[256];
        for (int i = 0; i < 8; i++) bins[i] = 0;
        for (int i = 0; i < n; i++) bins[a[i] & a[n]]++;
        for (int i = 0; i < 8; i++) b[i] = bins[i];""",
    "a line buffer one word long": """
        int line[600];
        for (int i = 0; i < n; i++) {
            int k = i % a[n + 1];
            b[i] = i ? line[k] : 0;
            line[k] = a[i];
        }""",
    "a long delay": """
        int late[100] = {0};
        for (int i = 0; i < n; i++) {
            b[i] = late[99];
            _Pragma("unroll") for (int k = 99; k > 0; k--) late[k] = late[k - 1];
            late[0] = a[i];
        }""",
    "a cached gather": "for (int i = 0; i < n; i++) b[i] = a[a[i] * 5 + i / 2];",
    "a scatter in place": "for (int i = 0; i < n; i++) b[a[i]] += i;",
    "a tiled transpose": """
        for (int i = 0; i < a[n] + 4; i++)
            for (int j = 0; j < 11; j++) b[j * 11 + i] = a[i * 11 + j];""",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize("memory", [{"latency": 3, "stall": 0.3}, {}], ids=["stalling", "SDRAM"])
def test_a_kernel_does_not_depend_on_a_collision(name, memory, rng):
    head = "kernel void k(global const int *restrict a, global int *restrict b, int n)"
    program = build(f"{head} {{{BODIES[name]}\n}}", "-O3 --limit luts=4000", target="ulx3s-25f")
    a = np.int32([*rng.integers(0, 3, 130), 7, 1])
    calls = [Call("k", a, np.zeros(130, np.int32), np.int32(130))]
    with program.open("emulator") as device:
        expected = execute(device, calls).arrays
    with spoilt_collisions(), program.open("amaranth", **memory) as device:
        assert_same(execute(device, calls).arrays, expected, name)


def test_a_collision_is_spoilt_and_nothing_else_is():
    ram = Memory(shape=8, depth=4, init=[1, 2], attrs={"no_rw_check": 1})
    write, read, seen = ram.write_port(), ram.read_port(), []

    async def testbench(context):
        context.set(write.en, 1)
        for address in (0, 1):
            context.set(read.addr, address)
            await context.tick()
            seen.append(context.get(read.data))

    with spoilt_collisions():
        simulator = Simulator(ram)
    simulator.add_clock(1e-8)
    simulator.add_testbench(testbench)
    simulator.run()
    assert seen == [0xFE, 2]
