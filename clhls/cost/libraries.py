"""What a call of a library's module takes. The module's own area is as its description says."""

from __future__ import annotations

from clhls.cost.queues import LATENCY_CYCLES, queue_area
from clhls.libraries import LibraryFunction
from clhls.target import Resources, Target


def call_cycles(function: LibraryFunction) -> int:
    """With a queue after the module, and before it another or a register."""
    queue_cycles = LATENCY_CYCLES[function.queue_storage]
    return (queue_cycles if function.may_stall else 1) + function.latency_cycles + queue_cycles


def call_area(function: LibraryFunction, target: Target) -> Resources:
    def queue(width: int) -> Resources:
        return queue_area(width, call_cycles(function) + 1, function.queue_storage, target.family)

    bits = function.operand_bits
    before = queue(bits) if function.may_stall else Resources(ffs=bits)
    return before + function.area + queue(function.output[1])
