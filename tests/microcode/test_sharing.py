"""Kernels that take turns on one datapath are launched as if each had its own."""

import numpy as np
import pytest

import clhls
from clhls.target import Resources
from tests.harness import Call, build, check
from tools.fuzz.microcoded import microcoded

THREE = """
kernel void nothing(int n) {}
kernel void reverse(int n, global int *a) {
    int kept[6];
    for (int i = 0; i < n; i++) kept[i] = a[i];
    for (int i = 0; i < n; i++) a[i] = kept[n - 1 - i];
}
__attribute__((num_compute_units(2)))
kernel void count(global const uchar *keys, global int *bins) {
    atomic_add(&bins[keys[get_global_id(0)] & 1], get_global_size(0));
}
"""


def calls():
    keys = np.array([3, 4, 5], np.uint8)
    return (
        Call("count", keys, np.zeros(2, np.int32), global_size=3),
        Call("reverse", np.int32(3), np.arange(4, dtype=np.int32)),
        Call("nothing", np.int32(1)),
    )


@pytest.fixture(scope="module")
def program():
    with microcoded(Resources()):
        return build(THREE, "--monitors", target="icebreaker")


@pytest.mark.slow
def test_launches_that_come_together_each_have_their_own_inputs():
    def model(keys, bins, a):
        bins[:], a[:3] = (3, 6), (2, 1, 0)

    with microcoded(Resources()):
        check(THREE, *calls(), model=model, together=True, levels=["optimised", "stalling"])


@pytest.mark.slow
def test_kernels_that_do_nothing_take_turns_too():
    with microcoded(Resources()):
        idle = build("kernel void a(void) {} kernel void b(void) {}")
    assert 0 < idle.run("b", backend="amaranth").cycles < 20


@pytest.mark.slow
def test_a_fault_names_the_kernel_whose_turn_it_is(program):
    with pytest.raises(clhls.KernelFault, match=r"kernel.cl:5:.*'reverse'.*'a' out of bounds"):
        program.run("reverse", 3, np.zeros(2, np.int32), backend="amaranth")


@pytest.mark.slow
def test_a_board_has_the_checks_of_each_kernel(program):
    table, _ = program._contents.probes
    assert {("reverse", "a"), ("count", "keys")} <= {(x.kernel, x.memory) for x in table.checks}


@pytest.mark.slow
def test_a_profile_follows_a_launch_to_the_datapath(program):
    result = program.run("reverse", 2, np.zeros(2, np.int32), backend="amaranth", profile=True)
    kernels = result.profile["kernels"]
    assert result.profile["bottleneck"]["kernel"] == "nothing"
    assert sum(len(line["loops"]) for line in kernels["nothing"]["lines"]) == 2
    assert sum(x["count"] for line in kernels["nothing"]["lines"] for x in line["accesses"]) == 4
    assert all(x["share"] < 0.1 for line in kernels["reverse"]["lines"] for x in line["stalls"])


@pytest.mark.slow
def test_the_report_says_whose_datapath_it_is(program):
    kernels = program.report()["kernels"]
    assert kernels["count"]["rewrites"][0]["summary"].endswith("on the datapath of 'nothing'")
    assert kernels["count"]["area"]["luts"] < 100
