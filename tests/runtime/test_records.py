"""A NumPy record reaches a kernel as its struct, or is refused."""

from functools import cache

import numpy as np
import pytest

import clhls
from clhls.manifest import Manifest

SOURCE = """#pragma OPENCL EXTENSION cl_intel_channels : enable
typedef struct { short low, high; } Range;
typedef struct { char tag; int count; float weight; Range ranges[2];
                 union { int i; float f; }; } Item;
channel Item items __attribute__((io("items")));
__kernel void pointed(__global Item *p, __global int *out) { *out = p->count; }
__kernel void valued(Item p, __global int *out) { *out = p.count; }
__kernel void streamed(__global int *out) { *out = read_channel_intel(items).count; }
__kernel void vector(__global int3 *p) {}
"""
RANGE = [("low", "i2"), ("high", "i2")]
ITEM = {
    "tag": ("i1", 0),
    "count": ("i4", 4),
    "weight": ("f4", 8),
    "ranges": ((RANGE, 2), 12),
    "either": ("f4", 20),
}


@cache
def program():
    return clhls.compile_source(SOURCE)


def item(**changes):
    fields = {name: field for name, field in (ITEM | changes).items() if field}
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": 24})


def count_seen(kernel, dtype):
    record = np.zeros(1, dtype)
    record.view(np.int32)[1] = 7
    with program().open("emulator") as device:
        out = device.buffer(np.int32([0]))
        if kernel == "streamed":
            device.send("items", record)
        given = {"pointed": [device.buffer(record)], "valued": [record[0]], "streamed": []}
        device.launch(kernel, *given[kernel], out)
        return out.read()[0]


KERNELS = pytest.mark.parametrize("kernel", ["pointed", "valued", "streamed"])


@KERNELS
@pytest.mark.parametrize(
    "dtype",
    [
        item(),
        item(pad=("V3", 1), count=("u4", 4)),
        item(count=None, renamed=("i4", 4)),
        item(ranges=(("i2", 4), 12)),
        item(weight=(("u1", 4), 8)),
        np.dtype("V24"),
    ],
)
def test_a_record_with_the_layout_of_the_struct_is_taken(kernel, dtype):
    assert count_seen(kernel, dtype) == 7


@KERNELS
@pytest.mark.parametrize(
    ("dtype", "message"),
    [
        (item(count=("i4", 1)), "its field 'count' is at byte 1, and not at byte 4"),
        (item(count=None, n=("i4", 1)), "it has no int32 for the member 'count' at byte 4"),
        (item(weight=("i4", 8)), "it has no float32 for the member 'weight' at byte 8"),
        (item(count=("i2", 4)), "it has no int32 for the member 'count'"),
        (item(ranges=((RANGE[::-1], 2), 12)), "'ranges.low' is at byte 2, and not at byte 0"),
    ],
)
def test_a_record_with_another_layout_is_refused(kernel, dtype, message):
    with pytest.raises(clhls.LaunchError, match=f"not laid out as in the source: .*{message}"):
        count_seen(kernel, dtype)


def test_the_message_gives_a_dtype_that_works():
    with pytest.raises(clhls.LaunchError) as caught:
        count_seen("pointed", item(count=("i4", 1)))
    advised = eval(str(caught.value).partition("help: the struct is ")[2])
    assert count_seen("pointed", advised) == 7


def test_a_field_may_not_lie_across_the_elements_of_a_vector():
    dtype = np.dtype([("flag", "u1"), ("xyz", "i4", 3), ("rest", "u1", 3)])
    with pytest.raises(clhls.LaunchError, match="'xyz' is at byte 1, between two"):
        program().run("vector", np.zeros(1, dtype), backend="emulator")


def test_the_manifest_keeps_the_layout():
    manifest = program().manifest
    assert Manifest.from_json(manifest.to_json()) == manifest
    assert [each.offset_bytes for each in manifest.streams[0].members] == [0, 4, 8, 12, 20]
