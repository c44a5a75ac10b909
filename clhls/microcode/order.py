"""Orders each block of a routine, so that no result is read before it has been written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from heapq import heappop, heappush

from clhls.microcode.isa import HIGH, IN_ORDER, Code, Instruction, Label, Line, Word

_LOOK_AHEAD = 24
"""Times the square of the places that a result takes: among so many instructions one is sought to
fill a wait. More would only take registers."""


def in_order(lines: list[Line], distance: int, hot_executions: float) -> list[Line]:
    """A result can be read `distance` places later.

    A wait that nothing can fill becomes a pause, which takes no room in the ROM. In code that runs
    `hot_executions` times, a shorter one is filled with instructions that do nothing.
    """
    listing = _Listing(distance, hot_executions)
    for block in _blocks(lines):
        if isinstance(block, Label):
            listing.lines.append(block)
        else:
            listing.add(block)
    return listing.lines


def _blocks(lines: list[Line]) -> Iterator[Label | list[Instruction]]:
    block: list[Instruction] = []
    for line in lines:
        if isinstance(line, Label):
            yield from (block, line)
            block = []
            continue
        block.append(line)
        if line.code is Code.JUMP:
            yield block
            block = []
    yield block


class _Listing:
    """Time is counted in places, along the path on which no jump is taken."""

    def __init__(self, distance: int, hot_executions: float) -> None:
        self.lines: list[Line] = []
        self._distance, self._hot_executions = distance, hot_executions
        self._time = 0
        self._free: dict[Word | None, int] = defaultdict(int)
        """When each word can be read. For None, when the next of `IN_ORDER` may come."""

    def add(self, block: list[Instruction]) -> None:
        """List scheduling: of those that are ready, the one with the longest chain after it."""
        followers = _followers(block, self._distance)
        heights, unmet = [0] * len(block), [0] * len(block)
        for k in reversed(range(len(block))):
            heights[k] = max((heights[j] + gap for j, gap in followers[k].items()), default=0)
            for j in followers[k]:
                unmet[j] += 1
        unseen = [k for k, count in enumerate(unmet) if not count]
        seen: list[int] = []
        reach = _LOOK_AHEAD * (self._distance - 1) ** 2
        while seen or unseen:
            oldest = min([*seen, *unseen[:1]])
            while unseen and unseen[0] < oldest + reach:
                seen.append(heappop(unseen))
            starts = {k: max(self._earliest(block[k]), self._time) for k in seen}
            first = min(seen, key=lambda k: (starts[k], -heights[k], k))
            if starts[first] > self._time:
                self._wait(starts[first] - self._time, block[first].executions)
                continue
            seen.remove(first)
            self._place(block[first])
            for j in followers[first]:
                unmet[j] -= 1
                if not unmet[j]:
                    heappush(unseen, j)

    def _earliest(self, line: Instruction) -> int:
        free = self._free
        return max(free[None] * (line.code in IN_ORDER), *(free[x] for x in line.operands))

    def _place(self, line: Instruction) -> None:
        self.lines.append(line)
        if line.target:
            self._free[line.target] = self._time + self._distance
        if line.code in IN_ORDER:
            self._free[None] = self._time + line.delay
        drains = line.code in (Code.JUMP, Code.TRAP) and line.c == HIGH
        self._time += self._distance if drains else 1

    def _wait(self, places: int, executions: float) -> None:
        last = self.lines[-1]
        is_worth_room = executions >= self._hot_executions and places < self._distance - 1
        if isinstance(last, Label) or last.pauses or is_worth_room:
            self.lines.append(Instruction(Code.JUMP, None, executions=executions))
            self._time += 1
        else:
            self.lines[-1] = replace(last, pauses=True)
            self._time += self._distance - 1


def _followers(block: list[Instruction], distance: int) -> list[dict[int, int]]:
    """For each instruction, those that must come after it, and by how many places."""
    followers: list[dict[int, int]] = [{} for _ in block]
    writers: dict[Word, int] = {}
    readers: dict[Word, list[int]] = defaultdict(list)
    ordered: int | None = None
    for k, line in enumerate(block):
        gaps = dict.fromkeys(range(k) if line.code is Code.JUMP else (), 1)
        if line.target:
            gaps |= dict.fromkeys(readers.pop(line.target, []), 1)
            gaps |= {writers[line.target]: 1} if line.target in writers else {}
        gaps |= {writers[word]: distance for word in line.operands if word in writers}
        if line.code in IN_ORDER:
            if ordered is not None:
                gaps[ordered] = max(gaps.get(ordered, 1), block[ordered].delay)
            ordered = k
        for earlier, gap in gaps.items():
            followers[earlier][k] = gap
        for word in line.operands:
            readers[word].append(k)
        if line.target:
            writers[line.target] = k
            readers[line.target].clear()
    return followers
