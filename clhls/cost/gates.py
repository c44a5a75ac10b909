"""A sketch of a design's netlist, bit by bit, and the cells that synthesis would make of it.

It does what decides the size of the real one: it folds constants, merges equal gates and registers,
drops what nothing reads, and covers the logic with 4-input LUTs.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import Enum, auto
from typing import Generic, TypeVar

from clhls.target import Family, Resources

Bit = int
"""Twice the number of the gate that drives it, plus one if it is inverted."""
Owner = TypeVar("Owner", bound=Hashable)

ZERO, ONE = 0, 1


class Kind(Enum):
    __hash__ = object.__hash__  # Enum's own is written in Python

    SOURCE = auto()
    LOGIC = auto()
    CLEAR = auto()
    """Logic: a choice between its second input and zero, which a flip-flop's reset can make."""
    REGISTER = auto()
    CARRY = auto()
    """A place in a carry chain, or one of the cells that take a carry into or out of one."""
    DSP = auto()


_LOGIC = (Kind.LOGIC, Kind.CLEAR)


class Gates(Generic[Owner]):
    """A gate is counted against the `owner` at the time that it is first asked for."""

    def __init__(self, owner: Owner) -> None:
        self.owner = owner
        self._kinds, self._owners = [Kind.SOURCE], [owner]
        self._inputs: list[tuple[Bit, ...]] = [()]
        self._known: dict[tuple[Hashable, tuple[Bit, ...]], Bit] = {}
        self._kept: list[Bit] = []

    def gate(self, kind: Kind, function: Hashable, *inputs: Bit) -> Bit:
        """Gates with the same `function` and inputs are one."""
        if (bit := self._known.get((function, inputs))) is None:
            self._known[function, inputs] = bit = 2 * len(self._kinds)
            self._kinds.append(kind)
            self._inputs.append(inputs)
            self._owners.append(self.owner)
        return bit

    def sources(self, width: int) -> list[Bit]:
        """Bits that come from something which is counted elsewhere."""
        return [self.gate(Kind.SOURCE, len(self._kinds)) for _ in range(width)]

    def keep(self, bits: Iterable[Bit]) -> None:
        """Bits that go to something which is counted elsewhere."""
        self._kept += bits

    def register(self, bit: Bit, enable: Hashable) -> Bit:
        return bit and self.gate(Kind.REGISTER, ("register", enable), bit)

    def both(self, a: Bit, b: Bit) -> Bit:
        a, b = min(a, b), max(a, b)
        if a == ZERO or a == b ^ 1:
            return ZERO
        return b if a in (ONE, b) else self.gate(Kind.LOGIC, "and", a, b)

    def either(self, a: Bit, b: Bit) -> Bit:
        return self.both(a ^ 1, b ^ 1) ^ 1

    def differ(self, a: Bit, b: Bit) -> Bit:
        low, high = sorted((a & ~1, b & ~1))
        plain = low ^ high if low in (ZERO, high) else self.gate(Kind.LOGIC, "xor", low, high)
        return plain ^ (a ^ b) & 1

    def choose(self, condition: Bit, then: Bit, otherwise: Bit) -> Bit:
        if condition & 1:
            condition, then, otherwise = condition ^ 1, otherwise, then
        if condition == ZERO or then == otherwise:
            return otherwise
        if then == ZERO and otherwise != ONE:
            return self.gate(Kind.CLEAR, "clear", condition ^ 1, otherwise)
        if otherwise == ZERO and then != ONE:
            return self.gate(Kind.CLEAR, "clear", condition, then)
        if then == ONE:
            return self.either(condition, otherwise)
        if otherwise == ONE:
            return self.either(condition ^ 1, then)
        return self.gate(Kind.LOGIC, "choose", condition, then, otherwise)

    def areas(self, family: Family) -> dict[Owner, Resources]:
        self._use_resets(self._loads())
        loads = self._loads()
        cuts = self._cuts(loads, family.lut_inputs)
        cells: dict[Owner, Counter[str]] = defaultdict(Counter)
        pinned, seen = set(self._kept), {bit >> 1 for bit in self._kept}
        for gate in reversed(range(1, len(self._kinds))):
            if gate not in seen:
                continue
            kind, inputs, count = self._kinds[gate], self._inputs[gate], cells[self._owners[gate]]
            # A LUT takes an input of either sense, but other cells need the one that they name.
            upright, inverted = 2 * gate in pinned, 2 * gate + 1 in pinned
            if kind in _LOGIC:
                count["luts"] += 1 + (upright and inverted)
                seen |= cuts[gate]
                continue
            count["luts"] += inverted + (kind is Kind.CARRY)
            if kind is Kind.CARRY and family.name == "ecp5":
                count["luts"] -= any(self._folds(bit >> 1, loads, cuts) for bit in inputs[:2])
            count["dsps"] += kind is Kind.DSP
            if kind is Kind.REGISTER:
                count["ffs"] += 1
                count["luts"] += not (family.has_lutram or self._shares_cell(inputs[0], loads))
            pinned.update(inputs)
            seen.update(bit >> 1 for bit in inputs)
        return {owner: Resources(**count) for owner, count in reversed(cells.items())}

    def _folds(self, gate: int, loads: Sequence[int], cuts: dict[int, frozenset[int]]) -> bool:
        """Whether an adder's operand fits into the adder's own LUT, as one gate does."""
        return loads[gate] == 1 and cuts.get(gate) == frozenset(x >> 1 for x in self._inputs[gate])

    def _shares_cell(self, bit: Bit, loads: Sequence[int]) -> bool:
        """An iCE40's flip-flop takes a logic cell, unless it is the only load of the cell's LUT."""
        kind = self._kinds[bit >> 1]
        return loads[bit >> 1] <= 1 + (kind is Kind.CARRY) and kind in (*_LOGIC, Kind.CARRY)

    def _loads(self) -> list[int]:
        """For each gate, how many of those that matter read it."""
        loads = [0] * len(self._kinds)
        for bit in self._kept:
            loads[bit >> 1] += 1
        for gate in reversed(range(len(loads))):
            for bit in self._inputs[gate] if loads[gate] else ():
                loads[bit >> 1] += 1
        return loads

    def _use_resets(self, loads: Sequence[int]) -> None:
        for gate, kind in enumerate(self._kinds):
            while kind is Kind.REGISTER:
                data, *resets = self._inputs[gate]
                if data & 1 or self._kinds[data >> 1] is not Kind.CLEAR or loads[data >> 1] != 1:
                    break
                reset, value = self._inputs[data >> 1]
                self._inputs[gate] = (value, reset, *resets)

    def _cuts(self, loads: Sequence[int], lut_inputs: int) -> dict[int, frozenset[int]]:
        """The inputs of the LUT that would end at each gate, chosen by least area flow.

        A gate's flow is its LUT and the flow of that LUT's inputs, shared among its loads.
        """
        cuts: dict[int, frozenset[int]] = {}
        flow = [0.0] * len(loads)
        for gate, kind in enumerate(self._kinds):
            if not loads[gate] or kind not in _LOGIC:
                continue
            choices = [frozenset[int]()]
            for operand in (bit >> 1 for bit in self._inputs[gate]):
                ways = [{operand}, cuts[operand]] if operand in cuts else [{operand}]
                joined = (cut | way for cut in choices for way in ways)
                choices = [cut for cut in joined if len(cut) <= lut_inputs]
            costs = [(sum([flow[leaf] for leaf in cut]), len(cut)) for cut in choices]
            cost = min(costs)
            cuts[gate], flow[gate] = choices[costs.index(cost)], (1 + cost[0]) / loads[gate]
        return cuts
