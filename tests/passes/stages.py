"""Takes source through some of the driver's passes, and looks at the result."""

from collections import Counter

import numpy as np

from clhls import driver, frontend
from clhls.boards import find_target
from clhls.diagnostics import Diagnostics
from clhls.ir.nodes import Access, Loop, Op, walk
from clhls.ir.objects import Space
from clhls.ir.opcodes import Opcode
from clhls.options import Options, parse_options
from clhls.passes.lower.clean_up import clean_up
from clhls.passes.manager import Context, ModulePass, run_on_kernel
from tests.harness import assert_same, interpret

WIRING = {Opcode.SLICE, Opcode.CONCAT, Opcode.ZEXT, Opcode.SEXT}


def kernel(body, given="int", result="int"):
    arguments = f"global {given} *restrict in, global {result} *restrict out, int n"
    return f"kernel void k({arguments}) {{{body}}}"


def translate(source):
    options = Options(defines=('UNROLL=_Pragma("unroll")',))
    return frontend.translate(source, "kernel.cl", options, Diagnostics()).kernels[0]


def run_passes(code, steps, diagnostics=None):
    """For the generic target. The IR is verified after each."""
    options, target = parse_options("-O1 --verify-each"), find_target("generic")
    context = Context(options, target, target.free, diagnostics or Diagnostics())
    return run_on_kernel([x for x in steps if not isinstance(x, ModulePass)], code, context)


def structure(code, diagnostics=None):
    """Up to unrolling and promotion, with values still at their source widths."""
    return run_passes(code, driver.FLATTEN, diagnostics)


def optimise(code, diagnostics=None):
    """`structure`, and then the passes on arithmetic, which leave the accesses as they are."""
    return clean_up(run_passes(code, (*driver.FLATTEN, *driver.ARITHMETIC), diagnostics))


def agree(source, *launches, through=optimise):
    """Asserts that the passes keep each launch's results, and gives the kernel that they make."""
    before = translate(source)
    after = through(before)
    for args in launches:
        runs = []
        for code in before, after:
            copies = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
            interpret(code, *copies, lowered=True)
            runs.append([arg for arg in copies if isinstance(arg, np.ndarray)])
        assert_same(runs[1], runs[0], f"with {[arg for arg in args if np.isscalar(arg)]}")
    return after


def nodes(within, kind):
    return [node for node in walk(within.body) if isinstance(node, kind)]


def loops(code):
    return nodes(code, Loop)


def operators(within):
    """How many there are of each operation but wiring, by names such as "add32"."""
    ops = [op for op in nodes(within, Op) if op.code not in WIRING]
    return Counter(f"{op.code.name.lower()}{op.width}" for op in ops)


def on_chip(code):
    memories = dict.fromkeys(access.memory for access in nodes(code, Access))
    return [memory for memory in memories if memory.space is not Space.GLOBAL]


def carried(loop):
    """By name. A counter comes after the copy that its bounds checks use, and so replaces it."""
    return {each.name: each for each in loop.carried}


def recurrence(value):
    """The most operations, wiring aside, on a path from a carried value to its next."""
    lengths = {value: 0}

    def length(node):
        if node not in lengths:
            found = (
                [n for arg in node.args if (n := length(arg)) is not None]
                if isinstance(node, Op)
                else []
            )
            lengths[node] = max(found) + (node.code not in WIRING) if found else None
        return lengths[node]

    return length(value.next)


def depth(node):
    """The most operations, wiring aside, on a path to the node."""
    return max(map(depth, node.args)) + (node.code not in WIRING) if isinstance(node, Op) else 0
