"""The facts of on-chip memories, with their reasons."""

from __future__ import annotations

from collections import Counter, defaultdict

from clhls.analysis.dependence import scopes
from clhls.diagnostics import counted
from clhls.ir.nodes import Loop
from clhls.ir.objects import Memory, Space
from clhls.plan.design import KernelPlan, Ram
from clhls.report.data import UNITS, Facts, listed, place, places
from clhls.schedule.onchip.memories import copies_reason
from clhls.target import Target

_BANKS = {
    None: "no split by the bits of an index would save a cycle or a replica",
    "attribute": "its attributes ask for it",
    "stores": "the stores of an iteration then go to different write ports",
    "loads": "the loads of an iteration then go to different RAMs, which saves replicas",
}
_COPIES = {
    "attribute": "'private_copies' asks for it",
    "overlap": "{count} {units} can then be under way, each with its own",
    "writers": "two inner loops write it, and overlapping {units} would fight for its write port",
    "concurrency": "'max_concurrency' allows no more {units} under way",
    "budget": "more would let more {units} overlap, but exceed --ram-budget",
}
_STORAGE = {
    "registers": "it has too few words for a RAM to pay",
    "lutram": "it is too small for a block RAM to pay",
    "bram": "it is too large for LUT RAM",
}


def variables(plan: KernelPlan) -> dict[Memory, list[Ram]]:
    """The banks of each on-chip variable, but for the copies that the fallback has."""
    found: dict[Memory, list[Ram]] = defaultdict(list)
    for lanes in plan.rams:
        loads = (load for port in lanes[0].readers for load in port)
        if not any(site.fallback for site in [*loads, *lanes[0].stores]):
            found[lanes[0].memory.bank_of or lanes[0].memory] += lanes
    return found


def memory_facts(plan: KernelPlan, target: Target) -> list[Facts]:
    widest: Counter[Memory | None] = Counter()
    for lanes in plan.rams:
        widest[lanes[0].memory.bank_of] = max(widest[lanes[0].memory.bank_of], len(lanes))
    declared_in = scopes(plan.kernel.body) if plan.rams else {}
    return [
        _memory(memory, banks, widest[memory], declared_in.get(banks[0].memory), target)
        for memory, banks in variables(plan).items()
    ]


def _memory(memory: Memory, banks: list[Ram], wide: int, loop: Loop | None, to: Target) -> Facts:
    first, busiest = banks[0], max(banks, key=lambda bank: len(bank.readers))
    loads = [load for bank in banks for port in bank.readers for load in port]
    return {
        **place(memory.span),
        "name": memory.name,
        "purpose": _purpose(memory, loop),
        "storage": first.storage,
        "width": first.width,
        "depth": max(bank.depth for bank in banks),
        "banks": len(banks),
        "bank_bits": [*first.memory.bank_bits],
        "banks_in_a_word": wide,
        "replicas": len(busiest.readers) + bool(busiest.cache),
        "copies": max(bank.copies for bank in banks),
        "read_ports": sum(len(bank.readers) for bank in banks),
        "write_ports": sum(bool(x.writers) + bool(x.second_writes) for x in banks),
        "arbitrated": any(bank.arbitrated for bank in banks),
        "reads": places(load.span for load in loads),
        "writes": places(store.span for bank in banks for store in bank.stores),
        "reasons": {
            "storage": _storage(memory, first, to),
            "banks": _banks(first.memory),
            "replicas": _replicas(busiest),
            "copies": _copies(first, loop, to),
            "ports": _write_port(max(banks, key=lambda x: (x.arbitrated, len(x.stores)))),
        },
    }


def _purpose(memory: Memory, loop: Loop | None) -> str:
    if memory.cache_bytes:
        return "a write-back cache of the buffer"
    if memory.reuse_distance is not None:
        return f"a delay line of {counted(memory.reuse_distance, 'word')}"
    if memory.space is Space.PRIVATE and loop and loop.hints.origin == "groups":
        return "keeps it for each work-item across a barrier"
    return "a constant table" if memory.space is Space.CONSTANT else f"a {memory.space.value} array"


def _storage(memory: Memory, bank: Ram, target: Target) -> str:
    if bank.storage == "bram" != memory.hints.storage and not target.family.has_lutram:
        return "the device has no LUT RAM"
    return "an attribute asks for it" if memory.hints.storage else _STORAGE[bank.storage]


def _banks(bank: Memory) -> str:
    if bank.cache_bytes:
        return "a cache has one"
    reasons = [_BANKS[bank.banked_for]]
    if bank.rotates:
        reasons.append("neighbours at a run-time offset reach them through a rotating network")
    if bank.padded_rows:
        reasons.append("a row of {} bytes is padded to {}".format(*bank.padded_rows))
    return "; ".join(reasons)


def _replicas(bank: Ram) -> str:
    ports, reads = len(bank.readers), sum(map(len, bank.readers))
    if bank.cache:
        return f"{counted(ports, 'read')} in a cycle, and one more replica finds what is evicted"
    if ports == bank.memory.hints.max_replicas and reads > ports:
        return f"'max_replicates' allows no more, so a bank's {reads} reads share its ports"
    if ports > 1:
        return f"{ports} reads of a bank can come in one cycle, and a replica has one read port"
    return f"a bank's {reads} reads never come in one cycle" if reads > 1 else "a bank has one read"


def _copies(bank: Ram, loop: Loop | None, target: Target) -> str:
    if loop is None:
        return "it lasts for the whole launch"
    units = UNITS.get(loop.hints.origin, f"iterations of the loop at line {loop.span.line}")
    reason = copies_reason(bank.memory, loop, bank.copies, target)
    return _COPIES[reason].format(count=bank.copies, units=units)


def _write_port(bank: Ram) -> str:
    lines = listed(str(store.span.line) for store in bank.stores)
    if bank.arbitrated:
        return (
            f"the writes at lines {lines} are in pipelines that run at the same time, and a bank "
            "has one write port: an arbiter lets the earlier go first and stalls the later"
        )
    if bank.second_writes:
        return f"a bank's {len(bank.stores)} writes use both ports, while nothing reads it"
    if len(bank.stores) > 1:
        return f"a bank's {len(bank.stores)} writes share one port, and need no arbiter"
    return "a bank has one write" if bank.stores else "it is never written"
