"""Each file in diagnostics/ stands beside the messages that it gives.

After a change, `UPDATE_SNAPSHOTS=1 pytest tests/frontend` writes them again.
"""

import os
from pathlib import Path

import pytest

import clhls
from clhls.diagnostics import Diagnostics
from clhls.errors import CompileError
from tests.frontend.support import module_of

FOLDER = Path(__file__).parent / "diagnostics"


def error_of(source, options=""):
    with pytest.raises(CompileError) as raised:
        module_of(source, options)
    return str(raised.value)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.cl")), ids=lambda path: path.stem)
def test_messages(path, monkeypatch):
    monkeypatch.chdir(FOLDER)
    diagnostics, errors = Diagnostics(), []
    try:
        module_of(path.read_text("utf-8"), diagnostics=diagnostics, filename=path.name)
    except CompileError as error:
        errors.append(error)
    text = "".join(f"{message}\n" for message in [*errors, *diagnostics.messages])
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.with_suffix(".expect").write_text(text, "utf-8")
    assert text == path.with_suffix(".expect").read_text("utf-8")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "test.cl:1:1: error: the program has no kernel"),
        ("int x; /* open", "test.cl:1:8: error: this comment is never closed"),
        ("\n#ifdef A\n", "test.cl:2:2: error: this #ifdef has no #endif"),
        ("#define F(a) a\nF(1, 2)", "test.cl:2:1: error: macro 'F' takes 1 argument, not 2"),
        ("#define F(a) a\nF(1", "test.cl:2:1: error: the arguments of macro 'F' have no closing"),
        ("#define F(a) a ## +\nF(x)", "pasting 'x' and '+' does not give a token"),
        ("kernel void k() { int i;\n) }", "test.cl:2:1: error: expected a statement before ')'"),
        ("#include <absent.h>", "test.cl:1:10: error: cannot find the header 'absent.h'"),
        ("kernel void k() {}".encode("utf-16").decode(errors="replace"), "UTF-16"),
    ],
)
def test_errors_that_end_the_run(source, message):
    assert message in error_of(source)


def test_a_bad_definition_on_the_command_line():
    assert error_of("", "-D1=2").startswith("<command line>:1:9: error: expected the name")


def test_stops_after_twenty_errors():
    text = error_of("kernel void k() {\n" + "1 = 2;\n" * 100 + "}")
    assert text.count("error:") == 20
    assert text.endswith("stopped after 20 errors")


def test_a_long_line_is_shown_only_round_the_caret():
    _, line, caret = error_of(f"kernel void k() {{ {'1;' * 300} oops; {'1;' * 300} }}").split("\n")
    assert len(line) < 400
    assert line[caret.index("^") :].startswith("oops")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("#pragma pack(push, 1)", "'#pragma pack' is not supported"),
        ('_Pragma("pack(1)")', "'#pragma pack' is not supported"),
        ('#pragma push_macro("N")', "'#pragma push_macro' is not supported"),
        ("typedef int v4 __attribute__((vector_size(16)));", "'vector_size' is not supported"),
        ("typedef int byte __attribute__((__mode__(QI)));", "'mode' is not supported"),
        ("struct a { int x; }; struct b { struct a; int y; };", "expected the name of a member"),
    ],
)
def test_what_would_change_the_meaning_is_not_ignored(line, message):
    first = error_of(f"\n{line}\nkernel void k() {{}}").splitlines()[0]
    assert first.startswith("test.cl:2:") and message in first


def test_a_clock_for_one_kernel_is_reported_as_ignored(caplog):
    clhls.compile_source("__attribute__((scheduler_target_fmax_mhz(300))) kernel void k() {}")
    assert "is ignored: a program has one clock, which --clock sets" in caplog.text


def test_a_bit_chooses_a_bank_only_once():
    source = "kernel void k() { int a[16] __attribute__((bank_bits(1, 0, 1))); }"
    assert "'bank_bits' names a bit twice" in error_of(source)


@pytest.mark.parametrize("literal", ["(C){}", "(C[2]){c}[1]"])
def test_a_channel_cannot_be_made_by_a_literal(literal):
    source = f"typedef channel int C; C c; kernel void k() {{ write_channel_intel({literal}, 1); }}"
    assert "there are no literals of channels" in error_of(source)


def test_a_library_s_function_needs_a_result_for_its_output(tmp_path):
    (tmp_path / "f.cl").write_text("void f(uchar x) {}")
    (tmp_path / "f.v").write_text("")
    (tmp_path / "f.xml").write_text("""<RTL_SPEC><FUNCTION name="f" module="f">
        <IS_STALL_FREE value="yes"/><IS_FIXED_LATENCY value="yes"/><EXPECTED_LATENCY value="0"/>
        <INPUT port="x" width="8"/><OUTPUT port="y" width="8"/>
        <C_MODEL><FILE name="f.cl"/></C_MODEL><REQUIREMENTS><FILE name="f.v"/></REQUIREMENTS>
        </FUNCTION></RTL_SPEC>""")
    assert "must match the ports" in error_of(
        "kernel void k() { f(1); }", ["-l", tmp_path / "f.xml"]
    )
