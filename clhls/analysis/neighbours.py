"""Groups of on-chip accesses that lie at constant distances, and may all happen at one point."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator

from clhls.analysis.crowds import crowded_sites
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import Access, Load, Loop, Node, walk


def neighbours(kernel: Kernel, key: Callable[[Access], object]) -> Iterator[list[Access]]:
    """Accesses with one key in a loop that has no loop in it, in program order.

    By the recorded dependences, the loads of every group may move up to the first of them, and
    the stores down to the last. No two stores of a group meet.
    """
    sources: dict[int, list[int]] = defaultdict(list)
    for dependence in kernel.dependences:
        if dependence.loop is None:
            sources[dependence.sink].append(dependence.source)
    crowded = crowded_sites(kernel.dependences)
    for loop in walk(kernel.body):
        if isinstance(loop, Loop) and not any(isinstance(node, Loop) for node in loop.body):
            yield from _groups(loop.body, lambda x: None if x.site in crowded else key(x), sources)


def _groups(
    body: list[Node], key: Callable[[Access], object], sources: dict[int, list[int]]
) -> list[list[Access]]:
    accesses = [node for node in body if isinstance(node, Access)]
    position = {access: k for k, access in enumerate(accesses)}
    group_of: dict[int, list[Access]] = {}
    growing: dict[object, list[Access]] = {}
    found = []
    for access in accesses:
        earlier = [group_of[site] for site in sources[access.site] if site in group_of]
        stores = [group for group in earlier if not isinstance(group[0], Load)]
        for group in stores:
            if growing.get(key(group[0])) is group:
                del growing[key(group[0])]
        group = growing.get(key(access), [])
        if group and isinstance(access, Load):
            overtakes = any(position[each[-1]] > position[group[0]] for each in stores)
            group = [] if overtakes else group
        if not group and key(access) is not None:
            growing[key(access)] = group
            found.append(group)
        group.append(access)
        group_of[access.site] = group
    return found
