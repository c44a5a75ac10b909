"""The pass. A kernel becomes a loop that runs the datapath, and serves the port that it names."""

from __future__ import annotations

from dataclasses import replace

from clhls.analysis.ordering import hands_over
from clhls.diagnostics import counted
from clhls.ir.builder import Builder
from clhls.ir.kernel import Kernel, Rewrite
from clhls.ir.nodes import (
    FALSE,
    TRUE,
    Atomic,
    Effect,
    Fence,
    Load,
    Node,
    Op,
    Store,
    const,
    undef,
    walk,
)
from clhls.ir.objects import LoopHints
from clhls.ir.opcodes import Opcode
from clhls.ir.rewriter import Rewriter
from clhls.microcode.assemble import Assembled
from clhls.microcode.datapath import Datapath, Trap
from clhls.microcode.hot_loops import LoopCall
from clhls.microcode.isa import WORD_BYTES, word_count
from clhls.microcode.logic import chosen, store_mask, word_offset
from clhls.microcode.operators import multiply_by_reciprocals
from clhls.microcode.ports import HALT, Port
from clhls.microcode.programs import fastest_program
from clhls.microcode.sharing import members, turn
from clhls.microcode.translate import Program
from clhls.passes.lower.widen_checks import widen_checks
from clhls.passes.memory.record_dependences import record_dependences
from clhls.passes.scalar.dead_code import dead_code
from clhls.target import Resources, Target

_IN_TURN = LoopHints(origin="generated", max_concurrency=1)


def microcode(kernel: Kernel, room: Resources, target: Target) -> Kernel:
    """`room` has the DSPs and block RAMs that it may take, and the LUTs that speed may add."""
    ready = [record_dependences(widen_checks(multiply_by_reciprocals(x))) for x in members(kernel)]
    program, assembled = fastest_program(ready, room, target)

    b = Builder()
    b.span = kernel.span
    datapath = Datapath(b, program, assembled, target.family)
    ports = program.surroundings.ports.values()
    answer_bits = max([1, *(each.node.width for each in ports)])
    whose = turn(kernel) if kernel.guests else FALSE
    entry = b.op(Opcode.TABLE, datapath.address_bits, [whose], assembled.entries)
    with b.loop(TRUE, replace(_IN_TURN, likely_trips=round(assembled.traps))) as loop:
        start = b.carried(entry, "microcode address")
        answer = b.carried(undef(answer_bits), "port answer")
        stretch = round(assembled.executed / assembled.traps)
        trap = datapath.run(start, answer, LoopHints(origin="generated", likely_trips=stretch))
        served = [(b.eq(trap.port, each.number), each) for each in ports]
        answers = [(pred, _serve(b, each, pred, trap, program, assembled)) for pred, each in served]
        b.span = kernel.span
        options = [(pred, b.resize(x, answer_bits)) for pred, x in answers if x.width]
        answer.next, start.next = chosen(b, options) if options else answer, trap.resume
        if any(_is_seen_by_others(node) for each in ready for node in walk(each.body)):
            b.append(Fence(args=[TRUE]))
        loop.again = b.ne(trap.port, HALT)

    notes = replace(kernel.notes, rewrites=(Rewrite(kernel.span, _summary(program, assembled)),))
    return dead_code(Rewriter().run(replace(kernel, body=b.body, notes=notes)))


def _summary(program: Program, assembled: Assembled) -> str:
    summary = f"runs as {counted(len(assembled.instructions), 'microinstruction')}"
    if circuits := program.design.circuits | program.design.steppers:
        summary += f", with circuits for {counted(len(circuits), 'operator')}"
    if program.pipelines:
        summary += f", and {counted(len(program.pipelines), 'loop')} in hardware"
    return summary


def _is_seen_by_others(node: Node) -> bool:
    """Whether it must keep its order with accesses that no address tells it apart from."""
    is_flag = isinstance(node, Effect) and node.handover.flag
    return is_flag or hands_over(node) or isinstance(node, Atomic)


def _serve(
    b: Builder, port: Port, pred: Node, trap: Trap, program: Program, assembled: Assembled
) -> Node:
    node, words = port.node, iter(trap.words)
    b.span, args = node.span, list(node.args)
    for k in port.given:
        parts = [next(words) for _ in range(word_count(args[k].width))]
        args[k] = b.resize(b.concat(*parts), args[k].width)
    if isinstance(node, Op):
        return _operate(b, node, pred, args, port.given[0])
    if isinstance(node, LoopCall):
        return node.build(b, pred, args, assembled.calls[port.number] / assembled.traps)
    assert isinstance(node, Effect)
    args[0] = pred
    if not isinstance(node, Load | Store) or node.memory in program.outside:
        return b.append(replace(node, args=args))
    args[1] = word_offset(b, args[1])
    if isinstance(node, Store) and node.memory in program.contents.stores_bytes:
        args[3] = store_mask(b, trap.enable)
    plain = type(node)(width=node.width, args=args, memory=node.memory)
    return b.append(replace(plain, align_bytes=WORD_BYTES, lsu="pipelined"))


def _operate(b: Builder, op: Op, pred: Node, args: list[Node], first: int) -> Node:
    """In a loop of one iteration, so that no other port waits for it."""
    with b.loop(pred, _IN_TURN, const(1, 0)) as loop:
        # An operation whose operands all came from outside would be taken out of the loop.
        whole = args[first]
        rest = [b.slice(whole, 1, whole.width - 1)] if whole.width > 1 else []
        args[first] = b.concat(b.carried(b.slice(whole, 0)), *rest)
        value = b.op(op.code, op.width, args, op.attr)
    return b.result(loop, value, undef(op.width))
