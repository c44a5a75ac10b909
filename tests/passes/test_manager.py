"""The options for work on the compiler, and the ids of loops."""

from dataclasses import replace

import pytest

import clhls
from clhls.boards import find_target
from clhls.diagnostics import Diagnostics
from clhls.ir.kernel import Kernel
from clhls.options import Options
from clhls.passes.manager import Context, Pass, run_on_kernel, steady
from tests.harness import build
from tests.passes.stages import kernel, loops, run_passes, structure, translate

COPY = kernel("for (int i = 0; i < n; i++) out[i] = in[i];")


def test_print_after_shows_the_ir_of_the_passes_that_it_names(capsys):
    build(COPY, "--print-after front-end --print-after=record-dependences")
    before, after = capsys.readouterr().err.split("; after record-dependences\n")
    assert before.startswith("; after front-end\ntask k(")
    assert "strides" in after and "strides" not in before


def test_an_unknown_pass_is_refused():
    with pytest.raises(clhls.CompileError, match="no pass 'simplfy'; did you mean 'simplify'"):
        build(COPY, "--print-after simplfy")


def test_print_plan_and_time_passes(capsys):
    build(COPY, "--print-plan --time-passes")
    said = capsys.readouterr().err
    assert "loop at kernel.cl:1: stream, II=1" in said
    assert " simplify\n" in said and " in all\n" in said


def test_they_leave_the_design_as_it_is():
    plain, watched = (clhls.compile_source(COPY, each) for each in ("", "--verify-each"))
    assert plain.report() == watched.report()


def test_verify_each_names_the_pass_that_broke_the_ir():
    doubling = Pass("double", lambda code, _: replace(code, body=code.body * 2))
    with pytest.raises(AssertionError, match=r"after the pass 'double'.*stands in two places"):
        run_passes(translate(COPY), [doubling])


def test_copies_of_a_loop_keep_its_id():
    nest = "UNROLL for (int j = 0; j < 2; j++) for (int i = 0; i < n; i++) out[i] += in[j];"
    code = structure(translate(kernel(f"{nest} while (in[n]) n++; out[0] = n;")))
    assert [loop.hints.id for loop in loops(code)] == [2, 2, 3]


def test_a_second_version_of_a_kernel_shares_the_steady_passes():
    runs = []
    options, target = Options(), find_target("generic")
    context = Context(options, target, target.free, Diagnostics())
    steps = [
        steady("steady", lambda k, c: runs.append("steady") or replace(k)),
        Pass("by-level", lambda k, c: runs.append("by-level") or k),
    ]
    source = Kernel("k", "task", (), [])
    first, second = (run_on_kernel(steps, source, context) for _ in range(2))
    assert first is second
    assert runs == ["steady", "by-level", "by-level"]
