"""Which launches wait for which, and ranges of buffers."""

import json
from functools import cache

import numpy as np
import pytest

import clhls
from clhls.manifest import Manifest
from clhls.runtime.device import Device
from clhls.runtime.emulator import Emulator
from clhls.runtime.settings import Settings

MOVES = """
__kernel void fill(__global int *a, int n) { for (int i = 0; i < n; i++) a[i] = i + 1; }
__kernel void flip(__global const int *a, __global int *b, int n) {
    for (int i = 0; i < n; i++) b[i] = a[n - 1 - i];
}"""

TALKERS = """#pragma OPENCL EXTENSION cl_intel_channels : enable
channel int first, second, lone[2];
__kernel void head(__global int *a) { write_channel_intel(first, a[0]); }
__attribute__((autorun)) __kernel void relay()
{ write_channel_intel(second, read_channel_intel(first)); }
__kernel void tail(__global int *a) { a[1] = read_channel_intel(second); }
__kernel void loop0(__global int *a)
{ write_channel_intel(lone[0], 1); a[2] = read_channel_intel(lone[0]); }
__kernel void loop1(__global int *a)
{ write_channel_intel(lone[1], 1); a[3] = read_channel_intel(lone[1]); }
__kernel void peek(__global const int *a, __global int *out) { *out = *a; }
__kernel void peek_too(__global const int *a, __global int *out) { *out = *a; }
__kernel void clear(__global volatile int *a) { for (int i = 0; i < 4; i++) a[i] = 0; }
__kernel void count(__global int *a) { for (int i = 0; i < 4; i++) atomic_inc(a + i); }
__kernel void await(__global volatile int *flag, __global int *data) { while (!*flag); data[1]++; }
__kernel void spin(__global int *flag, __global int *data)
{ while (!atomic_or(flag, 0)); data[1]++; }
__kernel void claim(__global int *next, __global int *data) {
    for (int i; (i = atomic_inc(next)) < 4;) data[i] = i;
}
__kernel void signal(__global volatile int *flag, __global int *data) { data[1] = 6; *flag = 1; }
"""


@cache
def program(source):
    return clhls.compile_source(source)


def buffers(device, count, size=4):
    return [device.buffer(np.zeros(size, np.int32)) for _ in range(count)]


@pytest.mark.parametrize(
    ("backend", "n"), [("emulator", 3000), pytest.param("amaranth", 24, marks=pytest.mark.slow)]
)
def test_a_launch_sees_the_one_before_and_not_the_one_after(backend, n):
    with program(MOVES).open(backend) as device:
        a, b, c = buffers(device, 3, n)
        device.launch("flip", a, c, n)
        device.launch("fill", a, n)
        device.launch("flip", a, b, n)
        assert b.read().tolist() == list(range(n, 0, -1))
        assert not c.read().any()


@pytest.mark.parametrize(
    ("earlier", "later", "together"),
    [
        ("tail a", "head a", True),
        ("tail a", "loop0 a", False),
        ("loop0 a", "loop1 a", False),
        ("loop0 a", "loop1 b", True),
        ("peek a b", "peek_too a c", True),
        ("peek a b", "peek_too b c", False),
        ("peek a b", "peek_too c a", False),
        ("peek a b", "peek c c", False),
        ("clear a", "count a", False),
        ("count a", "clear a", False),
        ("await a b", "count a", True),
        ("await a b", "peek c a", False),
        ("await a b", "signal a b", True),
        ("await a b", "signal c b", False),
        ("spin a b", "signal a b", True),
        ("claim a b", "signal a c", True),
        ("claim a b", "signal a b", False),
    ],
)
def test_only_kernels_that_share_nothing_or_talk_run_together(earlier, later, together):
    with program(TALKERS).open("emulator") as device:
        named = dict(zip("abc", buffers(device, 3), strict=True))
        calls = earlier.split(), later.split()
        launches = [device.launch(kernel, *map(named.get, names)) for kernel, *names in calls]
        assert [launch.started for launch in launches] == [True, together]


def test_a_deadlock_names_the_launch_that_was_held_back():
    with program(TALKERS).open("emulator") as device:
        a, b = buffers(device, 2)
        device.launch("tail", a)
        device.launch("peek", a, b)
        with pytest.raises(clhls.Deadlock) as caught:
            device.launch("head", b).wait()
    assert str(caught.value).endswith(
        "help: kernel 'head' has not started: it waits for the earlier launch of 'peek', "
        "which also has the buffer of its 'a'"
    )


def test_a_manifest_of_the_first_release_orders_launches_and_lets_kernels_talk():
    added = {"sharing", "members", "channel_group"}
    compiled = program(TALKERS)
    text = compiled.manifest.to_json()
    fields = json.loads(text, object_hook=lambda d: {k: d[k] for k in d.keys() - added})
    manifest = Manifest.from_json(json.dumps(fields))
    with Device(manifest, lambda: Emulator(compiled.emulated, Settings())) as device:
        a, b, flag, data = buffers(device, 4)
        calls = [("tail", a), ("head", a), ("peek", a, b), ("await", flag, data)]
        launches = [device.launch(*call) for call in [*calls, ("signal", flag, data)]]
        assert [launch.started for launch in launches] == [True, True, False, True, True]
        assert data.read().tolist() == [0, 7, 0, 0]


def test_a_host_that_cannot_wait_steps_and_may_launch_more_when_nothing_moves():
    with program(TALKERS).open("emulator") as device:
        a = device.buffer(np.int32([5, 0]))
        launch = device.launch("tail", a)
        while device.step():
            assert not launch.done
        device.launch("head", a)
        while not launch.done:
            assert device.step()
        assert a.read().tolist() == [5, 5]


@pytest.mark.parametrize("backend", ["emulator", pytest.param("amaranth", marks=pytest.mark.slow)])
def test_views_that_overlap_are_not_taken_for_distinct_buffers(backend):
    source = """__kernel void k(__global const int *a, __global int *b) {
        for (int i = 0; i < 6; i++) b[i + 1] = a[i + 32] + 1;
    }"""
    with program(source).open(backend) as device:
        (whole,) = buffers(device, 1, 40)
        device.launch("k", whole, whole.view(128, 28))
        assert whole.read()[32:].tolist() == [0, 1, 2, 3, 4, 5, 6, 0]
        with pytest.raises(clhls.KernelFault, match="index 6"):
            device.launch("k", whole, whole.view(128, 24)).wait()


def test_views_apart_run_together_and_move_only_their_own_bytes():
    with program(MOVES).open("emulator") as device:
        whole, other = buffers(device, 2, 64)
        device.launch("fill", whole.view(128, 8), 2)
        assert device.launch("flip", whole.view(0, 128), other, 1).started
        whole.view(129, 2).write(np.uint8([7, 8]))
        assert whole.view(127, 6).read().tolist() == [0, 1, 7, 8, 0, 2]
        with pytest.raises(clhls.LaunchError, match="a multiple of 128 bytes"):
            device.launch("fill", whole.view(4, 4), 1)
        with pytest.raises(clhls.LaunchError, match="not all in a buffer of 256 bytes"):
            whole.view(250, 7)


def test_a_buffer_that_a_kernel_never_reaches_holds_up_no_launch():
    source = """
    #pragma OPENCL EXTENSION cl_intel_channels : enable
    channel int c;
    kernel void last(global int *flag, global int *out) { *out = read_channel_intel(c); }
    kernel void first(global volatile int *flag) { *flag = 7; }
    kernel void middle(global volatile int *flag) { while (!*flag); write_channel_intel(c, *flag); }
    """
    with clhls.compile_source(source).open("emulator") as device:
        flag, out = (device.buffer(np.zeros(1, np.int32)) for _ in range(2))
        device.launch("last", flag, out)
        device.launch("first", flag)
        device.launch("middle", flag)
        assert out.read().tolist() == [7]
