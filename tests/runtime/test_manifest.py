"""The manifest: its register map, its streams, its JSON and the design id."""

import json
from dataclasses import replace

import numpy as np
import pytest
from amaranth import Fragment

import clhls
from clhls.boards import find_target
from clhls.diagnostics import Diagnostics
from clhls.frontend import translate
from clhls.interface import describe
from clhls.manifest import Manifest, identifier
from clhls.options import Options

SOURCE = """
#pragma OPENCL EXTENSION cl_intel_channels : enable
typedef struct { int words[40]; } table;
channel int3 points __attribute__((io("my points")));
channel uchar flags __attribute__((io("irq")));

__kernel void first(__global const float4 *in, char c, __local int *scratch, long n,
                    __global int *out) { out[0] = n + c; }

__attribute__((autorun)) __kernel void idle()
{ write_channel_intel(flags, read_channel_intel(points).x); }

__kernel void second(table t, __global int *out) { out[0] = t.words[39]; }

__attribute__((reqd_work_group_size(4, 2, 1)))
__kernel void third(__global int *out) { barrier(0); atomic_inc(out + get_local_id(0)); }
"""


def manifest_of(source=SOURCE, filename="kernel.cl", bus_width=256):
    module = translate(source, filename, Options(), Diagnostics())
    return describe(module, Options(), replace(find_target("generic"), bus_width=bus_width))


@pytest.fixture(scope="module")
def manifest():
    return manifest_of()


def test_the_register_map_never_changes(manifest):
    assert manifest.registers == {
        "id": 0x0,
        "format": 0x4,
        "interrupt_status": 0x8,
        "interrupt_enable": 0xC,
        "bus_errors": 0x10,
    }
    first, idle, second, third = manifest.kernels
    assert first.registers == {
        "control": 0x100,
        "cycles": 0x108,
        "distinct": 0x110,
        "work_dim": 0x114,
        "group_items": 0x118,
        "total_groups": 0x11C,
        "global_size": 0x120,
        "global_offset": 0x130,
        "local_size": 0x140,
        "num_groups": 0x150,
    }
    assert [each.register for each in first.arguments] == [0x180, 0x184, None, 0x188, 0x190]
    assert idle.registers == {}
    assert [each.register for each in second.arguments] == [0x280, 0x320]
    assert third.registers["control"] == 0x400
    assert [each.interrupt_bit for each in manifest.kernels] == [0, None, 1, 2]
    assert manifest.control_address_bits == 11


def test_it_tells_a_host_what_to_check(manifest):
    first, third = manifest.kernel("first"), manifest.kernel("third")
    assert [each.written for each in first.arguments] == [False, False, False, False, True]
    assert (first.arguments[0].size_bytes, first.arguments[0].scalar) == (16, "float32")
    assert first.arguments[2].limit_bytes == 16384
    assert (third.has_barrier, third.reqd_work_group_size) == (True, (4, 2, 1))
    assert third.arguments[0].written


def test_streams_get_legal_ports_of_their_own(manifest):
    streams = [(each.name, each.port, each.direction, each.size_bytes) for each in manifest.streams]
    assert streams == [("my points", "my_points", "in", 16), ("irq", "irq_", "out", 1)]


@pytest.mark.parametrize(
    ("text", "name"), [("fir", "fir"), ("2d blur-é", "cl_2d_blur__"), ("", "cl_")]
)
def test_identifiers(text, name):
    assert identifier(text) == name


def test_json_round_trip(manifest):
    assert Manifest.from_json(manifest.to_json()) == manifest


def test_keys_of_a_later_release_are_passed_over(manifest):
    later = json.loads(
        manifest.to_json(), object_hook=lambda d: d | {"new": 1} if "name" in d else d
    )
    assert Manifest.from_json(json.dumps(later)) == manifest


def test_the_design_is_the_same_however_its_clock_and_bus_are_spelt():
    def spelt(*options, **keywords):
        source = "kernel void k(global int *a) { *a = 1; }"
        return clhls.compile_source(source, *options, **keywords).manifest.to_json()

    assert spelt() == spelt("--clock 100") == spelt(clock_mhz=np.float32(100), bus_width=256.0)
    assert spelt("--clock 20") == spelt(clock_mhz=20) != spelt()


def test_other_json_is_refused(manifest):
    newer = json.dumps(json.loads(manifest.to_json()) | {"format": 2})
    with pytest.raises(clhls.ToolchainError, match="has format 2; this clhls reads 1"):
        Manifest.from_json(newer)
    for text in ("", "[]", '{"format": 1}'):
        with pytest.raises(clhls.ToolchainError, match="the manifest is damaged"):
            Manifest.from_json(text)


def test_the_design_id_follows_the_program_and_not_its_file(manifest):
    resaved = "// café\r\n" + SOURCE.replace("\n", "\r\n")
    assert manifest_of(resaved, filename="else where/k.cl").design_id == manifest.design_id
    assert manifest_of(SOURCE.replace("n + c", "n - c")).design_id != manifest.design_id
    assert manifest_of(bus_width=64).design_id != manifest.design_id


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"irq"', '"my points"', "kernel.cl:5:.*the port 'my points' already belongs to 'points'"),
        ("(points).x", "(flags)", "kernel.cl:5:.*io channel 'flags' is both read and written"),
    ],
)
def test_a_port_has_one_channel_and_one_direction(old, new, message):
    with pytest.raises(clhls.CompileError, match=message):
        manifest_of(SOURCE.replace(old, new))


def test_a_stream_may_have_the_name_of_any_attribute_of_the_component():
    def program(name):
        return clhls.compile_source(SOURCE.replace('io("irq")', f'io("{name}")'))

    top = program("flags").component()
    ports = [each.port for each in top._manifest.streams]
    Fragment.get(top, None)
    for name in dir(top):
        if not name.startswith("_") and name not in ports:
            assert name not in [each.port for each in program(name).manifest.streams]
