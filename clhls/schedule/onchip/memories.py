"""What each on-chip memory is built from, and how many copies and replicas it may have."""

from __future__ import annotations

from collections import defaultdict
from math import ceil
from typing import Literal

from clhls.analysis.dependence import scopes
from clhls.cost.budget import GROUP_COPIES, copies_budget
from clhls.cost.cells import LUTRAM_WORDS, ram_area
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_on_chip
from clhls.ir.nodes import Access, Load, Loop, Node, Store, walk
from clhls.ir.objects import Memory, Storage
from clhls.plan.decisions import Decisions, IIBudget
from clhls.target import MOST_LUTRAM_BITS, Resources, Target

_MOST_REGISTER_WORDS = 4
_MOST_COPIES = 32
_WANTED_COPIES = {"groups": GROUP_COPIES, "items": 16, "source": 4, "generated": 1, "fallback": 1}
"""Work-items need enough to hide a slow recurrence in a loop of theirs."""

CopiesReason = Literal["attribute", "overlap", "writers", "concurrency", "budget"]


def words(memory: Memory) -> int:
    assert memory.size_bytes is not None
    return (memory.cache_bytes or memory.size_bytes) // memory.element_bytes


def on_chip_accesses(body: list[Node]) -> list[Access]:
    return [node for node in walk(body) if isinstance(node, Access) and is_on_chip(node)]


def choose_storage(memory: Memory, copies: int, target: Target) -> Storage:
    if memory.cache_bytes:
        return "bram"
    asked, has_lutram = memory.hints.storage, target.family.has_lutram
    depth = words(memory) * copies
    if asked in ("registers", "bram") or (asked == "lutram" and has_lutram):
        return asked
    if asked is None and depth <= _MOST_REGISTER_WORDS:
        return "registers"
    is_small = depth <= LUTRAM_WORDS or 8 * memory.element_bytes * depth <= MOST_LUTRAM_BITS
    return "lutram" if has_lutram and is_small else "bram"


def replica_area(memory: Memory, copies: int, target: Target) -> Resources:
    storage = choose_storage(memory, copies, target)
    return ram_area(target.family, storage, 8 * memory.element_bytes, words(memory) * copies)


def choose_copies(
    kernel: Kernel, decisions: Decisions, target: Target, ram_budget: int | None
) -> dict[Memory, int]:
    """How many iterations of the loop that declares a memory can each have their own.

    `ram_budget` counts the block RAMs of all memories that have copies.
    """
    accesses = on_chip_accesses(body := kernel.body)
    copies = {access.memory: 1 for access in accesses}
    ports, unhurried = _read_ports(body, decisions)
    scoped = {memory: loop for memory, loop in scopes(body).items() if memory in copies}
    copies.update({m: _wanted_copies(m, loop, target)[0] for m, loop in scoped.items()})
    for memory, loop in scoped.items():
        if memory.hints.private_copies is None and loop.hints.label in decisions.state_machines:
            copies[memory] = 1
        elif memory.hints.private_copies is None and memory in unhurried:
            copies[memory] = min(copies[memory], 2)  # more would only let the reader wait longer
    has_lanes = any(each.lanes > 1 for each in kernel.notes.rewrites)
    budget = copies_budget(target, has_lanes=has_lanes) if ram_budget is None else ram_budget

    def cost(memory: Memory, count: int) -> int:
        return replica_area(memory, count, target).brams * max(ceil(ports[memory]), 1)

    while True:
        flexible = [m for m in scoped if copies[m] > 1 and m.hints.private_copies is None]
        costly = [memory for memory in flexible if cost(memory, copies[memory]) > cost(memory, 1)]
        if not costly or sum(cost(memory, copies[memory]) for memory in flexible) <= budget:
            return copies
        # A loop overlaps only as far as its scarcest memory allows, so they all shrink together.
        loop = scoped[max(costly, key=lambda memory: cost(memory, copies[memory]))]
        copies.update(
            {memory: copies[memory] // 2 for memory in flexible if scoped[memory] is loop}
        )


def _read_ports(body: list[Node], decisions: Decisions) -> tuple[dict[Memory, float], set[Memory]]:
    """How many each memory is likely to need, and the memories that a slowed loop reads."""
    ports: dict[Memory, float] = defaultdict(float)
    unhurried = set()
    loops = [node for node in walk(body) if isinstance(node, Loop)]
    budgets = ((loop.body, decisions.ii_budget(loop.hints.label)) for loop in loops)
    for nodes, budget in [(body, IIBudget()), *budgets]:
        for load in (node for node in nodes if isinstance(node, Load)):
            ports[load.memory] += 1 / budget.interval_cycles if budget.slowing else 1
            unhurried |= {load.memory} if budget.slowing else set()
    return ports, unhurried


def copies_reason(memory: Memory, loop: Loop, copies: int, target: Target) -> CopiesReason:
    """Why `choose_copies` gave so many to a memory that the loop declares."""
    wanted, reason = _wanted_copies(memory, loop, target)
    return "budget" if copies < wanted else reason


def _wanted_copies(memory: Memory, loop: Loop, target: Target) -> tuple[int, CopiesReason]:
    wanted = memory.hints.private_copies or _WANTED_COPIES[loop.hints.origin]
    reason: CopiesReason = "attribute" if memory.hints.private_copies else "overlap"
    if memory.hints.private_copies is None and loop.hints.origin == "source":
        # Short rows need more to hide a load's latency, and a block RAM often has room to spare.
        blocks = replica_area(memory, wanted, target).brams
        while (
            0 < replica_area(memory, 2 * wanted, target).brams <= blocks and wanted < _MOST_COPIES
        ):
            wanted *= 2
    writers = [
        node
        for node in loop.body
        if any(isinstance(x, Store) and x.memory is memory for x in walk([node]))
    ]
    several = len(writers) > 1 and any(isinstance(node, Loop) for node in writers)
    if several and loop.hints.origin == "source" and memory.hints.private_copies is None:
        wanted, reason = 1, "writers"  # overlapping iterations would only fight for the write port
    if (most := loop.hints.max_concurrency) and most < wanted:
        wanted, reason = most, "concurrency"
    return 1 << (wanted - 1).bit_length(), reason


def can_write_twice(memory: Memory, storage: Storage, target: Target) -> bool:
    return storage == "bram" and not memory.cache_bytes and target.family.has_true_dual_port


def most_replicas(memory: Memory, copies: int, target: Target) -> int:
    """Unless the source says, a memory's replicas may take half of the device."""
    area, room = replica_area(memory, copies, target), target.capacity
    fits = room.brams // (2 * area.brams) if area.brams else room.luts // (2 * max(area.luts, 1))
    return memory.hints.max_replicas or max(fits, 1)
