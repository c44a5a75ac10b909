"""Deals the work-groups of a launch to compute units."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out


class Dispatcher(wiring.Component):
    """Gives each work-group, in order, to a unit that has room, and then tells every unit to stop.

    A payload is a bit that is 1 for a group and 0 for the end, then for each dimension the group's
    id and its first global id, in 32 bits each. The sizes must hold from `start` until the end.

    Each unit has a register for one group. The units are visited in turn, one a cycle, so the
    first group is offered 2 cycles after `start`, and at most one a cycle follows. No path is
    combinational.
    """

    def __init__(self, *, units: int, dimensions: int) -> None:
        if units < 1 or not 1 <= dimensions <= 3:
            raise ValueError(f"need a unit and 1 to 3 dimensions, not {units} and {dimensions}")
        super().__init__(
            {
                "start": In(1),
                "num_groups": In(32).array(dimensions),
                "local_size": In(32).array(dimensions),
                "global_offset": In(32).array(dimensions),
                "o": Out(stream.Signature(1 + 64 * dimensions)).array(units),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        more, dealt = Signal(), Signal()
        word = Cat(more, *self._count(m, more, dealt))
        turn = Signal(len(self.o))
        m.d.sync += turn.eq(turn.rotate_left(1))
        with m.If(self.start):
            m.d.sync += turn.eq(1)

        for unit, port in enumerate(self.o):
            working = Signal(name=f"working{unit}")
            held = Signal(len(word), name=f"held{unit}", reset_less=True)
            m.d.comb += port.payload.eq(held)
            with m.If(port.valid):
                m.d.sync += port.valid.eq(~port.ready)
            with m.Else():
                m.d.sync += held.eq(word)
                with m.If(turn[unit] & working):
                    m.d.sync += [port.valid.eq(1), working.eq(more)]
                    m.d.comb += dealt.eq(1)
            with m.If(self.start):
                m.d.sync += working.eq(1)
        return m

    def _count(self, m: Module, more: Signal, dealt: Signal) -> list[Signal]:
        """Steps through the groups, x fastest, and clears `more` after the last."""
        fields = []
        carry = Const(1)
        for d, offset in enumerate(self.global_offset):
            last, group_id, origin = (
                Signal(32, name=f"{name}{d}", reset_less=True)
                for name in ("last", "group_id", "origin")
            )
            m.d.sync += last.eq(self.num_groups[d] - 1)
            wraps = Signal(name=f"wraps{d}")
            m.d.comb += wraps.eq(carry & (group_id == last))
            with m.If(self.start | (dealt & wraps)):
                m.d.sync += [group_id.eq(0), origin.eq(offset)]
            with m.Elif(dealt & carry):
                m.d.sync += [group_id.eq(group_id + 1), origin.eq(origin + self.local_size[d])]
            fields += [group_id, origin]
            carry = wraps
        with m.If(self.start):
            m.d.sync += more.eq(1)
        with m.Elif(dealt & carry):
            m.d.sync += more.eq(0)
        return fields
