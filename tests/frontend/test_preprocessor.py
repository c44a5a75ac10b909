"""The preprocessor, against `gcc -E`, and source files as people save them."""

import subprocess
from random import Random

import pytest

from clhls.diagnostics import Diagnostics
from clhls.errors import CompileError
from clhls.frontend import read_source
from clhls.frontend.problems import Problems
from clhls.frontend.syntax.preprocessor import preprocess
from clhls.frontend.syntax.tokens import spelling, tokenize
from clhls.ir.nodes import Store
from clhls.ir.text import dump
from clhls.options import parse_options
from tests.frontend.support import module_of, nodes_of

CASES = {
    "tokens_stay_apart": "#define S(f) (f*2.0f)\n#define N -1\n#define E\nS(100) z-N -E- 1e+N .5.N",
    "rescanning": """
        #define twice(f, v) f(f(v))
        #define inc(v) (v + 1)
        #define call inc
        #define open inc(
        #define self self + other
        #define other self - 1
        #define left(a) a * right
        #define right(a) left(a)
        twice(call, 2) open 3) call
        (4) inc; self other left(2)(9)
    """,
    "stringizing": r"""
        #define text(a) #a
        #define expanded(a) text(a)
        #define all(...) #__VA_ARGS__
        #define N 4
        text(N) expanded(N) text(  a   +/**/b  ) text("q\n" '\'') text() all(a , b,c)
        expanded(x N(N)N) text(a
        b)
    """,
    "pasting": """
        #define glue(a, b) a ## b
        #define three(a, b, c) a ## b ## c
        #define late(a, b) glue(a, b)
        #define N 4
        #define intN wrong
        #define int4 right
        #define hashes # ## #
        #define named(a) a ## _end #a
        glue(int, N) late(int, N) glue(,) glue(a,) glue(,b) three(1,,3) three(,,) three(,2,3)
        glue(<, <=) glue(1, e) glue(a b, c d) glue(., 5) x hashes named(N)
    """,
    "variadic": """
        #define log(format, ...) printf(format, ## __VA_ARGS__)
        #define plain(...) f(0, __VA_ARGS__)
        #define gnu(first, rest...) g(rest, first)
        #define third(a, b, c, ...) c
        #define count(...) third(__VA_ARGS__, 2, 1)
        #define none() 7
        log("a") log("a", 1, (2, 3)) plain() plain(1, 2) gnu(1, 2, 3) count(x) count(x, y) none()
    """,
    "conditions": """
        #define A 2
        #define HAS_A defined(A)
        #if A * 3 == 6 && !defined B && HAS_A && unknown + 1 == 1
        a
        #elif 1 / 0
        b
        #endif
        #if -1 < 0u || (0 && 1 / 0) || (1 ? -1 : 0u) < 0 || -7 / 2 != -3 || -7 % 2 != -1
        c
        #elif 'a' == 97 && 1 << 40 > 0 && ~0 >> 1 == -1 && 0xffffffffffffffff > 0 && 010 == 8
        d
        #else
        e
        #endif
        #if 0
        it's not even "C
        #nonsense
        #if also ( skipped
        #else
        f
        #endif
        #else
        g
        #endif
        #undef A
        #ifndef A
        h
        #endif
        #if 0x80000000 > -1
        i
        #endif
    """,
    "lines": """
        #define LONG one \\
            two // a comment \\
            that goes on
        # /* nothing */
        LO\\
NG __LINE__ /* over
        lines */ __LINE__ "// kept /* too */" __COUNTER__ __COUNTER__
        #define HERE __LINE__
        #define pick(a, b) a b
        pick(1,
        #ifdef LONG
            2
        #endif
        )
        #line 500 "other.cl"
        HERE __FILE__
    """,
}


def ours(text, options="", filename="test.cl"):
    problems = Problems(Diagnostics())
    with problems.recovering():
        tokens = preprocess(text, filename, parse_options(options), problems)
    problems.raise_if_any()
    return [spelling(token.words) or token.text for token in tokens]


def gcc(text, *options):
    command = ["gcc", "-E", "-P", "-undef", "-w", "-xc", *options, "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        return None
    return [token.text for line in tokenize(done.stdout, "gcc") for token in line]


@pytest.mark.parametrize("name", CASES)
def test_equals_gcc(name):
    assert ours(CASES[name]) == gcc(CASES[name])


def random_macros(rng):
    def text(words, depth=0):
        pieces = []
        for _ in range(rng.randint(0, 3)):
            pieces.append(word := rng.choice(words))
            if word in "fg" and depth < 2 and rng.random() < 0.8:
                arguments = [text(words, depth + 1) for _ in range(1 + (word == "g"))]
                pieces.append(f"({', '.join(arguments)})")
        return " ".join(pieces)

    words = ["A", "B", "f", "g", "1", "+", "x"]
    return (
        f"#define A {text(words)}\n#define B {text(words)}\n"
        f"#define f(a) {text([*words, 'a', 'a', 'x ## a'])}\n"
        f"#define g(a, b) {text([*words, 'a', 'b', 'a ## b', 'b ## x'])}\n"
        f"{text(words)} ; A ; f(B) ; g(f, A) (1)\n"
    )


@pytest.mark.slow
def test_random_macros_equal_gcc():
    for seed in range(300):
        text = random_macros(Random(seed))
        try:
            got = ours(text)
        except CompileError:
            got = None
        assert got == gcc(text), text


def test_definitions_on_the_command_line():
    text, options = "A B F(2) E", ["-DA", "-DB=x y", "-DF(v)=v+v", "-DE="]
    assert ours(text, options) == gcc(text, *options)


def test_macros_expand_in_the_arguments_of_pragmas():
    text = """
        #define N 4
        #define unroll broken
        #define PRAGMA(text) _Pragma(#text)
        #pragma unroll N * 2
        PRAGMA(ii N) x _Pragma("ivdep safelen(N)")
        #pragma OPENCL EXTENSION cl_khr_fp64 : enable
    """
    assert ours(text) == [
        "unroll 4 * 2",
        "ii 4",
        "x",
        "ivdep safelen(4)",
        "OPENCL EXTENSION cl_khr_fp64 : enable",
    ]


def test_where_headers_are_looked_for(tmp_path):
    files = {
        "my source/same.h": "beside",
        "my headers/same.h": "on_the_path",
        "my headers/sub/outer.h": '#pragma once\n#include "inner.h"',
        "my headers/sub/inner.h": "inner",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    text = """
        #include "same.h"
        #include <same.h>
        #define OUTER "sub/outer.h"
        #include OUTER
        #include "sub\\outer.h"
    """
    options, filename = ["-I", str(tmp_path / "my headers")], str(tmp_path / "my source/k.cl")
    assert ours(text, options, filename) == ["beside", "on_the_path", "inner"]


CLEAN = """// Größe
#define SCALE(x) \\
    ((x) * 3)
kernel void scale(global int *data) { /* © */
    #pragma unroll 2
    for (int i = 0; i < 4; i++) data[i] = SCALE(data[i]);
}
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("mac-roman"),
        CLEAN.encode("latin-1") + b"\x1a",
        CLEAN.replace("\\", "\\ \t").rstrip().encode(),
        CLEAN.replace("    ", "\N{NO-BREAK SPACE}\f").encode(),
    ],
    ids=["windows", "mac", "dos", "blanks-after-backslash", "pasted-from-the-web"],
)
@pytest.mark.parametrize("included", [False, True])
def test_files_as_people_save_them(saved, included, tmp_path):
    (tmp_path / "saved.cl").write_bytes(saved)
    text = '#include "saved.cl"' if included else read_source(tmp_path / "saved.cl")
    module = module_of(text, filename=str(tmp_path / "test.cl"))
    assert dump(module) == dump(module_of(CLEAN))
    assert [store.span.line for store in nodes_of(module.kernels[0], Store)] == [6]


@pytest.mark.parametrize(("options", "taken"), [("-DA -DB", "a"), ("", "b"), ("-DB", "c")])
def test_elifdef_and_elifndef(options, taken):
    assert ours("#if 0\n#elifdef A\na\n#elifndef B\nb\n#else\nc\n#endif", options) == [taken]
