"""The drawings of the system and of a pipeline, from the facts."""

from __future__ import annotations

from clhls.diagnostics import counted
from clhls.report.data import Facts, storage
from clhls.report.layout import Arrow, Box, Diagram, Frame, lay_out

MOST_BOXES = 150
"""A larger drawing would help nobody, and take seconds to lay out."""
_TIMES = "\N{MULTIPLICATION SIGN}"
_TITLES = {
    "load": "load {}",
    "store": "store {}",
    "atomic": "atomic on {}",
    "read": "read {}",
    "write": "write {}",
    "receive": "read channel {}",
    "send": "write channel {}",
    "feedback": "feedback: {}",
    "queue": "queue",
    "output": "result: {}",
}
_PIPELINES = {
    "launches": "outside loops",
    "iterations": "loop",
    "array elements": "loop over an array",
    "overlapping iterations": "loop, if buffers overlap",
}


def title(node: Facts) -> str:
    if node["kind"] == "loop":
        return pipeline_title({"over": node["label"]})
    words = _TITLES.get(node["kind"], "{}").format(node["label"])
    return f"{node['count']} {_TIMES} {words}" if node.get("count", 1) > 1 else words


def pipeline_title(pipeline: Facts) -> str:
    return _PIPELINES.get(pipeline["over"]) or str(pipeline["over"])


def is_innermost(pipeline: Facts) -> bool:
    return all(node["kind"] != "loop" for node in pipeline["nodes"])


def extent(pipeline: Facts) -> str:
    """A loop of the source's goes by its own line, and one of work-items by those in it."""
    first, last = pipeline["lines"] if pipeline["over"] == "work-items" else [pipeline["line"]] * 2
    return f"line {first}" if first == last else f"lines {first}\N{EN DASH}{last}"


def pipeline_diagram(name: str, kernel: Facts, index: int) -> Diagram | None:
    pipeline = kernel["pipelines"][index]
    nodes = pipeline["nodes"]
    if not 0 < len(nodes) <= MOST_BOXES:
        return None
    frames = [Frame(f"cluster {k + 1}") for k in range(len(pipeline["clusters"]))]
    diagram = Diagram()
    for node in nodes:
        between = node["cluster"] is None or node["kind"] in ("queue", "loop", "load", "atomic")
        diagram.add(
            Box(
                node["kind"] + " slow" * node["on_bottleneck"],
                [title(node), *_details(node, kernel, index)],
                at=node,
                frame=None if between else frames[node["cluster"]],
                opens=f"pipeline-{name}-{node['pipeline']}" if "pipeline" in node else None,
            )
        )
    for node, box in zip(nodes, diagram.boxes, strict=True):
        diagram.arrows += [Arrow(diagram.boxes[k], box) for k in node["from"]]
        diagram.arrows += [Arrow(diagram.boxes[k], box, "back") for k in node["fed_back"]]
    calls = [
        (x["cluster"], box) for x, box in zip(nodes, diagram.boxes, strict=True) if not box.frame
    ]
    for k, frame in enumerate(frames):
        # A cluster stands below the calls that it waits for, whether or not it uses their results.
        first = next((box for box in diagram.boxes if box.frame is frame), None)
        waited = [box for cluster, box in calls if cluster == k - 1]
        diagram.arrows += [Arrow(box, first, "unseen") for box in waited if first]
    return lay_out(diagram)


def _details(node: Facts, kernel: Facts, index: int) -> list[str]:
    line = f"line {node['line']}"
    match node["kind"]:
        case "queue":
            return [node["label"], _size(node), storage(node["storage"])]
        case "counter":
            return [f"counter, {line}"]
        case "feedback":
            return [_size(node), line]
        case "loop":
            return [extent(kernel["pipelines"][node["pipeline"]])]
        case "load" | "store":
            site = index, node["line"], node["label"], node["kind"]
            lsus = kernel["lsus"] + kernel["fallback_lsus"]
            alike = (
                x for x in lsus if (x["pipeline"], x["line"], x["buffer"], x["direction"]) == site
            )
            return [next(alike)["kind"], line]
    return [node.get("variable") or "", line + ", shared" * node.get("shared", False)]


def _size(facts: Facts) -> str:
    return f"{facts['depth']:,} {_TIMES} {counted(facts['width'], 'bit')}"


class _System:
    def __init__(self, facts: Facts) -> None:
        self.diagram = Diagram()
        self._facts = facts
        self._shared: dict[str, Box] = {}
        self._links: dict[tuple[Box, Box], str] = {}
        self._pipelines: dict[str, list[Box]] = {}
        for name, kernel in facts["kernels"].items():
            self._kernel(name, kernel)
        for channel in facts["channels"]:
            self._channel(channel)
        self.diagram.arrows = [Arrow(*ends, style) for ends, style in self._links.items()]

    def _outside(self, *lines: str) -> Box:
        if lines[0] not in self._shared:
            self._shared[lines[0]] = self.diagram.add(Box("outside", [*lines]))
        return self._shared[lines[0]]

    def _bus(self, way: str) -> Box:
        return self._outside(f"global {way}", f"AXI4, {self._facts['target']['bus_width']} bits")

    def _kernel(self, name: str, kernel: Facts) -> None:
        units = kernel["compute_units"]
        frame = Frame(name + f" {_TIMES} {units}" * (units > 1))
        boxes = self._pipelines[name] = []
        for k, pipeline in enumerate(kernel["pipelines"]):
            rate = f", II={pipeline['ii']}" if pipeline["ii"] and is_innermost(pipeline) else ""
            lines = [pipeline_title(pipeline), extent(pipeline) + rate]
            box = Box("loop", lines, pipeline, frame, f"pipeline-{name}-{k}")
            boxes.append(self.diagram.add(box))
        if kernel["kind"] != "autorun":
            self._links[self._outside("host", "AXI4-Lite"), boxes[0]] = "control"
        if kernel["kind"] != "autorun" and units > 1:
            self._links[self._outside(f"dispatcher of {name}", "work-groups"), boxes[1]] = "control"
        rams = {each["name"]: self._ram(each, frame) for each in kernel["memories"]}
        for box, pipeline in zip(boxes, kernel["pipelines"], strict=True):
            for node in pipeline["nodes"]:
                if node["kind"] == "loop":
                    self._links[box, boxes[node["pipeline"]]] = "control"
                elif node["kind"] == "read":
                    self._links[rams[node["label"]], box] = "data"
                elif node["kind"] == "write":
                    self._links[box, rams[node["label"]]] = "data"
        self._units(kernel["lsus"] + kernel["fallback_lsus"], boxes, frame)

    def _ram(self, memory: Facts, frame: Frame) -> Box:
        counts = [(memory[f"{x}s"], x) for x in ("bank", "replica") if memory[f"{x}s"] > 1]
        extras = [counted(*each) for each in counts] + ["arbiter"] * memory["arbitrated"]
        lines = [memory["name"], _size(memory), storage(memory["storage"]), ", ".join(extras)]
        return self.diagram.add(Box("read", lines, memory, frame))

    def _units(self, lsus: list[Facts], pipelines: list[Box], frame: Frame) -> None:
        alike: dict[tuple[object, ...], list[Facts]] = {}
        for lsu in lsus:
            key = lsu["pipeline"], lsu["direction"], lsu["buffer"], lsu["kind"]
            alike.setdefault(key, []).append(lsu)
        for lsu, *others in alike.values():
            way, pipeline = lsu["direction"], pipelines[lsu["pipeline"]]
            head = title({"kind": way, "label": lsu["buffer"], "count": 1 + len(others)})
            box = self.diagram.add(
                Box(way, [head, lsu["kind"], f"{lsu['width']} bits"], lsu, frame)
            )
            if way == "load":
                self._links[self._bus("reads"), box] = self._links[box, pipeline] = "data"
            else:
                self._links[pipeline, box] = self._links[box, self._bus("writes")] = "data"

    def _channel(self, channel: Facts) -> None:
        count = f"{channel['count']} {_TIMES} " * (channel["count"] > 1)
        lines = [f"{count}channel {channel['name']}", _size(channel)]
        box = self.diagram.add(Box("send", lines, channel))
        readers = [self._caller(end, "receive", channel) for end in channel["reads"]]
        for end in channel["writes"]:
            writer = self._caller(end, "send", channel)
            self._links[writer, box] = "back" if writer in readers else "data"
        self._links |= {(box, reader): "data" for reader in readers}
        if channel["io"]:
            port = self._outside(f"port {channel['io']}", "AXI4-Stream")
            self._links[(box, port) if channel["writes"] else (port, box)] = "data"

    def _caller(self, end: Facts, kind: str, channel: Facts) -> Box:
        """A call that only some copies of an autorun kernel make is drawn at its last pipeline."""
        boxes, call = self._pipelines[end["kernel"]], (kind, channel["name"], end["line"])
        for box, pipeline in zip(
            boxes, self._facts["kernels"][end["kernel"]]["pipelines"], strict=True
        ):
            if any((x["kind"], x["label"], x["line"]) == call for x in pipeline["nodes"]):
                return box
        return boxes[-1]


def system_diagram(facts: Facts) -> Diagram | None:
    diagram = _System(facts).diagram
    return lay_out(diagram) if 0 < len(diagram.boxes) <= MOST_BOXES else None
