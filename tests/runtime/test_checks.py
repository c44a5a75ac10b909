"""The emulator's checks of a kernel's own mistakes. A warning that no test expects is an error."""

import numpy as np
import pytest

import clhls


def emulate(source, *args, **keywords):
    clhls.compile_source(source, filename="k.cl").run("k", *args, backend="emulator", **keywords)


def task(body, parameters="__global int *a, int n"):
    """The body starts on line 1."""
    return f"__kernel void k({parameters}) {{ {body}\n}}"


def zeros(n=8):
    return np.zeros(n, np.int32)


@pytest.mark.parametrize(
    ("body", "n", "message"),
    [
        ("\na[n] = 1;", 8, r"k\.cl:2: kernel 'k' writes 'a' out of bounds, at index 8; it has 8 "),
        ("a[0] = a[n];", -1, "reads 'a' out of bounds, at index -1"),
        ("int t[4] = {0}; t[n] = 1; a[0] = t[1];", 4, "writes 't' out of bounds, at index 4"),
        ("__local int t[4]; t[n] = 1;", 5, "writes 't' out of bounds, at index 5"),
        ("*(__global int *)((__global char *)a + n) = 1;", 2, "at byte 2, which is not aligned"),
    ],
)
def test_a_bad_access_faults(body, n, message):
    with pytest.raises(clhls.KernelFault, match=message):
        emulate(task(body), zeros(), n)


def test_an_access_that_a_condition_guards_does_not_fault():
    a = zeros()
    emulate(task("a[0] = n < 8 ? a[n] : 5;"), a, 100)
    assert a[0] == 5


def test_a_local_argument_is_as_long_as_the_launch_says():
    source = task("t[n] = 1;", "__local int *t, int n")
    emulate(source, clhls.Local(16), 3)
    with pytest.raises(clhls.KernelFault, match="'t' out of bounds, at index 4; it has 4"):
        emulate(source, clhls.Local(16), 4)


COPY = task("a[n] = 1;\nb[0] = b[1];", "__global int *restrict a, __global int *b, int n")


def test_a_broken_restrict_names_both_accesses():
    a = zeros()
    with pytest.raises(clhls.KernelFault, match=r"'restrict'.*k\.cl:1 and 'b' reads it at k\.cl:2"):
        emulate(COPY, a, a, 1)


def test_restrict_pointers_may_share_a_buffer_if_they_keep_apart():
    a = np.int32([0, 7, 0])
    emulate(COPY, a, a, 2)
    assert a.tolist() == [7, 7, 1]


@pytest.mark.parametrize(
    ("pragma", "statement", "distance"),
    [
        ("", "a[i + 1] = a[i] + 1", 1),
        ("", "a[i] = a[i + 2] + 1", 2),
        ("", "a[0] = i", 1),
        ("safelen(3)", "a[i + 2] = a[i] + 1", 2),
        ("array(a)", "a[i + 1] = a[i] + 1", 1),
        ("safelen(2)", "a[i + 2] = a[i] + 1", None),
        ("", "a[i] += 1", None),
        ("", "{ a[i] = t[0]; t[0] = t[1]; t[1] = i; }", None),
        ("", "{ a[i] = t[i & 1]; t[1] = i; }", 1),
        ("array(t)", "a[i + 1] = a[i] + t[i & 1]", None),
        ("", "{ int u[2] = {1, 1}; u[i & 1] = i; a[i] = u[n & 1]; }", None),
    ],
)
def test_ivdep_is_checked(pragma, statement, distance):
    body = f"int t[2] = {{1, 2}};\n#pragma ivdep {pragma}\nfor (int i = 0; i < n; i++) {statement};"
    a = zeros()
    if distance is None:
        emulate(task(body), a, 5)
        assert a.any()
    else:
        with pytest.raises(clhls.KernelFault, match=rf"k\.cl:3: .*'ivdep'.* iteration {distance} "):
            emulate(task(body), a, 5)


ID = "int i = get_local_id(0); __local int t[4];"
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
GROUPS = {"global_size": 8, "local_size": 4}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"\nif (i < 3) {BARRIER}", r"k\.cl:2: .* only 3 of the 4 .* 1 finishes without it"),
        (f"if (i) {BARRIER}\nelse {BARRIER}", r"k\.cl:2: .* 3 reach the one at k\.cl:1"),
        (f"for (int j = 0; j < 4; j++) if (i == j) {BARRIER}", "in another iteration"),
    ],
)
def test_a_barrier_that_only_some_items_reach_faults(body, message):
    with pytest.raises(clhls.KernelFault, match=message):
        emulate(task(ID + body), zeros(), 0, **GROUPS)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a[0]++;", r"'a' at index 0 .* writes it at k\.cl:1 .* atomic"),
        ("t[i] = i;\nif (i) n = t[i - 1];", r"'t' .* writes it at k\.cl:1 .* reads it at k\.cl:2"),
        (
            f"t[i] = i; {BARRIER} n = t[3];\nt[i] = 0;",
            r"reads it at k\.cl:1 .*writes it at k\.cl:2",
        ),
        (f"a[i] = get_group_id(0); {BARRIER}", "in another group"),
        ("atomic_inc(a);\nn = a[0];", r"atomically at k\.cl:1"),
    ],
)
def test_a_data_race_names_both_lines(body, message):
    with pytest.warns(clhls.KernelWarning, match=f"data race on .*{message}") as caught:
        emulate(task(ID + body), zeros(), 0, **GROUPS)
    assert len(caught) == 1


def test_a_task_that_many_items_run_can_race():
    with pytest.warns(clhls.KernelWarning, match="data race"):
        emulate(task("a[0]++;"), zeros(), 0, global_size=8)


@pytest.mark.parametrize(
    ("body", "first"),
    [
        (f"t[i] = i; {BARRIER} a[get_global_id(0)] = t[3 - i];", 3),
        ("atomic_add(a, 2);", 16),
        ("a[0] = 1;", 1),
        ("((__global char *)a)[get_global_id(0)] = 1;", 0x01010101),
        (
            "volatile __global int *p = a; do n = *p; while (atomic_cmpxchg(p, n, n + 1) != n);",
            8,
        ),
    ],
)
def test_what_is_ordered_or_harmless_is_no_race(body, first):
    a = zeros()
    emulate(task(ID + body), a, 0, **GROUPS)
    assert a[0] == first


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("int x; if (n) x = 1;\na[0] = x;", r"from 'x' reaches global memory \('a'\) at k\.cl:2"),
        ("int s; for (int i = 0; i < 4; i++) s += a[i]; a[0] = s;", "reaches global memory"),
        ("int t[4]; t[0] = 1; a[0] = t[n + 1];", "from 't' reaches global memory"),
        ("__local int t[4]; atomic_inc(t + n); a[0] = t[n];", "from 't' reaches global memory"),
        ("int t[4]; a[t[n] & 7] = 1;", "reaches an address"),
        ("int t[4]; if (t[n]) a[0] = 1;", "reaches a branch"),
        ("int t[4]; while (t[n]) n++; a[0] = n;", "reaches a branch"),
        ("for (int i = 0; i < 2; i++) { int t[4]; if (!i) t[n] = 1; a[i] = t[n]; }", "from 't'"),
    ],
)
def test_uninitialised_data_is_reported_where_it_matters(body, message):
    with pytest.warns(clhls.KernelWarning, match=f"uninitialised data .*{message}") as caught:
        emulate(task(body), zeros(), 0)
    assert len(caught) == 1


def test_uninitialised_data_may_not_reach_a_channel():
    source = "#pragma OPENCL EXTENSION cl_intel_channels : enable\n"
    source += 'channel int c __attribute__((io("c")));\n'
    with pytest.warns(clhls.KernelWarning, match=r"reaches a channel \('c'\)"):
        emulate(source + task("int t[2]; write_channel_intel(c, t[n]);"), zeros(), 0)


@pytest.mark.parametrize(
    "body",
    [
        "int x; if (n) x = 5; if (n) a[0] = x;",
        "int t[2]; t[1] = 5; a[0] = n ? t[n] : t[n - 1] * 2;",
        "uint t[2]; t[n] &= ~0xffu; t[n] |= 5; a[0] = t[n] & 0xff;",
        "int t[2]; for (int i = 0; i < 32; i++) t[n] = t[n] << 1 | (i == 29 || i > 30); *a = t[n];",
        "int t[4]; for (int i = 3; i > 0; i--) t[i] = t[i - 1]; t[0] = 5; a[0] = t[n - 1];",
        "typedef struct { char c; int i; } S; S s; s.c = 5; s.i = 0; *(__global S *)a = s;",
        "typedef struct { char c; int i; } S; S s[2]; s[n].c = 5; s[n].i = 0;"
        "*(__global S *)a = s[n];",
        "int3 v[2]; v[n].x = 5; v[n].y = v[n].z = 0; *(__global int3 *)a = v[n];",
    ],
)
def test_uninitialised_data_that_is_dropped_raises_no_alarm(body):
    a = zeros()
    emulate(task(body), a, 1)
    assert a[0] & 0xFF == 5


def test_a_timeout_names_the_loops_that_are_running():
    body = "for (int i = 0; i < 2; i++) a[i] = 0;\nwhile (n)\nwhile (a[0] < n) a[1]++;"
    with pytest.raises(clhls.Timeout, match=r"1,000 loop iterations.*\n  k\.cl:2: .*\n  k\.cl:3: "):
        emulate(task(body), zeros(), 1, max_cycles=1000)


def test_max_cycles_is_the_most_iterations_allowed():
    source, a = task("for (int i = 0; i < n; i++) a[0]++;"), zeros()
    emulate(source, a, 2500, max_cycles=2500)
    assert a[0] == 2500
    with pytest.raises(clhls.Timeout):
        emulate(source, a, 2501, max_cycles=2500)


SHIFTED = """int line[2][600], copy[3] = {0};
for (int i = 0; i < n; i++) {
    #pragma unroll
    for (int y = 0; y < 2; y++) {
        #pragma unroll
        for (int k = LAST; k > 0; k--) line[y][k] = line[y][k - 1];
        copy[y] = line[y][599];
    }
    line[0][0] = i;
    line[1][0] = copy[0];
}
a[0] = copy[1];"""


def test_a_shift_register_costs_no_iterations_and_keeps_its_checks():
    source, a = task(SHIFTED.replace("LAST", "599")), zeros()
    emulate(source, a, 2000, max_cycles=2000)
    assert a[0] == 1999 - 2 * 599
    with pytest.warns(clhls.KernelWarning, match="uninitialised"):
        emulate(source, a, 2 * 599)
    with pytest.raises(clhls.KernelFault, match="'line' out of bounds"):
        emulate(task(SHIFTED.replace("LAST", "600")), a, 1)


@pytest.mark.parametrize(
    ("variable", "part", "total"),
    [("struct { int t[8], sum[2]; } x", "x.t", "x.sum"), ("int x[2][8]", "x[0]", "x[1]")],
)
def test_ivdep_on_part_of_a_variable_promises_nothing_of_the_rest(variable, part, total, caplog):
    a = np.arange(8, dtype=np.int32)
    loop = f"for (int i = 0; i < 8; i++) {{ {part}[i] = a[i]; {total}[n] += a[i]; }}"
    pragma = f"#pragma ivdep array({part})"
    emulate(task(f"{variable} = {{0}};\n{pragma}\n{loop} a[0] = {total}[1] + {part}[n];"), a, 1)
    assert a[0] == 29
    assert "'ivdep' is ignored: this is only part of a variable" in caplog.text
