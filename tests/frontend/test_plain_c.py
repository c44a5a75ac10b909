"""Plain C, with `--top`."""

from pathlib import Path

import numpy as np
import pytest

import clhls
from clhls.cli import main
from clhls.diagnostics import Diagnostics
from clhls.ir.nodes import Load, Loop
from clhls.ir.objects import Space
from tests.frontend.support import built_by_gcc, call_c, kernel_of, module_of, nodes_of
from tests.frontend.test_diagnostics import error_of
from tests.harness import SOFTWARE, Call, build, check, open_level

RULES = Path(__file__).parent / "c" / "rules.c"
LEVELS = ["emulator", "optimised", "stalling"]


def test_equals_gcc(tmp_path, rng):
    library = built_by_gcc(RULES, tmp_path)
    counts = [1, 4, 5]
    arrays = [(rng.integers(-999, 999, 16, dtype=np.int32), np.zeros(64, np.int64)) for _ in counts]

    def model(*given):
        for k, n in enumerate(counts):
            call_c(library.test, given[2 * k], given[2 * k + 1], n)

    calls = [Call("test", *pair, n) for pair, n in zip(arrays, counts, strict=True)]
    check(RULES, *calls, options="--top test", model=model, levels=SOFTWARE)


STATE = """
int total = 100;
static short history[2000];
int fir(int x) {
    static int taps[4], position;
    static int weights[4] = {1, 2, 3, 4};
    int sum = 0;
    for (int i = 3; i > 0; i--) taps[i] = taps[i - 1];
    taps[0] = history[position++] = x;
    for (int i = 0; i < 4; i++) sum += taps[i] * weights[i];
    total += x;
    return sum;
}
long summary(int k) { return total * 1000L + history[k]; }
"""


@pytest.mark.parametrize("level", LEVELS)
def test_static_data_lasts_between_launches_and_is_shared(level):
    program = build(STATE, "--top fir --top summary")
    with open_level(program, level) as device:
        launches = [device.launch("fir", x) for x in (5, 7, 11, 13, 17)]
        last = device.launch("summary", 2)
        assert last.wait().value == 153_011
        assert [each.wait().value for each in launches] == [5, 17, 40, 76, 104]


def test_static_data_that_nothing_writes_is_a_table():
    kernel = kernel_of(STATE, "--top summary")
    assert [each.role for each in kernel.arguments] == ["given", "result"]
    assert {load.memory.space for load in nodes_of(kernel, Load)} == {Space.CONSTANT}


def test_a_saved_program_keeps_its_static_data(tmp_path):
    clhls.compile_source(STATE, "--top fir").save(tmp_path)
    with clhls.load(tmp_path).open("emulator") as device:
        assert [device.launch("fir", 1).wait().value for _ in range(3)] == [1, 3, 6]


def test_a_returned_struct_is_its_bytes():
    source = "typedef struct { short a, b; } pair; pair f(int x) { return (pair){x, -x}; }"
    result = clhls.compile_source(source, "--top f").run("f", 3, backend="emulator")
    assert result.value.view(np.int16).tolist() == [3, -3]


def test_declared_bounds_are_kept_and_checked():
    source = "void f(float a[4][8], int b[], int n) { a[n][0] = b[0]; }"
    a, b, _ = kernel_of(source, "--top f").arguments
    assert (a.memory.shape, a.memory.declared_bytes, b.memory.shape) == ((4, 8), 128, ())
    program, one = clhls.compile_source(source, "--top f"), np.ones(1, np.int32)
    with pytest.raises(clhls.LaunchError, match="the 32 elements that it is declared with"):
        program.run("f", np.zeros(31, np.float32), one, 0, backend="emulator")
    with pytest.raises(clhls.KernelFault):
        program.run("f", np.zeros(64, np.float32), one, 4, backend="emulator")


def test_the_command_line(tmp_path, capsys):
    (source := tmp_path / "twice.c").write_text("int twice(int x) { return 2 * x; }")
    assert not main(["run", str(source), "--top", "twice", "x=21", "--backend", "emulator"])
    assert "twice returned 42" in capsys.readouterr().out
    assert main(["compile", str(source)])
    assert "with --top NAME" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("void fun(void) {}", "--top names 'f', and no such function is defined"),
        ("void f(int *a) { a = malloc(4); }", "'malloc' is not supported: there is no heap"),
        ("int f(int n) { return f(n - 1); }", "recursion is not supported: f -> f"),
        ("void f(int (*g)(int)) {}", "pointers to functions are not supported"),
        ("int *f(int *a) { return a; }", "cannot return a pointer"),
        ("void f(int **a) {}", "the host cannot give 'a'"),
        ("void f(long double *a) {}", "the type 'long double' is not supported"),
        ("void f(FILE *a) {}", "the type 'FILE' is not supported"),
        ("extern int x; int f(void) { return x; }", "'x' is extern, and is never defined"),
        ("int *p; void f(int *a) { p = a; }", "'p' is static and holds a pointer"),
        ("int *p; void f(int *a) { int **q = &p; *q = a; }", "cannot write to 'p'"),
        ("int f(void) { return get_global_id(0); }", "'get_global_id' is not declared"),
        ("int g(void); int x = g(); int f(void) { return x; }", "must be known at compile time"),
    ],
)
def test_what_is_missing_is_named(source, message):
    assert message in error_of(source, "--top f")


VITIS = """
#define LANES 2
void f(int out[64], int n) {
#pragma HLS INTERFACE m_axi port=out
    int a[8], b[4][16], c[3][5];
#pragma HLS array_partition variable=a complete
#pragma HLS ARRAY_PARTITION variable=b type=cyclic factor=LANES * 2 dim=2
#pragma HLS array_partition variable=b block factor=2 dim=1
#pragma HLS array_partition variable=c complete dim=1
    for (int i = 0; i < 64; i++) {
#pragma HLS PIPELINE II=2 rewind
        for (int j = 0; j < 8; j++) a[j] = b[i & 3][j] = c[0][j & 3] = i + j;
        out[i] = out[n] / a[n] + b[0][n] + c[0][n];
    }
    for (int i = 0; i < n; i++) {
#pragma HLS unroll factor=4
        out[i]++;
    }
}
"""


def test_vitis_pragmas_are_honoured_or_reported():
    diagnostics = Diagnostics()
    (kernel,) = module_of(VITIS, "--top f", diagnostics).kernels
    hints = [(loop.hints.ii, loop.hints.unroll) for loop in nodes_of(kernel, Loop)]
    assert hints == [(2, None), (None, "full"), (None, 4)]
    memories = {load.memory.name: load.memory.hints for load in nodes_of(kernel, Load)}
    assert (memories["a"].storage, memories["b"].bank_bits) == ("registers", (0, 1, 5))
    assert [(each.span.line, each.message.split(":")[0]) for each in diagnostics.messages] == [
        (4, "'#pragma HLS interface' is ignored"),
        (9, "'#pragma HLS array_partition' is ignored"),
    ]


def test_an_interval_that_vitis_asks_for_is_only_a_goal():
    source = "float f(float *a, int n) { float s = 1; while (n--) {\n"
    source += "#pragma HLS pipeline II=2\ns *= a[n]; } return s; }"
    assert "module" in clhls.compile_source(source, "--top f").verilog()
