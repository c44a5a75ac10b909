"""Shares the ports of each RAM among the clusters that are never active together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from clhls.ir.kinds import is_on_chip
from clhls.ir.nodes import Load, Store
from clhls.ir.objects import Memory, Storage
from clhls.oplib.lsu.caches import plan_cache
from clhls.plan.decisions import SharedPort
from clhls.plan.design import Body, Ram
from clhls.schedule.exclusion import Path, clusters_of, never_together
from clhls.target import Target


def plan_rams(
    body: Body, storage: Mapping[Memory, Storage], copies: Mapping[Memory, int]
) -> list[Ram]:
    rams: dict[Memory, Ram] = {}
    readers: dict[Memory, list[list[Path]]] = defaultdict(list)
    writers: dict[Memory, list[Path]] = defaultdict(list)
    for path, cluster in clusters_of(body):
        loads: dict[tuple[Memory, int], list[Load]] = defaultdict(list)
        stores: dict[Memory, list[Store]] = defaultdict(list)
        for node in cluster.nodes:
            if isinstance(node, Load | Store) and is_on_chip(node):
                memory = node.memory
                rams.setdefault(memory, Ram(memory, storage[memory], copies[memory]))
                if isinstance(node, Load):
                    loads[memory, cluster.read_ports[node]].append(node)
                else:
                    stores[memory].append(node)
        for (memory, _), sites in loads.items():
            ports = readers[memory]
            free = (
                k for k, users in enumerate(ports) if all(never_together(path, u) for u in users)
            )
            port = next(free, len(ports))
            if port == len(ports):
                ports.append([])
                rams[memory].readers.append([])
            ports[port].append(path)
            rams[memory].readers[port] += sites
        for memory, writes in stores.items():
            rams[memory].arbitrated |= not all(
                never_together(path, other) for other in writers[memory]
            )
            writers[memory].append(path)
            # The earlier loop wins: it can run only so far ahead, and the later one then has work.
            rams[memory].writers.append(writes)
        for store in cluster.second_writes:
            rams[store.memory].second_writes.append(store)
    return list(rams.values())


def with_cache(ram: Ram, target: Target, *, least: bool) -> Ram:
    if not (size_bytes := ram.memory.cache_bytes):
        return ram
    sites = len(ram.readers), sum(map(len, ram.readers))
    cache = plan_cache(ram.memory.element_bytes, size_bytes, *sites, target, least=least)
    return replace(ram, cache=cache)


def contended_second_ports(body: Body, rams: list[Ram]) -> set[Memory]:
    """The RAMs that write through their read port when something else may want the RAM."""
    dual = [ram for ram in rams if ram.second_writes]
    paths = {x: path for path, each in clusters_of(body) for x in each.nodes} if dual else {}
    found = set()
    for ram in dual:
        readers = {paths[load] for port in ram.readers for load in port}
        pairs = product(readers, {paths[store] for store in ram.second_writes})
        if ram.arbitrated or not all(never_together(*pair) for pair in pairs):
            found.add(ram.memory)
    return found


def ports_to_share(body: Body, rams: list[Ram], most: Mapping[Memory, int]) -> set[SharedPort]:
    """The loads that must be kept apart for each RAM to have no more replicas than it may."""
    homes = {load: c for each in body.walk() for c in each.clusters for load in c.read_ports}
    found: set[SharedPort] = set()
    for ram in rams:
        allowed, extra = ram.readers[: most[ram.memory]], ram.readers[most[ram.memory] :]
        for k, loads in enumerate(extra):
            for load in loads:
                free = [port for port in allowed if homes[load] not in map(homes.get, port)]
                rivals = free[k % len(free)]
                found.update((ram.memory, frozenset((load.site, x.site))) for x in rivals)
    return found


def wide_words(body: Body, rams: list[Ram]) -> list[list[Ram]]:
    """Groups the banks of a variable whose sites pair up, at one index in one stage.

    A block RAM that a short bank leaves mostly empty then serves several.
    """
    places = {
        node: (cluster, cluster.stage[node], node.offset)
        for _, cluster in clusters_of(body)
        for node in cluster.nodes
        if isinstance(node, Load | Store) and node not in cluster.sequenced
    }
    groups: dict[object, list[Ram]] = defaultdict(list)
    for ram in rams:
        sharers: list[Sequence[Load | Store]] = [*ram.readers, ram.stores]
        ports = tuple(tuple(places.get(site, site) for site in sites) for sites in sharers)
        alone = ram.storage != "bram" or ram.arbitrated or ram.second_writes
        groups[ram if alone else (ram.memory.bank_of, ram.depth, ports)].append(ram)
    return list(groups.values())
