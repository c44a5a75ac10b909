"""The AXI4 and AXI4-Lite ports, as their manager sees them, with the standard signal names."""

from __future__ import annotations

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

BURST_INCR = 0b01
CACHE_NORMAL = 0b0010
"""Normal, non-cacheable, non-bufferable: a write's response comes from the memory itself."""
PAGE_BYTES = 4096
"""No burst may cross a multiple of this."""
_ADDRESS_BITS = 32


def axi4(*, data_bits: int) -> wiring.Signature:
    """A manager with one ID, so that responses come in order."""
    members: dict[str, wiring.Member] = {}
    for channel in ("aw", "ar"):
        members |= {
            f"{channel}id": Out(1),
            f"{channel}addr": Out(_ADDRESS_BITS),
            f"{channel}len": Out(8),
            f"{channel}size": Out(3),
            f"{channel}burst": Out(2),
            f"{channel}lock": Out(1),
            f"{channel}cache": Out(4),
            f"{channel}prot": Out(3),
        }
    members |= {"wlast": Out(1), "bid": In(1), "rid": In(1), "rlast": In(1)}
    lite = axi4_lite(address_bits=_ADDRESS_BITS, data_bits=data_bits)
    return wiring.Signature({**lite.members, **members})


def axi4_lite(*, address_bits: int, data_bits: int = 32) -> wiring.Signature:
    return wiring.Signature(
        {
            "awaddr": Out(address_bits),
            "awprot": Out(3),
            "awvalid": Out(1),
            "awready": In(1),
            "wdata": Out(data_bits),
            "wstrb": Out(data_bits // 8),
            "wvalid": Out(1),
            "wready": In(1),
            "bresp": In(2),
            "bvalid": In(1),
            "bready": Out(1),
            "araddr": Out(address_bits),
            "arprot": Out(3),
            "arvalid": Out(1),
            "arready": In(1),
            "rdata": In(data_bits),
            "rresp": In(2),
            "rvalid": In(1),
            "rready": Out(1),
        }
    )
