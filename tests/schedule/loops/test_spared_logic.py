"""Registers and multiplexers that a pipeline does without, and the cases that still need them."""

import numpy as np
import pytest

from tests.harness import Call, build, check

HEAD = "kernel void k(global const uint *restrict a, global uint *restrict out, int n)"
EACH = "for (int i = 0; i < n; i++)"


def clusters(source, target="generic"):
    (kernel,) = build(source, target=target).compilation.plan.kernels
    return [cluster for body in kernel.body.walk() for cluster in body.clusters]


def tally(update):
    return f"""{HEAD} {{
        local uint bins[64];
        for (int i = 0; i < 4; i++) bins[i] = 0;
        {EACH} {{ uint x = a[i], old = bins[x & 3]; bins[x & 3] = {update}; }}
        for (int i = 0; i < 4; i++) out[i] = bins[i];
    }}"""


@pytest.mark.parametrize(
    ("update", "target", "is_late"),
    [("old + 1", "generic", True), ("old ^ x", "generic", False), ("old + 1", "icebreaker", False)],
)
def test_only_an_adder_takes_in_the_choice_of_a_bypass(update, target, is_late):
    (cluster,) = (each for each in clusters(tally(update), target) if each.bypasses)
    assert bool(cluster.late_bypasses) == is_late


@pytest.mark.slow
def test_a_late_bypass_gives_the_newest_word(rng):
    a = rng.integers(0, 1000, 60, np.uint32)
    assert any(each.late_bypasses for each in clusters(tally("old + x")))
    check(tally("old + x"), Call("k", a, np.zeros(4, np.uint32), np.int32(60)))


SUM = f"uint sum = 7; {EACH} {{ sum += a[i]; out[AT] = sum * sum; }}"
SUMS = {
    "once": f"{HEAD} {{ {SUM.replace('AT', 'i')} }}",
    "in rows": f"{HEAD} {{ for (int r = 0; r < 3; r++) {{ {SUM.replace('AT', 'r * n + i')} }} }}",
}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "is_kept"), [("once", True), ("in rows", False)])
def test_a_slot_is_a_pipeline_register_unless_the_last_token_reloads_it(name, is_kept, rng):
    slots = (slot for each in clusters(SUMS[name]) for _, slot in each.pushes().values())
    assert any(slot.name == "sum" for slot in slots) == is_kept
    a = rng.integers(0, 1000, 9, np.uint32)
    check(SUMS[name], Call("k", a, np.zeros(27, np.uint32), np.int32(9)))
