"""What the passes promise, as seen through the driver and the report."""

import numpy as np
import pytest

from clhls.ir.text import dump
from tests.harness import Call, build, check
from tests.passes.stages import kernel, optimise, translate

UNROLL = '#define UNROLL _Pragma("unroll")\n'


def design(body):
    """The report's figures, which follow from the schedule and the operators."""
    report = build(UNROLL + kernel(body)).report()["kernels"]["k"]
    units = [(each["direction"], each["kind"], each["width"]) for each in report["lsus"]]
    return report["area"], units, report["loops"]


@pytest.mark.parametrize(
    ("statement", "pair"),
    [
        ("out[{0}] = in[{0}] + in[{0} + 16];", None),
        ("s += in[{0}];", "s += in[i] + in[i + 1];"),
    ],
    ids=["elementwise", "sum"],
)
def test_an_add_of_ten_is_the_same_hardware_however_it_is_written(statement, pair):
    pair = pair or statement.format("i") + statement.format("i + 1")
    forms = [
        f"UNROLL for (int i = 0; i < 10; i++) {statement.format('i')}",
        f"UNROLL for (int i = 0; i < 10; i += 2) {{ {pair} }}",
        " ".join(statement.format(i) for i in range(10)),
    ]
    nest = "for (; n > 0; n--, in += 32, out += 16) {{ int s = 0; {} out[10] = s; }}"
    designs = [design(nest.format(form)) for form in forms]
    assert designs[0] == designs[1] == designs[2]


@pytest.mark.slow
def test_a_delay_line_that_shifts_only_sometimes_runs_at_full_rate(rng):
    source = UNROLL + kernel("""int line[70] = {0};
        for (int i = 0; i < n; i++) {
            if (in[i] & 7) {
                UNROLL for (int k = 69; k > 0; k--) line[k] = line[k - 1];
                line[0] = in[i];
            }
            out[i] = line[69] - line[34];
        }""")
    data = rng.integers(0, 1000, 200).astype(np.int32)
    runs = check(source, Call("k", data, np.zeros(200, np.int32), np.int32(200)))
    assert runs["calm"].cycles < 200 + 150


def test_snapshot():
    body = """short window[2] = {0};
        for (int i = 0; i < 100; i++) {
            out[i] = (window[0] + window[1]) >> 1;
            window[1] = window[0];
            window[0] = n & 255;
        }"""
    assert dump(optimise(translate(kernel(body)))).splitlines()[1:] == SNAPSHOT.splitlines()[1:]


SNAPSHOT = """
  %0:8 = slice $n <0>
  loop repeats 99 [id=1]
    %i.1:7 = carried 0 then %5
    %window[1].2:8 = carried 0 then %window[0].3
    %window[0].3:8 = carried 0 then %0
    %i.4:7 = carried 0 then %i.15
    %5:7 = add %i.1, 1
    %6:9 = zext %window[0].3
    %7:9 = zext %window[1].2
    %8:9 = add %6, %7
    %9:8 = slice %8 <1>
    %10:32 = zext %9
    %11:9 = concat 0, %i.1
    %12:32 = zext %11
    %13:9 = concat 0, %i.4
    %14:32 = zext %13
    check @out[%12] [size_bytes=4, writes]
    store @out[%14], %10
    %i.15:7 = add %i.4, 1
"""
