"""The Yosys that writes Verilog, and its machine code in the cache."""

import pytest

import clhls
from clhls.toolchain import verilog_writer
from clhls.toolchain.verilog_writer import write_verilog

WIRE = "module \\m\n wire input 1 \\a\n wire output 2 \\b\n connect \\b \\a\nend\n"


def test_a_failure_gives_its_cause_and_leaves_yosys_usable():
    with pytest.raises(clhls.ToolchainError, match=r"failed to write Verilog: .*ERROR"):
        write_verilog("nonsense\n")
    assert "assign b = a;" in write_verilog(WIRE)


@pytest.mark.slow
def test_a_cache_that_is_damaged_or_cannot_be_made_is_done_without(tmp_path, monkeypatch):
    monkeypatch.setattr(verilog_writer, "_load", verilog_writer._load.__wrapped__)
    monkeypatch.setenv("CLHLS_CACHE_DIR", str(tmp_path))
    expected = write_verilog(WIRE)
    (code,) = tmp_path.glob("yosys/*/*")
    code.unlink()
    code.write_bytes(b"damaged")
    assert write_verilog(WIRE) == expected
    monkeypatch.setenv("CLHLS_CACHE_DIR", str(code / "below a file"))
    assert write_verilog(WIRE) == expected
