"""What a program asks of the hardware round its datapath."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from clhls.ir.nodes import TRUE, Access, ChannelAccess, Check, Const, Effect, Input, Node, Op, Store
from clhls.microcode.bits import Value, pack, resized, unpack
from clhls.microcode.emitter import Emitter
from clhls.microcode.isa import WORD_BITS, ZERO, Bit, Code, Field, word_count
from clhls.microcode.operators import general_form, kind

HALT = 0
"""The number of the port that ends the launch."""


@dataclass(frozen=True, eq=False)
class Port:
    """An operation that stays in hardware. The program waits for it."""

    number: int
    node: Node
    given: tuple[int, ...]
    """The places of the operands that the program gives. Each starts a new word."""


@dataclass
class Surroundings:
    ports: dict[object, Port] = field(default_factory=dict)
    inputs: dict[tuple[Input, int], int] = field(default_factory=dict)
    """The number of each word of a launch's input."""
    checks: dict[Hashable, tuple[int, Check]] = field(default_factory=dict)

    def port(self, key: object, node: Node, given: Sequence[int]) -> Port:
        return self.ports.setdefault(key, Port(HALT + 1 + len(self.ports), node, tuple(given)))

    def input(self, emit: Emitter, leaf: Input) -> Value:
        words = range(word_count(leaf.width))
        numbers = [self.inputs.setdefault((leaf, k), len(self.inputs)) for k in words]
        return unpack([emit.pure(Code.INPUT, ZERO, number=each) for each in numbers], leaf.width)

    def check(self, emit: Emitter, check: Check, pred: Bit, offset: Value) -> None:
        key = check.memory, check.size_bytes, check.writes, check.span, len(offset)
        number, _ = self.checks.setdefault(key, (len(self.checks), check))
        low, high = pack(emit, resized(offset, 2 * WORD_BITS))
        emit.ordered(Code.CHECK, low, high, pred, number)

    def call(self, emit: Emitter, node: Node, pred: Bit, args: Sequence[Value]) -> Value:
        """Like operations share a port. `args` are all the node's."""
        port = self._port_for(node)
        words = [word for k in port.given for word in pack(emit, args[k])]
        return unpack(trap(emit, port, words, pred), node.width)

    def _port_for(self, node: Node) -> Port:
        if isinstance(node, Op):
            form = replace(general_form(node), span=node.span)
            varying = [k for k, arg in enumerate(form.args) if not isinstance(arg, Const)]
            return self.port(kind(node), form, varying)
        given = range(isinstance(node, Effect), len(node.args))
        if isinstance(node, ChannelAccess):
            index = node.index if isinstance(node.index, Const) else None
            key = type(node), node.channel, node.blocking, index
            return self.port(key, node, given[index is not None :])
        if isinstance(node, Access):
            widths = (each.width for each in (node, *node.args))
            alike = node.memory, node.align_bytes, getattr(node, "kind", None), *widths
            fixed = isinstance(node, Store) and node.mask is TRUE
            return self.port((*alike, fixed), node, given[: len(given) - fixed])
        return self.port(node, node, given)


def trap(emit: Emitter, port: Port, words: Sequence[Field], enable: Bit) -> list[Field]:
    """Gives the port's answer. The words after the first two are pushed, the last pair first."""
    padded = [*words, ZERO, ZERO]
    for k in reversed(range(2, len(words), 2)):
        emit.ordered(Code.PUSH, padded[k], padded[k + 1])
    emit.ordered(Code.TRAP, padded[0], padded[1], enable, port.number)
    answers = range(word_count(port.node.width))
    return [emit.ordered(Code.ANSWER, number=k) for k in answers]
