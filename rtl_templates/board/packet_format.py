"""Format 2 of the host link: UDP datagrams of little-endian words, each ending in its CRC-32.

    request: kind, tag, turn, address, payload..., CRC
    reply:   kind, tag, turn, address, words read..., CRC

The host chooses the tag, to know the reply by. The board keeps a *turn*, which is 0 when it starts.
A request changes nothing unless it has the board's turn, and a reply has the turn as it is after
the request. An address is that of a word, with its `Space` in the three highest bits.
"""

from __future__ import annotations

import enum

from amaranth.lib import data

FORMAT = 2
UDP_PORT = 17228
MAGIC = 0x4C43
HEADER_WORDS = 4
"""With fewer a reply would need padding, after which LiteEth sends its next frame too short."""
MOST_WORDS = 360
"""Of a payload, so that a datagram fits in an Ethernet frame of 1,500 bytes."""
ADDRESS_BITS = 29

KIND = data.StructLayout({"count": 9, "operation": 2, "format": 5, "magic": 16})


class Operation(enum.IntEnum):
    READ = 0
    """Replies with `count` words from the address on, whatever the turn."""
    WRITE = 1
    """Stores the payload from the address on. Those of one turn may come twice, in any order."""
    SET = 2
    """Stores a payload of pairs of an address and a value, and then makes the tag the turn.
    So it is done once however often it comes, and no earlier WRITE is done after it."""
