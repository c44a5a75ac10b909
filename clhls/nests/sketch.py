"""Writes the loops of a rewritten nest as C, for the report."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby

from clhls.analysis.counted import constant_step
from clhls.ir.nodes import Const, Loop, Node, Op, Store, walk

BY = " \N{MULTIPLICATION SIGN} "


def counter_name(loop: Loop) -> str:
    names = (each.name for each in loop.carried if constant_step(each) and each.name.isidentifier())
    return next(names, f"n{loop.hints.id}").replace("global_id", "id")


def trips_name(loop: Loop) -> str:
    if isinstance(loop.repeats, Const):
        return str(loop.repeats.value + 1)
    return f"{counter_name(loop)}_trips"


class Sketch:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._depth = 0

    @property
    def lines(self) -> tuple[str, ...]:
        return tuple(self._lines)

    def line(self, text: str, comment: str = "") -> None:
        self._lines.append("    " * self._depth + "  // ".join(filter(None, (text, comment))))

    def comment(self, text: str) -> None:
        self.line(f"// {text}")

    @contextmanager
    def loop(self, name: str, end: object, step: int = 1, start: int = 0) -> Iterator[None]:
        advance = f"{name}++" if step == 1 else f"{name} += {step}"
        self.line(f"for (int {name} = {start}; {name} < {end}; {advance}) {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}")

    @contextmanager
    def lanes(self, name: str, count: object) -> Iterator[None]:
        self.line("#pragma unroll")
        with self.loop(name, count):
            yield

    def nest(self, loop: Loop, widened: Container[Loop], lanes: int) -> None:
        """The loop as it is, but for the lanes of some innermost loops."""
        step = lanes if loop in widened else 1
        with self.loop(counter_name(loop), trips_name(loop), step):
            if step > 1:
                with self.lanes("lane", lanes):
                    self.statements(loop.body, [loop])
                return
            for is_loop, run in groupby(loop.body, lambda node: isinstance(node, Loop)):
                nodes = list(run)
                for inner in (each for each in nodes if isinstance(each, Loop)):
                    self.nest(inner, widened, lanes)
                if not is_loop:
                    self.statements(nodes, [loop])

    def unrolled(self, loop: Loop) -> None:
        """The loop's body, with each loop in it unrolled."""
        for is_loop, run in groupby(loop.body, lambda node: isinstance(node, Loop)):
            nodes = list(run)
            for inner in (each for each in nodes if isinstance(each, Loop)):
                with self.lanes(counter_name(inner), trips_name(inner)):
                    self.unrolled(inner)
            if not is_loop:
                self.statements(nodes, [loop])

    def statements(self, nodes: Iterable[Node], loops: Iterable[Loop]) -> None:
        """Quotes the source lines that the nodes' results come from, but for the loops' heads."""
        heads = {loop.span.line for loop in loops}
        made = [x for x in walk(nodes) if isinstance(x, Store | Op)]
        named = (x.span for x in made if isinstance(x, Store) or x.name.isidentifier())
        lines = {span.line: span.text.strip() for span in named}
        if not lines.keys() - heads:  # a sum that was in memory has no name
            lines |= {x.span.line: x.span.text.strip() for x in made}
        for number in sorted(lines.keys() - heads or lines):
            self.line(lines[number], f"line {number}")
