import json

import pytest
from amaranth import Module, Signal
from amaranth.back import rtlil
from amaranth.lib.memory import Memory

from clhls.boards import find_target
from clhls.toolchain.implement import NETLIST, map_to_cells


@pytest.mark.slow
def test_a_table_that_leaves_a_block_ram_partly_empty_keeps_every_bit(tmp_path, rng):
    entries = rng.integers(0, 1 << 5, 1024).tolist()
    m, index, entry = Module(), Signal(10), Signal(5)
    m.submodules.rom = rom = Memory(shape=5, depth=1024, init=entries)
    port = rom.read_port()
    m.d.comb += port.addr.eq(index), entry.eq(port.data)
    design = rtlil.convert(m, ports=[index, entry])
    map_to_cells(design, {}, find_target("icebreaker"), tmp_path, lambda text: None)
    cells = json.loads((tmp_path / NETLIST).read_text())["modules"]["top"]["cells"].values()
    contents = (x for cell in cells for key, x in cell["parameters"].items() if "INIT_" in key)
    assert sum(each.count("1") for each in contents) == sum(x.bit_count() for x in entries)
