"""DDR3 read levelling, which the host does over the link after the board has powered up.

Read data comes back at a time that depends on the board's traces. So each byte lane tries every
bitslip and every delay on a known pattern, and keeps the middle of its widest passing window.
"""

from __future__ import annotations

import random
import re
from itertools import product
from typing import Any

from clhls.errors import ToolchainError
from clhls.rtl_templates.board.dram_control import BITSLIPS, DELAYS, LANES, STATUS, Register, Strobe
from clhls.rtl_templates.board.word_bus import Space
from clhls.runtime.link import BoardLink

_PATTERN = random.Random(0).randbytes(256)
_ALL_LANES = (1 << LANES) - 1
_MOST_POLLS = 10_000
"""Start-up takes a millisecond or two, and no poll is shorter than a microsecond."""


def ready_dram(link: BoardLink) -> None:
    """The kernels must be idle. If the DRAM was not ready, its first bytes are overwritten."""
    if not any(_status(link).started for _ in range(_MOST_POLLS)):
        raise ToolchainError("the board's DRAM controller does not finish its start-up")
    if _status(link).levelled:
        return
    link.write_memory(0, _PATTERN)
    scans = [""] * LANES
    for bitslip, delay in product(range(BITSLIPS), range(DELAYS)):
        _tune(link, _ALL_LANES, bitslip, delay)
        for lane, passes in enumerate(_test(link)):
            scans[lane] += "01"[passes] + " " * (delay == DELAYS - 1)
    for lane, scan in enumerate(scans):
        if window := max(re.finditer("1+", scan), key=lambda run: len(run[0]), default=None):
            _tune(link, 1 << lane, *divmod((window.start() + window.end() - 1) // 2, DELAYS + 1))
    for lane, passes in enumerate(_test(link)):
        if not passes:
            raise ToolchainError(
                f"DDR3 read levelling failed on byte lane {lane}, whose delays passed as "
                f"{scans[lane].strip()}\n  help: check that --target is this very board, or build "
                "again with another --memory-clock"
            )
    link.set_words([(Space.DRAM, Register.LEVELLED, 1)])


def _status(link: BoardLink) -> Any:
    return STATUS.from_bits(link.read_word(Space.DRAM, 0))


def _tune(link: BoardLink, lanes: int, bitslip: int, delay: int) -> None:
    """Pausing all lanes afterwards puts their read FIFOs in step."""
    strobes = [Strobe.RESET_DELAY | Strobe.RESET_BITSLIP]
    strobes += [Strobe.NEXT_BITSLIP] * bitslip + [Strobe.NEXT_DELAY] * delay
    writes = [(Register.LANES, lanes), *((Register.STROBES, int(each)) for each in strobes)]
    writes += [(Register.LANES, chosen) for chosen in (0, _ALL_LANES, 0)]
    link.set_words([(Space.DRAM, *each) for each in writes])


def _test(link: BoardLink) -> list[bool]:
    """Whether each lane reads its bytes rightly, and sees the bursts of its strobe."""
    link.set_words([(Space.DRAM, Register.STROBES, Strobe.CLEAR_BURST_SEEN)])
    found, seen = link.read_memory(0, len(_PATTERN)), _status(link).burst_seen
    return [found[k::LANES] == _PATTERN[k::LANES] and bool(seen >> k & 1) for k in range(LANES)]
