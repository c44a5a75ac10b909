"""A bottleneck in the user's words."""

from __future__ import annotations

from clhls.ir.nodes import Store
from clhls.plan.design import Bottleneck


def cause(bottleneck: Bottleneck) -> str:
    """Completes "the loop has this II because ..."."""
    name, operations = bottleneck.variable, bottleneck.operations
    match bottleneck.kind:
        case "recurrence" if name == "alive":
            return "an iteration cannot act until the one before has tested whether to go on"
        case "recurrence":
            value = f"'{name}'" if name else "a value"
            return f"{value} depends on its value from the previous iteration"
        case "memory":
            return f"an access to '{name}' must wait for one of an earlier iteration"
        case "port" if isinstance(operations[0], Store):
            ports = "one write port" if bottleneck.ports == 1 else "two ports"
            return f"{len(operations)} writes to '{name}' take turns at its {ports}"
        case "port":
            return f"{len(operations)} reads of '{name}' take turns, for want of replicas"
        case "channel":
            return f"the calls on '{name}' must keep their order"
        case "exit":
            return "whether to go on depends on an inner loop"
        case "bus":
            return "global memory keeps no higher rate, so it shares operators and ports"
        case "slack":
            return "the loop round it waits for another anyway, so it shares operators and ports"
        case "area":
            return "it was slowed to make the design smaller"
        case "pragma":
            return f"'#pragma {name}' asks for it"
