"""A serial line with 8 data bits, no parity and one stop bit."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import cdc, stream, wiring
from amaranth.lib.wiring import In, Out

LEAST_DIVISOR = 4
"""The fewest clock cycles in a bit."""
_STANDARD_RATES = (3_000_000, 1_500_000, 1_000_000, 500_000, 115_200)
"""Linux has a constant for each, and every FTDI driver takes them."""
_MOST_HALVINGS = 5


def _built_rates(fastest_baud: int) -> list[int]:
    return [fastest_baud, *(baud for baud in _STANDARD_RATES if baud < fastest_baud)]


def candidate_rates(fastest_baud: int) -> list[int]:
    """The rates that a flashed board may have. The first release's builds halved the fastest."""
    halved = (fastest_baud >> halvings for halvings in range(_MOST_HALVINGS + 1))
    return list(dict.fromkeys([*_built_rates(fastest_baud), *halved]))


def link_rate(fastest_baud: int, clock_mhz: float) -> tuple[int, int]:
    """That rate, or the fastest standard one, which the clock gives within 2%; and its divisor."""
    for baud in _built_rates(fastest_baud):
        cycles = clock_mhz * 1e6 / baud
        if round(cycles) >= LEAST_DIVISOR and abs(round(cycles) / cycles - 1) <= 0.02:
            return baud, round(cycles)
    raise ValueError(f"A clock of {clock_mhz} MHz is too slow for {baud} baud")


def _check(divisor: int) -> int:
    if divisor < LEAST_DIVISOR:
        raise ValueError(f"A bit takes at least {LEAST_DIVISOR} cycles, not {divisor}")
    return divisor


class UartReceiver(wiring.Component):
    """Gives each byte for one cycle, in the middle of its stop bit. `rx` may be asynchronous."""

    def __init__(self, divisor: int) -> None:
        self._divisor = _check(divisor)
        super().__init__({"rx": In(1, init=1), "o": Out(stream.Signature(8, always_ready=True))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        rx = Signal(init=1)
        m.submodules.synchronizer = cdc.FFSynchronizer(self.rx, rx, init=1)
        receiving = Signal()
        countdown = Signal(range(-1, self._divisor), reset_less=True)
        # The start bit is the only zero ahead of the data, so it tells when all bits are in.
        bits = Signal(9, reset_less=True)
        m.d.comb += self.o.payload.eq(bits[1:])
        with m.If(~receiving):
            m.d.sync += [receiving.eq(~rx), bits.eq(-1), countdown.eq(self._divisor // 2 - 2)]
        with m.Elif(~countdown[-1]):
            m.d.sync += countdown.eq(countdown - 1)
        with m.Else():
            m.d.sync += [bits.eq(Cat(bits[1:], rx)), countdown.eq(self._divisor - 2)]
            m.d.comb += self.o.valid.eq(~bits[0] & rx)
            with m.If(~bits[0] | bits.all() & rx):
                m.d.sync += receiving.eq(0)
        return m


class UartTransmitter(wiring.Component):
    """Sends a stream of bits, the lowest of each byte first, with no gap between bytes.

    A byte that has begun takes its 8 bits whether or not `i` is valid. `i.ready` is a register.
    """

    def __init__(self, divisor: int) -> None:
        self._divisor = _check(divisor)
        super().__init__({"i": In(stream.Signature(1)), "tx": Out(1, init=1), "busy": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        countdown = Signal(range(-1, self._divisor))
        sent = Signal(4)
        tick = countdown[-1]
        m.d.sync += countdown.eq(Mux(tick, self._divisor - 2, countdown - 1))
        m.d.sync += self.i.ready.eq(tick & self.busy & ~sent[3])
        with m.If(tick):
            with m.If(~self.busy):
                m.d.sync += [self.busy.eq(self.i.valid), self.tx.eq(~self.i.valid)]
            with m.Elif(~sent[3]):
                m.d.sync += [self.tx.eq(self.i.payload), sent.eq(sent + 1)]
            with m.Else():
                m.d.sync += [self.tx.eq(1), sent.eq(0), self.busy.eq(0)]
        return m
