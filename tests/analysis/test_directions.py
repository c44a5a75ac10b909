"""Direction vectors, against what the loops really touch."""

from itertools import product
from random import Random

import pytest

from clhls import driver
from clhls.analysis.affine import Affine
from clhls.analysis.directions import Directions
from clhls.analysis.overlap import Overlap
from clhls.ir.nodes import Load, Store
from tests.passes.stages import nodes, run_passes, translate


def vectors(outer, inner, stored, loaded, guard="1"):
    """From the store to the load. A loop is its counter's start, bound and step."""
    loops = (
        f"for (int {x} = {a}; {x} < {b}; {x} += {c})"
        for x, (a, b, c) in zip("ij", (outer, inner), strict=True)
    )
    body = f"{' '.join(loops)} if ({guard}) a[{stored}] = a[{loaded}] + 1;"
    source = f"kernel void k(global int *a, int n, int m, int w) {{ {body} }}"
    code = run_passes(translate(source), driver.TIDY * 2)
    (store,), (load,) = nodes(code, Store), nodes(code, Load)
    affine = Affine(code.body)
    overlap = Overlap(affine)

    def may_overlap(vector):
        if not (rest := vector.lstrip("=")):
            return overlap.together(store, load)
        source, sink = (store, load) if rest[0] == "<" else (load, store)
        return overlap.carried(source, sink, affine.nest(store)[-len(rest)]) is not None

    return set(filter(may_overlap, Directions(affine).between(store, load)))


ROWS, COLUMNS = (0, "n", 1), (0, "m", 1)


@pytest.mark.parametrize(
    ("outer", "inner", "stored", "loaded", "wanted"),
    [
        (ROWS, COLUMNS, "i * m + j", "i * m + j", {"=="}),
        (ROWS, COLUMNS, "j * n + i", "j * n + i", {"=="}),
        (ROWS, (0, "m", 2), "i * m + j", "i * m + j", {"=="}),
        (ROWS, (1, "m", 1), "i * m + j", "i * m + j - 1", {"=<"}),
        (ROWS, (1, "m", 1), "i * m + j", "(i - 1) * m + j", {"<="}),
        (ROWS, (0, "i", 1), "i", "j", {"<<"}),
        (ROWS, COLUMNS, "i * 256 + (j * j & 255)", "i * 256 + (j * w & 255)", {"=<", "==", "=>"}),
    ],
)
def test_subscripts_are_told_apart_through_run_time_strides(outer, inner, stored, loaded, wanted):
    assert vectors(outer, inner, stored, loaded) == wanted


def test_a_guard_keeps_a_row_from_the_next():
    nest = ROWS, COLUMNS, "i * m + j + 1", "i * m + j"
    assert vectors(*nest, guard="j + 1 < m") == {"=<"}
    assert "<>" in vectors(*nest)


@pytest.mark.parametrize(
    ("trips", "guard"),
    [
        ("i * 2654435761u >> 29", "1"),
        ("i * 2654435761u / 1000000000u", "1"),
        ("(uint)(-1 - i) >> 29", "1"),
        ("(uint)w >> 29", "w < 0"),
    ],
)
def test_trips_may_be_the_top_bits_of_a_value_that_wraps(trips, guard):
    assert "=<" in vectors(ROWS, (0, f"(int)({trips})", 1), "j + 1", "j", guard)


def test_a_long_step_keeps_a_row_from_the_next():
    assert vectors(ROWS, (0, "m", 64), "i * m + j", "i * m + j") == {"=="}


def test_no_vector_that_happens_is_ruled_out():
    rng = Random(0)

    def subscript():
        row, column = rng.sample(["i", "j"], 2) if rng.random() < 0.3 else "ij"
        near = rng.choices([0, 0, -1, 1], k=2)
        pitch, step = rng.choice("mmnw3"), rng.choice([1, 1, -1, 2])
        return f"({row} + {near[0]}) * {pitch} + {step} * {column} + {near[1]}"

    for _ in range(60):
        outer = rng.choice("01"), rng.choice("nm"), 1
        inner = (
            rng.choice(["0", "1", "i"]),
            rng.choice(["m", "m - 1", "i + 2"]),
            rng.choice([1, 1, 2]),
        )
        stored, loaded, guard = subscript(), subscript(), rng.choice(["1", "j + 1 < m", "j > i"])
        found = vectors(outer, inner, stored, loaded, guard)
        texts = *outer, *inner, stored, loaded, guard
        parts = [eval(f"lambda n, m, w, i=0, j=0: {text}") for text in texts]
        for sizes in product((1, 2, 4), (1, 2, 4), (-2, 0, 3)):
            trips = [
                ((p, q), parts[6](*sizes, i, j), parts[7](*sizes, i, j))
                for p, i in enumerate(range(*(part(*sizes) for part in parts[:3])))
                for q, j in enumerate(range(*(part(*sizes, i) for part in parts[3:6])))
                if parts[8](*sizes, i, j)
            ]
            happen = {
                "".join("=><"[(x > y) - (x < y)] for x, y in zip(first, second, strict=True))
                for (first, written, _), (second, _, read) in product(trips, trips)
                if written == read
            }
            assert happen <= found, (texts, sizes)


def test_a_mask_inside_another_keeps_its_own_period():
    """The two meet where `p` is 3."""
    source = """kernel void k(global int *a, uint p, uint q) {
        uint row = p & 3, next = (p + 1) & 3;
        a[((q + row) & 63) + 64 * row] = a[((q + next + 3) & 63) + 64 * next + 192];
    }"""
    code = run_passes(translate(source), driver.TIDY * 2)
    (store,), (load,) = nodes(code, Store), nodes(code, Load)
    assert not Overlap(Affine(code.body)).apart(store, load, 0)
