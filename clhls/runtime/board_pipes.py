"""The host's end of the rings on a board."""

from __future__ import annotations

from clhls.rtl_templates.board.link_pipes import RingShape
from clhls.rtl_templates.board.link_shell import count_address, ring_address
from clhls.rtl_templates.board.ram_port import WORD_BYTES
from clhls.rtl_templates.board.word_bus import Space
from clhls.runtime.link import BoardLink


class Pipe:
    def __init__(self, link: BoardLink, number: int, size_bytes: int, *, sending: bool) -> None:
        self.elements: list[int] = []
        """Those that wait to be sent, or to be collected."""
        self._link, self._number, self._sending = link, number, sending
        self._shape = RingShape(size_bytes)
        self.depth = self._shape.depth
        self._count = 0

    def move(self) -> bool:
        """Moves as many elements as one transfer can; says whether that was any."""
        link, depth, sending = self._link, self.depth, self._sending
        if sending and not self.elements:
            return False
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
            data, size = link.read(Space.SHELL, address, stride * count), self._shape.element_bytes
            starts = range(0, len(data), stride)
            self.elements += [int.from_bytes(data[k : k + size], "little") for k in starts]
        self._count = (self._count + count) % (2 * depth)
        link.set_words([(Space.SHELL, count_address(self._number), self._count)])
        return True
