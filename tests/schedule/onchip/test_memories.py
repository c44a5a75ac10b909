"""How on-chip memory is laid out, and that each layout gives the right result."""

import numpy as np
import pytest

from tests.harness import HARDWARE, SOFTWARE, Call, build, check

KERNEL = """
__kernel void k(__global const int *restrict in, __global int *restrict out, int n)
{{
    {declaration};
    {body}
}}
"""
FILL = "for (int i = 0; i < 128; i++) a[i] = in[i];"
EACH = "for (int i = 0; i < n; i++)"
UNROLLED = '_Pragma("unroll") for (int k = 0; k < 4; k++)'

# The declaration, the body, and (banks, replicas, copies, arbitrated).
LAYOUTS = {
    "loops share a port": (
        "int a[128]",
        f"{FILL} {EACH} out[i] = a[i]; {EACH} out[i] += a[127 - i];",
        (1, 1, 1, False),
    ),
    "unrelated reads get replicas": (
        "int a[128]",
        f"{FILL} {EACH} out[i] = a[in[i] & 127] - a[in[i] >> 2 & 127] + a[i];",
        (1, 3, 1, False),
    ),
    "lanes get banks": (
        "int a[128]",
        f"for (int i = 0; i < 32; i++) {UNROLLED} a[4 * i + k] = in[4 * i + k];"
        f"{EACH} out[i] = a[in[i] & 127];",
        (4, 1, 1, False),
    ),
    "rows get banks": (
        "int a[128]",
        f"{FILL} {EACH} {{ int s = 0; {UNROLLED} s += a[32 * k + (i & 31)] << k; out[i] = s; }}",
        (4, 1, 1, False),
    ),
    "bytes of a word get banks": (
        "int a[128]",
        f"{FILL} {EACH} out[i] = ((uchar *)a)[in[i] & 511];",
        (4, 1, 1, False),
    ),
    "numbanks overrides": (
        "int a[128] __attribute__((numbanks(2)))",
        f"{FILL} {EACH} out[i] = a[i];",
        (2, 1, 1, False),
    ),
    "max_replicates raises the II": (
        "int a[128] __attribute__((max_replicates(1)))",
        f"{FILL} {EACH} out[i] = a[in[i] & 127] - a[i];",
        (1, 1, 1, False),
    ),
    "max_replicates holds for loops side by side": (
        "int a[128] __attribute__((max_replicates(1)))",
        f"{FILL} int s = 0, t = 0; {EACH} s += a[i]; {EACH} t ^= a[2 * i]; out[0] = s - t;",
        (1, 1, 1, False),
    ),
    "max_replicates holds for loops that would overlap": (
        "int a[128] __attribute__((max_replicates(1)))",
        f"{FILL} {EACH} {{ int s = 0; for (int c = 0; c < 6; c++) s += a[i + c];"
        "for (int c = 0; c < 6; c++) out[6 * i + c] = s - a[5 * c]; }",
        (1, 1, 1, False),
    ),
    "max_replicates holds for loops that would interleave": (
        "int a[128] __attribute__((max_replicates(1), numbanks(1)))",
        f"{FILL} {EACH} {{ uint s = i; for (int c = 0; c < 6; c++)"
        "s = s * s + a[in[a[s & 127] & 127] & 127] * a[3 * c]; out[i] = s; }",
        (1, 1, 1, False),
    ),
    "private copies overlap rows": (
        "",
        f"{EACH} {{ int a[128] __attribute__((private_copies(2)));"
        "for (int c = 0; c < 6; c++) a[c] = in[i + c];"
        "for (int c = 0; c < 6; c++) out[6 * i + c] = a[5 - c]; }",
        (1, 1, 2, False),
    ),
    "two writers are serialised": (
        "",
        f"{EACH} {{ int a[128]; for (int c = 0; c < 6; c++) a[c * n] = in[i + c];"
        "for (int c = 1; c < 6; c++) out[6 * i + c] = a[c * n] += a[0]; }",
        (1, 1, 1, False),
    ),
    "unless copies are asked for": (
        "",
        f"{EACH} {{ int a[128] __attribute__((private_copies(4)));"
        "for (int c = 0; c < 6; c++) a[c * n] = in[i + c];"
        "for (int c = 1; c < 6; c++) out[6 * i + c] = a[c * n] += a[0]; }",
        (1, 2, 4, True),
    ),
}


def source(name):
    declaration, body, _ = LAYOUTS[name]
    return KERNEL.format(declaration=declaration, body=body)


def call(rng):
    arrays = rng.integers(-1000, 1000, 128).astype(np.int32), np.zeros(128, np.int32)
    return Call("k", *arrays, np.int32(20))


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_layout(name):
    (memory,) = build(source(name), "-O1").report()["kernels"]["k"]["memories"]
    layout = tuple(memory[key] for key in ("banks", "replicas", "copies", "arbitrated"))
    assert layout == LAYOUTS[name][2]


@pytest.mark.slow
@pytest.mark.parametrize("name", LAYOUTS)
def test_the_result(name, rng):
    runs = check(
        source(name), call(rng), options="-O1", levels=SOFTWARE + HARDWARE, backend="native"
    )
    assert runs["calm"].arrays[1].any()


@pytest.mark.parametrize(
    ("attribute", "storage"), [('memory("MLAB")', "lutram"), ('memory("BLOCK_RAM")', "bram")]
)
def test_an_attribute_picks_the_storage(attribute, storage):
    declaration = f"int a[128] __attribute__(({attribute}))"
    text = KERNEL.format(declaration=declaration, body=f"{FILL} {EACH} out[i] = a[i];")
    assert build(text).report()["kernels"]["k"]["memories"][0]["storage"] == storage


def test_banks_that_are_addressed_alike_share_a_block_ram():
    body = f"for (int i = 0; i < 256; i++) {UNROLLED} a[i][k] = in[4 * i + k];"
    body += f"{EACH} {UNROLLED} out[4 * i + k] = a[in[i] & 255][k];"
    text = KERNEL.format(declaration="char a[256][4]", body=body)
    kernel = build(text).report()["kernels"]["k"]
    assert [(m["banks"], m["banks_in_a_word"]) for m in kernel["memories"]] == [(4, 4)]
    assert [line["brams"] for line in kernel["area_by_line"] if line["line"] == 4] == [1]


def test_the_ram_budget_limits_private_copies():
    text = """
    __kernel void k(__global int *data)
    {
        __local int tile[1024];
        tile[get_local_id(0) * 4] = data[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        data[get_global_id(0)] = tile[data[0] & 1023];
    }
    """

    def copies(options):
        return build(text, options).report()["kernels"]["k"]["memories"][0]["copies"]

    assert [copies(""), copies("--ram-budget 4"), copies("--ram-budget 0")] == [4, 2, 1]


HALO = """
__kernel void k(__global const int *restrict in, __global int *restrict out)
{
    __local int tile[66];
    int l = get_local_id(0), g = get_global_id(0);
    tile[l + 1] = in[g + 1];
    if (l == 0)
        tile[0] = in[g];
    if (l == 63)
        tile[65] = in[g + 2];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[g] = tile[l] + 2 * tile[l + 1] + tile[l + 2];
}
"""


@pytest.mark.slow
def test_a_halo_costs_only_the_stores_that_happen(rng):
    data, out = rng.integers(-99, 99, 1026).astype(np.int32), np.zeros(1024, np.int32)
    calls = [Call("k", data, out, global_size=size, local_size=64) for size in (512, 1024)]
    short, long = (check(HALO, x, options="-O1", backend="native")["calm"].cycles for x in calls)
    assert long - short == 8 * 66
