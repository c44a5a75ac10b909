"""The interpreter, the verifier and the text form, on IR that no source would give."""

import numpy as np
import pytest

from clhls.ir.builder import Builder
from clhls.ir.kernel import Argument, Kernel
from clhls.ir.nodes import FALSE, TRUE, Op, Role, Store, const, launch_input
from clhls.ir.objects import Memory, Space
from clhls.ir.opcodes import Opcode
from clhls.ir.text import dump
from clhls.ir.verifier import verify
from tests.harness import interpret

DATA = Memory(name="data", space=Space.GLOBAL, size_bytes=None, element_bytes=4, argument=0)
N = launch_input(Role.VALUE, 1)


def kernel_of(b):
    arguments = (
        Argument("data", "buffer", "__global int *", 4, "int32", DATA),
        Argument("n", "value", "int", 4, "int32"),
    )
    return Kernel("k", "task", arguments, b.body)


def word(number):
    return const(32, number)


def running_sum():
    b = Builder()
    with b.loop(b.ne(N, 0), repeats=b.sub(N, 1)) as loop:
        at, total = b.carried(word(0), "at"), b.carried(word(0), "total")
        total.next = b.add(total, b.load(TRUE, DATA, at, 32, align_bytes=4))
        at.next = b.add(at, 4)
    b.store(TRUE, DATA, word(0), b.result(loop, total.next, word(-1)), align_bytes=4)
    return b, loop


@pytest.mark.parametrize(("n", "total"), [(0, -1), (1, 5), (3, 18)])
def test_a_counted_loop_gives_its_last_value_or_the_skipped_one(n, total):
    data = np.int32([5, 6, 7])
    interpret(kernel_of(running_sum()[0]), data, n)
    assert data[0] == total


def test_loops_nest_deeper_than_python_allows():
    def nest(depth, total):
        if not depth:
            return b.add(total, 1)
        with b.loop(TRUE, repeats=word(depth % 10 == 0)) as loop:
            carried = b.carried(total)
            carried.next = nest(depth - 1, carried)
        return b.result(loop, carried.next, total)

    b, data = Builder(), np.int32([0])
    b.store(TRUE, DATA, word(0), nest(40, word(0)))
    interpret(kernel_of(b), data, 0)
    assert data[0] == 2**4


@pytest.mark.parametrize(("offset", "want"), [(-4, [0, 1]), (4, [2, 0]), (64, [0, 0])])
def test_the_part_of_a_wide_load_that_is_out_of_range_is_zero(offset, want):
    b, data = Builder(), np.int32([1, 2])
    b.store(TRUE, DATA, word(0), b.load(TRUE, DATA, N, 64))
    interpret(kernel_of(b), data, offset, lowered=True)
    assert data.tolist() == want


def test_a_masked_store_at_an_absolute_address_may_start_before_the_buffer():
    b, data = Builder(), np.int32([1, 2, 3])
    address = b.sub(launch_input(Role.ADDRESS, 0), 4)
    value = b.concat(word(10), word(20), word(30), word(40))
    b.append(Store(args=[TRUE, address, value, b.slice(N, 0, 4)], memory=DATA, absolute=True))
    interpret(kernel_of(b), data, 0b1010, lowered=True)
    assert data.tolist() == [20, 2, 40]


def test_the_text_form_shows_every_node():
    lines = dump(kernel_of(running_sum()[0])).splitlines()
    assert lines[0] == "task k(__global int * data, int n)"
    words = [line.split("= ")[-1].split()[0] for line in lines[-8:]]
    assert words == ["loop", "carried", "carried", "load", "add", "add", "result", "store"]
    assert "load @data[%at." in lines[-5]


@pytest.mark.parametrize(
    ("damage", "rule"),
    [
        (lambda b, loop: b.store(TRUE, DATA, word(0), loop.carried[0]), "not in scope"),
        (lambda b, loop: loop.body.reverse(), "not in scope"),
        (lambda b, loop: b.body.append(b.body[0]), "two places"),
        (lambda b, loop: b.body.append(N), "may not stand in a body"),
        (lambda b, loop: b.append(Op(code=Opcode.ADD, width=8, args=[N, N])), "wrong operands"),
        (lambda b, loop: b.load(N, DATA, N, 32), "wrong operands"),
        (lambda b, loop: b.load(TRUE, DATA, launch_input(Role.VALUE, 0), 32), "no value"),
        (lambda b, loop: setattr(loop, "again", FALSE), "counted but can exit"),
        (lambda b, loop: setattr(loop.carried[0], "next", TRUE), "changes width"),
    ],
)
def test_the_verifier_names_the_broken_rule(damage, rule):
    b, loop = running_sum()
    damage(b, loop)
    with pytest.raises(AssertionError, match=rule):
        verify(kernel_of(b))
