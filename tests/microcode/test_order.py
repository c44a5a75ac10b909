"""The interpreter cannot show a result that is read too soon, so the listing is checked."""

from random import Random

import pytest

from clhls.microcode.isa import Code, Field, Instruction, Word
from clhls.microcode.order import in_order


def random_block(rng):
    words = [Word() for _ in range(6)]
    return [
        Instruction(Code.ADD, rng.choice(words), *map(Field, rng.choices(words, k=2)), number=k)
        for k in range(40)
    ]


def writers_seen(lines, distance):
    """For each instruction, those whose results it reads. One under way is not yet seen."""
    time, writes, seen = 0, [], {}
    for line in lines:
        known = {word: number for ready, word, number in writes if ready <= time}
        if line.target:
            seen[line.number] = [known.get(each) for each in line.operands]
            writes.append((time + distance, line.target, line.number))
        time += distance if line.pauses else 1
    return seen


@pytest.mark.parametrize("distance", [2, 6])
@pytest.mark.parametrize("hot_executions", [1, 100])
def test_each_instruction_reads_what_it_did_in_program_order(distance, hot_executions):
    for seed in range(20):
        block = random_block(Random(seed))
        listing = in_order(block, distance, hot_executions)
        assert writers_seen(listing, distance) == writers_seen(block, 1), seed


def test_cold_code_takes_no_room_for_its_waits():
    assert len(in_order(random_block(Random(0)), 6, 100)) == 40
