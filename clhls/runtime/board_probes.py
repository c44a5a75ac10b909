"""Reads the probes of a board: its `printf` calls, channel waits, bounds checks and counters."""

from __future__ import annotations

import sys
from collections.abc import Mapping

from clhls import probes
from clhls.errors import KernelFault
from clhls.ir.interpreter import messages
from clhls.ir.nodes import TRUE, Check, const
from clhls.ir.objects import Memory
from clhls.ir.objects import Space as MemorySpace
from clhls.probes import ProbeTable
from clhls.rtl_templates.board.ram_port import WORD_BYTES
from clhls.rtl_templates.board.word_bus import Space
from clhls.runtime.board_pipes import Pipe
from clhls.runtime.engine import Request
from clhls.runtime.link import BoardLink
from clhls.runtime.printf import format_values

_MOST_PRINT_TRANSFERS = 4
"""Enough to empty the ring. A kernel that prints without end must not keep the host here."""


class BoardProbes:
    """It reads nothing that the table lacks. `pipe` is the number of the ring for `printf`."""

    def __init__(self, link: BoardLink, table: ProbeTable, pipe: int) -> None:
        self._link, self._table = link, table
        self._printed = Pipe(link, pipe, WORD_BYTES, sending=False)

    def set_limits(self, request: Request) -> None:
        self._link.set_words(
            [
                (Space.PROBES, WORD_BYTES * word, request.size_bytes(argument))
                for word, (kernel, argument) in enumerate(
                    self._table.limits, self._table.first_limit
                )
                if kernel == request.kernel
            ]
        )

    def print(self) -> bool:
        """Writes what the kernels have printed; says whether that was anything."""
        words, sites, moved = self._printed.elements, self._table.prints, False
        for _ in range(_MOST_PRINT_TRANSFERS + self._backlog_transfers if sites else 0):
            if not self._printed.move():
                break
            moved = True
        while words:
            site, values, at = sites[words[0]], [], 1
            for width in site.widths:
                parts = words[at : (at := at + -(-width // 32))]
                values.append(sum(part << 32 * k for k, part in enumerate(parts)))
            if at > len(words):
                break
            sys.stdout.write(format_values(site.format, site.widths, values))
            del words[:at]
        return moved

    @property
    def _backlog_transfers(self) -> int:
        """For the calls that a kernel which has finished may still have waiting for the ring."""
        words = sum(1 + 2 * len(site.widths) for site in self._table.prints)
        return 2 * (words // self._printed.depth)

    def is_stuck(self) -> bool:
        return bool(self._table.waits and self._read(probes.STUCK, 1))

    def waiters(self) -> list[str]:
        waits = self._table.waits
        mask = self._read(probes.WAITS, self._table.first_limit - probes.WAITS) if waits else 0
        lines = (f"{at}: kernel {text}" for k, (at, text) in enumerate(waits) if mask >> k & 1)
        return list(dict.fromkeys(lines))

    def fault(self, running: Mapping[str, Request]) -> KernelFault | None:
        if not (self._table.checks and (number := self._read(probes.FAULT, 1))):
            return None
        site = self._table.checks[number - 1]
        size_bytes = site.memory_bytes
        if site.argument is not None:
            size_bytes = running[site.kernel].size_bytes(site.argument)
        memory = Memory(
            name=site.memory,
            space=MemorySpace.GLOBAL,
            size_bytes=None,
            element_bytes=site.element_bytes,
        )
        check = Check(
            args=[TRUE, const(site.offset_bits, 0)],
            span=site.span,
            memory=memory,
            size_bytes=site.size_bytes,
            writes=site.writes,
        )
        return messages.out_of_bounds(
            site.kernel, check, self._read(probes.FAULT + 1, 2), size_bytes
        )

    def counts(self) -> list[int]:
        """Each is read in a request of its own, which is never split between its two words."""
        return [
            self._read(self._table.first_counter + 2 * k, 2) for k in range(self._table.counters)
        ]

    def _read(self, word: int, count: int) -> int:
        data = self._link.read(Space.PROBES, WORD_BYTES * word, WORD_BYTES * count)
        return int.from_bytes(data, "little")
