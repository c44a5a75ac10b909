"""Channel indices, and the rule that a channel has one writer and one reader."""

import numpy as np
import pytest

import clhls
from tests.harness import SOFTWARE, Call, build, check

ENABLE = "#pragma OPENCL EXTENSION cl_intel_channels : enable\n"


def warnings_of(source):
    messages = build(ENABLE + source).compilation.diagnostics.messages
    return [(m.span.line, m.message) for m in messages if m.severity == "warning"]


def test_an_index_known_at_run_time_picks_its_channel(rng):
    source = """
        channel int lanes[3] __attribute__((depth(4)));
        __kernel void deal(__global const int *in, int n) {
            for (int i = 0; i < n; i++) write_channel_intel(lanes[i % 3], in[i]);
        }
        __kernel void gather(__global int *out, int n) {
            for (int i = 0; i < n; i++) out[i] = read_channel_intel(lanes[2 - i % 3]);
        }"""

    def model(data, out):
        out[:] = data.reshape(-1, 3)[:, ::-1].ravel()

    data, out = rng.integers(0, 999, 12, dtype=np.int32), np.zeros(12, np.int32)
    calls = Call("deal", data, 12), Call("gather", out, 12)
    check(ENABLE + source, *calls, model=model, together=True)


def test_work_items_reach_a_channel_by_group_then_z_y_x():
    source = """
        channel int ids;
        __kernel void send() {
            write_channel_intel(ids, get_global_id(0) + 10 * get_global_id(1)
                                     + 100 * get_global_id(2));
        }
        __kernel void keep(__global int *out) {
            for (int i = 0; i < 48; i++) out[i] = read_channel_intel(ids);
        }"""

    def model(out):
        out[:] = [
            3 * gx + x + 10 * (2 * gy + y) + 100 * z
            for gy, gx in np.ndindex(2, 2)
            for z, y, x in np.ndindex(2, 2, 3)
        ]

    send = Call("send", global_size=(6, 4, 2), local_size=(3, 2, 2))
    keep = Call("keep", np.zeros(48, np.int32))
    check(ENABLE + source, send, keep, model=model, together=True, levels=(*SOFTWARE, "stalling"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            """channel int c[2];
            __kernel void a() { write_channel_intel(c[1], 1); }
            __kernel void b(int i) { write_channel_intel(c[i], 2); }""",
            r"(?s)kernel.cl:4:.*'c\[1\]' has two writers.*'a' and 'b'.*kernel.cl:3:.*note",
        ),
        (
            """channel int c;
            __attribute__((autorun, num_compute_units(2)))
            __kernel void a() { read_channel_intel(c); }""",
            r"kernel.cl:4:.*'c' has two readers.*copy \(0, 0, 0\).*copy \(1, 0, 0\)",
        ),
        (
            """channel int c;
            __attribute__((num_compute_units(2)))
            __kernel void a() { write_channel_intel(c, get_global_id(0)); }""",
            r"kernel.cl:4:.*'c' is used in a kernel with num_compute_units\(2\)",
        ),
        (
            """channel int c;
            __attribute__((reqd_work_group_size(4, 1, 1), num_simd_work_items(4)))
            __kernel void a() { write_channel_intel(c, get_global_id(0)); }""",
            r"kernel.cl:4:.*'c' is used in a kernel with num_simd_work_items\(4\)",
        ),
        (
            """channel int c[2];
            __kernel void a() {
                #pragma unroll
                for (int i = 0; i <= 2; i++) write_channel_intel(c[i], i);
            }""",
            r"kernel.cl:5:.*index 2 is outside the 2 channels of 'c'",
        ),
    ],
)
def test_misuse_is_refused_at_its_line(source, message):
    with pytest.raises(clhls.CompileError, match=message):
        build(ENABLE + source)


def test_a_missing_end_is_reported():
    assert warnings_of(
        """channel int lost, dry, port __attribute__((io("out")));
        __kernel void a(__global int *out) {
            write_channel_intel(lost, 1);
            write_channel_intel(port, read_channel_intel(dry));
        }"""
    ) == [(4, "channel 'lost' has no reader"), (5, "channel 'dry' has no writer")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pragma", "order"), [("", (0, 2, 1)), ("#pragma unroll", (0, 1, 2))], ids=["loop", "unrolled"]
)
def test_a_group_takes_the_iterations_of_a_loop_in_step(pragma, order):
    source = f"""
        channel int ids;
        __kernel void send() {{
            {pragma}
            for (int i = 0; i < 2; i++) write_channel_intel(ids, 2 * get_global_id(0) + i);
        }}
        __kernel void keep(__global int *out) {{
            for (int i = 0; i < 24; i++) out[i] = read_channel_intel(ids);
        }}"""

    def model(out):
        out[:] = np.arange(24).reshape(3, 4, 2).transpose(order).ravel()

    calls = Call("send", global_size=12, local_size=4), Call("keep", np.zeros(24, np.int32))
    check(ENABLE + source, *calls, model=model, together=True, levels=(*SOFTWARE, "stalling"))


def test_a_loop_that_cannot_be_taken_in_step_gets_a_warning():
    [(line, message)] = warnings_of(
        """channel int c __attribute__((io("out")));
        __kernel void k() {
            for (int i = 0; i < get_global_id(0); i++) write_channel_intel(c, i);
        }"""
    )
    assert line == 4
    assert message.startswith("work-items may differ in how often they run this loop")
