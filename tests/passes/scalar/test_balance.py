"""Chains become trees, and XOR networks become flat."""

import numpy as np
import pytest

from clhls.ir.nodes import Op, Store
from clhls.ir.opcodes import Opcode
from tests.passes.stages import agree, carried, depth, loops, nodes, operators, recurrence


def optimised(rng, body, prelude=""):
    source = f"""{prelude}
    kernel void k(global uint *restrict in, global uint *restrict out, uint n) {{ {body} }}"""
    data = rng.integers(0, 1 << 32, 200).astype(np.uint32)
    return agree(source, (data, np.zeros(200, np.uint32), np.uint32(9)))


def shape(node):
    if isinstance(node, Op):
        return node.code, *map(shape, node.args)
    return node.offset.value


def test_a_sum_of_ten_is_one_tree_however_it_is_written(rng):
    forms = [
        "UNROLL for (int i = 0; i < 10; i++) s += in[i];",
        "UNROLL for (int i = 0; i < 10; i += 2) s += in[i] + in[i + 1];",
        " ".join(f"s += in[{i}];" for i in range(10)),
    ]
    kernels = [optimised(rng, f"uint s = 0; {form} out[0] = s;") for form in forms]
    values = [nodes(each, Store)[0].value for each in kernels]
    assert shape(values[0]) == shape(values[1]) == shape(values[2])
    assert (depth(values[0]), operators(kernels[0])) == (4, {"add32": 9})


@pytest.mark.parametrize(
    ("update", "length"),
    [
        ("s = s + in[i] - in[i + 1] + 5;", 1),
        ("if (in[i] & 1) s += in[i + 1]; else s -= n;", 1),
        ("s = in[i] ^ s ^ in[i + 1] ^ n;", 1),
        ("s = min(min(s, in[i]), min(in[i + 1], n << 28));", 2),
        ("s = (s >> 1) + in[i] + in[i + 1] + 3;", 1),
        ("UNROLL for (int k = 0; k < 8; k++) out[8 * i + k] = s += in[8 * i + k];", 1),
    ],
)
def test_the_carried_value_joins_last(rng, update, length):
    (loop,) = loops(
        optimised(rng, f"uint s = ~0u; for (int i = 0; i < n; i++) {{ {update} }} out[99] = s;")
    )
    assert recurrence(carried(loop)["s"]) == length


def test_invariant_terms_are_added_outside_the_loop(rng):
    body = "uint a = in[50]; for (int i = 0; i < n; i++) out[i] = a + in[i] - n + 7;"
    (loop,) = loops(optimised(rng, body))
    assert depth(nodes(loop, Store)[0].value) == 3
    assert operators(loop)["add32"] + operators(loop)["sub32"] == 1


def test_equal_coefficients_share_a_multiplier(rng):
    after = optimised(rng, "out[0] = 7 * in[0] - 17 * in[1] + 17 * in[2] + 7 * in[3];")
    assert operators(after)["mul32"] == 2


def test_a_factor_is_made_of_smaller_ones(rng):
    after = operators(optimised(rng, "out[0] = 53 * in[0] + 3 * in[1] + 5 * in[2];"))
    adders = sum(count for name, count in after.items() if name.startswith(("add", "sub")))
    assert (after["mul32"], adders) == (2, 3)


@pytest.mark.parametrize("kind", ["uchar", "short", "uint", "long"])
@pytest.mark.parametrize("limit", [130, 700, 70_000])
def test_weighted_sums_keep_their_values(rng, kind, limit):
    sums = [
        " + ".join(f"{w} * ({kind})in[{k}]" for k, w in enumerate(rng.integers(-limit, limit, 9)))
        for _ in range(6)
    ]
    body = " ".join(f"out[{k}] = ({kind})({each}) / 3;" for k, each in enumerate(sums))
    assert nodes(optimised(rng, body), Store)


def test_a_shared_sum_is_not_copied(rng):
    after = optimised(
        rng, "uint t = in[0] + in[1] + in[2]; out[0] = t + in[3]; out[1] = t + in[4];"
    )
    assert operators(after) == {"add32": 4}


def crc_table():
    def entry(value):
        for _ in range(8):
            value = value >> 1 ^ 0xEDB88320 * (value & 1)
        return f"{value}u"

    return f"constant uint table[] = {{{', '.join(map(entry, range(256)))}}};"


BITS = "crc ^= (uchar)in[i]; UNROLL for (int b = 0; b < 8; b++)"


@pytest.mark.parametrize(
    "update",
    [
        f"{BITS} crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);",
        f"{BITS} crc = crc >> 1 ^ (0xEDB88320u & -(crc & 1));",
        f"{BITS} crc = crc >> 1 ^ 0xEDB88320u * (crc & 1);",
        f"{BITS} if (crc & 0x80000000u) crc = crc << 1 ^ 0x04C11DB7u; else crc <<= 1;",
        "crc = crc >> 8 ^ table[(crc ^ in[i]) & 255];",
    ],
)
def test_a_crc_takes_a_byte_in_one_operation(rng, update):
    body = f"uint crc = ~0u; for (int i = 0; i < n; i++) {{ {update} }} out[0] = ~crc;"
    (loop,) = loops(optimised(rng, body, crc_table()))
    assert recurrence(carried(loop)["crc"]) == 1
    assert carried(loop)["crc"].next.code is Opcode.PARITY


def test_a_wide_crc_takes_its_data_off_the_recurrence(rng):
    body = """uint crc = ~0u;
        for (int i = 0; i < n; i++) UNROLL for (int w = 0; w < 8; w++) {
            crc ^= in[8 * i + w];
            UNROLL for (int b = 0; b < 32; b++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
        }
        out[0] = crc;"""
    (loop,) = loops(optimised(rng, body))
    assert operators(loop)["parity32"] == 5
    assert max(mask.bit_count() for mask in carried(loop)["crc"].next.attr) <= 33
