"""Saved programs: `clhls.load`, and the bytes that the OpenCL driver hands out."""

import io
import json
import zipfile

import numpy as np
import pytest

import clhls
from clhls import compiled
from clhls.boards import built_in_boards
from clhls.program import Program, from_bytes, resolve

SOURCE = """#include "step.h"
__kernel void k(__global float *a) {
    float sum = 0;
    #pragma unroll 2
    for (int i = 0; i < 8; i++) sum += a[i] * STEP * SCALE;
    a[0] = sum;
}"""


def translate(text, options=None, target="generic", filename="kernel.cl"):
    """A program whose hardware is yet to be planned."""
    parsed, device = resolve(options, target, None, None)
    return Program(compiled.Compiled.from_text(text, str(filename), parsed, device))


@pytest.fixture
def program(tmp_path):
    (tmp_path / "step.h").write_text("#define STEP 3\n")
    options = "-DSCALE=0.1f -cl-denorms-are-zero --limit dsps=50% --clock 50"
    program = translate(SOURCE, options, "ulx3s-25f", filename=tmp_path / "k.cl")
    (tmp_path / "step.h").unlink()
    return program


def result(program, backend):
    a = np.linspace(1, 1e4, 8, dtype=np.float32)
    program.run("k", a, backend=backend)
    return a[0]


def test_saving_loading_and_emulating_plan_nothing(program, monkeypatch):
    monkeypatch.delattr(compiled, "compile_module")
    loaded = from_bytes(program.to_bytes())
    assert loaded.manifest == program.manifest
    assert loaded.to_bytes() == program.to_bytes()
    assert result(loaded, "emulator") == pytest.approx(0.3 * 4 * 10001)


def test_hardware_is_planned_when_it_is_asked_for(program):
    loaded = from_bytes(program.to_bytes())
    assert result(loaded, "amaranth") == result(program, "emulator")
    assert loaded.report() == program.report()


def test_an_error_of_planning_waits_for_hardware():
    source = """__kernel void k(__global float *a, int n) {
        #pragma ii 1
        for (int i = 0; i < n; i++) a[0] /= i;
    }"""
    program = translate(source)
    for hardware in program.verilog, lambda: clhls.compile_source(source):
        with pytest.raises(clhls.CompileError, match="II"):
            hardware()


def test_warnings_are_kept_or_raised():
    source = "#warning look\n__kernel void k() {}"
    assert "look" in translate(source).warnings[0]
    assert translate(source, "-w").warnings == ()
    with pytest.raises(clhls.CompileError, match="look"):
        clhls.compile_source(source, "-Werror")


def test_a_folder_loads_with_no_source_and_no_board_file(tmp_path):
    board, source = tmp_path / "my board.py", tmp_path / "é.cl"
    board.write_text(
        "from dataclasses import replace\nfrom clhls.boards.ulx3s import BOARDS\n"
        "from clhls.boards.board import SdramChip\n"
        "memory = SdramChip(row_bits=12, column_bits=8, rp_ns=40)\n"
        "BOARD = replace(BOARDS[0], name='mine', memory=memory)\n"
    )
    source.write_text("__kernel void k(__global float *a) { a[0] = a[7] + 1; }")
    made = clhls.compile(source, target=board)
    made.save(tmp_path / "out")
    board.unlink(), source.unlink()
    loaded = clhls.load(tmp_path / "out")
    assert loaded.manifest == made.manifest == clhls.load(tmp_path / "out/program.clhls").manifest
    assert loaded.compilation.plan.target == made.compilation.plan.target
    assert result(loaded, "amaranth") == 10001


@pytest.mark.parametrize("target", ["generic", "generic-8", *built_in_boards()])
def test_every_target_keeps_its_design_id(target):
    made = translate("__kernel void k() {}", "--clock 20.5", target)
    assert from_bytes(made.to_bytes()).manifest == made.manifest


def edited(program, name, edit):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(program.to_bytes())) as old:
        parts = {part: json.loads(old.read(part)) for part in old.namelist()}
    edit(parts[name])
    with zipfile.ZipFile(buffer, "w") as new:
        for part, data in parts.items():
            new.writestr(part, json.dumps(data))
    return buffer.getvalue()


def test_a_board_is_asked_for_the_id_that_was_saved(program, monkeypatch):
    loaded = from_bytes(edited(program, "manifest.json", lambda x: x.update(design_id=7)))
    asked = []

    def refuse(manifest, *rest):
        asked.append(manifest.design_id)
        raise clhls.ToolchainError("no board")

    monkeypatch.setattr("clhls.runtime.board.open_board", refuse)
    with pytest.raises(clhls.ToolchainError, match="no board"):
        result(loaded, "board")
    assert asked == [7]


@pytest.mark.parametrize(
    ("part", "edit", "message"),
    [
        ("clhls.json", lambda x: x.update(format=2), "has format 2, and this clhls reads 1"),
        ("source.json", lambda x: x.pop("tokens"), "damaged, in source.json: .*tokens"),
        ("source.json", lambda x: x["places"]["spans"].clear(), "damaged, in source.json"),
        ("source.json", lambda x: x["target"].update(clock_mhz=0), "out of range"),
        ("source.json", lambda x: x["target"]["part"].update(device="z"), "not z"),
        ("manifest.json", lambda x: x.pop("kernels"), "manifest is damaged"),
    ],
)
def test_bad_contents_are_named(program, part, edit, message):
    with pytest.raises(clhls.ToolchainError, match=message):
        from_bytes(edited(program, part, edit))


def test_what_is_no_saved_program_is_named(program, tmp_path):
    with pytest.raises(clhls.ToolchainError, match="is not a program that clhls saved"):
        from_bytes(b"\x7fELF")
    with pytest.raises(clhls.ToolchainError, match="damaged"):
        from_bytes(program.to_bytes()[:-40])
    with pytest.raises(clhls.ToolchainError, match="cannot read"):
        clhls.load(tmp_path)
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(clhls.ToolchainError, match="the first release did not write"):
        clhls.load(tmp_path)
