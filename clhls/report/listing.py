"""The source as the page shows it."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

from pygments.lexers.c_cpp import CLexer
from pygments.token import Comment, Keyword, Number, String

from clhls.diagnostics import NOWHERE
from clhls.ir.nodes import Access, ChannelAccess, walk
from clhls.plan.design import Plan
from clhls.report.data import Facts, interval, scarcest

_LONGEST_COLOURED = 50_000
"""Characters. Colouring more would take longer than the rest of the report."""
_RENUMBERED = re.compile(r"^[ \t]*#[ \t]*(line\b|\d)", re.MULTILINE)
_OPENCL_WORDS = re.compile(
    r"(__)?(kernel|global|local|constant|private)|channel|pipe|"
    r"(u?(char|short|int|long)|half|float|double)\d*"
)
_STYLES = (
    (Comment.Preproc, "directive"),
    (Comment, "comment"),
    (Keyword, "keyword"),
    (Number, "literal"),
    (String, "literal"),
)


@dataclass
class Line:
    number: int
    pieces: list[tuple[str, str]] = field(default_factory=list)
    """Each a style and its text."""
    area: int = 0
    """Of the scarcest resource."""
    badge: str = ""
    remarked: bool = False


def listings(plan: Plan, facts: Facts, filename: str, text: str) -> dict[str, dict[int, Line]]:
    """The whole of the main file, and of each header the lines that became hardware.

    A main file that `#line` has renumbered is shown as a header is.
    """
    files = {}
    if not _RENUMBERED.search(text):
        files[filename] = dict(enumerate(_coloured(text.removesuffix("\n")), 1))
    quoted: dict[str, dict[int, str]] = defaultdict(dict)
    for kernel in (each.kernel for each in plan.kernels):
        spans = [kernel.span]
        for node in walk(kernel.body):
            spans.append(node.span)
            if isinstance(node, Access | ChannelAccess):
                spans.append((node.memory if isinstance(node, Access) else node.channel).span)
        for span in spans:
            if span.file not in (*files, NOWHERE.file):
                quoted[span.file][span.line] = span.text
    for file, lines in sorted(quoted.items()):
        files[file] = {k: Line(k, _coloured(lines[k])[0].pieces) for k in sorted(lines)}
    _annotate(files, facts)
    return files


def _coloured(text: str) -> list[Line]:
    text = text.replace("\r\n", "\n")
    tokens = [(None, text)]
    if len(text) <= _LONGEST_COLOURED:
        tokens = [(kind, piece) for _, kind, piece in CLexer().get_tokens_unprocessed(text + "\n")]
    lines = [Line(1)]
    for kind, piece in tokens:
        style = next((name for family, name in _STYLES if kind and kind in family), "")
        style = style or ("keyword" if _OPENCL_WORDS.fullmatch(piece) else "")
        for k, part in enumerate(piece.split("\n")):
            lines += [Line(len(lines) + 1)] if k else []
            lines[-1].pieces += [(style, part)] if part else []
    return lines[: text.count("\n") + 1]


def _annotate(files: dict[str, dict[int, Line]], facts: Facts) -> None:
    def line(at: Facts) -> Line:
        return files.get(at["file"], {}).get(at["line"]) or Line(0)

    for message in facts["messages"]:
        line(message).remarked = True
    if "profile" in facts:
        line(facts["profile"]["bottleneck"]).remarked = True
    for channel in facts["channels"]:
        line(channel).area += channel["area"][scarcest(facts)]
    for kernel in facts["kernels"].values():
        for remark in kernel["remarks"]:
            line(remark).remarked = True
        for row in kernel["area_by_line"]:
            line(row).area += row[scarcest(facts)]
        for loop in sorted(kernel["item_loops"] + kernel["loops"], key=lambda each: each["ii"]):
            if not loop["inner_loops"]:
                first = loop["line"] if loop in kernel["loops"] else loop["lines"][0]
                line(loop | {"line": first}).badge = interval(loop["ii"], loop["ii_exact"])
