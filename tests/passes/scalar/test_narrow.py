"""Values shrink to the bits that matter."""

import random

import numpy as np
import pytest

from clhls.analysis.ranges import Ranges
from clhls.ir.builder import Builder
from clhls.ir.nodes import Check, Op, Store
from clhls.ir.opcodes import Opcode
from tests.passes.expressions import random_operations
from tests.passes.stages import (
    agree,
    carried,
    kernel,
    loops,
    nodes,
    operators,
    structure,
    translate,
)


def on_bytes(body, given="uchar"):
    return kernel(body, given)


def launch(rng, given=np.uint8, n=40):
    return rng.integers(0, 256, 256).astype(given), np.zeros(256, np.int32), np.int32(n)


@pytest.mark.parametrize("seed", range(2))
def test_facts_hold_of_random_operations(seed):
    rng = random.Random(seed)
    for _ in range(25):
        b = Builder()
        _, made = random_operations(b, rng, 120)
        ranges = Ranges(b.body)
        for node, values in made:
            fact = ranges[node]
            for value in values:
                assert (value - fact.low) % (1 << node.width) <= fact.high - fact.low
                assert (value & fact.zeros, ~value & fact.ones) == (0, 0)


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [
        ("in[0] + in[1]", {"add9": 1}),
        ("in[0] - in[1]", {"sub9": 1}),
        ("(uchar)(n * in[0] + n)", {"mul8": 1, "add8": 1}),
        ("in[0] << 8 | in[1]", {}),
        ("(in[0] << 4) + in[1]", {"add9": 1}),
        ("in[0] / 8 + in[1] % 4", {"add6": 1}),
        ("rotate(n, 7) & 0xff0", {}),
        ("n < 0", {}),
    ],
)
def test_operators(rng, expression, wanted):
    after = agree(on_bytes(f"out[0] = {expression};"), launch(rng, n=-12345), launch(rng))
    assert operators(after) == wanted


def test_a_product_has_operands_that_are_visibly_extensions(rng):
    after = agree(on_bytes("out[0] = in[0] * in[1];", "char"), launch(rng, np.int8))
    (product,) = (op for op in nodes(after, Op) if op.code is Opcode.MUL)
    assert product.width == 16
    assert [(arg.code, arg.args[0].width) for arg in product.args] == [(Opcode.SEXT, 8)] * 2


@pytest.mark.parametrize(
    ("body", "width"),
    [
        ("for (x = 0; x < 100; x++) out[x] = 1;", 7),
        ("for (x = 0; x < 64; x += 4) out[x] = 1;", 4),
        ("for (x = n - 1; x >= 0; x--) out[x] = x;", 31),
        ("for (x = in[0] & 15; x < 16; x++) out[x] = 1;", 4),
        ("for (x = 1; x < 64; x *= 2) out[x] = x;", 6),
        ("for (int i = 0; i < n; i++) { x += in[i]; if (x >= 1021) x -= 1021; } out[0] = x;", 10),
        ("for (x = 7; x >= -8; x--) out[x + 8] = x;", 4),
        ("for (x = 0; x < 100; x++) { if (in[x] == n) break; out[x] = 1; }", 7),
        ("for (int i = 0; i < 16; i++) x += in[i]; out[0] = x;", 12),
        ("for (int i = 0; i < n; i++) { out[i] = x; if (++x == 24) x = 0; }", 5),
        ("for (int i = 0; i < n; i++) { out[i] = x; x = (x + in[i]) & 63; }", 6),
        ("for (int i = 0; i < n; i++) x = max(x, (int)in[i]); out[0] = x;", 8),
        ("for (int i = 0; i < n; i++) x = 31 * x + in[i]; out[0] = x & 1023;", 10),
    ],
)
def test_carried_widths(rng, body, width):
    (loop,) = loops(agree(on_bytes(f"int x = 0; {body}"), launch(rng)))
    assert carried(loop)["x"].width == width


def test_only_the_checks_that_can_fail_stay(rng):
    source = on_bytes("""int bins[256], few[100];
        for (int b = 0; b < 256; b++) { bins[b] = 0; if (b < 100) few[b] = b; }
        for (int i = 0; i < n; i++) bins[in[i]] += few[i];
        out[0] = bins[in[0]];""")
    checks = nodes(agree(source, launch(rng)), Check)
    assert [check.memory.name for check in checks if check.memory.argument is None] == ["few"]


def test_known_bits_give_the_alignment_of_an_offset():
    body = structure(translate(on_bytes("for (int i = 1; i < n; i += 4) out[i] = 0;")))
    known = Ranges(body.body)[nodes(body, Store)[0].offset]
    assert (known.zeros & 15, known.ones & 15) == (0b1011, 0b0100)


def test_a_check_does_not_keep_a_counter_wide(rng):
    source = on_bytes("int row[64]; for (int x = 0; x < n; x++) row[x] = in[0]; out[0] = row[3];")
    (loop,) = loops(agree(source, launch(rng)))
    assert carried(loop)["x"].width == 6


def test_a_sum_through_a_nest_keeps_one_width(rng):
    source = on_bytes("""int x = 0;
        for (int i = 0; i < 4; i++) for (int j = 0; j < 5; j++) x += 4;
        out[0] = x;""")
    outer, inner = (carried(loop)["x"] for loop in loops(agree(source, launch(rng))))
    assert inner.init is outer
    assert outer.next.value is inner.next


def test_words_in_memory_are_as_narrow_as_what_is_stored(rng):
    source = on_bytes("""int row[64];
        for (int x = 0; x < 64; x++) row[x] = in[x];
        out[0] = row[n] + row[n + 1];""")
    assert operators(agree(source, launch(rng)))["add9"] == 1
