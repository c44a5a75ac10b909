"""Checks a whole translation unit."""

from __future__ import annotations

from pycparser import c_ast

from clhls.errors import CompileError
from clhls.frontend import tree
from clhls.frontend.check import declarations, functions, pragmas
from clhls.frontend.check.context import Context
from clhls.frontend.dialect import Dialect
from clhls.frontend.problems import Problems
from clhls.frontend.types import DOUBLE, FLOAT
from clhls.ir.opcodes import FloatMode
from clhls.options import Options


def float_mode(options: Options) -> FloatMode:
    return FloatMode(
        reassociate=options.reassociate,
        flush_denormals=options.flush_denormals,
        finite_only=options.finite_only,
    )


def check_program(
    items: list[c_ast.Node], skipped_names: set[str], options: Options, problems: Problems
) -> tree.Program:
    literal_type = FLOAT if options.single_precision_constant else DOUBLE
    cx = Context(problems, Dialect.of(options), float_mode(options), literal_type, skipped_names)
    cx.tops = options.tops
    cx.defined = {item.decl.name for item in items if isinstance(item, c_ast.FuncDef)}
    for item in items:
        if isinstance(item, c_ast.FuncDef):
            with cx.declaring(item.decl.name):
                functions.define(cx, item)
        elif isinstance(item, c_ast.Pragma):
            with problems.recovering():
                pragmas.apply(cx, item, pending := pragmas.LoopPragmas())
                pending.drop(cx)
        else:
            declarations.check(cx, item)
    for described in (x for library in options.libraries for x in library.functions):
        if described.name not in cx.defined:
            raise CompileError(f"error: no C model of the library defines '{described.name}'")
        if described.name in cx.functions:
            cx.functions[described.name].library = described
    functions.finish(cx)
    return cx.program
