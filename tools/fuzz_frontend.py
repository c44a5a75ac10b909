"""Feeds broken programs to the front end alone. It must give valid IR or a `CompileError`.

Even seeds mutate the project's kernels. Odd seeds write an expression that parses but pays no
attention to types, which reaches the checks and the built-in functions that mutation rarely does.
"""

from __future__ import annotations

import argparse
import re
import sys
import traceback
from functools import cache
from pathlib import Path
from random import Random

from clhls.diagnostics import Diagnostics
from clhls.errors import CompileError
from clhls.frontend import translate
from clhls.frontend.dialect import Dialect
from clhls.frontend.library import catalogue
from clhls.ir.verifier import verify
from clhls.options import Options
from tools.fuzz.mutants import directly_written, mutant
from tools.fuzz.pieces import render

_OPTIONS = Options(include_dirs=(str(Path(__file__).parents[1] / "tests/frontend/kernels"),))
_LONGEST_ORIGINAL = 3_500

_PREAMBLE = """
typedef int __attribute__((__ap_int(7))) int7_t;
typedef struct { int a; float b[2]; int *p; } S;
typedef union { int a; char c[3]; } U;
channel int one, two[2];
constant int table[3] = {1, 2, 3};
enum { A, B };
int same(int v) { return v; }
void nothing(void) {}
kernel void k(global int *g, global float4 *gv, local uint *l, constant float *c, global half *h,
              global void *gp, global struct T *gt, read_only pipe int r, write_only pipe int w,
              int i, long j, float f, double d, int4 v, uint4 u, float3 x, float4 y, U both) {
    S s = {0};
    int a[4] = {0}, m[2][2], *p = a;
    int7_t n = i;
    bool b = i;
"""
_OPERANDS = """
    g gv l c h gp gt r w i j f d v u x y both s a m p n b one two two[i] table A 0 1 2u 1.5f "s"
    "%d" "%v4f%s" NULL &i &f &s &x &b &v s.p s.b both.c v.xy x.hi same(i) nothing() *g *gv *h *gp
    *gt gv[1].x (uchar2)(i) (char)i
"""
_TYPES = (
    "int,float,int4,float3,S,U,void,bool,half,long,int *,int7_t,uchar2,double,global int *,"
    "global void *,int[2],struct T,channel int,constant char *,int (*)[2]"
)
_INFIX = "+ - * / % << >> < == && || & | ^ , = += -= *= <<= &= /="
_PREFIX = "- ! ~ * & ++ -- + sizeof vec_step"
_SUFFIX = ".x .a ->a .b .s01 .odd ++ ->p .c"

# In a form, @ is an expression and $ a type.
_FORMS = ("($)@", "($){@, @}", "($)(@, @)", "($){{@}, @}", "($){.a = @, [1] = @}", "@ ? @ : @")
_STATEMENTS = (
    *["@;"] * 4,
    *("if (@) *g = 1;", "*g = @;", "while (@) i++;", "switch (@) { case 1: *g = 2; }"),
    *(
        "$ z = @;",
        "const $ z = {@};",
        "int z[@];",
        "constant int z = @;",
        "__typeof__(@) z; z = z;",
    ),
    "\n#pragma ivdep array(@)\nfor (; i; i--) *g = 1;",
)


@cache
def _functions(pattern: str) -> list[str]:
    return [name for name in catalogue.names(Dialect.OPENCL_1) if re.match(pattern, name)]


def _filled(rng: Random, form: str, depth: int) -> str:
    def fill(hole: re.Match[str]) -> str:
        return rng.choice(_TYPES.split(",")) if hole[0] == "$" else _expression(rng, depth)

    return re.sub("[@$]", fill, form)


def _expression(rng: Random, depth: int) -> str:
    if depth == 0:
        return rng.choice(_OPERANDS.split())
    # Most names are members of a few large families, which would crowd out the rest.
    family = rng.choice(["convert_|as_", "vload|vstore", *["(?!convert_|as_|vload|vstore)"] * 8])
    function = rng.choice(_functions(family))
    arguments = ", ".join("@" * rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 4]))
    forms = [
        *[f"@ {rng.choice(_INFIX.split())} @"] * 3,
        *[f"{function}({arguments})"] * 3,
        f"{rng.choice(_PREFIX.split())} @",
        f"@{rng.choice([*_SUFFIX.split(), '[@]', '[@]'])}",
        *[rng.choice(_FORMS)] * 2,
    ]
    return f"({_filled(rng, rng.choice(forms), rng.randrange(depth))})"


def source(seed: int) -> str:
    rng = Random(seed)
    if seed % 2:
        return (
            f"{_PREAMBLE}    {_filled(rng, rng.choice(_STATEMENTS), rng.choice([1, 1, 2]))}\n}}\n"
        )
    originals = [text for text in directly_written() if len(text) <= _LONGEST_ORIGINAL]
    return render(mutant(rng, originals).source)


def translates(text: str) -> bool:
    """False if the program is refused, as it must be, with a place in the source."""
    try:
        module = translate(text, "fuzz.cl", _OPTIONS, Diagnostics())
    except CompileError as error:
        assert re.match(r".+:\d+:\d+: error: ", str(error)), error
        return False
    for kernel in module.kernels:
        verify(kernel)
    return True


def main() -> int:
    parser = argparse.ArgumentParser("python -m tools.fuzz_frontend", description=__doc__)
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=20_000)
    args = parser.parse_args()
    accepted = failures = 0
    for seed in range(args.start, args.start + args.count):
        text = source(seed)
        try:
            accepted += translates(text)
        except Exception:
            failures += 1
            print(f"seed {seed}:\n{text}\n{traceback.format_exc(limit=-4)}", flush=True)
    print(f"{args.count} programs: {accepted} translated, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
