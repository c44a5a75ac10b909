"""An index whose byte offset wraps round 32 bits is out of bounds, not a small index."""

import numpy as np
import pytest

import clhls
from tests.harness import build

FAR = 0x40000001


def launch(body, index, backend):
    a = np.int32([index, 0, 0, 0, 0, 0])
    with build(f"kernel void k(global int *a, int i) {{ {body} }}").open(backend) as device:
        buffer = device.buffer(a)
        device.launch("k", buffer, np.int32(index)).wait()
        return buffer.read()


@pytest.mark.parametrize("backend", ["emulator", "amaranth"])
@pytest.mark.parametrize(
    ("body", "index", "shown"),
    [
        ("a[i] = 7;", FAR, FAR),
        ("a[1] = a[a[0]];", -FAR + 2, -FAR + 2),
        ("a[1] = (uint)i * 4u; a[i] = 7;", FAR, FAR),
        ("(a + i)[1] = 7;", FAR, FAR + 1),
        ("vstore3((int3)7, i, a);", 0x15555556, 0x40000002),
        ("global int *p = a; for (int j = 0; j < a[1] + 2; j++, p += i) p[2] = 7;", FAR, FAR + 2),
        ("global int *p = a; for (int j = 0; j <= a[1]; j++) p += i; *p = 7;", FAR, FAR),
        ("*(a[1] ? a + 2 : a + i) = 7;", FAR, FAR),
        ("local int t[2]; async_work_group_strided_copy(t, a + 2, 2, i, 0);", FAR, FAR + 2),
        ("int t[4] = {0}; t[i] = 1; a[0] = t[1];", FAR, FAR),
    ],
)
def test_a_far_index_faults(body, index, shown, backend):
    with pytest.raises(clhls.KernelFault, match=f"out of bounds, at index {shown};"):
        launch(body, index, backend)


def test_a_far_literal_is_warned_of_and_faults(caplog):
    source = "kernel void k(global int *a) { a[0x40000001] = 7; }"
    with clhls.compile_source(source).open("emulator") as device:
        launched = device.launch("k", device.buffer(np.zeros(4, np.int32)))
        with pytest.raises(clhls.KernelFault, match="'a' out of bounds"):
            launched.wait()
    assert "too large for a 32-bit address" in caplog.text


@pytest.mark.parametrize("backend", ["emulator", "amaranth"])
def test_an_index_may_wrap_or_go_far_if_it_comes_back(backend):
    body = "a[(uint)i * 4u] = 7; (a + i)[2 - i] = 8; (a + 5)[i >> 31 | -2] = 9;"
    assert launch(body, FAR, backend).tolist() == [FAR, 0, 8, 9, 7, 0]


@pytest.mark.parametrize("backend", ["emulator", "amaranth"])
@pytest.mark.parametrize(("inner", "outer"), [("p += i;", ""), ("", "p += i;"), ("", "p += *p;")])
def test_a_pointer_may_move_at_any_level_of_a_nest(inner, outer, backend):
    body = f"""global int *p = a + 1; int n = 2 * a[0];
        for (int j = 0; j < n; j++) {{
            for (int k = 0; k <= j; k++) {{ *p += 1; {inner} }}
            {outer}
        }}"""
    expected = [1, 1, 1, 1, 0, 0] if inner else [1, 1, 2, 0, 0, 0]
    assert launch(body, 1, backend).tolist() == expected


def test_sums_that_share_their_terms_are_not_multiplied_out():
    body = (
        "int x = i, y = a[1], t;" + "t = x + y; x = y; y = t;" * 40 + "((global char *)a)[y] = 7;"
    )
    assert launch(body, 0, "emulator").tolist() == [7, 0, 0, 0, 0, 0]
