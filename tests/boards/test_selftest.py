"""`clhls selftest` on a simulated board, and what it says of a memory that is broken."""

from types import SimpleNamespace

import numpy as np
import pytest

import clhls
from clhls.boards import find_board
from clhls.cli import main
from clhls.runtime import selftest
from tests.boards.simulated import SimulatedBoard, needs_verilator


@pytest.mark.slow
@needs_verilator
def test_a_good_board_passes(tmp_path, monkeypatch, capsys):
    program, flashed = clhls.compile(selftest.SOURCE, target="ulx3s-25f"), []
    board = SimulatedBoard.from_design(program, find_board("ulx3s-25f"), tmp_path)
    build = SimpleNamespace(clock_mhz=100, bitstream="selftest.bit")
    monkeypatch.setattr("clhls.toolchain.build.build_board", lambda *_, **__: build)
    monkeypatch.setattr("clhls.toolchain.flash.flash", lambda path, *_, **__: flashed.append(path))
    with board.plugged_in() as line:
        assert main(["selftest", "--target=ulx3s-25f", f"--port={line.port}", "--bytes=1024"]) == 0
    said = capsys.readouterr().out
    assert "all 1,024 bytes of the memory keep" in said and said.endswith("the board works\n")
    assert [path.name for path in flashed] == ["selftest.bit"]


def test_the_flash_memory_is_not_overwritten_unasked(capsys):
    assert main(["selftest", "--target=icebreaker", "--port=none"]) == 1
    assert "give --persist" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("damage", "advice"),
    [
        (lambda x: x | np.uint32(0x80008), "only bits 3, 19 of a word fail"),
        (lambda x: np.tile(x[128:], 2), "first at byte 0x0\n.*addresses fall on each other"),
        (lambda x: np.where(np.arange(256) % 50 == 9, ~x, x), "5 of 256 .* 0x24\n.*scattered"),
    ],
)
def test_a_broken_memory_is_diagnosed(damage, advice):
    with clhls.compile(selftest.SOURCE).open("emulator") as device:
        launch = device.launch

        def damaging(kernel, words, *rest):
            if kernel == "compare":
                words.write(damage(words.read()))
            return launch(kernel, words, *rest)

        device.launch = damaging
        with pytest.raises(clhls.ToolchainError, match=advice):
            list(selftest.check_memory(device, 1024))
