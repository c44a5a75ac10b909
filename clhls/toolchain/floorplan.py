"""Chooses the sites of a large array's DSPs and block RAMs on an ECP5, before nextpnr places it.

nextpnr fixes these blocks early, while the logic between them is still a tangle, and the blocks of
one lane often end up far apart. Here the netlist is cut into *clusters*, each as large as the room
round one site, which leaves a problem small enough to anneal. A cluster without a block takes a
site too, to keep its room free. nextpnr then puts the logic round the blocks.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from clhls.toolchain.netlist import Netlist
from clhls.toolchain.trellis import BLOCKS, Places, Site

_CLUSTER_CELLS = 200
"""The LUTs and flip-flops that have room between one site and the next."""
_SWEEPS = 200
_FIRST_TEMPERATURE, _LAST_TEMPERATURE = 1500, 10
"""In wires times tiles. A word that is stretched across the chip costs more than the first."""
_LONG_WIRE = 40
"""In tiles. A wire of this length counts double, since the longest wires set the clock."""
_HANDSHAKE_WIRES = 10
"""Added for any two clusters that are joined. A narrow link is often one with no time to spare."""

Matrix = NDArray[np.int64]


def floorplan(netlist: Netlist, sites: Sequence[Site], pins: Places) -> Places:
    """Gives the rough place of each cell. `pins` has those that are fixed to the package."""
    blocks = [name for name, cell in netlist.cells.items() if cell["type"] in BLOCKS]
    kinds = [netlist.cells[name]["type"] for name in blocks]
    is_ours = all(map(netlist.is_a, blocks, kinds))
    if not (is_ours and Counter(kinds) <= Counter(site.kind for site in sites)):
        return {}
    clusters = _clusters(netlist, blocks, len(sites))
    points = np.array([site.point for site in sites])
    anchors = np.zeros((len(sites), len(sites)), np.int64)
    for cell in clusters.keys() & pins:
        anchors[clusters[cell]] += _lengths(np.array([pins[cell]]), points)[0]
    wires = _wires(netlist, clusters, len(sites))
    places = _anneal(wires, anchors, _lengths(points, points), kinds, [x.kind for x in sites])
    for name, place in zip(blocks, places, strict=False):
        netlist.cells[name].setdefault("attributes", {})["BEL"] = sites[place].bel
    return {name: sites[places[cluster]].point for name, cluster in clusters.items()}


def _clusters(netlist: Netlist, blocks: list[str], most: int) -> dict[str, int]:
    """Each cell's cluster. The first ones grow from the blocks, and the others from what is left.

    A scrap that is left between clusters joins one of them.
    """
    size, count = max(_CLUSTER_CELLS, 2 * len(netlist.cells) // most), len(blocks)
    neighbours = {name: [x for _, x in netlist.neighbours(name)] for name in netlist.cells}
    clusters: dict[str, int] = {}

    def grow(seeds: dict[str, int]) -> list[str]:
        clusters.update(seeds)
        sizes = Counter(seeds.values())
        for cell in (members := [*seeds]):
            for other in neighbours[cell]:
                if other not in clusters and sizes[clusters[cell]] < size:
                    clusters[other] = clusters[cell]
                    sizes[clusters[cell]] += 1
                    members.append(other)
        return members

    grow({name: k for k, name in enumerate(blocks)})
    for seed in (name for name in netlist.cells if name not in clusters):
        members = grow({seed: count})
        if len(members) == size and count < most:
            count += 1
            continue
        beside = (clusters.get(x, count) for cell in members for x in neighbours[cell])
        ((joined, _),) = Counter(k for k in beside if k != count).most_common(1) or [(-1, 0)]
        clusters.update(dict.fromkeys(members, joined))
    return {name: k for name, k in clusters.items() if k >= 0}


def _wires(netlist: Netlist, clusters: Mapping[str, int], count: int) -> Matrix:
    """How many join each two clusters. A net among several is shared out between them."""
    wires = np.zeros((count, count))
    for net in netlist.drivers:
        joined = {clusters[cell] for cell in netlist.local_ends(net) if cell in clusters}
        for pair in permutations(joined, 2):
            wires[pair] += 1 / (len(joined) - 1)
    weights: Matrix = np.rint(wires + _HANDSHAKE_WIRES * np.minimum(wires, 1)).astype(np.int64)
    return weights


def _lengths(starts: Matrix, ends: Matrix) -> Matrix:
    tiles: Matrix = np.abs(starts[:, None] - ends).sum(axis=2)
    return tiles + tiles * tiles // _LONG_WIRE


def _anneal(
    wires: Matrix, anchors: Matrix, lengths: Matrix, needs: list[str], offers: list[str]
) -> list[int]:
    """Each cluster's site. The first clusters have the `needs` for a kind of site.

    There are as many clusters as sites, some of them empty, so every move is a swap. A cluster
    takes the best of all its swaps, after noise is added to their gains.
    """
    allowed = np.ones(wires.shape, bool)
    allowed[: len(needs)] = np.array(needs)[:, None] == np.array(offers)
    free = [*range(len(offers))]
    place = np.array([free.pop(int(np.argmax(row[free]))) for row in allowed])
    costs = anchors + wires @ lengths[place]  # Of each cluster at each site, if the others stay.
    everyone, noise = np.arange(len(place)), np.random.RandomState(0)
    for temperature in np.geomspace(_FIRST_TEMPERATURE, _LAST_TEMPERATURE, _SWEEPS):
        for one in np.flatnonzero(wires.any(axis=1)):
            here = place[one]
            change = costs[one, place] - costs[one, here] + costs[:, here] - costs[everyone, place]
            change += 2 * wires[one] * lengths[here, place]
            gains = noise.gumbel(0, temperature, len(place)) - change
            other = np.argmax(np.where(allowed[one, place] & allowed[:, here], gains, -np.inf))
            pulled = np.flatnonzero(pull := wires[one] - wires[other])
            costs[pulled] += np.outer(pull[pulled], lengths[place[other]] - lengths[here])
            place[one], place[other] = place[other], here
    return [*map(int, place)]
