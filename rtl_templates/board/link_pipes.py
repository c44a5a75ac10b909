"""Host pipes: rings in block RAM, which the host fills and empties a page at a time.

Each side counts the elements that it has moved, modulo twice the depth. The host moves data first
and its count after, so a transfer that was damaged can be done again.
"""

from __future__ import annotations

from dataclasses import dataclass

from amaranth import Module, Signal
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.board.ram_port import PAGE_WORD_BITS, WORD_BYTES
from clhls.rtl_templates.bus.axi import PAGE_BYTES

MOST_ELEMENT_BYTES = PAGE_BYTES // 2
_MOST_DEPTH = 256


@dataclass(frozen=True)
class RingShape:
    """Element n of the ring starts at word n * `stride_words` of the pipe's page."""

    element_bytes: int

    @property
    def stride_words(self) -> int:
        return 1 << ((self.element_bytes - 1) // WORD_BYTES).bit_length()

    @property
    def depth(self) -> int:
        return min(_MOST_DEPTH, (1 << PAGE_WORD_BITS) // self.stride_words)


class HostPipe(wiring.Component):
    """Moves an element a cycle. `result` follows `address` by 2 cycles."""

    def __init__(self, shape: RingShape, *, to_kernel: bool) -> None:
        if shape.element_bytes > MOST_ELEMENT_BYTES:
            raise ValueError(
                f"An element has at most {MOST_ELEMENT_BYTES} bytes, not {shape.element_bytes}"
            )
        self._shape, self._to_kernel = shape, to_kernel
        count = range(2 * shape.depth)
        super().__init__(
            {
                "kernel": (Out if to_kernel else In)(stream.Signature(8 * shape.element_bytes)),
                "address": In(PAGE_WORD_BITS),
                "value": In(32),
                "write": In(1),
                "set_count": In(1),
                "count": Out(count),
                "result": Out(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, kernel = self._shape, self.kernel
        words = -(-shape.element_bytes // WORD_BYTES)
        m.submodules.ring = ring = memory.Memory(
            shape=data.ArrayLayout(32, words), depth=shape.depth, init=[], attrs={"no_rw_check": 1}
        )
        split = shape.stride_words.bit_length() - 1
        word, element = self.address[:split], self.address[split:]
        host_count = Signal.like(self.count)
        with m.If(self.set_count):
            m.d.sync += host_count.eq(self.value)

        read = ring.read_port()
        if self._to_kernel:
            write = ring.write_port(granularity=1)
            m.d.comb += [write.addr.eq(element), write.data.eq(self.value.replicate(words))]
            m.d.comb += write.en.eq(self.write << word)
            m.d.comb += [read.addr.eq(self.count), read.en.eq(~kernel.valid | kernel.ready)]
            m.d.comb += kernel.payload.eq(read.data)
            waiting = self.count != host_count
            with m.If(read.en):
                m.d.sync += [kernel.valid.eq(waiting), self.count.eq(self.count + waiting)]
        else:
            write = ring.write_port()
            m.d.comb += kernel.ready.eq(self.count != host_count ^ shape.depth)
            m.d.comb += [write.addr.eq(self.count), write.data.eq(kernel.payload)]
            m.d.comb += [write.en.eq(kernel.valid & kernel.ready), read.addr.eq(element)]
            m.d.sync += self.count.eq(self.count + write.en)
            m.d.sync += self.result.eq(read.data.as_value().word_select(word, 32))
        return m
