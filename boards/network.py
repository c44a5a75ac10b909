"""The two addresses that a board on Ethernet is built for."""

from __future__ import annotations

from dataclasses import dataclass
from ipaddress import IPv4Address

from clhls.errors import ToolchainError

_LOCAL_MAC_PREFIX = 0x02C1 << 32


@dataclass(frozen=True)
class Network:
    address: IPv4Address
    host: IPv4Address
    """The only one that the board answers."""

    @staticmethod
    def parse(address: str, host: str) -> Network:
        network = Network(_unicast("--address", address), _unicast("--host", host))
        if network.address == network.host:
            raise ToolchainError(
                f"--address and --host are both {address}; the board needs its own"
            )
        return network

    @property
    def mac(self) -> int:
        """Locally administered, and as unique as the address."""
        return _LOCAL_MAC_PREFIX | int(self.address)


def _unicast(option: str, text: str) -> IPv4Address:
    try:
        address = IPv4Address(text)
    except ValueError:
        raise ToolchainError(
            f"{option} takes an IPv4 address such as 192.168.1.50, not '{text}'"
        ) from None
    # LiteEth broadcasts to any address that ends in 255, whatever the subnet is.
    is_many = address.is_multicast or address.is_reserved or address.packed[-1] == 255
    if is_many or address.is_unspecified or address.is_loopback:
        raise ToolchainError(f"{option} must be one machine's address on a network, not {text}")
    return address
