"""The generated C driver launches kernels on the simulated hardware."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

import clhls

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("g++"), reason="needs GCC")]

SOURCE = """
kernel void scale(global int *a, char by, long base, int2 pair, int n)
{ if (a) for (int i = 0; i < n; i++) a[i] = a[i] * by + (int)(base >> 32) + pair.y; }

__attribute__((max_work_group_size(4, 2, 1)))
kernel void grid(global int *a, float step)
{ a[get_global_id(1) * 8 + get_global_id(0)] = step < 0 ? get_group_id(0) : 99; }
"""
HOST = """
#include <stdint.h>
uint32_t (*read_word)(uint32_t);
void (*write_word)(uint32_t, uint32_t);
#define CLHLS_READ(base, offset) read_word((uint32_t)((base) + (offset)))
#define CLHLS_WRITE(base, offset, word) write_word((uint32_t)((base) + (offset)), word)
#include "two.h"

int probe(void) { return two_probe(0); }
int cycles(void) { return (int)two_scale_cycles(0); }
int taken(void) { return two_take_interrupts(0) == two_scale_INTERRUPT; }
int scale(uint32_t a)
{
    int32_t pair[2] = {0, 100};
    int status = two_scale_start(0, 1, a, -3, (int64_t)7 << 32, pair, 32);
    return status ? status : two_scale_wait(0);
}
int grid(uint32_t a, uint32_t width, uint32_t part)
{
    clhls_range range = {2, {width, 3}, {part, 1}, {0, 1}};
    int status = two_grid_start(0, &range, 1, a, -1.0f);
    return status ? status : two_grid_wait(0);
}
"""
OK, BAD_ADDRESS, BAD_RANGE, BUS_ERROR = 0, 2, 3, 4
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    program = clhls.compile_source(SOURCE, filename="two.cl")
    program.save(folder)
    (folder / "host.c").write_text(HOST)
    for command in (
        ["gcc", "-std=c99", *STRICT, "-shared", "-fPIC", "host.c", "-o", "host.so"],
        ["g++", *STRICT, "-fsyntax-only", "-xc++", "host.c"],
    ):
        subprocess.run(command, cwd=folder, check=True)
    return program, ctypes.CDLL(str(folder / "host.so"))


@pytest.fixture
def bench(built):
    """A launch of each kernel from Python comes first, to tell the monitors the buffer's size."""
    program, host = built
    with program.open("native") as device:
        buffer, engine = device.buffer(np.zeros(32, np.int32)), device._engine
        device.launch("scale", buffer, 0, 0, np.int32([0, 0]), 0).wait()
        device.launch("grid", buffer, 0.0, global_size=1).wait()
        buffer.write(np.arange(32, dtype=np.int32))
        word = ctypes.c_uint32
        hooks = {
            "read_word": ctypes.CFUNCTYPE(word, word)(engine.read_register),
            "write_word": ctypes.CFUNCTYPE(None, word, word)(
                lambda *pair: engine.write_registers([pair])
            ),
        }
        for name, hook in hooks.items():
            ctypes.c_void_p.in_dll(host, name).value = ctypes.cast(hook, ctypes.c_void_p).value
        yield host, buffer, buffer._place.address, device


def test_a_task_gets_values_of_every_size(bench):
    host, buffer, address, _ = bench
    assert host.probe() and host.scale(address) == OK
    assert buffer.read().tolist() == [107 - 3 * i for i in range(32)]
    assert 32 < host.cycles() < 300
    assert (host.taken(), host.taken()) == (1, 0)


def test_an_ndrange_gets_its_sizes_and_offsets(bench):
    host, buffer, address, _ = bench
    assert host.grid(address, 8, 4) == OK
    assert buffer.read().tolist() == [*range(8), *[0, 0, 0, 0, 1, 1, 1, 1] * 3]


def test_a_null_buffer_is_seen_as_null(bench):
    host, buffer, *_ = bench
    assert host.scale(1) == OK
    assert buffer.read().tolist() == list(range(32))


def test_what_the_hardware_would_get_wrong_is_refused(bench):
    host, buffer, address, _ = bench
    assert host.scale(address + 4) == BAD_ADDRESS
    assert {host.grid(address, *sizes) for sizes in [(8, 3), (8, 8), (0, 1), (8, 0)]} == {BAD_RANGE}
    assert buffer.read().tolist() == list(range(32))


def test_an_error_from_the_memory_reaches_both_hosts_once(bench):
    host, buffer, address, device = bench
    poke = device._engine._bench.poke
    poke("m_axi_rresp", 0b10)
    assert host.scale(address) == BUS_ERROR
    poke("m_axi_rresp", 0)
    assert host.scale(address) == OK
    poke("m_axi_bresp", 0b11)
    with pytest.raises(clhls.KernelFault, match="answered a write with an error while 'grid' ran"):
        device.launch("grid", buffer, 0.0, global_size=1).wait()


def test_the_user_s_own_header_is_not_overwritten(tmp_path):
    (tmp_path / "two.h").write_text("int mine;")
    program = clhls.compile_source(SOURCE, filename="two.cl")
    assert program.save(tmp_path) == program.save(tmp_path / "staged", bound_for=tmp_path)
    assert (tmp_path / "two.h").read_text() == "int mine;"
    assert "two_probe" in (tmp_path / "two_clhls.h").read_text()
