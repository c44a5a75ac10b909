"""Joins a port that makes no bursts to a bus half as wide. Each word is a burst of two beats."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal

from clhls.rtl_templates.bus.ports import ReadPort, WritePort


def read_in_halves(m: Module, port: Any) -> Any:
    """The narrow port. A word arrives with its upper half."""
    narrow = _narrow_port(m, ReadPort, port, "halved_reader")
    low = Signal.like(narrow.data, reset_less=True)
    has_low = Signal()
    with m.If(narrow.arrived):
        m.d.sync += [low.eq(narrow.data), has_low.eq(~has_low)]
    m.d.comb += [port.data.eq(Cat(low, narrow.data)), port.arrived.eq(narrow.arrived & has_low)]
    return narrow


def write_in_halves(m: Module, port: Any) -> Any:
    """The narrow port. A word is taken with its lower half, and the upper half waits here."""
    narrow = _narrow_port(m, WritePort, port, "halved_writer")
    bits, size = len(narrow.data), len(narrow.strobe)
    high = Signal(bits + size, reset_less=True)
    has_high = Signal()
    with m.If(narrow.taken):
        m.d.sync += [high.eq(Cat(port.data[bits:], port.strobe[size:])), has_high.eq(~has_high)]
    low = Cat(port.data[:bits], port.strobe[:size])
    m.d.comb += [
        Cat(narrow.data, narrow.strobe).eq(Mux(has_high, high, low)),
        port.taken.eq(narrow.taken & ~has_high),
        port.acknowledged.eq(narrow.acknowledged),
    ]
    return narrow


def _narrow_port(m: Module, kind: type[ReadPort | WritePort], port: Any, name: str) -> Any:
    words = port.signature.words
    halves = replace(words, word_bytes=words.word_bytes // 2, burst_words=2)
    narrow = kind(halves).create(path=(name,))
    m.d.comb += [
        narrow.address.valid.eq(port.address.valid),
        narrow.address.payload.word.eq(Cat(Const(0, 1), port.address.payload.word)),
        narrow.address.payload.length.eq(1),
        port.address.ready.eq(narrow.address.ready),
    ]
    return narrow
