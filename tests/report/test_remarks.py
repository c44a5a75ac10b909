"""Each remark names its cause, and following its remedy helps."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

import clhls

N = 32
KERNEL = """#pragma OPENCL EXTENSION cl_intel_channels : enable
{ahead}
__kernel void k(__global const {type} *{restrict} a, __global {type} *{restrict} b, int n)
{{
{body}
}}
"""
EACH = "for (int i = 0; i < n; i++)"
SINK = """channel {0} c; __attribute__((autorun, max_global_work_dim(0)))
__kernel void sink() {{ while (1) read_channel_intel(c); }}"""


@dataclass(frozen=True)
class Design:
    body: str
    options: str = ""
    type: str = "int"
    restrict: str = "restrict"
    ahead: str = ""
    items: int | tuple[int, int] | None = None

    def but(self, old="", new="", **fields):
        assert old in self.body
        return Design(**vars(self) | {"body": self.body.replace(old, new, 1)} | fields)


@cache
def program(design):
    return clhls.compile_source(KERNEL.format(**vars(design)), design.options)


def facts(design):
    return program(design).report()["kernels"]["k"]


@cache
def cycles(design):
    a = np.random.default_rng(1).permutation(2048).astype(f"{design.type[0]}4")
    run = program(design).run
    return run("k", a, np.zeros_like(a), N, global_size=design.items, backend="amaranth").cycles


SUM = Design(f"float s = 0; {EACH} s += a[i]; *b = s;", type="float")
PARTIAL_SUMS = Design(
    f"""float p[6] = {{0}};
    {EACH} {{
        float s = p[5] + a[i];
        _Pragma("unroll") for (int k = 5; k; k--) p[k] = p[k - 1];
        p[0] = s;
    }}
    _Pragma("unroll") for (int k = 0; k < 6; k++) b[k] = p[k];""",
    type="float",
)
SQUARES = Design(f"int x = n; {EACH} x = x * x * x + i; *b = x;")
MANY_SQUARES = Design(
    "for (int r = 0; r < 8; r++) { int x = r; for (int i = 0; i < n / 8; i++) x = x * x * x + i;"
    "b[r] = x; }"
)
CHASE = Design(
    "int at = 0; for (int i = 0; i < n / 2; i++) at = a[(at + i) & 63]; *b = at;", options="-O1"
)
CHASE_ON_CHIP = Design(
    "int t[64]; for (int k = 0; k < 64; k++) t[k] = a[k];" + CHASE.body.replace("a[", "t[")
)
SCATTER = Design("for (int i = 0; i < n / 4; i++) b[(a[i] + b[i & 63]) & 63] = i;")
SCATTER_ON_CHIP = Design(
    "int t[64]; for (int k = 0; k < 64; k++) t[k] = b[k];"
    + SCATTER.body.replace("b[", "t[")
    + "for (int k = 0; k < 64; k++) b[k] = t[k];"
)
LINKED = Design(f"int t[64]; t[n] = n; {EACH} t[t[i * n & 63] * n & 63] = i; *b = t[n];")
TWO_WRITES = Design(
    f"int t[32], u[32]; {EACH} {{ t[3 * i & 31] = i; t[i * n & 31] = n; }} *b = t[1] + u[n & 1];"
)
ONE_REPLICA = Design(
    "int __attribute__((max_replicates(1))) t[64]; t[n] = n;"
    f"{EACH} b[i] = t[i & 63] + t[i * n & 63];"
)
TWO_CALLS = Design(
    f"{EACH} {{ write_channel_intel(c, i); write_channel_intel(c, n); }}", ahead=SINK.format("int")
)
ONE_CALL = Design(f"{EACH} write_channel_intel(c, (int2)(i, n));", ahead=SINK.format("int2"))
STRIDES = Design(f"{EACH} b[i] = a[8 * i] + a[8 * i + 512] + a[8 * i + 1024];")
COLUMNS = Design(
    """int x = get_local_id(0), y = get_local_id(1);
    b[y * n + x] = a[x * n + y] + a[x * n + y + 64];""",
    ahead="__attribute__((reqd_work_group_size(16, 8, 1)))",
    items=(16, 8),
)
LANES = Design('_Pragma("unroll 16") for (int i = 0; i < 32 * n; i++) b[i] = a[i];')
PAIRS = Design(
    "for (int i = 0; i < 4 * n; i++) { b[2 * i] = a[2 * i]; b[2 * i + 1] = a[2 * i + 1]; }",
    "--bus-width 64",
    restrict="",
)
ROWS = Design(
    """for (int r = 0; r < 8; r++) {
        int t[16];
        for (int k = 0; k < 16; k++) t[k] = a[16 * r + k];
        for (int k = 0; k < 4; k++) t[k * n / 8 & 15] = r;
        for (int k = 0; k < 16; k++) b[16 * r + k] = t[15 - k];
    }"""
)
TWO_WRITERS = Design(
    """for (int r = 0; r < 8; r++) {
        int __attribute__((private_copies(8))) t[16];
        int __attribute__((private_copies(8))) u[16];
        for (int k = 0; k < 16; k++) t[k] = r + k;
        for (int k = 0; k < 16; k++) t[k] = t[k] ^ n;
        for (int k = 0; k < 16; k++) b[16 * r + k] = t[15 - k];
    }"""
)
TILES = Design(
    """__local int t[512];
    t[get_local_id(0) * n & 511] = a[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    b[get_global_id(0)] = t[(31 - get_local_id(0)) * n & 511];""",
    "--ram-budget 0",
    ahead="__attribute__((reqd_work_group_size(32, 1, 1)))",
    items=128,
)
SMALL_GROUPS = Design(
    TILES.body.replace("512", "32").replace("511", "31"),
    options="-O1",
    ahead=TILES.ahead.replace("32", "4"),
    items=128,
)

# A design, words of its remark's cause and of its remedy, and the design that follows the remedy.
REMEDIES = {
    "reassociate": (SUM, "'s' depends on", "pass -fp-relaxed", SUM.but(options="-fp-relaxed")),
    "partial sums": (SUM, "through: float add", "keep 6 partial results", PARTIAL_SUMS),
    "interleave": (SQUARES, "through: multiply", "so that they interleave", MANY_SQUARES),
    "more turns": (
        MANY_SQUARES.but("for (int i", '_Pragma("max_interleaving 2") for (int i'),
        "only 2 invocations are interleaved",
        "raise 'max_interleaving'",
        MANY_SQUARES,
    ),
    "lower the clock": (SQUARES, "'x' depends", "lower --clock", SQUARES.but(options="--clock 25")),
    "chase on chip": (CHASE, "through: load a", "copy 'a' into an array", CHASE_ON_CHIP),
    "ivdep": (
        SCATTER,
        "an access to 'b' must wait",
        "add '#pragma ivdep array(b)'",
        SCATTER.but("for", '_Pragma("ivdep array(b)") for'),
    ),
    "update on chip": (SCATTER, "II=~", "a copy in an array on chip", SCATTER_ON_CHIP),
    "ivdep on chip": (
        LINKED,
        "an access to 't' must wait",
        "add '#pragma ivdep array(t)'",
        LINKED.but("for", '_Pragma("ivdep array(t)") for'),
    ),
    "split": (TWO_WRITES, "2 writes to 't'", "split 't'", TWO_WRITES.but("t[i * n", "u[i * n")),
    "replicas": (
        ONE_REPLICA,
        "2 reads of 't'",
        "raise 'max_replicates'",
        ONE_REPLICA.but("(1)", "(2)"),
    ),
    "one call": (TWO_CALLS, "the calls on 'c'", "in one call", ONE_CALL),
    "stride": (
        STRIDES,
        "this stride wastes 7/8 of the bus",
        "side by side",
        Design(f"{EACH} b[i] = a[i] + a[i + 512] + a[i + 1024];"),
    ),
    "rows": (
        COLUMNS,
        "this scattered access wastes 7/8 of the bus",
        "side by side",
        COLUMNS.but("x * n + y", "y * n + x").but("x * n + y", "y * n + x"),
    ),
    "wider bus": (
        LANES,
        "these lanes exceed the 256-bit bus",
        "widen --bus-width",
        LANES.but(options="--bus-width 512"),
    ),
    "copies": (
        ROWS,
        "runs its inner loops in turn",
        "'private_copies'",
        ROWS.but("int t", "int __attribute__((private_copies(8))) t"),
    ),
    "arbiter": (
        TWO_WRITERS,
        "'t' has an arbiter",
        "an array of its own",
        TWO_WRITERS.but("t[k] = t[k]", "u[k] = t[k]").but("t[15", "u[15"),
    ),
    "larger groups": (
        SMALL_GROUPS,
        "only 4 work-groups can be under way",
        "use larger work-groups",
        SMALL_GROUPS.but(ahead=TILES.ahead),
    ),
    "more groups": (
        SMALL_GROUPS,
        "only 4 work-groups can be under way",
        "give 't' more copies",
        SMALL_GROUPS.but("int t", "int __attribute__((private_copies(32))) t"),
    ),
    "budget": (TILES, "work-groups cannot overlap", "raise --ram-budget", TILES.but(options="")),
}


def remarks_with(design, cause):
    return [each for each in facts(design)["remarks"] if cause in each["message"]]


@pytest.mark.parametrize("name", REMEDIES)
def test_following_a_remark_removes_it(name):
    before, cause, remedy, after = REMEDIES[name]
    (remark,) = remarks_with(before, cause)
    assert remedy in remark["help"]
    assert remarks_with(after, cause) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", REMEDIES)
def test_following_a_remark_saves_cycles(name):
    before, _, _, after = REMEDIES[name]
    assert cycles(after) < 0.9 * cycles(before)


@pytest.mark.slow
def test_the_lanes_that_the_bus_can_feed_are_as_fast_and_smaller():
    fewer = LANES.but("unroll 16", "unroll 8")
    assert "use 8 lanes in all" in facts(LANES)["remarks"][0]["help"]
    assert cycles(fewer) <= cycles(LANES)
    assert facts(fewer)["area"]["luts"] < facts(LANES)["area"]["luts"]


def test_ivdep_is_not_offered_for_a_dependence_that_is_certain():
    rows = "for (int r = 1; r < n; r++) for (int c = 1; c < n; c++)"
    (remark,) = remarks_with(Design(f"{rows} b[r * n + c] += b[(r - 1) * n + c - 1];"), "must wait")
    assert "ivdep" not in remark["help"]


def test_ivdep_is_not_offered_where_a_row_reads_all_those_before_it():
    rows = "for (int r = 1; r < n; r++) for (int c = 0; c < r; c++)"
    (remark,) = remarks_with(Design(f"{rows} b[r] = max(b[r], b[c] + 1);"), "must wait")
    assert "ivdep" not in remark["help"]


def test_no_copies_are_offered_that_would_not_fit():
    huge = TILES.but("t[512]", "t[65536]").but("& 511", "& 65535").but("& 511", "& 65535")
    (remark,) = remarks_with(huge, "cannot overlap")
    assert remark["help"] == "make the arrays smaller"


def test_volatile_is_named_where_it_wastes_the_bus():
    loads = Design(f"volatile global const int *v = a; {EACH} b[i] = v[i] + v[i + 99];")
    (remark,) = facts(loads)["remarks"]
    assert "'a' is volatile" in remark["message"]


def test_accesses_merge_without_restrict_except_in_the_smallest_design():
    assert remarks_with(PAIRS, "cannot merge") == []
    smallest = PAIRS.but(options="--bus-width 64 -Os")
    (remark,) = remarks_with(smallest, "cannot merge")
    assert "declare 'a', 'b' restrict" in remark["help"]
    assert remarks_with(smallest.but(restrict="restrict"), "cannot merge") == []


def test_restrict_saves_the_logic_that_keeps_order():
    loose = Design(f'_Pragma("unroll 4") {EACH} b[i] = a[i];', restrict="")
    (remark,) = facts(loose)["remarks"]
    assert "declare 'a', 'b' restrict" in remark["help"]
    assert facts(loose.but(restrict="restrict"))["area"]["luts"] < facts(loose)["area"]["luts"]


@pytest.mark.parametrize("statement", ["b[i] = s += a[i]", "s = s * 0.5f + a[i]"])
def test_reassociation_is_not_advised_where_it_would_not_help(statement):
    design = Design(f"float s = 0; {EACH} {statement}; *b = s;", type="float")
    (remark,) = facts(design)["remarks"]
    assert "-fp-relaxed" not in remark["help"]
    assert facts(design.but(options="-fp-relaxed"))["loops"][0]["ii"] > 1
