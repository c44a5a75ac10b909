"""Orders a program's microinstructions, gives its words their registers, and lays it out."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import islice

from clhls.microcode.emitter import ONE, ZERO
from clhls.microcode.isa import IN_ORDER, RESULT_DISTANCE, Code, Instruction, Label, Line, Word
from clhls.microcode.translate import Program

_LOOK_AHEAD = 24
"""An instruction is sought among so many to fill a wait. More would only take registers."""


@dataclass(frozen=True)
class Assembled:
    instructions: list[Instruction]
    numbers: dict[Word, int]
    """Of each word's register."""
    initial: list[int]
    """What each register holds at first. Those of constants and labels never change."""
    executed: float
    """The instructions that are likely to run in a launch."""
    traps: float


def assemble(program: Program) -> Assembled:
    routines = program.routines.values()
    listings = [
        _scheduled(_coalesced(_live(each.lines, program.linkage), program.linkage))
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
    fixed = {
        x: addresses.get(x, x.value) or 0 for x in read if x in addresses or x.value is not None
    }
    initial = {value: k for k, value in enumerate(dict.fromkeys(fixed.values()))}
    numbers = {word: initial[value] for word, value in fixed.items()}
    numbers |= {word: k for k, word in enumerate(program.linkage, len(initial))}
    first = len(initial) + len(program.linkage)
    numbers |= _allocated(listings[0], numbers, first)
    first = max([first - 1, *numbers.values()]) + 1  # the subroutines all use the same ones
    for listing in listings[1:]:
        numbers |= _allocated(listing, numbers, first)
    counts = [
        (line.code, routine.calls * line.executions)
        for routine, listing in zip(routines, listings, strict=True)
        for line in listing
        if isinstance(line, Instruction)
    ]
    return Assembled(
        instructions,
        numbers,
        [*initial, *[0] * (max(numbers.values()) + 1 - len(initial))],
        executed=sum(count for _, count in counts),
        traps=sum(count for code, count in counts if code is Code.TRAP),
    )


def _live(lines: list[Line], kept: Collection[Word]) -> list[Line]:
    """Without the instructions whose results nothing needs."""
    writers: dict[Word | None, list[Instruction]] = defaultdict(list)
    for line in lines:
        if isinstance(line, Instruction):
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
    instructions = [line for line in lines if isinstance(line, Instruction)]
    reads = Counter(word for each in instructions for word in each.operands)
    writes = Counter(each.target for each in instructions)
    result: list[Line] = []
    made: dict[Word | None, int] = {}
    used: dict[Word | None, int] = {}
    for line in lines:
        if isinstance(line, Label) or line.code is Code.JUMP:
            made.clear()
        elif line.code is Code.SELECT and line.operands[2] is ONE:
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


def _scheduled(lines: list[Line]) -> list[Line]:
    """No result is read too soon. A jump that is taken leaves time for all that are under way."""
    pending, result = deque(lines), list[Line]()
    under_way: deque[Word | None] = deque(maxlen=RESULT_DISTANCE - 1)
    while pending:
        if isinstance(first := pending[0], Label):
            result.append(pending.popleft())
            continue
        ready = (x for x in _movable(pending) if not any(word in under_way for word in x.operands))
        if chosen := next(ready, None):
            pending.remove(chosen)
        else:
            chosen = Instruction(Code.JUMP, None, (ZERO, ZERO, ZERO), 0, first.executions)
        result.append(chosen)
        under_way.append(chosen.target)
    return result


def _movable(pending: deque[Line]) -> Iterator[Instruction]:
    """Those that could go before all that now precede them."""
    read: set[Word] = set()
    written: set[Word] = set()
    has_ordered = False
    for k, line in enumerate(islice(pending, _LOOK_AHEAD)):
        if isinstance(line, Label) or (line.code is Code.JUMP and k):
            return
        is_held = has_ordered and line.code in IN_ORDER
        clashes = line.target in read or line.target in written
        if not (is_held or clashes) and written.isdisjoint(line.operands):
            yield line
        if line.code is Code.JUMP:
            return
        read.update(line.operands)
        written.update([line.target] if line.target else [])
        has_ordered |= line.code in IN_ORDER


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
