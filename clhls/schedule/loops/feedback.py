"""Groups a stream's carried values into feedback FIFOs."""

from __future__ import annotations

from collections.abc import Container
from typing import Literal

from clhls.ir.nodes import Carried, Const, Node, Undef
from clhls.plan.design import Feedback
from clhls.target import Family

Restart = Literal["start", "last", "first", "never"]


def feedbacks(
    carried: list[Carried], persistent: Container[Carried], exclusive: bool, family: Family
) -> list[Feedback]:
    """A value that is carried into another and on into a third is one FIFO of three slots."""

    def restart(slot: Carried) -> Restart:
        if slot in persistent or isinstance(slot.init, Undef):
            return "never"
        if exclusive:
            return "start"
        return "last" if isinstance(slot.init, Const) else "first"

    members = set(carried)
    follower: dict[Node, Carried] = {}
    for slot in carried:
        source = slot.next
        if not isinstance(source, Carried) or source not in members or source is slot:
            continue
        if restart(source) == restart(slot) != "first":
            follower.setdefault(source, slot)
    followers = set(follower.values())
    found, taken = [], set()
    # What is left when the heads are done goes round in a circle, and may start anywhere.
    for head in [*(slot for slot in carried if slot not in followers), *carried]:
        slots: list[Carried] = []
        slot_or_end: Carried | None = head
        while slot_or_end is not None and slot_or_end not in taken:
            slots.append(slot_or_end)
            taken.add(slot_or_end)
            slot_or_end = follower.get(slot_or_end)
        if slots:
            span = head.next.span if head.next.args else head.span
            fifo = Feedback(args=[head.next], slots=slots, name=head.name, span=span)
            fifo.restart = restart(head)
            fifo.presets = fifo.restart in ("start", "last") and family.name != "ice40"
            found.append(fifo)
    return found
