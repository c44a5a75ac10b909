"""The `board` back end: a flashed board on a serial port or on Ethernet."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from clhls.errors import Deadlock, KernelFault, LaunchError, Timeout, ToolchainError
from clhls.manifest import Manifest
from clhls.probes import COUNT_BITS, SIGNATURE, ProbeTable
from clhls.rtl_templates.board import link as serial_format
from clhls.rtl_templates.board import packet_format
from clhls.rtl_templates.board.ram_port import WORD_BYTES
from clhls.rtl_templates.board.word_bus import Space
from clhls.runtime.board_pipes import Pipe
from clhls.runtime.board_probes import BoardProbes
from clhls.runtime.engine import Request, Result
from clhls.runtime.levelling import ready_dram
from clhls.runtime.link import BoardLink
from clhls.runtime.packet_link import PacketLink
from clhls.runtime.registers import RegisterEngine
from clhls.runtime.serial_link import SerialLink
from clhls.runtime.settings import Settings

_POLL_SECONDS = 0.001

Summary = Callable[[str, Sequence[int]], dict[str, Any]]
"""Makes a profile from a launched kernel's name and what each counter counted while it ran."""


def open_board(
    manifest: Manifest,
    settings: Settings,
    probes: Callable[[], ProbeTable],
    summarise: Summary | None = None,
) -> BoardEngine:
    """Checks which design the board holds, and resets it. `probes` is called if it has any."""
    link = _open_link(manifest, settings.port)
    try:
        if (found := link.read_register(manifest.registers["id"])) != manifest.design_id:
            raise ToolchainError(
                f"the board on {settings.port} holds design {found:08x}, but this program is "
                f"{manifest.design_id:08x}; build and flash it, with the same options and target"
            )
        signature = manifest.may_have_probes and link.read_word(Space.PROBES, SIGNATURE)
        if (table := probes() if signature else ProbeTable()).signature != signature:
            raise ToolchainError(
                f"another release of clhls built the design on {settings.port}; build and flash it "
                "again, or open it with clhls.connect and the folder that it was flashed from"
            )
        link.reset()
        if isinstance(link, PacketLink):
            ready_dram(link)
    except BaseException:
        link.close()
        raise
    return BoardEngine(manifest, link, settings.max_cycles, table, summarise)


def _open_link(manifest: Manifest, port: str | None) -> BoardLink:
    if manifest.baud is None:
        raise LaunchError(
            f"the program was compiled for '{manifest.target}', which is no board; "
            "give clhls.compile the target that the bitstream was built for"
        )
    if not manifest.needs_host:
        raise LaunchError("the design has only autorun kernels and pins, so it has no host link")
    match manifest.link_format, port:
        case serial_format.FORMAT, None:
            raise LaunchError("the board back end needs a serial port, such as port='/dev/ttyUSB0'")
        case packet_format.FORMAT, None:
            raise LaunchError("the board back end needs an address, such as port='192.168.1.50'")
        case serial_format.FORMAT, str():
            return SerialLink(port, manifest.baud)
        case packet_format.FORMAT, _:
            return PacketLink(str(port))
    raise ToolchainError(f"the board's link has format {manifest.link_format}; upgrade clhls")


class BoardEngine(RegisterEngine):
    def __init__(
        self,
        manifest: Manifest,
        link: BoardLink,
        max_cycles: int | None,
        table: ProbeTable,
        summarise: Summary | None,
    ) -> None:
        super().__init__(manifest, link)
        self._board, self._max_cycles, self._summarise = link, max_cycles, summarise
        self._pipes = {
            info.name: Pipe(link, number, info.size_bytes, sending=info.direction == "in")
            for number, info in enumerate(manifest.host_streams)
        }
        self._probes = BoardProbes(link, table, len(self._pipes))
        self._counts_at_start: dict[str, list[int]] = {}

    def start(self, request: Request) -> None:
        super().start(request)
        self._probes.set_limits(request)
        if self._summarise:
            self._counts_at_start[request.kernel] = self._probes.counts()
        self.dispatch()

    def advance(self, awaited: tuple[str, int] | None = None) -> dict[str, Result]:
        try:
            return self._wait(awaited)
        except (Deadlock, KernelFault, Timeout, KeyboardInterrupt) as error:
            for waiter in self._probes.waiters() if isinstance(error, KeyboardInterrupt) else ():
                error.add_note(waiter)
            self._board.reset()
            self.forget()
            raise

    def step(self) -> dict[str, Result] | None:
        finished, moved, is_stuck = self._look()
        if not finished and not moved:
            time.sleep(_POLL_SECONDS)
        return None if is_stuck else finished

    def send(self, stream: str, elements: Sequence[int]) -> None:
        self._pipe(stream).elements += elements
        self._pipes[stream].move()

    def collect(self, stream: str) -> list[int]:
        pipe = self._pipe(stream)
        elements, pipe.elements = pipe.elements, []
        return elements

    def close(self) -> None:
        if self.running:
            with suppress(ToolchainError):
                self._board.reset()
        self._board.close()

    def _pipe(self, stream: str) -> Pipe:
        if stream not in self._pipes:
            raise LaunchError(f"stream '{stream}' is joined to pins, so the host cannot reach it")
        return self._pipes[stream]

    def _look(self) -> tuple[dict[str, Result], bool, bool]:
        """The kernels that have finished, whether a stream moved, and whether nothing ever will."""
        # What had stopped before the host looked stays so unless the host moves it, or a pin does.
        has_pins = len(self._pipes) < len(self.manifest.streams)
        is_stuck, running = not has_pins and self._probes.is_stuck(), dict(self.running)
        finished = self.poll() if running else {}
        printed, moved = self._probes.print(), sum(pipe.move() for pipe in self._pipes.values()) > 0
        if fault := self._probes.fault(running):
            raise fault
        finished = {name: self._profiled(name, result) for name, result in finished.items()}
        return finished, moved, is_stuck and not (finished or moved or printed)

    def _profiled(self, kernel: str, result: Result) -> Result:
        if not self._summarise:
            return result
        pairs = zip(self._probes.counts(), self._counts_at_start.pop(kernel), strict=True)
        counts = [(after - before) % (1 << COUNT_BITS) for after, before in pairs]
        return replace(result, profile=self._summarise(kernel, counts))

    def _wait(self, awaited: tuple[str, int] | None) -> dict[str, Result]:
        began = time.monotonic()
        autorun = any(kernel.kind == "autorun" for kernel in self.manifest.kernels)
        while True:
            # The time is taken first, so that a slow link cannot time out a kernel that is done.
            cycles = (time.monotonic() - began) * self.manifest.clock_mhz * 1e6
            finished, moved, is_stuck = self._look()
            if finished or (awaited and len(self._pipe(awaited[0]).elements) >= awaited[1]):
                return finished
            if moved:
                began = time.monotonic()
            elif awaited and not self.running and not autorun:
                raise Deadlock(f"the host waits for stream '{awaited[0]}', but no kernel runs")
            elif is_stuck:
                raise Deadlock("\n  ".join(["no kernel can move", *self._probes.waiters()]))
            elif self._max_cycles is not None and self._outlasted(self._max_cycles, cycles):
                names = ", ".join(f"'{name}'" for name in self.running) or "the autorun kernels"
                ran = f"{names} still ran after {self._max_cycles:,} cycles, so the board was reset"
                hint = "a simulator can tell which loop holds it"
                raise Timeout("\n  ".join([ran, *(self._probes.waiters() or [hint])]))
            else:
                time.sleep(_POLL_SECONDS)

    def _outlasted(self, max_cycles: int, waited_cycles: float) -> bool:
        """The host's clock gives the wait. The board's own counts confirm it, if it has any."""
        counters = (self.manifest.kernel(name).registers["cycles"] for name in self.running)
        return waited_cycles > max_cycles and all(
            self._board.read_register(at + WORD_BYTES) << 32 | self._board.read_register(at)
            > max_cycles
            for at in counters
        )
