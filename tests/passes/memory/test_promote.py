"""Private variables become registers where that suits them."""

import numpy as np
import pytest

import clhls
from tests.harness import interpret
from tests.passes.stages import (
    agree,
    carried,
    kernel,
    loops,
    on_chip,
    operators,
    optimise,
    translate,
)


def launches(rng, counts=(0, 1, 5, 23)):
    data = rng.integers(0, 1 << 30, 64).astype(np.int32)
    return [(data, np.zeros(64, np.int32), np.int32(n)) for n in counts]


def test_a_short_shift_register_is_a_chain_of_carried_values(rng):
    source = kernel("""int window[3] = {0};
        for (int i = 0; i < n; i++) {
            out[i] = window[2];
            #pragma unroll
            for (int t = 2; t > 0; t--) window[t] = window[t - 1];
            window[0] = in[i];
        }""")
    (loop,) = loops(agree(source, *launches(rng)))
    values = carried(loop)
    assert values["window[2]"].next is values["window[1]"]
    assert values["window[1]"].next is values["window[0]"]


@pytest.mark.parametrize(
    "body",
    [
        """union { int word; short part[2]; uchar byte[4]; } u;
        u.word = in[0]; u.byte[n & 3] ^= 0x5a; u.part[1] += n; out[0] = u.word;""",
        """int bins[8] = {0};
        for (int i = 0; i < n; i++) if (in[i] & 8) bins[in[i] & 7] += i;
        for (int i = 0; i < 8; i++) out[i] = bins[i];""",
        "int a = in[0], b = in[1], *p = n & 1 ? &a : &b; *p += 5; out[0] = a; out[1] = b;",
        """int big[100] = {0};
        for (int i = 0; i < n; i++) { out[i] = big[99]; big[99] = big[7]; big[7] = in[i]; }""",
        """int a = 1, *p = &a;
        for (int i = 0; i < n; i++) {
            int b = in[i]; p = i & 1 ? &b : &a; a += *p; p = i < 99 ? &a : p;
        }
        out[0] = *p;""",
        """int __attribute__((register)) row[40];
        for (int i = 0; i < 40; i++) row[i] = in[i];
        out[0] = row[n];""",
    ],
)
def test_promoted(rng, body):
    assert not on_chip(agree(kernel(body), *launches(rng)))


@pytest.mark.parametrize(
    "body",
    [
        "int row[40]; for (int i = 0; i < 40; i++) row[i] = in[i]; out[0] = row[n];",
        "int row[8]; for (int i = 0; i < 8; i++) row[i] = in[i]; out[0] = row[n & 7];",
        "int __attribute__((memory)) row[2] = {in[0], in[1]}; out[0] = row[n & 1];",
    ],
)
def test_left_in_memory(rng, body):
    assert [memory.name for memory in on_chip(agree(kernel(body), *launches(rng)))] == ["row"]


@pytest.mark.parametrize("size", [24, 100])
def test_an_array_of_constants_is_a_table(rng, size):
    squares = ", ".join(str(k * k) for k in range(size))
    after = agree(kernel(f"int square[] = {{{squares}}}; out[0] = square[n];"), *launches(rng))
    assert not on_chip(after)
    assert [name for name in operators(after) if name.startswith("table")] == [
        f"table{((size - 1) ** 2).bit_length()}"
    ]


@pytest.mark.parametrize("index", ["4", "n"])
def test_bounds_are_still_checked(index):
    after = optimise(translate(kernel(f"int row[4] = {{n, 1, 2, 3}}; out[0] = row[{index}];")))
    with pytest.raises(clhls.KernelFault, match="'row'"):
        interpret(after, np.zeros(1, np.int32), np.zeros(1, np.int32), np.int32(4), lowered=True)


def test_an_array_that_is_copied_from_at_a_moving_offset_stays_a_ram(tmp_path):
    source = tmp_path / "rows.c"
    source.write_text("""#include <string.h>
    void rows(const int *given, int *out, int n) {
        int table[1024];
        memcpy(table, given, sizeof table);
        for (int i = 0; i < n; i++) memcpy(out + 256 * i, table + 256 * (i & 3), 1024);
    }""")
    area = clhls.compile(source, options="--top rows -O1").report()["area"]
    assert area["brams"] and area["ffs"] < 32 * 1024 / 4
