"""Static data, which must last from one launch to the next.

A variable that no kernel writes is a table. Any other lives in a buffer that the device keeps,
and passes as a hidden argument to each kernel that reaches it. A C function works on a copy of a
small one on the chip, and writes that back before it ends.

Lowering assumes the least: that no variable is written. If it then sees a store, or another
variable, the program is lowered again with that knowledge.
"""

from __future__ import annotations

from collections import defaultdict

from clhls.frontend import tree

ON_CHIP_BYTES = 2048
"""What one block RAM holds. Copying more at every launch may cost more than it saves."""


class Statics:
    def __init__(self) -> None:
        self._reached: dict[tree.Entry, dict[tree.Variable, bool]] = defaultdict(dict)
        self._written: set[tree.Variable] = set()
        self.settled = True
        """Nothing has been learnt since this was last set."""

    def changing(self, entry: tree.Entry) -> dict[tree.Variable, bool]:
        """The variables that a kernel reaches and any kernel writes, and whether this one does."""
        return {each: own for each, own in self._reached[entry].items() if each in self._written}

    def observe(self, entry: tree.Entry, variable: tree.Variable, *, writes: bool) -> None:
        known = self._reached[entry].get(variable)
        self._reached[entry][variable] = writes or bool(known)
        if (writes and not known) or (known is None and variable in self._written):
            self.settled = False
        if writes:
            self._written.add(variable)
