"""A VexRiscv in a LiteX SoC launches a kernel, under Verilator."""

import shutil
import subprocess
from pathlib import Path

import pytest
from litedram.modules import MT48LC16M16
from litedram.phy.model import SDRAMPHYModel
from litex.build.generic_platform import GenericPlatform, Pins
from litex.build.io import CRG
from litex.gen import LiteXModule
from litex.soc.integration.common import get_mem_data
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect.csr import CSRStorage

import clhls
from clhls.litex import add_program

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[2] / "examples"
GCC = "riscv64-unknown-elf-gcc"
BENCH = """
module bench;
    reg clk = 0;
    wire [31:0] verdict;
    always #5 clk = !clk;
    top soc(.clk(clk), .verdict(verdict));
    always @(posedge clk)
        if (verdict != 0 || $time > 5000000) begin $display("verdict %0d", verdict); $finish; end
endmodule
"""


class Verdict(LiteXModule):
    def __init__(self, pins):
        self.word = CSRStorage(32, name="word")
        self.comb += pins.eq(self.word.storage)


def make_soc(*, dram):
    platform = GenericPlatform("", [("clk", 0, Pins(1)), ("verdict", 0, Pins(32))], name="top")
    soc = SoCCore(
        platform,
        100e6,
        cpu_variant="lite",
        integrated_rom_size=0x2000,
        integrated_main_ram_size=0 if dram else 0x4000,
        with_uart=False,
    )
    soc.crg, soc.verdict = CRG(platform.request("clk")), Verdict(platform.request("verdict"))
    if dram:
        chip = MT48LC16M16(100e6, "1:1")
        soc.phy = SDRAMPHYModel(chip, data_width=32, clk_freq=100e6)
        soc.add_sdram(phy=soc.phy, module=chip, l2_cache_size=0)
    return soc


def firmware(soc, folder):
    registers = soc.csr.regions["vector_add"]
    names = [each.name for each in registers.obj]
    facts = {
        "BASE": soc.bus.regions["vector_add"].origin,
        "RAM": soc.bus.regions["main_ram"].origin,
        "STACK": f'"{soc.bus.regions["sram"].origin + 0x1000}"',
        "VERDICT": soc.csr.regions["verdict"].origin,
        "ENABLE": registers.origin + 4 * names.index("ev_enable"),
        "INTERRUPT": soc.irq.locs["vector_add"],
    }
    (folder / "rom.ld").write_text("SECTIONS { .text 0 : { *(.text.start) *(.text* .*data*) } }")
    flags = "-march=rv32im_zicsr -mabi=ilp32 -O2 -ffreestanding -nostdlib -I. -Trom.ld -orom.elf"
    source, defines = (
        Path(__file__).with_name("firmware.c"),
        (f"-D{k}={v}" for k, v in facts.items()),
    )
    subprocess.run([GCC, *flags.split(), *defines, source], cwd=folder, check=True)
    subprocess.run(
        [GCC.replace("gcc", "objcopy"), "-Obinary", "rom.elf", "rom"], cwd=folder, check=True
    )
    return get_mem_data(str(folder / "rom"), endianness="little")


@pytest.mark.skipif(
    not all(map(shutil.which, [GCC, "verilator"])), reason=f"needs {GCC}, Verilator"
)
@pytest.mark.parametrize(("dram", "most_cycles"), [(True, 2000), (False, 8000)])
def test_the_processor_launches_a_kernel_and_hears_its_interrupt(
    dram, most_cycles, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    soc = make_soc(dram=dram)
    add_program(soc, clhls.compile(EXAMPLES / "vector_add.cl", bus_width=32), folder=tmp_path)
    soc.finalize()
    soc.init_rom("rom", firmware(soc, tmp_path))
    soc.platform.finalize(fragment := soc.get_fragment())
    soc.platform.get_verilog(fragment, name="top").write("top.v")
    Path("bench.v").write_text(BENCH)
    sources = [path for path, *_ in soc.platform.sources]
    flags = "--binary -Wno-fatal -Wno-lint -Wno-style --top-module bench -MAKEFLAGS OPT_FAST=-O0"
    subprocess.run(["verilator", *flags.split(), "bench.v", "top.v", *sources], check=True)
    said = subprocess.run(["obj_dir/Vbench"], check=True, capture_output=True, text=True).stdout
    assert 3 * 256 < int(said.split("verdict ")[1].split()[0]) < most_cycles


def test_streams_are_litex_streams_and_a_wrong_width_is_refused(tmp_path):
    soc = make_soc(dram=True)
    kernels = add_program(soc, clhls.compile(EXAMPLES / "envelope.cl"), folder=tmp_path)
    assert {name: len(end.data) for name, end in kernels.streams.items()} == {
        "audio": 16,
        "level": 16,
    }
    with pytest.raises(clhls.Error, match="compile with bus_width=32, not 256"):
        add_program(soc, clhls.compile(EXAMPLES / "vector_add.cl"), folder=tmp_path)
    with pytest.raises(clhls.Error, match="compile it for 'generic'"):
        add_program(soc, clhls.compile(EXAMPLES / "vector_add.cl", target="ulx3s-25f"))
