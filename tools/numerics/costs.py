"""The latency and area of one operator, in a kernel that does nothing else."""

from __future__ import annotations

import re
import tempfile
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path

import clhls
from clhls.boards import find_target
from clhls.cost.delays import is_wiring
from clhls.ir.nodes import Op
from clhls.plan.design import Plan
from clhls.target import Resources
from clhls.toolchain.synth import synthesize

_KERNEL = """
#pragma OPENCL EXTENSION cl_intel_channels : enable
typedef struct {{ {operand} x, y, z; }} Operands;
channel Operands operands __attribute__((io("operands")));
channel {operand} results __attribute__((io("results")));

__attribute__((autorun, max_global_work_dim(0))) __kernel void operator(void)
{{
    for (;;) {{
        Operands given = read_channel_intel(operands);
        {operand} x = given.x, y = given.y, z = given.z;
        write_channel_intel(results, {expression});
    }}
}}
"""

_RELAXED = "-cl-denorms-are-zero -cl-finite-math-only"


@dataclass(frozen=True)
class Operator:
    operand: str
    expression: str
    options: str = ""


OPERATORS = [
    *(Operator("float", text) for text in ("x + y", "x * y", "x * 2.0f", "x * 1.7f", "x * x")),
    *(Operator("float", text) for text in ("fma(x, y, z)", "x / y", "x / 3.0f", "sqrt(x)")),
    *(Operator("float", text) for text in ("as_float(x < y)", "fmax(x, y)", "floor(x)")),
    *(Operator("float", text) for text in ("as_float((int)x)", "(float)as_int(x)")),
    *(Operator("float", text, _RELAXED) for text in ("x + y", "x * y")),
    *(Operator("int", text) for text in ("x * y", "x * 411", "x / y", "x / 10")),
    *(Operator("double", text) for text in ("x + y", "x * y", "x / y", "sqrt(x)")),
    *(Operator("float", f"{name}(x)") for name in ("exp", "native_exp", "log", "sin", "rsqrt")),
    Operator("float", "pow(x, y)"),
]

HEADING = ("Type", "Operation", "Cycles", "LUTs", "Flip-flops", "DSPs", "Block RAMs")


def cost(operator: Operator, target: str) -> tuple[str, ...]:
    """A row of the table. The channels' share is found from a kernel that XORs the operands."""
    whole, width = ("long", 64) if operator.operand == "double" else ("int", 32)
    used = sorted(set(re.findall(r"\b[xyz]\b", operator.expression)))
    mixed = " ^ ".join(f"as_{whole}({name})" for name in used)
    _, bare = _measure(Operator(whole, mixed), target)
    cycles, area = _measure(operator, target)
    area += bare * -1 + Resources(luts=width * (len(used) > 1))
    label = f"`{operator.expression}`" + (", relaxed" if operator.options else "")
    return operator.operand, label, *(f"{max(n, 0):,}" for n in (cycles, *astuple(area)))


@cache
def _measure(operator: Operator, target: str) -> tuple[int, Resources]:
    text = _KERNEL.format(operand=operator.operand, expression=operator.expression)
    program = clhls.compile_source(text, options=operator.options, target=target)
    with tempfile.TemporaryDirectory() as folder:
        area = synthesize(program.component(), find_target(target), Path(folder), seeds=()).area
    return _stages(program.compilation.plan), area


def _stages(plan: Plan) -> int:
    """From the stage that reads the operands to the last with logic in it."""
    (loop,) = plan.kernels[0].body.all_loops()
    stages = [
        stage
        for cluster in loop.body.clusters
        for node, stage in cluster.stage.items()
        if isinstance(node, Op) and not is_wiring(node)
    ]
    return 1 + max(stages, default=0)
