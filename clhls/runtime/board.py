"""The `board` back end: a flashed board on a serial port."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress

from clhls.errors import Deadlock, LaunchError, Timeout, ToolchainError
from clhls.manifest import Manifest, StreamInfo
from clhls.rtl_templates.board.link import Space
from clhls.rtl_templates.board.link_pipes import RingShape
from clhls.rtl_templates.board.link_shell import count_address, ring_address
from clhls.rtl_templates.board.ram_port import WORD_BYTES
from clhls.runtime.board_link import SerialLink
from clhls.runtime.engine import Request, Result, Settings
from clhls.runtime.registers import RegisterEngine

_POLL_SECONDS = 0.001


def open_board(manifest: Manifest, settings: Settings) -> BoardEngine:
    """Checks which design the board holds, and resets it."""
    if manifest.baud is None:
        raise LaunchError(
            f"the program was compiled for '{manifest.target}', which is no board; "
            "give clhls.compile the target that the bitstream was built for"
        )
    if not manifest.needs_host:
        raise LaunchError("the design has only autorun kernels and pins, so it has no host link")
    if settings.port is None:
        raise LaunchError("the board back end needs a serial port, such as port='/dev/ttyUSB0'")
    link = SerialLink(settings.port, manifest.baud)
    try:
        if (found := link.read_register(manifest.registers["id"])) != manifest.design_id:
            raise ToolchainError(
                f"the board on {settings.port} holds design {found:08x}, but this program is "
                f"{manifest.design_id:08x}; build and flash it, with the same options and target"
            )
        link.reset()
    except BaseException:
        link.close()
        raise
    return BoardEngine(manifest, link, settings.max_cycles)


class _Pipe:
    """The host's end of a ring on the board."""

    def __init__(self, link: SerialLink, number: int, info: StreamInfo) -> None:
        self.elements: list[int] = []
        """Those that wait to be sent, or to be collected."""
        self._link, self._number, self._info = link, number, info
        self._shape = RingShape(info.size_bytes)
        self._count = 0

    def move(self) -> bool:
        """Moves as many elements as one transfer can; says whether that was any."""
        sending = self._info.direction == "in"
        if sending and not self.elements:
            return False
        link, depth = self._link, self._shape.depth
        stride = WORD_BYTES * self._shape.stride_words
        theirs = link.read_word(Space.SHELL, count_address(self._number))
        possible = (theirs - self._count + (depth if sending else 0)) % (2 * depth)
        count = min(possible, depth - self._count % depth)
        if count == 0:
            return False
        address = ring_address(self._number) + stride * (self._count % depth)
        if sending:
            batch, self.elements = self.elements[:count], self.elements[count:]
            link.write(Space.SHELL, address, b"".join(n.to_bytes(stride, "little") for n in batch))
            count = len(batch)
        else:
            data, size = link.read(Space.SHELL, address, stride * count), self._info.size_bytes
            starts = range(0, len(data), stride)
            self.elements += [int.from_bytes(data[k : k + size], "little") for k in starts]
        self._count = (self._count + count) % (2 * depth)
        link.set_words([(Space.SHELL, count_address(self._number), self._count)])
        return True


class BoardEngine(RegisterEngine):
    """Nothing watches a board's kernels, so a stuck one shows only as a `Timeout`."""

    def __init__(self, manifest: Manifest, link: SerialLink, max_cycles: int | None) -> None:
        super().__init__(manifest, link)
        self._serial, self._max_cycles = link, max_cycles
        self._pipes = {
            info.name: _Pipe(link, number, info)
            for number, info in enumerate(manifest.host_streams)
        }

    def start(self, request: Request) -> None:
        super().start(request)
        self.dispatch()

    def advance(self, awaited: tuple[str, int] | None = None) -> dict[str, Result]:
        try:
            return self._wait(awaited)
        except (Timeout, KeyboardInterrupt):
            self._serial.reset()
            self.forget()
            raise

    def step(self) -> dict[str, Result]:
        finished = self.poll()
        moved = [pipe.move() for pipe in self._pipes.values()]
        if not finished and not any(moved):
            time.sleep(_POLL_SECONDS)
        return finished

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
                self._serial.reset()
        self._serial.close()

    def _pipe(self, stream: str) -> _Pipe:
        if stream not in self._pipes:
            raise LaunchError(f"stream '{stream}' is joined to pins, so the host cannot reach it")
        return self._pipes[stream]

    def _wait(self, awaited: tuple[str, int] | None) -> dict[str, Result]:
        began = time.monotonic()
        autorun = any(kernel.kind == "autorun" for kernel in self.manifest.kernels)
        while True:
            # The time is taken first, so that a slow link cannot time out a kernel that is done.
            cycles = (time.monotonic() - began) * self.manifest.clock_mhz * 1e6
            finished = self.poll() if self.running else {}
            moved = [pipe.move() for pipe in self._pipes.values()]
            if finished or (awaited and len(self._pipe(awaited[0]).elements) >= awaited[1]):
                return finished
            if any(moved):
                began = time.monotonic()
            elif awaited and not self.running and not autorun:
                raise Deadlock(f"the host waits for stream '{awaited[0]}', but no kernel runs")
            elif self._max_cycles is not None and self._outlasted(self._max_cycles, cycles):
                names = ", ".join(f"'{name}'" for name in self.running) or "the autorun kernels"
                raise Timeout(
                    f"{names} still ran after {self._max_cycles:,} cycles, so the board was reset; "
                    "a simulator can tell which loop or channel holds it"
                )
            else:
                time.sleep(_POLL_SECONDS)

    def _outlasted(self, max_cycles: int, waited_cycles: float) -> bool:
        """The host's clock gives the wait. The board's own counts confirm it, if it has any."""
        counters = (self.manifest.kernel(name).registers["cycles"] for name in self.running)
        return waited_cycles > max_cycles and all(
            self._serial.read_register(at + WORD_BYTES) << 32 | self._serial.read_register(at)
            > max_cycles
            for at in counters
        )
