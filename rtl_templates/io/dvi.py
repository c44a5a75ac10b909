"""DVI video at 640 x 480 and 60 Hz, from a stream of pixels in raster order."""

from __future__ import annotations

from dataclasses import dataclass

from amaranth import Array, Cat, Const, DomainRenamer, Module, Mux, Signal, Value, signed
from amaranth.lib import cdc, fifo, wiring
from amaranth.lib.wiring import In, Out

from clhls.rtl_templates.io.isochronous import members

DOMAIN = "dvi"
PIXEL_MHZ = 25
CYCLES_PER_PIXEL = 5
"""Of `DOMAIN`, whose both edges send a bit."""
_CONTROL_SYMBOLS = (0b1101010100, 0b0010101011, 0b0101010100, 0b1010101011)
_CLOCK_SYMBOL = 0b0000011111
_QUEUE_PIXELS = 16


@dataclass(frozen=True)
class Sweep:
    """A line in pixels, or a frame in lines."""

    visible: int
    front_porch: int
    sync: int
    back_porch: int

    @property
    def total(self) -> int:
        return self.visible + self.front_porch + self.sync + self.back_porch


VGA = Sweep(640, 16, 96, 48), Sweep(480, 10, 2, 33)


class TmdsEncoder(wiring.Component):
    """The inputs must be steady for four cycles before `step`, after which `symbol` is theirs."""

    def __init__(self) -> None:
        inputs = {"data": In(8), "control": In(2), "is_visible": In(1), "step": In(1)}
        super().__init__(inputs | {"symbol": Out(10)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        uses_xnor, word, excess = Signal(), Signal(9), Signal(signed(4))
        m.d.sync += uses_xnor.eq(sum(self.data[1:]) > 3)
        chain = (self.data[: k + 1].xor() ^ (uses_xnor & k % 2) for k in range(8))
        m.d.sync += [word.eq(Cat(*chain, ~uses_xnor)), excess.eq(sum(word[:8]) - 4)]
        # Both count pairs of bits: ones over zeros, in the word and on the line so far.
        bias, inverts = Signal(signed(5)), Signal()
        is_even = (bias == 0) | (excess == 0)
        m.d.sync += inverts.eq(Mux(is_even, ~word[8], bias[-1] == excess[-1]))
        with m.If(self.step & self.is_visible):
            m.d.sync += self.symbol.eq(Cat(word[:8] ^ inverts.replicate(8), word[8], inverts))
            m.d.sync += bias.eq(bias + Mux(inverts, word[8] - excess, excess - ~word[8]))
        with m.Elif(self.step):
            m.d.sync += [self.symbol.eq(Array(_CONTROL_SYMBOLS)[self.control]), bias.eq(0)]
        return m


class Dvi(wiring.Component):
    """A pixel is 0xRRGGBB, or RGB565 in 16 bits, or grey in 8.

    `first` and `second` are the bits for the two halves of a cycle of `DOMAIN`: of blue, green, red
    and the clock. A pixel that comes late is shown black and dropped, to keep the rest in place.
    """

    def __init__(self, width: int, mode: tuple[Sweep, Sweep] = VGA) -> None:
        self._mode = mode
        super().__init__(members("out", width) | {"first": Out(4), "second": Out(4)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        colour = _colour(self.stream.payload)
        m.submodules.queue = queue = fifo.AsyncFIFO(
            width=len(colour), depth=_QUEUE_PIXELS, w_domain="sync", r_domain=DOMAIN
        )
        m.d.comb += [queue.w_data.eq(colour), queue.w_en.eq(self.stream.valid)]
        m.d.comb += self.stream.ready.eq(queue.w_rdy)
        m.submodules.late = late = cdc.PulseSynchronizer(DOMAIN, "sync")
        m.d.comb += self.lost.eq(late.o)
        m.submodules.scan = DomainRenamer(DOMAIN)(self._scan(queue, late.i))
        return m

    def _scan(self, queue: fifo.AsyncFIFO, late: Signal) -> Module:
        m = Module()
        turn = Signal(CYCLES_PER_PIXEL, init=1)
        m.d.sync += turn.eq(turn.rotate_left(1))
        step, has_begun = turn[0], Signal()
        m.d.sync += has_begun.eq(has_begun | step & queue.r_rdy)
        is_shown, syncs = self._raster(m, step & has_begun)
        wanted = Signal()
        m.d.sync += wanted.eq(turn[-1] & has_begun & is_shown)
        pixel, is_visible, control = self._pixel(m, queue, turn, wanted, late), Signal(), Signal(2)
        with m.If(step):
            m.d.sync += [is_visible.eq(wanted), control.eq(syncs)]
        symbols = []
        for k, name in enumerate(("blue", "green", "red")):
            m.submodules[name] = encoder = TmdsEncoder()
            m.d.comb += [encoder.data.eq(pixel.word_select(k, 8)), encoder.step.eq(step)]
            m.d.comb += [encoder.is_visible.eq(is_visible), encoder.control.eq(0 if k else control)]
            symbols.append(encoder.symbol)
        for k, symbol in enumerate([*symbols, _CLOCK_SYMBOL]):
            bits = Signal(10, name=f"lane{k}")
            m.d.sync += bits.eq(Mux(step, symbol, bits[2:]))
            m.d.comb += [self.first[k].eq(bits[0]), self.second[k].eq(bits[1])]
        return m

    def _raster(self, m: Module, step: Value) -> tuple[Value, Value]:
        """Whether the next pixel is visible, and its two syncs, which are active low."""
        shown, syncs = Signal(2), Signal(2)
        for k, sweep in enumerate(self._mode):
            place, is_last = Signal(range(sweep.total), name=f"place{k}"), Signal()
            start = sweep.visible + sweep.front_porch
            m.d.sync += [is_last.eq(place == sweep.total - 1), shown[k].eq(place < sweep.visible)]
            m.d.sync += syncs[k].eq((place < start) | (place >= start + sweep.sync))
            with m.If(step):
                m.d.sync += place.eq(Mux(is_last, 0, place + 1))
            step &= is_last
        return shown.all(), syncs

    def _pixel(
        self, m: Module, queue: fifo.AsyncFIFO, turn: Signal, wanted: Signal, late: Signal
    ) -> Signal:
        """One more late pixel can be dropped in each pixel's time. A whole frame is forgiven."""
        frame = self._mode[0].visible * self._mode[1].visible
        pixel, owed, owes, is_frame = Signal(24), Signal(range(frame + 1)), Signal(), Signal()
        is_there, drops = queue.r_rdy & ~owes, Signal()
        m.d.sync += [owes.eq(owed != 0), is_frame.eq(owed == frame), late.eq(wanted & ~is_there)]
        m.d.sync += drops.eq(turn[1] & owes & queue.r_rdy)
        m.d.comb += queue.r_en.eq(wanted & ~owes | drops)
        with m.If(wanted):
            m.d.sync += pixel.eq(Mux(is_there, queue.r_data, 0))
        with m.If(late | drops):
            m.d.sync += owed.eq(owed + Mux(late, 1, -1))
        with m.Elif(is_frame & turn[-1]):
            m.d.sync += [owed.eq(0), owes.eq(0)]
        return pixel


def _colour(element: Value) -> Value:
    """Blue is lowest. A short field is stretched by repeating its high bits."""
    if len(element) == 8:
        return element.replicate(3)
    if len(element) == 16:
        fields = element[:5], element[5:11], element[11:]
        return Cat(Cat(each[2 * len(each) - 8 :], each) for each in fields)
    return Cat(element, Const(0, 24))[:24]
