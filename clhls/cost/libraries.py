"""What a call of a library's module takes. The module's own area is as its description says."""

from __future__ import annotations

from clhls.cost.queues import queue_area
from clhls.libraries import LibraryFunction
from clhls.target import Resources, Target


def call_area(function: LibraryFunction, target: Target) -> Resources:
    def queue(width: int) -> Resources:
        return queue_area(width, function.call_cycles + 1, function.queue_storage, target.family)

    bits = function.operand_bits
    before = queue(bits) if function.may_stall else Resources(ffs=bits)
    return before + function.area + queue(function.output[1])
