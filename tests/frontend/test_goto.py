"""Jumps backward and into loops, against GCC."""

import random

import numpy as np
import pytest

from clhls.ir.nodes import Loop
from tests.frontend.support import built_by_gcc, call_c, kernel_of, nodes_of
from tests.harness import SOFTWARE, Call, check

LABELS = 4


def tangle(rng, name):
    """A function with labels and jumps anywhere. Each jump burns fuel, so it ends."""
    unplaced, counters = list(range(LABELS)), []

    def block(depth):
        return "{ " + " ".join(statement(depth) for _ in range(rng.randint(1, 4 - depth))) + " }"

    def statement(depth):
        label = f"l{unplaced.pop()}: " if unplaced and rng.random() < 0.3 else ""
        test = f"(h >> {rng.randrange(12)} & 3)"
        kind = rng.randrange(8 if depth < 3 else 3)
        if kind == 0:
            return f"{label}h = h * 33 + {rng.randrange(99)};"
        if kind in (1, 2):
            return (
                f"{label}if ({test} && fuel-- > 0) {{ h += fuel; goto l{rng.randrange(LABELS)}; }}"
            )
        if kind == 3:
            return f"{label}if ({test}) {block(depth + 1)} else {block(depth + 1)}"
        counters.append(i := f"i{len(counters)}")
        inner = [block(depth + 1) for _ in range(1 + (kind > 5))]
        return (
            label
            + {
                4: f"for ({i} = 0; {i} < 2; {i}++) {inner[0]}",
                5: f"do {inner[0]} while (h++ & 4 && fuel-- > 0);",
                6: f"switch {test} {{ case 0: {inner[0]} break; "
                f"case 1: {inner[-1]} default: h++; }}",
                7: f"switch {test} {{ case 0: while ({i}++ < 3) "
                f"{{ {inner[0]} case 2: {inner[-1]} }} }}",
            }[kind]
        )

    body = " ".join(statement(0) for _ in range(4))
    body += "".join(f" l{k}: h ^= h >> 7;" for k in unplaced)
    declared = "".join(f", {each} = 0" for each in counters)
    return f"static unsigned {name}(unsigned h) {{ int fuel = 12{declared}; {body} return h; }}\n"


def compare(source, folder, levels):
    (path := folder / "jumps.c").write_text(source)
    library = built_by_gcc(path, folder)
    data = np.arange(1, 25, dtype=np.uint32) * np.uint32(2654435761)

    def model(array):
        call_c(library.test, array, len(array))

    check(path, Call("test", data, len(data)), options="--top test", model=model, levels=levels)


TOP = "void test(unsigned *a, int n) { for (int k = 0; k < n; k++) a[k] = f(a[k]); }"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_any_flow_of_control(seed, tmp_path):
    compare(tangle(random.Random(seed), "f") + TOP, tmp_path, SOFTWARE)


def test_variables_outlive_a_jump_back_over_their_declarations(tmp_path):
    source = """
    static unsigned f(unsigned h) {
        int round = 0;
    again:
        if (round) goto later;
        unsigned kept = h, table[4] = {h, 2, 3, 4};
    later:
        table[h >> 3 & 3] += kept++;
        if (++round < 3) goto again;
        return table[0] + table[1] + kept;
    }"""
    compare(source + TOP, tmp_path, (*SOFTWARE, "stalling"))


def test_a_jump_back_to_a_label_is_a_plain_loop():
    source = "kernel void k(global int *a) { int i = 0; L: a[i] = 1; if (++i < 9) goto L; }"
    (loop,) = nodes_of(kernel_of(source), Loop)
    assert [each.name for each in loop.carried] == ["i"]
