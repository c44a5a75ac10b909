"""The public interface, on the emulator."""

import json
import logging
import subprocess
import sys
from functools import cache

import numpy as np
import pytest

import clhls
from clhls.runtime.emulator import Emulator

SOURCE = """
typedef struct { char c; int i; } Pair;
__kernel void add(__global int *a, int n) { a[get_global_id(0)] += n; }
__kernel void copy(__global const int *from, __global int *to) { to[1] = from[0]; to[2] = from[1]; }
__kernel void values(__global float4 *out, uchar u, float f, int3 v, Pair p) {
    *out = (float4)(u, f, v.z, p.i);
}
__kernel void pairs(__global Pair *p, __global void *any, __local int *t) { p->i = 1; }
#define SIZES(a) for (int d = 0; d < 3; d++) a[d] = get_local_size(d)
__kernel void any_size(__global int *a) { SIZES(a); }
__kernel void meets(__global int *a) { barrier(CLK_LOCAL_MEM_FENCE); SIZES(a); }
__attribute__((reqd_work_group_size(4, 2, 1))) __kernel void fixed(__global int *a) { SIZES(a); }
__attribute__((max_work_group_size(6))) __kernel void small(__global int *a) { SIZES(a); }
__attribute__((max_work_group_size(4, 2, 1))) __kernel void boxed(__global int *a) { SIZES(a); }
__attribute__((max_global_work_dim(0))) __kernel void alone(__global int *a) { a[0] = 1; }
__attribute__((uses_global_work_offset(0))) __kernel void origin(__global int *a) { SIZES(a); }
"""
PAIR = np.dtype([("c", "i1"), ("i", "i4")], align=True)
INT3 = np.dtype([(name, "i4") for name in "xyzw"])


@cache
def program():
    return clhls.compile_source(SOURCE)


def run(*args, **keywords):
    return program().run(*args, backend="emulator", **keywords)


@pytest.fixture
def device():
    with program().open("emulator") as opened:
        yield opened


def zeros(n=4, dtype=np.int32):
    return np.zeros(n, dtype)


def test_importing_the_package_loads_no_compiler():
    code = "import sys, clhls; sys.exit(len({'numpy', 'amaranth', 'pycparser'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert all(hasattr(clhls, name) for name in clhls.__all__)


def test_a_file_is_read_as_people_save_it(tmp_path):
    path = tmp_path / "my kernels" / "k.cl"
    path.parent.mkdir()
    path.write_bytes(b"\xef\xbb\xbf// caf\xe9\r\n__kernel void k(__global int *a) { *a = N; }\r\n")
    a = zeros()
    clhls.compile(path, options=["-DN=3"]).run("k", a, backend="emulator")
    assert a[0] == 3
    with pytest.raises(clhls.CompileError, match=r"absent\.cl: error: .*No such file"):
        clhls.compile(tmp_path / "absent.cl")


def test_warnings_are_logged_unless_silenced(caplog):
    source = "__kernel void k(__global int *a) {\n#pragma unrol\nfor (;*a;) --*a; }"
    clhls.compile_source(source, options="-w")
    assert not caplog.records
    clhls.compile_source(source)
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    assert "kernel.cl:2:" in caplog.text


def test_run_updates_strided_and_big_endian_arrays_in_place():
    a, b = np.arange(6, dtype=np.int32), np.arange(3, dtype=">i4")
    assert run("add", a[::2], 10, global_size=3).cycles is None
    run("add", b, 1, global_size=2, global_offset=1)
    assert (a.tolist(), b.tolist()) == ([10, 1, 12, 3, 14, 5], [0, 2, 3])


def test_an_array_passed_twice_is_one_buffer():
    a = np.int32([1, 2, 3])
    run("copy", a, a[:])
    assert a.tolist() == [1, 1, 1]
    with pytest.raises(
        clhls.LaunchError, match="'to', which the kernel writes, and 'from' overlap"
    ):
        run("copy", a[1:], a)
    a.flags.writeable = False
    with pytest.raises(clhls.LaunchError, match="read-only"):
        run("add", a, 1)


@pytest.mark.parametrize(
    "vector", [np.array((1, 2, 3, 0), INT3)[()], [1, 2, 3], np.int32([1, 2, 3])]
)
def test_values_of_every_kind(vector):
    out = zeros(4, np.float32)
    run("values", out, 200, 2, vector, np.array((0, 9), PAIR))
    assert out.tolist() == [200, 2, 3, 9]


def test_bytes_and_records_serve_any_pointer():
    raw, records = zeros(8, np.uint8), zeros(1, PAIR)
    for given in raw, records:
        run("pairs", given, zeros(1, np.float64), clhls.Local(4))
    assert raw[4] == records["i"][0] == 1


FLOATS, RECORD = zeros(4, np.float32), np.zeros((), PAIR)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("ad", zeros(), 1), "no kernel 'ad'.*did you mean 'add'"),
        (("add", zeros()), r"takes 2 arguments \(a, n\), but was given 1"),
        (("add", FLOATS, 1), "'a' .* a buffer of int32, .* given one of float32"),
        (("add", zeros(4, np.int64), 1), "given one of int64"),
        (("add", zeros(4, PAIR), 1), "4-byte records, but was given one of 8-byte records"),
        (("add", np.array(["a"]), 1), "numbers or records"),
        (("add", np.zeros(3, []), 1), "numbers or records"),
        (("add", [1, 2], 1), "expected a buffer, but was given a list"),
        (("add", zeros(), 1.5), "'n' .* expected an integer, but was given the float 1.5"),
        (("add", zeros(), 2**31), "from -2147483648 to 2147483647"),
        (("add", zeros(), zeros()), "given an array of 4 int32"),
        (("values", FLOATS, -1, 0, [1, 2, 3], RECORD), "from 0 to 255"),
        (("values", FLOATS, 0, 1e300, [1, 2, 3], RECORD), "fits float32"),
        (("values", FLOATS, 0, 0, [1, 2], RECORD), "16 bytes, or 3 numbers, .* a list of 2"),
        (("values", FLOATS, 0, 0, [1, 2, 3], np.zeros((), [("p", "O")])), "a NumPy record of 8"),
        (("values", FLOATS, 0, 0, RECORD, RECORD), "given a record of 8 bytes"),
        (("values", FLOATS, 0, 0, [1, 2, 3], 5), "a NumPy record of 8 bytes"),
        (("pairs", zeros(), zeros(), clhls.Local(4)), "uint8 or 8-byte records"),
        (("pairs", zeros(1, PAIR), zeros(), zeros()), r"expected clhls\.Local"),
        (("pairs", zeros(1, PAIR), zeros(), clhls.Local(1 << 20)), "1 to 16384 bytes"),
    ],
)
def test_bad_arguments_are_refused(args, message):
    with pytest.raises(clhls.LaunchError, match=message):
        run(*args)


@pytest.mark.parametrize(
    ("kernel", "sizes", "message"),
    [
        ("any_size", (100, 64), r"multiple of local_size \(64,\), but was given \(100,\)"),
        ("any_size", (0,), "one to three integers from 1"),
        ("any_size", (2.0,), "one to three integers"),
        ("any_size", ((1, 1, 1, 1),), "one to three integers"),
        ("any_size", ((4, 4), 2), "must have the dimensions of global_size"),
        ("any_size", ((1 << 16, 1 << 16),), "32 bits"),
        ("any_size", (2, 1, 2**32 - 1), "32 bits"),
        ("meets", (512, 512), "up to 256 items"),
        ("fixed", ((8, 8), (2, 4)), r"reqd_work_group_size\(4, 2, 1\), but local_size is \(2, 4\)"),
        ("fixed", (8,), "multiple of its reqd_work_group_size"),
        ("small", (8, 8), "up to 6 items"),
        ("boxed", ((4, 4), (1, 4)), r"max_work_group_size\(4, 2, 1\)"),
        ("alone", (2,), r"max_global_work_dim\(0\)"),
        ("origin", (2, 1, 1), r"uses_global_work_offset\(0\)"),
    ],
)
def test_bad_sizes_are_refused(kernel, sizes, message):
    keywords = dict(zip(["global_size", "local_size", "global_offset"], sizes, strict=False))
    with pytest.raises(clhls.LaunchError, match=message):
        run(kernel, zeros(), **keywords)


@pytest.mark.parametrize(
    ("kernel", "global_size", "chosen"),
    [
        ("meets", 600, [200, 1, 1]),
        ("meets", 257, [1, 1, 1]),
        ("any_size", (16, 32), [16, 16, 1]),
        ("fixed", (8, 4), [4, 2, 1]),
        ("small", (8, 2), [4, 1, 1]),
        ("boxed", (4, 6, 2), [4, 2, 1]),
    ],
)
def test_a_legal_local_size_is_chosen(kernel, global_size, chosen):
    a = zeros(3)
    run(kernel, a, global_size=global_size)
    assert a.tolist() == chosen


@pytest.mark.parametrize(
    "keywords",
    [
        {"backend": "fpga"},
        {"latency": 0},
        {"stall": 1.0},
        {"max_cycles": 0},
        {"vcd": "k.vcd"},
        {"backend": None, "port": "COM3"},
    ],
)
def test_bad_settings_are_refused(keywords):
    with pytest.raises(clhls.LaunchError, match=r"must be|only a simulator|is for a board"):
        program().open(**{"backend": "emulator", **keywords})


def test_launches_of_one_kernel_queue_in_order(device):
    a, b = device.buffer(np.int32([[1, 2, 3]])), device.buffer(zeros(3))
    first, second = device.launch("copy", a, b), device.launch("copy", b, a)
    assert second.wait() is second.wait()
    assert first.wait().cycles is None
    assert a.read().tolist() == [[1, 0, 1]]


def test_a_buffer_waits_for_the_launches_that_use_it(device):
    a, b = device.buffer(np.int32([1, 2, 3])), device.buffer(zeros(3))
    device.launch("copy", a, b)
    a.write(np.int32([4, 5, 6]))
    assert b.read().tolist() == [0, 1, 2]
    device.launch("copy", a, b)
    a.release()
    assert b.read().tolist() == [0, 4, 5]


def test_a_buffer_is_checked_at_each_use(device):
    a = device.buffer(zeros())
    with pytest.raises(clhls.LaunchError, match="holds 4 int32, but was given an array of 5 int32"):
        a.write(zeros(5))
    with pytest.raises(clhls.LaunchError, match=r"device\.buffer\(array\)"):
        device.launch("add", zeros(), 1)
    with program().open("emulator") as other:
        with pytest.raises(clhls.LaunchError, match="another device"):
            other.launch("add", a, 1)
        unfinished = other.launch("add", kept := other.buffer(zeros()), 1)
    for action in unfinished.wait, kept.read:
        with pytest.raises(clhls.LaunchError, match="closed"):
            action()
    a.release()
    for action in a.read, lambda: device.launch("add", a, 1):
        with pytest.raises(clhls.LaunchError, match="released"):
            action()


@pytest.mark.parametrize("backend", ["emulator", "amaranth"])
def test_an_empty_buffer_keeps_what_a_kernel_writes(backend):
    source = "kernel void k(global int *a) { a[0] = 7; a[1] = 8; }"
    with clhls.compile_source(source).open(backend) as device:
        out = device.empty(2, np.int32)
        device.launch("k", out)
        assert out.read().tolist() == [7, 8]


def test_an_empty_buffer_has_the_shape_that_numpy_would_give(device):
    for shape, dtype in (3, "i4"), ((), "f4"), ((0, 2), PAIR), (np.int8(2), ("i2", (4,))):
        found, expected = device.empty(shape, dtype).read(), np.empty(shape, dtype)
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [
        (-1, "i4", "shape must be"),
        (2.5, "i4", "shape must be"),
        ((2, None), "i4", "shape must be"),
        ((1 << 40, 1 << 40), "i4", "does not fit"),
        (2, "nope", "dtype must be"),
        (2, object, "numbers or records"),
        (2, "V0", "numbers or records"),
    ],
)
def test_a_bad_empty_buffer_is_refused(device, shape, dtype, message):
    with pytest.raises(clhls.LaunchError, match=message):
        device.empty(shape, dtype)


def test_a_device_outlives_a_fault(device):
    a = device.buffer(zeros(2))
    launch = device.launch("add", a, 1, global_size=3)
    for _ in range(2):
        with pytest.raises(clhls.KernelFault, match="index 2"):
            launch.wait()
    device.launch("add", a, 1).wait()
    assert a.read().tolist() == [2, 1]


def test_a_build_folder_is_needed_to_connect(tmp_path):
    with pytest.raises(clhls.ToolchainError, match=r"cannot read .*manifest\.json"):
        clhls.connect(tmp_path, port=str(tmp_path / "port"))


@pytest.mark.slow
def test_a_saved_program_has_its_four_files(tmp_path):
    source = "__kernel void k(__global int *a) { a[0] = 1; }"
    small = clhls.compile_source(source, filename="one.cl")
    small.save(tmp_path / "out")
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert " ".join(names) == "manifest.json one.h one.v program.clhls report.html report.json"
    assert json.loads((tmp_path / "out" / "report.json").read_text()) == small.report()


@pytest.mark.slow
def test_a_simulator_outlives_a_fault_too_and_keeps_its_waveform(tmp_path):
    source = "__kernel void k(__global int *a, int n) { a[n] = n; }"
    with clhls.compile_source(source).open("amaranth", vcd=tmp_path / "run.vcd") as device:
        a = device.buffer(np.int32([5, 5]))
        with pytest.raises(clhls.KernelFault, match="index 2"):
            device.launch("k", a, 2).wait()
        assert device.launch("k", a, 1).wait().cycles > 40
        assert a.read().tolist() == [5, 1]
    faulted, later = ((tmp_path / name).read_text() for name in ("run.vcd", "run.2.vcd"))
    assert 0 < faulted.count("\n#") < later.count("\n#")


def test_a_big_endian_record_is_passed_by_its_values():
    out = zeros(4, np.float32)
    vector, pair = np.array((1, 2, 3, 0), INT3), np.array((1, 4), PAIR)
    run("values", out, 1, 2, *(a.astype(a.dtype.newbyteorder(">")) for a in (vector, pair)))
    assert out.tolist() == [1, 2, 3, 4]


def test_an_int_too_long_to_print_is_refused():
    with pytest.raises(clhls.LaunchError, match="an int of 20001 bits"):
        run("add", zeros(), 1 << 20000)


def test_options_choose_the_target_unless_a_keyword_does():
    def manifest(*args, **keywords):
        return clhls.compile_source("__kernel void k() {}", *args, **keywords).manifest

    options = "--target icebreaker --clock 12.5 --bus-width=64"
    assert manifest(options) == manifest(target="icebreaker", clock_mhz=12.5, bus_width=64)
    assert manifest(options, "generic-8", bus_width=32) == manifest(
        target="generic-8", clock_mhz=12.5, bus_width=32
    )


STREAMS = """#pragma OPENCL EXTENSION cl_intel_channels : enable
channel float3 rx __attribute__((io("rx")));
channel float tx __attribute__((io("tx")));
__kernel void k(__global float3 *a) {
    for (int i = 0; i < 2; i++) write_channel_intel(tx, read_channel_intel(rx).y + a->z);
}"""


@pytest.fixture
def streaming():
    with clhls.compile_source(STREAMS).open("emulator") as opened:
        opened.launch("k", opened.buffer(zeros((1, 4), np.float32)))
        opened.send("rx", np.arange(8, dtype=">f4").reshape(2, 4))
        yield opened


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [(None, [1, 5]), (">f4", [1, 5]), ([("y", ">f4")], [(1,), (5,)]), ("(1,)>f4", [[1], [5]])],
)
def test_a_stream_gives_its_values_in_any_byte_order(streaming, dtype, expected):
    assert streaming.receive("tx", 2, dtype).tolist() == expected


@pytest.mark.parametrize("dtype", ["flaot", np.complex64, np.int32])
def test_a_dtype_that_a_stream_cannot_give_loses_nothing(streaming, dtype):
    with pytest.raises(clhls.LaunchError, match=r"one of NumPy's|carries float32"):
        streaming.receive("tx", 2, dtype)
    assert streaming.receive("tx", 2).tolist() == [1, 5]


def test_rows_of_three_for_padded_vectors_get_a_warning(streaming, caplog):
    points = zeros((4, 3), np.float32)
    for array in points.ravel(), points.T, points.view(np.uint8)[:, :3]:
        streaming.launch("k", streaming.buffer(array))
    assert not caplog.records
    streaming.launch("k", streaming.buffer(points))
    streaming.send("rx", points)
    assert "'a' of kernel 'k'" in caplog.text and "stream 'rx'" in caplog.text
    assert caplog.text.count("shape (4, 3); add a fourth column") == 2


def interrupt_after(monkeypatch, method):
    """As Ctrl-C does on a board, where the call takes long. It happens once."""
    working = getattr(Emulator, method)

    def interrupted(*args):
        monkeypatch.setattr(Emulator, method, working)
        working(*args)
        raise KeyboardInterrupt

    monkeypatch.setattr(Emulator, method, interrupted)
    return pytest.raises(KeyboardInterrupt)


def test_an_interrupted_start_is_not_taken_for_the_next_launch(device, monkeypatch):
    a = device.buffer(zeros(1))
    with interrupt_after(monkeypatch, "start"):
        device.launch("add", a, 100)
    device.launch("add", a, 1).wait()
    assert a.read().tolist() == [1]


@pytest.mark.parametrize("method", ["close", "write"])
def test_buffers_outlive_an_interrupted_recovery(device, monkeypatch, method):
    a, b, c = (device.buffer(np.int32([n])) for n in (1, 2, 3))
    with pytest.raises(clhls.KernelFault):
        device.launch("add", a, 0, global_size=2).wait()
    with interrupt_after(monkeypatch, method):
        device.launch("add", a, 0)
    c.release()
    assert b.read().tolist() == [2]
    device.launch("add", a, 10).wait()
    assert a.read().tolist() == [11]
