"""The facts of channels."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict

from clhls.cost.area import used_channels
from clhls.ir.nodes import ChannelAccess, ChannelRead
from clhls.ir.objects import Channel
from clhls.plan.design import Plan
from clhls.report.data import Facts, place


def channel_facts(plan: Plan) -> list[Facts]:
    calls: dict[Channel, list[tuple[str, ChannelAccess]]] = defaultdict(list)
    for each in plan.kernels:
        for body in each.body.walk():
            for node in (node for cluster in body.clusters for node in cluster.nodes):
                if isinstance(node, ChannelAccess):
                    calls[node.channel].append((each.kernel.name, node))

    def ends(channel: Channel, *, reading: bool) -> list[Facts]:
        sites = [
            (name, x.span) for name, x in calls[channel] if isinstance(x, ChannelRead) == reading
        ]
        lines = dict.fromkeys((name, span.file, span.line) for name, span in sites)
        return [{"kernel": name, "file": file, "line": line} for name, file, line in lines]

    return [
        {
            **place(channel.span),
            "name": channel.name,
            "count": count,
            "width": channel.width,
            "depth": queue.depth,
            "storage": queue.storage,
            "io": channel.io,
            "writes": ends(channel, reading=False),
            "reads": ends(channel, reading=True),
            "area": asdict(queue.area * count),
        }
        for channel, queue, count in used_channels(plan)
    ]
