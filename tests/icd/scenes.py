"""Hosts in pyopencl. `python scenes.py NAME` runs one, in a process that sees only clhls."""

import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

CONTEXT = cl.Context(cl.get_platforms()[0].get_devices())
QUEUE = cl.CommandQueue(CONTEXT, properties=cl.command_queue_properties.PROFILING_ENABLE)
SCALE = "kernel void scale(global int *a, global const int *b) { a[get_global_id(0)] = 3 * b[get_global_id(0)]; }"  # noqa: E501
CHANNEL = """
#pragma OPENCL EXTENSION cl_intel_channels : enable
channel int c;
kernel void put(int n) { for (int i = 0; i < n; i++) write_channel_intel(c, i); }
kernel void get(global int *a, int n) { for (int i = 0; i < n; i++) a[i] = read_channel_intel(c); }
"""
SCENES = {}


def scene(function):
    SCENES[function.__name__] = function
    return function


def buffer(array):
    return cl.Buffer(CONTEXT, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


def read(memory, queue=QUEUE):
    array = np.empty(memory.size // 4, np.int32)
    cl.enqueue_copy(queue, array, memory)
    return array.tolist()


def refused(code):
    return pytest.raises(cl.Error, match=code)


@scene
def arrays_reductions_and_scans():
    from pyopencl import array, scan

    numbers = np.arange(1000, dtype=np.int32)
    a = array.to_device(QUEUE, numbers)
    assert (2 * a + a).get().tolist() == (3 * numbers).tolist()
    assert array.sum(a).get() == numbers.sum()
    assert array.max(a).get() == 999
    scan.InclusiveScanKernel(CONTEXT, np.int32, "a+b", neutral="0")(a, queue=QUEUE)
    assert a.get().tolist() == numbers.cumsum().tolist()


@scene
def sub_buffers_that_overlap_are_one_buffer():
    whole = buffer(np.arange(96, dtype=np.int32))
    source = "kernel void k(global int *a, global int *b) { for (int i = 0; i < 64; i++) a[i] = b[i] + 1; }"  # noqa: E501
    cl.Program(CONTEXT, source).build().k(QUEUE, (1,), None, whole[128:], whole[:256])
    assert read(whole) == [*range(32), *range(1, 33), *range(2, 34)]


@scene
def maps_copies_fills_and_rectangles():
    a, b = buffer(np.arange(16, dtype=np.int32)), buffer(np.zeros(16, np.int32))
    cl.enqueue_fill_buffer(QUEUE, b, np.int32(7), 0, 64)
    corner = {"src_origin": (4, 1), "dst_origin": (0, 0), "region": (8, 2)}
    cl.enqueue_copy(QUEUE, b, a, **corner, src_pitches=(16,), dst_pitches=(16,))
    mapped, _ = cl.enqueue_map_buffer(QUEUE, b, cl.map_flags.WRITE, 60, (1,), np.int32)
    mapped[0] = -1
    mapped.base.release(QUEUE)
    assert read(b) == [5, 6, 7, 7, 9, 10, *[7] * 9, -1]


@scene
def binaries_round_trip_and_units_link():
    (binary,) = cl.Program(CONTEXT, SCALE).build().binaries
    a, b = buffer(np.zeros(4, np.int32)), buffer(np.arange(4, dtype=np.int32))
    cl.Program(CONTEXT, CONTEXT.devices, [binary]).build().scale(QUEUE, (4,), None, a, b)
    assert read(a) == [0, 3, 6, 9]
    sources = (
        "int f(int x) { return x + 5; }",
        "int f(int); kernel void k(global int *a) { *a = f(1); }",
    )
    with pytest.warns(UserWarning, match="caching"):
        units = [cl.Program(CONTEXT, each).compile() for each in sources]
    cl.link_program(CONTEXT, units).k(QUEUE, (1,), None, a)
    assert read(a)[0] == 6


@scene
def user_events_hold_commands_and_callbacks_follow():
    a, b = buffer(np.zeros(4, np.int32)), buffer(np.arange(4, dtype=np.int32))
    gate, called = cl.UserEvent(CONTEXT), threading.Event()
    event = cl.Program(CONTEXT, SCALE).build().scale(QUEUE, (4,), None, a, b, wait_for=[gate])
    event.set_callback(cl.command_execution_status.COMPLETE, lambda _: called.set())
    assert read(a, cl.CommandQueue(CONTEXT)) == [0] * 4
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert called.wait(60)
    assert read(a) == [0, 3, 6, 9]


@scene
def a_partner_may_come_from_another_thread():
    program, a = cl.Program(CONTEXT, CHANNEL).build(), buffer(np.zeros(50, np.int32))
    program.get(QUEUE, (1,), None, a, np.int32(50))
    arguments = cl.CommandQueue(CONTEXT), (1,), None, np.int32(50)
    threading.Timer(0.3, program.put, arguments).start()
    assert read(a) == [*range(50)]


@scene
def mistakes_get_their_codes():
    kernel, a = cl.Program(CONTEXT, SCALE).build().scale, buffer(np.zeros(4, np.int32))
    with refused("INVALID_KERNEL_ARGS"):
        cl.enqueue_nd_range_kernel(QUEUE, kernel, (4,), None)
    with refused("INVALID_WORK_GROUP_SIZE"):
        kernel(QUEUE, (4,), (3,), a, a)
    with refused("INVALID_VALUE"):
        cl.enqueue_copy(QUEUE, np.empty(5, np.int32), a)
    with refused("program.cl:1:19: error: "):
        cl.Program(CONTEXT, "kernel void k() { x = 1; }").build()


@scene
def fault():
    a = buffer(np.zeros(4, np.int32))
    event = cl.Program(CONTEXT, SCALE).build().scale(QUEUE, (5,), None, a, a)
    with refused("ERROR_FOR_EVENTS"):
        event.wait()


@scene
def deadlock():
    a = buffer(np.zeros(4, np.int32))
    event = cl.Program(CONTEXT, CHANNEL).build().get(QUEUE, (1,), None, a, np.int32(4))
    with refused("ERROR_FOR_EVENTS"):
        event.wait()


@scene
def races_twice():
    kernel = (
        cl.Program(CONTEXT, "kernel void k(global int *a) { *a = get_global_id(0); }").build().k
    )
    for _ in range(2):
        kernel(QUEUE, (4,), None, buffer(np.zeros(1, np.int32))).wait()


@scene
def prints():
    print("before", flush=True)
    source = 'kernel void k() { printf("item %d\\n", (int)get_global_id(0)); }'
    cl.Program(CONTEXT, source).build().k(QUEUE, (2,), None).wait()


def server():
    """The only child of this process."""
    (child,) = (
        x
        for task in Path("/proc/self/task").iterdir()
        for x in (task / "children").read_text().split()
    )
    return int(child)


@scene
def server_dies():
    os.kill(server(), signal.SIGKILL)
    with refused("OUT_OF_RESOURCES"):
        buffer(np.zeros(4, np.int32))
    os._exit(0)


@scene
def images_and_samplers():
    source = """kernel void flip(read_only image2d_t in, sampler_t how, write_only image2d_t out) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(out, at, read_imagef(in, how, (int2)(get_image_width(in) - at.x, at.y)));
    }"""
    pixels = np.arange(3 * 5 * 4, dtype=np.uint8).reshape(3, 5, 4)
    given = cl.image_from_array(CONTEXT, pixels, 4, norm_int=True)
    form = cl.ImageFormat(cl.channel_order.BGRA, cl.channel_type.UNORM_INT8)
    made = cl.create_image(CONTEXT, cl.mem_flags.WRITE_ONLY, form, shape=(5, 3))
    how = cl.Sampler(CONTEXT, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
    cl.Program(CONTEXT, source).build().flip(QUEUE, (5, 3), None, given, how, made)
    cl.enqueue_copy(
        QUEUE, found := np.zeros((2, 4, 4), np.uint8), made, origin=(1, 1), region=(4, 2)
    )
    assert (found == pixels[1:, :0:-1][..., [2, 1, 0, 3]]).all()
    assert (made.width, made.height, made.element_size) == (5, 3, 4)


@scene
def images_and_samplers_pass_through_typedefs_and_binaries():
    source = """typedef sampler_t how_t, other_t;
    typedef read_only image2d_t picture;
    typedef picture photo;
    kernel void plain(read_only image2d_t in, sampler_t how, global int *out) {
        *out = read_imagei(in, how, (int2)(9, 0)).x;
    }
    kernel void named(photo in, other_t how, global int *out) {
        *out = read_imagei(in, how, (int2)(9, 0)).y;
    }"""
    image = cl.image_from_array(CONTEXT, np.arange(8, dtype=np.int32).reshape(1, 2, 4), 4)
    how = cl.Sampler(CONTEXT, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
    built = cl.Program(CONTEXT, source).build()
    for program in cl.Program(CONTEXT, CONTEXT.devices, built.binaries).build(), built:
        for name, expected in ("plain", 4), ("named", 5):
            out = buffer(np.zeros(1, np.int32))
            cl.Kernel(program, name)(QUEUE, (1,), None, image, how, out)
            assert read(out) == [expected]


@scene
def a_header_with_an_impossible_name_fails_only_its_build():
    header = cl.Program(CONTEXT, "int f(int);")
    for names in [""], ["a.h", "a.h/b.h"]:
        with pytest.warns(UserWarning, match="caching"), refused("COMPILE_PROGRAM_FAILURE"):
            cl.Program(CONTEXT, SCALE).compile(headers=[(name, header) for name in names])
    assert read(buffer(np.ones(1, np.int32))) == [1]


@scene
def images_are_filled_copied_and_mapped():
    form = cl.ImageFormat(cl.channel_order.BGRA, cl.channel_type.UNORM_INT8)
    padded = np.zeros((3, 6, 4), np.uint8)
    kept = cl.create_image(CONTEXT, cl.mem_flags.USE_HOST_PTR, form, (4, 3), (24,), padded)
    other = cl.create_image(CONTEXT, cl.mem_flags.READ_WRITE, form, (4, 3))
    cl.enqueue_fill_image(QUEUE, other, np.float32([0.5, 2, -1, 0.2]), (1, 0), (2, 2))
    cl.enqueue_copy(QUEUE, kept, other, src_origin=(1, 1), dest_origin=(2, 1), region=(2, 2))
    both = cl.map_flags.READ | cl.map_flags.WRITE
    corner, _, pitch, _ = cl.enqueue_map_image(QUEUE, kept, both, (2, 1), (2, 2), (4,), np.uint8)
    assert (pitch, corner.ctypes.data) == (24, padded[1, 2].ctypes.data)
    assert padded[1, 2:4].tolist() == [[0, 255, 128, 51]] * 2
    padded[2, 3] = 9
    corner.base.release(QUEUE)
    cl.enqueue_copy(
        QUEUE, found := np.ones((3, 4, 4), np.uint8), kept, origin=(0, 0), region=(4, 3)
    )
    assert (found == padded[:, :4]).all() and found.sum() == 2 * 434 + 36
    assert other.size == 48


@scene
def arguments_say_what_they_are():
    source = "kernel void k(global char unsigned *a, long signed int b, unsigned c, float4 d) {}"
    kernel = cl.Program(CONTEXT, source).build("-cl-kernel-arg-info").k
    names = [kernel.get_arg_info(k, cl.kernel_arg_info.TYPE_NAME) for k in range(4)]
    assert names == ["uchar*", "long", "uint", "float4"]


@scene
def a_buffer_may_be_null():
    source = """kernel void k(global int *out, global const int *p, global const int *q) {
        out[0] = p ? *p : -1; out[1] = q != 0 ? *q : -1; out[2] = p == q; out[3] = !(*out ? q : p);
    }"""
    kernel, out = cl.Program(CONTEXT, source).build().k, buffer(np.zeros(4, np.int32))
    five = buffer(np.int32([5]))
    cases = (five, None, [5, -1, 0, 1]), (None, five, [-1, 5, 0, 0]), (None, None, [-1, -1, 1, 1])
    for p, q, wanted in cases:
        kernel(QUEUE, (1,), None, out, p, q)
        assert read(out) == wanted


@scene
def host_dies():
    source = "kernel void k(global volatile int *a) { while (!*a); }"
    cl.Program(CONTEXT, source).build().k(QUEUE, (1,), None, buffer(np.zeros(1, np.int32)))
    print(server(), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    SCENES[sys.argv[1]]()
