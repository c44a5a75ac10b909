"""Finds the values that an outer loop only hands from one run of an inner loop to the next.

As written, such a value makes each invocation wait for the one before to drain. If it stays in
the inner loop's register instead, invocations can follow each other with no gap.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container

from clhls.ir.nodes import TRUE, Carried, Loop, Node, walk


def persistent_values(
    body: list[Node], labels: Container[int] | None = None
) -> dict[Carried, Loop]:
    """The carried values whose `init` is such a value, each with its loop.

    If `labels` are given, only those of the loops that they name.
    """
    uses = Counter(arg for node in walk(body) for arg in node.args)
    found = {}
    for outer in (node for node in walk(body) if isinstance(node, Loop)):
        for inner in (node for node in outer.body if isinstance(node, Loop)):
            if labels is not None and inner.hints.label not in labels:
                continue
            for carried in inner.carried:
                handed = carried.init
                if not (isinstance(handed, Carried) and handed in outer.carried):
                    continue
                result = next((each for each in inner.results if each is handed.next), None)
                if result is None or result.value is not carried.next:
                    continue
                passes_by = result.skipped is handed
                if (passes_by or inner.pred is TRUE) and uses[handed] == 1 + passes_by:
                    found[carried] = inner
    return found
