"""Orders a program's microinstructions, gives its words their registers, and lays it out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from math import inf

from clhls.microcode.isa import LOW, Code, Instruction, Label, Line, Word
from clhls.microcode.order import in_order
from clhls.microcode.translate import Program

_HOT = 0.25
"""Of the executions of the instruction that runs most often."""


@dataclass(frozen=True)
class Assembled:
    instructions: list[Instruction]
    entries: tuple[int, ...]
    """The address at which each kernel starts."""
    numbers: dict[Word, int]
    """Of each word's register."""
    initial: list[int]
    """What each register holds at first. Those of constants and labels never change."""
    distance: int
    """A result is read no sooner than this many places later."""
    executed: float
    """The places that a launch is likely to take."""
    calls: dict[int, float]
    """Its likely traps, by the number of the port."""

    @property
    def traps(self) -> float:
        return sum(self.calls.values())


def assemble(program: Program, distance: int, *, pads: bool = False) -> Assembled:
    """If it `pads`, hot code gets longer rather than pause for more places than it must."""
    routines, kept = [*program.mains, *program.subroutines.values()], program.linkage
    most = max(x.calls * line.executions for x in routines for line in _instructions(x.lines))
    listings = [
        in_order(
            _coalesced(_live(each.lines, kept), kept),
            distance,
            _HOT * most / each.calls if pads and each.calls else inf,
        )
        for each in routines
    ]
    instructions: list[Instruction] = []
    addresses: dict[Word, int] = {}
    for line in (line for each in listings for line in each):
        if isinstance(line, Label):
            addresses[line] = len(instructions)
        else:
            instructions.append(line)
    read = dict.fromkeys(word for each in instructions for word in each.operands)
    fixed = {x: addresses.get(x, x.ones) for x in read if x in addresses or x.mask == x.ones}
    initial = {value: k for k, value in enumerate(dict.fromkeys(fixed.values()))}
    numbers = {word: initial[value] for word, value in fixed.items()}
    numbers |= {word: k for k, word in enumerate(program.linkage, len(initial))}
    for alike in listings[: len(program.mains)], listings[len(program.mains) :]:
        first = max(numbers.values()) + 1  # those of one kind never run together
        for listing in alike:
            numbers |= _allocated(listing, numbers, first)
    counts = [
        (line, routine.calls * line.executions)
        for routine, listing in zip(routines, listings, strict=True)
        for line in _instructions(listing)
    ]
    calls: dict[int, float] = defaultdict(float)
    for line, count in (each for each in counts if each[0].code is Code.TRAP):
        calls[line.number] += count
    return Assembled(
        instructions,
        tuple(addresses[each.entry] for each in program.mains),
        numbers,
        [*initial, *[0] * (max(numbers.values()) + 1 - len(initial))],
        distance,
        executed=sum(count * (distance if _empties(line) else 1) for line, count in counts),
        calls=calls,
    )


def _instructions(lines: list[Line]) -> list[Instruction]:
    return [line for line in lines if isinstance(line, Instruction)]


def _empties(line: Instruction) -> bool:
    """Whether the pipeline is likely to run empty after it."""
    return line.pauses or (line.code is Code.JUMP and line.c != LOW)


def _live(lines: list[Line], kept: Collection[Word]) -> list[Line]:
    """Without the instructions whose results nothing needs."""
    writers: dict[Word | None, list[Instruction]] = defaultdict(list)
    for line in _instructions(lines):
        writers[line.target].append(line)
    needed = dict.fromkeys([None, *kept])
    pending = list(needed)
    while pending:
        more = {
            x: None for line in writers[pending.pop()] for x in line.operands if x not in needed
        }
        needed.update(more.items())
        pending += more
    return [line for line in lines if isinstance(line, Label) or line.target in needed]


def _coalesced(lines: list[Line], kept: Collection[Word]) -> list[Line]:
    """An instruction whose result is only moved writes it where it is moved to, if it can."""
    instructions = _instructions(lines)
    reads = Counter(word for each in instructions for word in each.operands)
    writes = Counter(each.target for each in instructions)
    result: list[Line] = []
    made: dict[Word | None, int] = {}
    used: dict[Word | None, int] = {}
    for line in lines:
        if isinstance(line, Label) or line.code is Code.JUMP:
            made.clear()
        elif line.is_move:
            source, at = line.operands[0], made.get(line.operands[0], -1)
            is_lone = reads[source] == writes[source] == 1 and source not in kept
            is_free = used.get(line.target, -1) <= at and made.get(line.target, -1) < at
            if is_lone and is_free and isinstance(maker := result[at], Instruction):
                result[at], made[line.target] = replace(maker, target=line.target), at
                continue
        if isinstance(line, Instruction):
            made[line.target] = len(result)
            used.update(dict.fromkeys(line.operands, len(result)))
        result.append(line)
    return result


def _allocated(lines: Sequence[Line], numbered: Collection[Word], first: int) -> dict[Word, int]:
    """By linear scan. A word that a loop takes from outside lives to the loop's end."""
    lives: dict[Word, tuple[int, int]] = {}
    places: dict[Word, int] = {}
    for k, line in enumerate(lines):
        if isinstance(line, Label):
            places[line] = k
            continue
        for word in (*line.operands, line.target):
            if word and word not in numbered:
                lives[word] = lives.get(word, (k, k))[0], k
        if line.code is Code.JUMP and (top := places.get(line.operands[0])) is not None:
            lives |= {x: (start, k) for x, (start, end) in lives.items() if start < top <= end}
    numbers: dict[Word, int] = {}
    free: list[int] = []
    busy: list[tuple[int, int]] = []
    for word, (start, end) in lives.items():
        while busy and busy[0][0] <= start:
            heappush(free, heappop(busy)[1])
        numbers[word] = heappop(free) if free else first + len(busy)
        heappush(busy, (end, numbers[word]))
    return numbers
