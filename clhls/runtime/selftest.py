"""Tests a board's link and memory, and says what a failure points to."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from clhls.errors import Timeout, ToolchainError
from clhls.runtime.device import Device

SOURCE = Path(__file__).with_suffix(".cl")
RESERVED_BYTES = 1024
"""Of the memory, for what is not under test."""

_LINK_BYTES = 4096
_SEEDS = (0x1234_5678, 0xEDCB_A987)
_FEW_BITS = 8
_SLOWER = "build again with a lower --clock, or for a DRAM a lower --memory-clock"


def check_link(device: Device, size_bytes: int) -> str:
    """Requests have checksums, so bytes that come back changed were changed in the memory."""
    sent = np.random.default_rng(0).integers(0, 256, min(size_bytes, _LINK_BYTES), np.uint8)
    began = time.monotonic()
    buffer = device.buffer(sent)
    wrong = np.flatnonzero(buffer.read() != sent)
    rate = 2 * len(sent) / (time.monotonic() - began)
    buffer.release()
    if len(wrong):
        raise ToolchainError(
            f"the link works, but the memory changed {len(wrong):,} of {len(sent):,} bytes that "
            f"the host stored\n  help: check that --target is this very board, or {_SLOWER}"
        )
    return f"the link moves {rate / 1000:,.0f} KB a second"


def check_memory(device: Device, size_bytes: int) -> Iterator[str]:
    count = size_bytes // 4
    words, found = device.empty(count, np.uint32), device.buffer(np.zeros(4, np.uint32))
    for seed in _SEEDS:
        try:
            device.launch("fill", words, count, seed)
            cycles = device.launch("compare", words, count, seed, found).wait().cycles
        except Timeout:
            raise ToolchainError(f"the memory stopped answering\n  help: {_SLOWER}") from None
        wrong, first, bits, _ = map(int, found.read())
        if wrong:
            raise ToolchainError(
                f"{wrong:,} of {count:,} words of the memory are wrong, the first at byte "
                f"{4 * first:#x}\n  help: {_advice(wrong, count, bits)}"
            )
    yield f"all {4 * count:,} bytes of the memory keep two patterns"
    if cycles:
        yield f"a kernel reads {4 * count / cycles:.2f} bytes a cycle"


def _advice(wrong: int, count: int, bits: int) -> str:
    if bits.bit_count() <= _FEW_BITS:
        listed = ", ".join(str(k) for k in range(32) if bits >> k & 1)
        return f"only bits {listed} of a word fail, so check those data pins, or {_SLOWER}"
    if wrong > count // 3:
        return "addresses fall on each other, so check the memory's size and its address pins"
    return f"the errors are scattered, as if timing were tight; {_SLOWER}"
