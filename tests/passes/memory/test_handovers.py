"""What one kernel did before it sent is what another sees after it has received."""

import numpy as np
import pytest

from clhls.ir.nodes import ChannelRead, Effect, Load, Store, walk
from clhls.ir.objects import Handover
from tests.harness import Call, build, check

N = 24
FENCE = "mem_fence(CLK_GLOBAL_MEM_FENCE | CLK_CHANNEL_MEM_FENCE);"
RELAY = """__attribute__((autorun)) kernel void relay()
    { write_channel_intel(far, read_channel_intel(c)); }"""
SEND, TAKE = "write_channel_intel(c, i);", "read_channel_intel(c);"
SIGNALS = {
    "channel": (FENCE + SEND, TAKE, ""),
    "no fence": (SEND, TAKE, ""),
    "relayed": (SEND, "read_channel_intel(far);", RELAY),
    "not blocking": (
        "while (!write_channel_nb_intel(c, i));",
        "bool got = false; while (!got) read_channel_nb_intel(c, &got);",
        "",
    ),
    "volatile flag": ("*flag = i + 1;", "while (*flag <= i);", ""),
    "fenced flag": (FENCE + "*flag = i + 1;", "while (*flag <= i);", ""),
    "atomic flag": ("atomic_inc(flag);", "while (atomic_add(flag, 0) <= i);", ""),
}


def pair(send, take, more="", store="data[i] = i + 1;", load="out[i] = data[i];"):
    return f"""channel int c{", far" if more else ""}; {more}
    kernel void produce(global int *restrict data, global volatile int *restrict flag, int n)
    {{ for (int i = 0; i < n; i++) {{ {store} {send} }} }}
    kernel void consume(global const int *restrict data, global volatile int *restrict flag,
                        global int *restrict out, int n)
    {{ for (int i = 0; i < n; i++) {{ {take} {load} }} }}"""


def run(source, n=N, flagged=False, levels=("optimised", "calm", "stalling"), **keywords):
    def model(data, flag, out):
        data[:] = out[:] = np.arange(1, n + 1)
        flag[0] = n * flagged

    data, flag, out = np.zeros(n, np.int32), np.zeros(1, np.int32), np.zeros(n, np.int32)
    calls = Call("consume", data, flag, out, np.int32(n)), Call("produce", data, flag, np.int32(n))
    return check(source, *calls, model=model, together=True, levels=levels, **keywords)


@pytest.mark.slow
@pytest.mark.parametrize("signal", SIGNALS)
def test_each_element_is_seen_after_its_signal(signal):
    run(pair(*SIGNALS[signal]), n=10, flagged="flag" in signal, levels=("optimised", "stalling"))


def test_a_kernel_without_restrict_keeps_its_hand_overs():
    source = pair(SEND, TAKE).replace("restrict", "")
    assert all(each.handover.later_loads for each in effects(source, ChannelRead))


@pytest.mark.slow
def test_a_pipe_hands_over_too():
    source = """
    kernel void produce(global int *data, write_only pipe int p __attribute__((blocking)), int n)
    { for (int i = 0; i < n; i++) { data[i] = i + 1; write_pipe(p, &i); } }
    kernel void consume(global int *data, global int *out,
                        read_only pipe int p __attribute__((blocking)), int n)
    { for (int i = 0, k; i < n; i++) { read_pipe(p, &k); out[i] = data[i]; } }"""

    def model(data, out):
        data[:] = out[:] = np.arange(1, 11)

    data, n = np.zeros(10, np.int32), np.int32(10)
    calls = Call("consume", data, np.zeros(10, np.int32), n), Call("produce", data, n)
    check(source, *calls, model=model, together=True, levels=("stalling",))


@pytest.mark.slow
def test_a_signal_announces_what_the_iteration_before_it_stored():
    store = f"{SEND} data[i] = i + 1; if (i == n - 1) {SEND}"
    load = f"if (!i) {{ {TAKE} {TAKE} }} out[i] = data[i]; if (i < n - 1) {TAKE}"
    source = pair("", "", store=store, load=load)
    run(source, n=12, levels=("optimised", "stalling"))


def test_one_word_goes_to_and_fro_and_is_neither_hoisted_nor_forwarded():
    source = """channel int there, back;
    kernel void ask(global int *restrict box, global int *restrict out, int n) {
        for (int i = 0; i < n; i++) {
            box[0] = i;
            write_channel_intel(there, 0);
            read_channel_intel(back);
            out[i] = box[0];
        }
    }
    kernel void reply(global int *restrict box, int n) {
        for (int i = 0; i < n; i++) {
            read_channel_intel(there);
            box[0] = 3 * box[0] + 1;
            write_channel_intel(back, 0);
        }
    }"""

    def model(box, out):
        out[:] = 3 * np.arange(4) + 1
        box[0] = out[-1]

    box, n = np.zeros(1, np.int32), np.int32(4)
    calls = Call("ask", box, np.zeros(4, np.int32), n), Call("reply", box, n)
    check(source, *calls, model=model, together=True, levels=("optimised", "stalling"))


@pytest.mark.slow
def test_hand_overs_without_a_fence_overlap_their_trips_to_memory():
    short, long = (run(pair(SEND, TAKE), n, levels=["calm"])["calm"] for n in (64, 192))
    assert long.cycles - short.cycles < 3 * 128


@pytest.mark.slow
@pytest.mark.parametrize(
    "reader",
    [
        "while (!d[1]); out[0] = d[0];",
        "int f, x; do { f = d[1]; x = d[0]; } while (!f); out[0] = x;",
        "int f = 0, was, x; do { was = f; x = d[0]; f = d[1]; } while (!was); out[0] = x;",
        "while (!atomic_or(&d[1], 0)); out[0] = ((global int *)d)[0];",
    ],
)
def test_data_is_read_after_its_flag(reader):
    source = f"""kernel void writer(global volatile int *d) {{ d[0] = 42; d[1] = 1; }}
    kernel void reader(global volatile int *d, global int *restrict out) {{ {reader} }}"""

    def model(d, out):
        d[:], out[:] = (42, 1), 42

    d = np.zeros(2, np.int32)
    calls = Call("reader", d, np.zeros(1, np.int32)), Call("writer", d)
    levels = "optimised", "stalling"
    check(source, *calls, model=model, together=True, levels=levels, max_cycles=2000)


@pytest.mark.slow
def test_a_lock_may_be_opened_by_a_plain_store():
    kernel = """kernel void NAME(global volatile int *lock, global volatile int *total) {
        for (int i = 0; i < 3; i++) {
            while (atomic_cmpxchg(lock, 0, 1));
            *total += 1;
            *lock = 0;
        }
    }"""

    def model(lock, total):
        total[0] = 6

    lock, total = np.zeros((2, 1), np.int32)
    source = "".join(kernel.replace("NAME", name) for name in "ab")
    calls = Call("a", lock, total), Call("b", lock, total)
    check(source, *calls, model=model, together=True, levels=["stalling"], max_cycles=4000)


def effects(source, kind=Effect):
    kernels = build(source).compilation.optimised.kernels
    return [node for kernel in kernels for node in walk(kernel.body) if isinstance(node, kind)]


def test_a_pipeline_that_stores_only_at_its_end_reads_ahead_freely():
    source = """channel int c;
    kernel void feed(global int *in, int n)
    { for (int i = 0; i < n; i++) write_channel_intel(c, in[i]); }
    kernel void drain(global int *weights, global int *out, int n)
    { for (int i = 0; i < n; i++) out[i] = read_channel_intel(c) * weights[i]; }"""
    assert not any(each.handover.later_loads for each in effects(source))


def test_a_constant_buffer_is_never_handed_over():
    source = pair(SEND, TAKE).replace("global const int", "constant int")
    assert not any(each.handover.later_loads for each in effects(source))


def streams(body):
    return f"""kernel void k(global volatile int *restrict a, global volatile int *restrict b,
                             global volatile int *restrict out, int n)
    {{ for (int i = 0; i < n; i++) {{ {body} }} }}"""


def test_volatile_streams_overlap_their_iterations():
    source = streams("out[i] = a[i] > 0 ? a[i] * b[0] : b[i];")
    assert all(each.handover == Handover() for each in effects(source))
    (loop,) = build(source).report()["kernels"]["k"]["loops"]
    assert loop["ii"] == 1


@pytest.mark.parametrize(
    ("body", "loads", "stores"),
    [
        ("int x = a[2*i], y = a[2*i + 1]; out[2*i] = y; out[2*i + 1] = x;", 1, 1),
        ("int x = a[2*i + 1], y = a[2*i]; out[2*i + 1] = y; out[2*i] = x;", 2, 2),
        ("int x = a[i], y = a[i]; out[i] = x; out[i] = y;", 2, 2),
        ("int x = a[2*i], z = b[i], y = a[2*i + 1]; out[i] = x + y + z;", 3, 1),
    ],
)
def test_volatile_neighbours_merge_only_in_their_order(body, loads, stores):
    found = [type(each) for each in effects(streams(body), Load | Store)]
    assert (found.count(Load), found.count(Store)) == (loads, stores)
