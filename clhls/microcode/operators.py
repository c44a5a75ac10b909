"""The operations that take more than a few instructions, and what they are made of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache

from clhls.arith.bits import Bits
from clhls.arith.operators import COMPOSITE, circuit
from clhls.arith.words import WordBuilder
from clhls.cost.delays import is_wiring
from clhls.ir.floats import FORMATS, decode, encode
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import TRUE, Const, Loop, Node, Op, Print, Role, const, launch_input
from clhls.ir.opcodes import Attribute, MathFunction, Opcode
from clhls.ir.rewriter import Rewriter
from clhls.microcode.isa import OPERANDS, WORD_BITS, word_count
from clhls.passes.scalar.dead_code import dead_code
from clhls.passes.scalar.narrow import narrow

_CHEAPER_BY_A_CONSTANT = (
    Opcode.UDIV,
    Opcode.SDIV,
    Opcode.UREM,
    Opcode.SREM,
    Opcode.FDIV,
    Opcode.MUL,
)
_REMEMBERED = 1024
_STEP_CHAIN = 3
"""The instructions on the longest path through a step of a division or a root."""


def is_large(op: Op, *, multiplies: bool) -> bool:
    """Whether the datapath has no instructions for it. `multiplies` if it has a multiplier."""
    return op.code is Opcode.MATH or _is_composite(op.code, multiplies)


def _is_composite(code: Opcode, multiplies: bool) -> bool:
    return code in COMPOSITE and code is not Opcode.CLZ and not (multiplies and code is Opcode.MUL)


def general_form(op: Op) -> Op:
    """The operation on inputs, to stand for all its like. A constant divisor or factor stays."""
    return _form_of(op, range(1, len(op.args) * (op.code in _CHEAPER_BY_A_CONSTANT)))


def own_form(op: Op) -> Op:
    """The same, but every constant stays."""
    return _form_of(op, range(len(op.args)))


def _form_of(op: Op, kept: range) -> Op:
    args = (
        arg if k in kept and isinstance(arg, Const) else launch_input(Role.VALUE, k, arg.width)
        for k, arg in enumerate(op.args)
    )
    return _form(op.code, op.width, tuple(args), op.attr)


@lru_cache(_REMEMBERED)
def _form(code: Opcode, width: int, args: tuple[Node, ...], attr: Attribute) -> Op:
    return Op(code=code, width=width, args=list(args), attr=attr)


def kind(op: Op) -> Hashable:
    form = general_form(op)
    return form.code, form.width, tuple(form.args), form.attr


def fits_an_instruction(op: Op) -> bool:
    """Whether its operands and its result are few and narrow enough."""
    return len(op.args) <= OPERANDS and all(x.width <= WORD_BITS for x in (op, *op.args))


@dataclass(frozen=True)
class Work:
    """About how many instructions something takes."""

    size: int = 0
    executed: int = 0
    chain: int = 0
    """Those on the longest path, where each waits for the one before."""
    waits: int = 0
    """The places for which that path waits for steppers."""
    looped: int = 0
    """Those of that path that are in loops, where no other work can fill their waits."""


def primitive_work(op: Op) -> Work:
    words = 0 if is_wiring(op) or op.code is Opcode.NOT else word_count(op.args[-1].width)
    count = words and 2 * words - 1
    return Work(count, count, words)


@dataclass(frozen=True, eq=False)
class Expansion:
    """A form in nodes that are not large."""

    body: list[Node]
    result: Node

    @cached_property
    def loops(self) -> list[Loop]:
        """Each repeats one step, a constant number of times."""
        return [node for node in self.body if isinstance(node, Loop)]

    def work(self, *, stepped: bool) -> Work:
        """`stepped` if its loops have steppers."""
        return self._works[stepped]

    @cached_property
    def _works(self) -> list[Work]:
        return [_work(self.body, stepped) for stepped in (False, True)]


def steps(loop: Loop) -> int:
    assert isinstance(loop.repeats, Const)
    return loop.repeats.value


def _work(body: list[Node], stepped: bool) -> Work:
    size = executed = waits = looped = 0
    chains: dict[Node, int] = defaultdict(int)
    for node in body:
        if isinstance(node, Loop):
            words = 2 * sum(word_count(each.width) for each in node.carried)
            step, count = _work(node.body, stepped), 0 if stepped else steps(node)
            chain = 2 + count * _STEP_CHAIN
            own = Work(words + step.size, words + count * (step.executed + words), chain)
            ends, sources = list[Node](node.results), [each.init for each in node.carried]
            waits, looped = waits + steps(node) * stepped, looped + count * _STEP_CHAIN
        else:
            assert isinstance(node, Op)
            own, ends, sources = primitive_work(node), [node], node.args
        size, executed = size + own.size, executed + own.executed
        chains.update(dict.fromkeys(ends, own.chain + max(chains[x] for x in sources)))
    return Work(size, executed, max(chains.values(), default=0), waits, looped)


@lru_cache(_REMEMBERED)
def expansion(form: Op, *, multiplies: bool) -> Expansion:
    b = _Expander(multiplies)
    b.append(Print(args=[TRUE, b.op(form.code, form.width, form.args, form.attr)], format=""))
    # A stepper keeps only the bits that matter. Elsewhere that would leave more pieces to join.
    tidy = narrow if any(isinstance(node, Loop) for node in b.body) else dead_code
    *body, output = tidy(Kernel("", "task", (), b.body)).body
    return Expansion(body, output.args[1])


class _Expander(WordBuilder):
    def __init__(self, multiplies: bool) -> None:
        super().__init__()
        self._multiplies = multiplies

    def op(self, code: Opcode, width: int, args: Sequence[Node], attr: Attribute = None) -> Node:
        if isinstance(attr, MathFunction):
            from clhls.arith.library import math_circuit  # mpmath is slow to import

            return math_circuit(attr, [Bits(self, arg) for arg in args]).node
        is_known = all(isinstance(arg, Const) for arg in args)
        if is_known or not _is_composite(code, self._multiplies):
            return self._one_test(code, args) or super().op(code, width, args, attr)
        if code is Opcode.MUL and isinstance(args[0], Const):
            args = args[::-1]
        return circuit(code, width, [Bits(self, arg) for arg in args], attr, dsp_bits=0).node

    def _one_test(self, code: Opcode, args: Sequence[Node]) -> Node | None:
        """A circuit tests a field in pieces that suit LUTs. An instruction tests all of it."""
        match code, args:
            case Opcode.OR, [Op(code=Opcode.NOT, args=[x]), Op(code=Opcode.NOT, args=[y])]:
                both = self._one_test(Opcode.AND, [x, y])
                return both and self.not_(both)
            case Opcode.AND, [
                Op(code=Opcode.EQ, args=[x, Const() as first]),
                Op(code=Opcode.EQ, args=[y, Const() as second]),
            ] if _source(x) is _source(y):
                return self.eq(self.concat(x, y), self.concat(first, second))
        return None


def _source(node: Node) -> Node:
    return node.args[0] if isinstance(node, Op) and node.code is Opcode.SLICE else node


def multiply_by_reciprocals(kernel: Kernel) -> Kernel:
    """A division by a power of two is a product, and can then share the others' code or circuit."""
    return _Reciprocals().run(kernel)


class _Reciprocals(Rewriter):
    def node(self, node: Node) -> Node | None:
        match node:
            case Op(code=Opcode.FDIV, args=[x, Const(value=bits)]):
                form = FORMATS[node.width]
                upper, fraction = divmod(bits, 1 << form.fraction_bits)
                if not fraction and 0 < upper % (1 << form.exponent_bits) < 2 * form.bias:
                    factor = const(x.width, encode(1 / Fraction(decode(bits, form)), form))
                    return self.b.op(Opcode.FMUL, x.width, [self.value(x), factor], node.attr)
        return super().node(node)
