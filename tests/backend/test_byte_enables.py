"""A RAM with byte enables, in each of its two forms."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

import clhls
from clhls.backend.byte_enables import QUARTUS
from clhls.toolchain.flows import YOSYS
from tests.backend.icarus import needs_icarus, run_verilog
from tests.harness import Call

pytestmark = pytest.mark.slow

SOURCE = """
kernel void patch(global uint *words, global const uchar *places, int n) {
    local union { uchar bytes[1024]; uint words[256]; } u;
    for (int i = 0; i < 256; i++) u.words[i] = words[i];
    for (int i = 0; i < n; i++) u.bytes[3 * places[i]] = i;
    for (int i = 0; i < 256; i++) words[i] = u.words[i];
}"""


@pytest.fixture(scope="module")
def program():
    return clhls.compile_source(SOURCE, bus_width=32)


@needs_icarus
@pytest.mark.parametrize("prefix", ["", f"`define {QUARTUS}\n"], ids=["one array", "lanes"])
def test_a_byte_is_written_alone(program, prefix, tmp_path, rng):
    words, places = rng.integers(0, 2**32, 256, np.uint32), rng.permutation(256)[:40]
    expected = words.copy()
    expected.view(np.uint8)[3 * places] = np.arange(40)
    text = SimpleNamespace(verilog=lambda: prefix + program.verilog(), manifest=program.manifest)
    call = Call("patch", words, places.astype(np.uint8), np.int32(40))
    np.testing.assert_array_equal(run_verilog(text, tmp_path, call)[0][0], expected)


@pytest.mark.parametrize(("flag", "blocks"), [("", 1), (f"-D{QUARTUS}", 4)])
def test_yosys_finds_the_rams_of_each_form(program, flag, blocks, tmp_path):
    (tmp_path / "design.v").write_text(program.verilog())
    script = f"read_verilog {flag} design.v; synth -flatten -auto-top -run :fine"
    script += "; select -count t:$mem_v2 r:SIZE=256 %i r:WR_PORTS=1 %i r:RD_CLK_ENABLE=1'1 %i"
    YOSYS.run(["-p", script], tmp_path / "log", "")
    assert re.findall(r"^(\d+) objects", (tmp_path / "log").read_text(), re.M) == [str(blocks)]
