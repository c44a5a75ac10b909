"""The forms of IR that the passes and the scheduler count on."""

from fractions import Fraction

import numpy as np
import pytest

from clhls.diagnostics import NOWHERE
from clhls.errors import CompileError, KernelFault
from clhls.frontend import literals
from clhls.frontend.types import DOUBLE, FLOAT
from clhls.ir.nodes import TRUE, Access, Check, Const, Declare, Load, Loop, Op, Store
from clhls.ir.objects import Space
from clhls.ir.opcodes import FloatMode, Opcode
from tests.frontend.support import kernel_of, nodes_of, run


def lowered(body, before="", options=""):
    parameters = "global int *p, global int *q, global float *f, int n"
    return kernel_of(f"{before}\nkernel void k({parameters}) {{\n{body} }}", options)


def operations(kernel, code):
    return [node for node in nodes_of(kernel, Op) if node.code is code]


@pytest.mark.parametrize("jump", ["break", "continue", "return"])
def test_the_step_of_a_loop_is_unconditional(jump):
    kernel = lowered(
        f"int kept = 3; for (int i = 0; i < n; i++) {{ if (p[i]) {jump}; q[i] = kept; }}"
    )
    (loop,) = nodes_of(kernel, Loop)
    (i,) = loop.carried
    assert (i.name, i.next.code, i.next.args[0]) == ("i", Opcode.ADD, i)
    assert loop.pred.code is Opcode.SLT


def test_a_condition_with_float_arithmetic_is_computed_once():
    kernel = lowered("float x = *f; while (x * x < 4.0f) x += 1.0f; *f = x;")
    assert len(operations(kernel, Opcode.FMUL)) == 1


@pytest.mark.parametrize(
    "statement",
    [
        "if (n) *p = 1; else *p = 2;",
        "switch (n) { case 1: *p = 1; break; case 2: *p = 2; }",
        "for (int i = 0; i < n; i++) if (p[i]) break;",
        "*p = sign_of(n);",
    ],
)
def test_the_predicate_is_restored_after(statement):
    helper = "int sign_of(int v) { if (v < 0) return -1; if (v) return 1; return 0; }"
    assert nodes_of(lowered(f"{statement} *q = 0;", helper), Store)[-1].pred is TRUE


def test_vectors_structs_and_unions_are_plain_values():
    kernel = lowered(
        "struct { int4 v; union { int i; short2 s; } u; } a = {(int4)(n)};"
        "a.u.s.y = a.v.z; *p = a.u.i;"
    )
    assert [type(node) for node in nodes_of(kernel, Access | Declare)] == [Store]


def test_a_pointer_with_one_object_has_no_tag():
    kernel = lowered("global int *end[1] = {p + n}; for (; p < end[0]; p++) *p = 0;")
    assert [value.width for value in nodes_of(kernel, Loop)[0].carried] == [32]
    assert {access.memory.name for access in nodes_of(kernel, Access)} == {"p", "end"}


def test_one_check_covers_a_vector_whose_lanes_have_their_own_alignment():
    kernel = lowered("int4 v = ((global int4 *)p)[n];\n*q = v.x + v.y + v.z + v.w;")
    assert [(c.size_bytes, c.span.line) for c in nodes_of(kernel, Check)] == [(16, 3), (4, 4)]
    assert [load.align_bytes for load in nodes_of(kernel, Load)] == [16, 4, 8, 4]


def test_members_of_a_packed_struct_are_unaligned():
    tight = "typedef struct __attribute__((packed)) { char c; int i, a[2]; } tight;"
    kernel = lowered("global tight *t = (global tight *)p; *q = t->i + t->a[n];", tight)
    assert [load.align_bytes for load in nodes_of(kernel, Load)] == [1, 1]


def test_constant_tables_have_contents_and_fold():
    kernel = lowered("const short t[] = {1, -2}; *p = t[n]; *q = t[1];")
    (load,) = nodes_of(kernel, Load)
    assert (load.memory.space, load.memory.contents) == (Space.CONSTANT, b"\1\0\xfe\xff")
    assert nodes_of(kernel, Store)[-1].value.signed == -2


@pytest.mark.parametrize(("length", "loops"), [(8, []), (9, ["generated"])])
def test_a_large_array_is_cleared_by_a_loop(length, loops):
    kernel = lowered(f"int a[{length}] = {{0}};")
    assert [loop.hints.origin for loop in nodes_of(kernel, Loop)] == loops
    assert len(nodes_of(kernel, Store)) == (1 if loops else length)


def test_a_null_pointer_faults():
    source = "kernel void k(global int *p, int n) {\nglobal int *q = n ? p : NULL;\n*q = 1; }"
    run(source, out := np.zeros(1, np.int32), 1)
    assert out[0] == 1
    with pytest.raises(
        KernelFault, match=r"test\.cl:3: .* writes through a pointer that is 'NULL'"
    ):
        run(source, out, 0)


def test_float_modes_come_from_options_and_scoped_pragmas():
    kernel = lowered(
        """f[0] = f[1] + f[2];
        {
            #pragma clang fp reassociate(on) contract(off)
            f[3] = f[4] + f[5];
        }
        f[6] = mad(f[7], f[8], f[9]);""",
        options="-fpc -cl-denorms-are-zero",
    )
    usual = FloatMode(flush_denormals=True)
    scoped = FloatMode(reassociate=True, flush_denormals=True)
    assert [add.attr for add in operations(kernel, Opcode.FADD)] == [usual, scoped, usual]


@pytest.mark.parametrize(("options", "width"), [("", 64), ("-cl-single-precision-constant", 32)])
def test_the_type_of_a_literal_with_no_suffix(options, width):
    kernel = kernel_of("kernel void k(global float *f) { *f = *f * 0.1 + 0.2; }", options)
    assert [node.width for node in operations(kernel, Opcode.FMUL)] == [width]


def test_literals_are_rounded_once(rng):
    # As a double this is a tie between two floats, but it is above the tie.
    exact, _ = literals.real("1.00000005960464477539062500001f", NOWHERE)
    assert literals.float_bits(exact, FLOAT) == 0x3F800001
    for digits, exponent in rng.integers([1, -345], [10**17, 300], (500, 2)).tolist():
        text = f"{digits}e{exponent}"
        assert literals.float_bits(Fraction(text), DOUBLE) == np.float64(text).view(np.uint64)


def test_the_required_group_size_is_a_constant():
    kernel = lowered("*p = get_local_size(1);", "__attribute__((reqd_work_group_size(8, 4, 1)))")
    value = nodes_of(kernel, Store)[0].value
    assert isinstance(value, Const) and value.value == 4


def test_an_extern_declaration_announces_a_table():
    header, table = "extern constant int t[];", "constant int t[] = {5, 6};"
    kernel = "kernel void k(global int *p, int n) { *p = t[n]; }"
    run(header + table + header + kernel, out := np.zeros(1, np.int32), 1)
    assert out[0] == 6
    with pytest.raises(CompileError, match="'t' is extern, and is not defined before this use"):
        run(header + kernel, out, 1)


def values_of(body, before=""):
    out = np.zeros(4, np.int32)
    run(f"{before}\nkernel void k(global int4 *out) {{ {body} }}", out)
    return out.tolist()


def test_a_scalar_in_a_list_fills_a_whole_vector():
    assert values_of("int2 a[] = {1, 2}; *out = (int4)(a[0], a[1]);") == [1, 1, 2, 2]
    record = "constant struct { int3 v; int n; } s = {1, 2};"
    assert values_of("*out = (int4)(s.v, s.n);", record) == [1, 1, 1, 2]


def test_true_is_a_bool_and_so_all_ones_as_a_vector():
    before = "#if true && !false\nconstant int two[true + true] = {false, true};\n#endif"
    assert values_of("*out = (int4)((int2)true, sizeof(true), two[1]);", before) == [-1, -1, 1, 1]


def test_the_strictest_of_several_alignments_holds():
    before = "struct __attribute__((aligned(32), aligned, aligned(4))) s { char c; };"
    assert values_of("*out = sizeof(struct s);", before) == [32] * 4
