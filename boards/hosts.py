"""What the two kinds of host link share: the shell round the kernels, and the way to a DRAM."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, ClockSignal, DomainRenamer, Elaboratable, Module, Signal
from amaranth.lib import wiring

from clhls.boards.board import Board
from clhls.boards.clocking import LINK, Output, Pll
from clhls.rtl_templates.board.dram_events import DramEvents
from clhls.rtl_templates.board.link_shell import Shell
from clhls.rtl_templates.board.ram_crossing import RamCrossing
from clhls.rtl_templates.board.ram_port import HostPriority
from clhls.rtl_templates.board.sdram_chip import SdramChip
from clhls.rtl_templates.board.word_bus import WordCrossing
from clhls.rtl_templates.stream.parts import fires

in_link_domain = DomainRenamer(LINK)


class Host(Elaboratable):
    """The design with its memory and its link, between the domains "sync" and `LINK`."""

    def __init__(self, board: Board, design: Any, link_mhz: float) -> None:
        self._board, self._target, self._design, self._mhz = board, board.target, design, link_mhz
        self._ram_bits = self._target.address_bits, self._target.bus_width
        self.locked = Signal()
        """The PLLs are."""
        self.steady = self.locked
        """The link's clock is."""

    def clocks(self, m: Module, pll: Pll) -> list[Output]:
        """What it needs of an ECP5's second PLL. `m` gets any further domain."""
        return [Output("CLKOS2", ClockSignal(LINK), pll.output_divider)]

    def _shell(self, m: Module) -> tuple[Shell, WordCrossing]:
        address_bits, data_bits = self._ram_bits
        shell = Shell(self._design, memory_address_bits=address_bits, data_bits=data_bits)
        crossing = WordCrossing(shell.address_bits, LINK)
        m.submodules.shell, m.submodules.word_crossing = shell, crossing
        return shell, crossing

    def _share_dram(self, m: Module, shell: Shell, host: Any, port: Any) -> None:
        """`host` is the link's port and `port` the controller's, both in `LINK`."""
        chip = self._target.memory
        assert isinstance(chip, SdramChip)
        crossing = RamCrossing(*self._ram_bits, depth=chip.in_flight, domain=LINK)
        priority = HostPriority(*self._ram_bits)
        m.submodules.ram_crossing, m.submodules.priority = crossing, in_link_domain(priority)
        wiring.connect(m, shell.ram, crossing.near)
        wiring.connect(m, crossing.far, priority.kernels)
        wiring.connect(m, host, priority.host)
        wiring.connect(m, priority.ram, port)
        m.d.comb += shell.answered.eq(crossing.idle)
        if self._design.memory_events:
            m.submodules.events = events = DramEvents(chip, self._mhz, LINK)
            command = shell.ram.command
            m.d.comb += [events.access.eq(fires(command)), events.write.eq(command.p.tag.write)]
            m.d.comb += [
                events.address.eq(command.p.address),
                events.waiting.eq(port.command.valid),
            ]
            m.d.comb += Cat(self._design.memory_events.values()).eq(events.events)
