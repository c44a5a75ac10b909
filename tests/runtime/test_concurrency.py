"""Kernels that run side by side on the emulator: channels, streams and deadlocks."""

import numpy as np
import pytest

import clhls

HEADER = "#pragma OPENCL EXTENSION cl_intel_channels : enable\n"

ENDS = """channel int c __attribute__((depth(4))), d;
__kernel void feed(int n) { for (int i = 0; i < n; i++) write_channel_intel(c, i); }
__kernel void number() { write_channel_intel(d, get_global_id(0) + 10 * get_global_id(1)); }
__kernel void drain(__global int *out, int n) {
    for (int i = 0; i < n; i++) out[i] = read_channel_intel(c);
}
__kernel void poll(__global int *out, int n) {
    for (int i = 0; i < n;) { bool ok; out[i] = read_channel_nb_intel(d, &ok); i += ok; }
}"""

CROSSED = """channel int first, second;
__kernel void both(int n) {
    for (int i = 0; i < n; i++) write_channel_intel(first, i);
    write_channel_intel(second, n);
}
__kernel void swapped(__global int *out) {
    int n = read_channel_intel(second);
    for (int i = 0; i < n; i++) out[i] = read_channel_intel(first);
}"""

FILTER = """channel short2 in __attribute__((io("pairs")));
channel int out __attribute__((io("sums")));
__attribute__((max_global_work_dim(0), autorun)) __kernel void sum() {
    short2 x = read_channel_intel(in);
    write_channel_intel(out, x.x + x.y);
}"""


def emulator(source, **settings):
    program = clhls.compile_source(HEADER + source, filename="k.cl")
    return program.open("emulator", **settings)


def test_a_channel_keeps_its_contents_between_launches():
    with emulator(ENDS) as device:
        out = device.buffer(np.zeros(4, np.int32))
        device.launch("feed", 1).wait()
        device.launch("feed", 3).wait()
        device.launch("drain", out, 4).wait()
        assert out.read().tolist() == [0, 0, 1, 2]


def test_work_items_reach_a_channel_by_group_then_y_then_x():
    with emulator(ENDS) as device:
        out = device.buffer(np.zeros(8, np.int32))
        device.launch("poll", out, 8)
        device.launch("number", global_size=(4, 2), local_size=(2, 2))
        assert out.read().tolist() == [0, 1, 10, 11, 2, 3, 12, 13]


def test_a_task_with_channels_takes_one_work_item():
    with emulator(ENDS) as device, pytest.raises(clhls.LaunchError, match="one work-item"):
        device.launch("feed", 1, global_size=2)


def test_polling_in_vain_times_out():
    with emulator(ENDS, max_cycles=100) as device, pytest.raises(clhls.Timeout, match=r"k\.cl:9"):
        device.launch("poll", device.buffer(np.zeros(1, np.int32)), 1).wait()


def test_a_deadlock_names_the_kernel_that_is_missing():
    with emulator(ENDS) as device, pytest.raises(clhls.Deadlock) as caught:
        device.launch("feed", 5).wait()
    assert str(caught.value).splitlines() == [
        "no kernel can move",
        "  k.cl:3: kernel 'feed' waits to write 'c', which is full with 4 elements",
        "  help: kernel 'drain', which reads 'c', is not running",
        "  help: depth(5) on 'c' would clear it",
    ]


def test_the_depth_that_a_deadlock_names_is_the_least_that_clears_it():
    def run(depth):
        source = CROSSED.replace("first,", f"first __attribute__((depth({depth}))),", 1)
        with emulator(source) as device:
            out = device.buffer(np.zeros(7, np.int32))
            device.launch("both", 7)
            try:
                device.launch("swapped", out).wait()
            except clhls.Deadlock as error:
                return str(error), out.read().tolist()
            return "", out.read().tolist()

    message, untouched = run(6)
    assert "k.cl:4: kernel 'both' waits to write 'first'" in message
    assert "k.cl:8: kernel 'swapped' waits to read 'second'" in message
    assert message.endswith("depth(7) on 'first' would clear it")
    assert untouched == [0] * 7
    assert run(7) == ("", list(range(7)))


def test_no_depth_is_offered_where_none_would_help():
    with emulator(ENDS) as device, pytest.raises(clhls.Deadlock) as caught:
        device.launch("feed", 2)
        device.launch("drain", device.buffer(np.zeros(4, np.int32)), 3).wait()
    assert "depth" not in str(caught.value)


def test_arrays_stream_through_an_autorun_kernel():
    pairs = np.arange(40, dtype=np.int16).reshape(20, 2)
    with emulator(FILTER) as device:
        device.send("pairs", pairs[:15])
        head = device.receive("sums", 5)
        device.send("pairs", pairs[15:])
        assert [*head, *device.receive("sums", 15)] == pairs.sum(axis=1).tolist()
        with pytest.raises(clhls.Deadlock, match="the host has sent no more to stream 'pairs'"):
            device.receive("sums", 1)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda d: d.send("pair", np.int16([1, 2])), "did you mean 'pairs'"),
        (lambda d: d.send("sums", np.int32([1])), "can only receive"),
        (lambda d: d.send("pairs", np.float32([1])), "carries int16"),
        (lambda d: d.send("pairs", np.int16([1])), "elements of 4 bytes, but was given 2"),
        (lambda d: d.receive("sums", -1), "at least 0"),
        (lambda d: d.launch("sum"), "autorun"),
    ],
)
def test_misuse_of_a_stream_is_refused(action, message):
    with emulator(FILTER) as device, pytest.raises(clhls.LaunchError, match=message):
        action(device)


def test_pipes_are_left_out_of_the_arguments():
    source = """
    __kernel void twice(read_only pipe int __attribute__((intel_host_accessible, blocking)) in,
                        write_only pipe int __attribute__((blocking)) link, int n) {
        for (int i = 0, x; i < n; i++) { read_pipe(in, &x); x *= 2; write_pipe(link, &x); }
    }
    __kernel void keep(read_only pipe int link, __global int *out, int n) {
        for (int i = 0, x; i < n;) if (read_pipe(link, &x) == 0) out[i++] = x;
    }"""
    with emulator(source) as device:
        out = device.buffer(np.zeros(5, np.int32))
        device.launch("twice", 5)
        device.launch("keep", out, 5)
        device.send("in", np.arange(5, dtype=np.int32))
        assert out.read().tolist() == [0, 2, 4, 6, 8]
