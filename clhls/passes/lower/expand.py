"""Replaces math functions, and then composite operators, by their circuits from `clhls.arith`.

The nodes inside a circuit take the span of the operation and are named for it, as "float_add".
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from clhls.arith.bits import Bits
from clhls.arith.operators import COMPOSITE, circuit, operator_name
from clhls.arith.steps import ALL_STEPS, IterativeBuilder
from clhls.ir.builder import Builder, N
from clhls.ir.kernel import Kernel, bodies
from clhls.ir.nodes import Const, Node, Op, walk
from clhls.ir.opcodes import COMMUTATIVE, Attribute, MathFunction, Opcode
from clhls.ir.rewriter import Rewriter
from clhls.passes.scalar.dead_code import dead_code, drop_unused
from clhls.target import Family, Target


def expand_math(kernel: Kernel, kept: Container[Node] = ()) -> Kernel:
    """Leaves only the MATH that is `kept`.

    The circuits are the same for every target, and the emulator runs them.
    """
    if all(call in kept for call in _calls(walk(kernel.body))):
        return kernel
    return _Expander(_MathBuilder(), kept).run(kernel)


def folding_builder() -> Builder:
    """One that also folds a math function of constants."""
    return _MathBuilder()


def varying_math(body: list[Node]) -> set[Op]:
    """The calls that are not of constants alone."""
    return {call for call in _calls(walk(body)) if _varies(call)}


def repeated_math(kernel: Kernel) -> set[Op]:
    """The calls that might share a circuit: in a task, those that one body makes several of."""
    if kernel.kind == "ndrange":
        return set()
    alike: dict[object, list[Op]] = defaultdict(list)
    for k, body in enumerate(bodies(kernel)):
        for call in filter(_varies, _calls(body)):
            alike[k, call.attr, call.width].append(call)
    return {call for calls in alike.values() if len(calls) > 1 for call in calls}


def _varies(call: Op) -> bool:
    return not all(isinstance(arg, Const) for arg in call.args)


def _calls(nodes: Iterable[Node]) -> Iterator[Op]:
    return (node for node in nodes if isinstance(node, Op) and node.code is Opcode.MATH)


def expand_operators(kernel: Kernel, target: Target, kept: Container[Node] = ()) -> Kernel:
    """Of `arith.operators.COMPOSITE`, leaves only what is `kept`."""
    return _Expander(_OperatorBuilder(target.family), kept).run(kernel)


def expand_iteratively(kernel: Kernel, target: Target, most_steps: int = ALL_STEPS) -> Kernel:
    """As `expand_operators`, but divisions, square roots and products in LUTs become loops."""
    builder = _IterativeOperatorBuilder(target.family)
    builder.most_steps = most_steps
    return dead_code(Rewriter(builder).run(kernel))


class _CircuitBuilder(Builder):
    """Names the nodes of each circuit."""

    def __init__(self) -> None:
        super().__init__()
        self.inside = ""
        self.inner_nodes: set[Node] = set()

    def append(self, node: N, depth: int | None = None) -> N:
        if self.inside:
            node.name = self.inside
            self.inner_nodes.add(node)
        return super().append(node, depth)

    @contextmanager
    def circuit(self, name: str) -> Iterator[None]:
        """A circuit within another keeps the outer one's name."""
        outer = self.inside
        self.inside = outer or name
        try:
            yield
        finally:
            self.inside = outer


class _MathBuilder(_CircuitBuilder):
    def op(self, code: Opcode, width: int, args: Sequence[Node], attr: Attribute = None) -> Node:
        if not isinstance(attr, MathFunction):
            return super().op(code, width, args, attr)
        from clhls.arith.library import math_circuit  # mpmath is slow to import

        with self.circuit(attr.name):
            result = math_circuit(attr, [Bits(self, arg) for arg in args])
        assert result.width == width, (attr.name, width, result.width)
        return result.node


class _OperatorBuilder(_CircuitBuilder):
    def __init__(self, family: Family) -> None:
        super().__init__()
        self._dsp = family.dsp_bits, family.dsp_extra_bits

    def op(self, code: Opcode, width: int, args: Sequence[Node], attr: Attribute = None) -> Node:
        if code not in COMPOSITE or all(isinstance(arg, Const) for arg in args):
            return super().op(code, width, args, attr)
        if code in COMMUTATIVE and isinstance(args[0], Const):
            args = args[::-1]
        with self.circuit(operator_name(code, width, args[0].width)):
            result = circuit(code, width, [Bits(self, arg) for arg in args], attr, *self._dsp)
        assert result.width == width, (code, width, result.width)
        return result.node


class _IterativeOperatorBuilder(_OperatorBuilder, IterativeBuilder):
    pass


class _Expander(Rewriter):
    b: _CircuitBuilder

    def __init__(self, builder: _CircuitBuilder, kept: Container[Node]) -> None:
        super().__init__(builder)
        self._kept = kept

    def node(self, node: Node) -> Node | None:
        if node in self._kept:
            return self.b.append(replace(node, args=self.args(node)))
        return super().node(node)

    def run(self, kernel: Kernel) -> Kernel:
        """Drops the parts of circuits that nothing uses, but no operation of the source's."""
        kernel = super().run(kernel)
        drop_unused(kernel, self.b.inner_nodes.difference(self.new.values()))
        return kernel

    def bind(self, node: Node, copy: Node) -> None:
        if node.name and copy in self.b.inner_nodes:
            self.b.inner_nodes.remove(copy)
            copy.name = node.name
        super().bind(node, copy)
