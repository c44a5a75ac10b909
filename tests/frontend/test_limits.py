"""Input past a limit is refused by name; input within it is translated."""

import pytest

from clhls.errors import CompileError
from clhls.frontend import limits
from clhls.ir.nodes import Store
from tests.frontend.support import kernel_of, module_of, nodes_of


def body(text):
    return f"kernel void k(global int *p, int n) {{ {text} }}"


def doubling(first, template, count):
    return first + "".join(template.format(k=k + 1, j=k) for k in range(count))


DEEP = 100_000
PAST = {
    "source": (lambda: "//" + "x" * limits.SOURCE_CHARACTERS, "2,097,152 characters"),
    "tokens": (lambda: body("n++;" * 500_000), "tokens"),
    "statements": (lambda: body("n++;" * 80_000), "operations"),
    "doubling_macros": (
        lambda: doubling("#define M0 x\n", "#define M{k} M{j} M{j}\n", 60) + "M60",
        "tokens",
    ),
    "empty_macros": (
        lambda: doubling("#define M0\n", "#define M{k} M{j} M{j}\n", 60) + "M60",
        "tokens",
    ),
    "doubling_text": (
        lambda: "#define T(a) a##a\n#define D(a) T(a)\n" + "D(" * 60 + "x" + ")" * 60,
        "tokens",
    ),
    "nested_macro_calls": (lambda: "#define F(a) a\n" + "F(" * 300 + ")" * 300, "256 levels"),
    "chain_of_macros": (lambda: doubling("", "#define M{j} M{k}\n", 5_000) + "M0", "256 levels"),
    "parentheses": (lambda: body("n = " + "(" * DEEP + "1" + ")" * DEEP + ";"), "256 levels"),
    "blocks": (lambda: body("{" * DEEP + "}" * DEEP), "256 levels"),
    "long_sum": (lambda: body("n = n" + " + n" * 5_000 + ";"), "2,000 levels"),
    "prefixes": (lambda: body("n = " + "~" * DEEP + "n;"), "2,000 levels"),
    "else_if": (lambda: body("if (n) n++; else " * 10_000 + ";"), "2,000 levels"),
    "stars": (lambda: body("int " + "*" * 5_000 + "q;"), "levels"),
    "dimensions": (lambda: body("int a" + "[1]" * 50_000 + ";"), "levels"),
    "typedefs": (
        lambda: doubling("typedef int T0;", "typedef T{j} T{k}[1];", 30_000) + body("T30000 a;"),
        "levels",
    ),
    "condition": (lambda: "#if " + "-" * DEEP + "1\n#endif", "levels"),
    "array": (lambda: body("int a[4096][4096];"), "16,777,216 bytes"),
    "designator": (lambda: body("int a[] = {[2000000000] = 1};"), "16,777,216 bytes"),
    "tables": (
        lambda: doubling("", "constant char t{k}[1 << 24] = {{1}};", 200) + body(""),
        "bytes",
    ),
    "channels": (lambda: "channel int c[1000][1000];", "16,384 channels"),
    "copied_tables": (
        lambda: (
            "typedef struct { char a[16000]; } S; constant S s = {1};"
            f"constant S all[] = {{{'s, ' * 1000}}};"
        ),
        "operations",
    ),
    "struct_value": (lambda: body("struct { int a[100000]; } s, t; s = t;"), "16,384 scalars"),
    "inlining": (
        lambda: (
            doubling(
                "int f0(int v) { return v * v; }", "int f{k}(int v) {{ return f{j}(f{j}(v)); }}", 40
            )
            + body("*p = f40(n);")
        ),
        "operations",
    ),
    "chain_of_calls": (
        lambda: doubling("void f0() {}", "void f{k}() {{ f{j}(); }}", 5_000) + body("f5000();"),
        "2,000 levels",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PAST)
def test_past_a_limit(name):
    make, limit = PAST[name]
    with pytest.raises(CompileError, match=f"error: .*past the limit of .*{limit}"):
        module_of(make())


def test_a_header_that_includes_itself(tmp_path):
    (tmp_path / "self.h").write_text('#include "self.h"\n')
    with pytest.raises(CompileError, match="past the limit of 64 files"):
        module_of('#include "self.h"', filename=str(tmp_path / "k.cl"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "*p = " + "(" * 250 + "n" + ")" * 250 + ";",
        "*p = n" + " + p[1]" * 1_900 + ";",
        "".join(f"if (n == {k}) n = p[{k}]; else " for k in range(1_900)) + "; *p = n;",
    ],
    ids=["parentheses", "long_sum", "else_if"],
)
def test_just_within_a_limit(text):
    assert len(nodes_of(kernel_of(body(text)), Store)) == 1


@pytest.mark.slow
def test_a_table_of_65536_entries():
    entries = ", ".join(str(k * 7 % 65536) for k in range(65536))
    kernel = kernel_of(f"constant ushort t[] = {{{entries}}};" + body("*p = t[65535];"))
    assert nodes_of(kernel, Store)[0].value.value == 65535 * 7 % 65536
