"""Finds the fastest program, and its datapath, for which there is block RAM."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from clhls.cost.chaining import chained
from clhls.cost.delays import Clock
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    TRUE,
    Access,
    Load,
    Loop,
    Node,
    Op,
    Print,
    Role,
    Store,
    launch_input,
    walk,
)
from clhls.ir.objects import LoopHints
from clhls.ir.opcodes import Opcode
from clhls.microcode.assemble import Assembled, assemble
from clhls.microcode.datapath import Datapath
from clhls.microcode.design import SLOWEST_CYCLES, Design, choose_design
from clhls.microcode.overlap import overlap_iterations
from clhls.microcode.parts import Parts
from clhls.microcode.translate import Program, translate
from clhls.passes.lower.clean_up import clean_up
from clhls.passes.lower.expand import expand_operators
from clhls.target import Resources, Target

_LEAST_DISTANCE = 2
_INSTRUCTION_BITS = 48
"""Hardly any program has fewer for each."""


def fastest_program(
    kernels: Sequence[Kernel], room: Resources, target: Target
) -> tuple[Program, Assembled]:
    """Needs recorded dependences. If there is RAM for none, it gives the shortest."""
    for program, assembled in _candidates(kernels, room, target):
        if Datapath(Builder(), program, assembled, target.family).brams <= room.brams:
            break
    return program, assembled


def _candidates(
    kernels: Sequence[Kernel], room: Resources, target: Target
) -> Iterator[tuple[Program, Assembled]]:
    """From the fastest to the one that takes the least RAM."""
    bodies, parts = [each.body for each in kernels], Parts(target)
    for design in dict.fromkeys(choose_design(kernels, room, target, parts, x) for x in (1, 2)):
        shortest = translate(bodies, design, inlined=())
        distance = _result_distance(shortest, target)
        programs = [shortest]
        if design.cycles < SLOWEST_CYCLES and _may_inline(bodies, design, room, target):
            overlapped = [overlap_iterations(x, design, parts, distance).body for x in kernels]
            programs.insert(0, translate(overlapped, design, _innermost(overlapped)))
        for program in programs:
            for pads in dict.fromkeys([distance > _LEAST_DISTANCE and room.brams > 0, False]):
                yield program, assemble(program, distance, pads=pads)


def _innermost(bodies: list[list[Node]]) -> set[Op]:
    """The operations of the loops that have no other in them."""
    loops = (node for body in bodies for node in walk(body) if isinstance(node, Loop))
    inner = (x.body for x in loops if not any(isinstance(node, Loop) for node in x.body))
    return {node for each in inner for node in each if isinstance(node, Op)}


def _may_inline(bodies: list[list[Node]], design: Design, room: Resources, target: Target) -> bool:
    """Whether the innermost loops, without subroutines, could possibly be short enough."""
    words, width = target.family.bram_shapes[0]
    size = sum(design.work(op).size for op in _innermost(bodies))
    return size * _INSTRUCTION_BITS < room.brams * words * width


def _result_distance(program: Program, target: Target) -> int:
    """How many instructions start in the time that the target's clock needs for one."""
    b = Builder()
    datapath = Datapath(b, program, assemble(program, _LEAST_DISTANCE), target.family)
    start, answer = (
        launch_input(Role.VALUE, -1, datapath.address_bits),
        launch_input(Role.VALUE, -2),
    )
    trap = datapath.run(start, answer, LoopHints())
    b.append(Print(args=[TRUE, trap.port, *trap.words], format=""))
    kernel = clean_up(expand_operators(Kernel("", "task", (), b.body), target))
    if not (loop := next((node for node in kernel.body if isinstance(node, Loop)), None)):
        return _LEAST_DISTANCE  # the program only halts
    accesses = [node for node in loop.body if isinstance(node, Access)]
    chain = chained(loop.body, Clock(target, {each.memory: "bram" for each in accesses}), {})
    reads, writes = (
        [chain.stage[x] for x in accesses if isinstance(x, kind) and x.memory is datapath.registers]
        for kind in (Load, Store)
    )
    design, cycles = program.design, program.design.cycles
    # Sharing ports and DSPs makes the second operand a cycle late, and the products two.
    has_products = any(isinstance(x, Op) and x.code is Opcode.PRODUCT for x in loop.body)
    sharing = (cycles > 1) * ((design.two_fields or bool(program.circuits)) + 2 * has_products)
    result_cycles = max(writes, default=0) + 1 + sharing - min(reads, default=0)
    jump_cycles = chain.earliest([loop.again]) + 1 + cycles
    return max(-(-max(result_cycles, jump_cycles) // cycles), _LEAST_DISTANCE)
