"""What the NDRange pass builds: no more loops and memories than a kernel needs."""

from pathlib import Path

import pytest

from clhls.diagnostics import Diagnostics
from clhls.frontend import translate
from clhls.ir.nodes import TRUE, Declare, Load, Loop, Store, walk
from clhls.options import Options
from clhls.passes.loops.count_loops import count_loops
from clhls.passes.ndrange.launch import lower_ndrange
from clhls.passes.scalar.dead_code import dead_code
from clhls.passes.scalar.simplify import simplify

EXAMPLES = Path(__file__).parents[3] / "examples"
SYNC = "barrier(CLK_LOCAL_MEM_FENCE);"


def lowered(text, diagnostics=None):
    [kernel] = translate(text, "kernel.cl", Options(), Diagnostics()).kernels
    kernel = count_loops(dead_code(simplify(kernel)))
    return dead_code(lower_ndrange(kernel, diagnostics or Diagnostics())).body


def kernel(body, attributes="uses_global_work_offset(1)"):
    return f"""__attribute__(({attributes}))
        __kernel void k(__global const int *restrict in, __global int *restrict out, int n) {{
            __local int tile[64];
            int me = get_local_id(0), id = get_global_id(0);
            {body}
        }}"""


def nest(body):
    loops = [node for node in body if isinstance(node, Loop)]
    return " ".join(f"{each.hints.origin}({nest(each.body)})".replace("()", "") for each in loops)


def nodes(body, kind):
    return [node for node in walk(body) if isinstance(node, kind)]


@pytest.mark.parametrize(
    ("body", "loops", "spills"),
    [
        ("*out = n;", "", []),
        ("out[id] = in[id];", "items", []),
        ("out[id + n * get_global_id(2)] = 1;", "items(items)", []),
        ("out[id] = me;", "groups(items)", []),
        (f"{SYNC} out[id] = 1; {SYNC} {SYNC}", "groups(items)", []),
        (f"int at = id * n; out[at] = 1; {SYNC} out[at + 1] = 2;", "groups(items items)", []),
        (f"int same = in[n]; {SYNC} out[id] = same;", "groups(items items)", []),
        (f"int own = in[id]; {SYNC} out[id] = own;", "groups(items items)", ["own"]),
        (
            f"for (int i = 0, at = id; i < n; i++, at += 64) {{ out[at] = i; {SYNC} }}",
            "groups(source(items))",
            [],
        ),
    ],
)
def test_loops_and_spills(body, loops, spills):
    launch = lowered(kernel(body))
    assert nest(launch) == loops
    assert [each.memory.name for each in nodes(launch, Declare)] == spills


def test_a_sum_across_barriers_has_one_store_and_no_phase_to_clear_it():
    launch = lowered((EXAMPLES / "tiled_matmul.cl").read_text())
    assert nest(launch) == "groups(source(items items(source)) items)"
    assert [each.memory.name for each in nodes(launch, Store)] == ["a_tile", "b_tile", "sum", "c"]


def test_a_phase_under_a_uniform_condition_is_skipped_whole():
    body = f"tile[me] = me; {SYNC} if (n) {{ tile[63 - me] += n; {SYNC} }} out[id] = tile[me];"
    _, *phases = nodes(lowered(kernel(body)), Loop)
    assert [each.pred is TRUE for each in phases] == [True, False, True]


def test_lanes_share_their_loops_and_uniform_loads():
    body = "for (int i = 0; i < in[id]; i++) out[id] += in[i];"
    launch = lowered(kernel(body, "reqd_work_group_size(8, 1, 1), num_simd_work_items(4)"))
    offsets = [each.offset for each in nodes(launch, Load) if each.memory.name == "in"]
    assert nest(launch) == "items(source)"
    assert len(set(offsets)) == 4 + 1


def test_pragmas_that_a_barrier_voids_are_reported():
    diagnostics = Diagnostics()
    body = f"\n#pragma ii 1\n#pragma ivdep\nfor (int i = 0; i < n; i++) {{ out[id]++; {SYNC} }}"
    lowered(kernel(body), diagnostics)
    assert [each.message for each in diagnostics.messages] == [
        f"'#pragma {name}' is ignored because the loop has a barrier" for name in ("ii", "ivdep")
    ]
