"""Random IR on values of a few bits, where loops reach the limits of their counters."""

import numpy as np

import clhls
from clhls.ir.builder import Builder
from clhls.ir.kernel import Argument, Kernel
from clhls.ir.nodes import TRUE, Check, Declare, Role, const, launch_input
from clhls.ir.objects import LoopHints, Memory, Space
from clhls.ir.opcodes import Opcode
from tests.harness import interpret
from tests.passes.expressions import WIDTHS, interesting, random_operation

INPUTS = 6
SLOTS = 256


class Generator:
    def __init__(self, rng):
        self.rng, self.b = rng, Builder()
        self.out = Memory(name="out", space=Space.GLOBAL, size_bytes=None, argument=0)
        inputs = [launch_input(Role.VALUE, 1 + k, 8) for k in range(INPUTS)]
        self.values = [self.b.slice(x, 0, width) for x in inputs for width in WIDTHS]
        self.arrays = []
        self.slots = 0

    def kernel(self):
        self.block(14)
        arguments = [Argument("out", "buffer", "uchar *", 1, "uint8", self.out)]
        arguments += [Argument(f"x{k}", "value", "uchar", 1, "uint8") for k in range(INPUTS)]
        return Kernel("random", "task", tuple(arguments), self.b.body)

    def pick(self, width):
        if self.rng.random() < 0.2:
            return const(width, interesting(self.rng, width))
        pool = [each for each in self.values if each.width == width]
        return self.rng.choice(pool[-3:] if self.rng.random() < 0.7 else pool)

    def pred(self):
        return self.pick(1) if self.rng.random() < 0.4 else TRUE

    def block(self, size):
        kinds = [self.operation] * 8 + [self.output, self.access, self.access, self.declare]
        kinds += [self.loop] * max(0, 2 - self.b.depth)
        for _ in range(size):
            self.rng.choice(kinds)()
        self.output()

    def operation(self):
        self.values.append(self.b.op(*random_operation(self.rng, self.pick)))

    def output(self, value=None):
        """Mixes a value into a byte of its own, so that every iteration leaves a trace."""
        b, pred = self.b, self.pred()
        value = b.resize(value or self.rng.choice(self.values[-5:]), 8)
        offset = const(32, self.slots % SLOTS)
        self.slots += 1
        mixed = b.add(b.mul(b.load(pred, self.out, offset, 8), 3), b.add(value, 1))
        b.store(pred, self.out, offset, mixed)

    def declare(self):
        memory = Memory(name="array", space=Space.PRIVATE, size_bytes=4)
        self.b.append(Declare(memory=memory))
        self.b.store(TRUE, memory, const(32, 0), self.b.concat(*(self.pick(8) for _ in range(4))))
        self.arrays.append(memory)

    def access(self):
        if not self.arrays:
            return
        b, rng = self.b, self.rng
        memory, pred, size = rng.choice(self.arrays), self.pred(), rng.choice([1, 1, 2])
        offset = b.resize(b.and_(self.pick(2), 4 - size), 32)
        if rng.random() < 0.5:
            offset = const(32, rng.randrange(5 - size))
        writes = rng.random() < 0.5
        b.append(Check(args=[pred, offset], memory=memory, size_bytes=size, writes=writes))
        if writes:
            b.store(pred, memory, offset, b.concat(*(self.pick(8) for _ in range(size))))
        else:
            loaded = b.slice(b.load(pred, memory, offset, 8 * size), 8 * size - 8, 8)
            self.values.append(b.select(pred, loaded, self.pick(8)))

    def exit_test(self, width):
        """A function from the counter to whether the loop goes on."""
        b, rng = self.b, self.rng
        wide, signed = rng.choice([width, width, 8]), rng.random() < 0.5
        code = rng.choice([Opcode.ULT, Opcode.SLT, Opcode.SLT, Opcode.EQ])
        bound, order = self.pick(wide), rng.choice([1, -1])
        wanted = int(code is not Opcode.EQ and rng.random() < 0.6)
        return lambda x: b.eq(
            b.op(code, 1, [b.resize(x, wide, signed=signed), bound][::order]), wanted
        )

    def loop(self):
        b, rng = self.b, self.rng
        width = rng.choice([2, 4, 4, 4, 7])
        start, step = self.pick(width), rng.choice([1, 1, 1, -1, -1, 2, -2, 3, -3, 4])
        tests = [self.exit_test(width) for _ in range(rng.choice([1, 1, 1, 2]))]
        pred = self.pred()
        for test in tests if rng.random() < 0.7 else []:
            pred = b.and_(pred, test(start))
        inits = [self.pick(rng.choice(WIDTHS)) for _ in range(rng.randrange(4))]
        values, arrays = list(self.values), list(self.arrays)
        with b.loop(pred, LoopHints(unroll=rng.choice([None, None, "full", 2, 3, 4]))) as loop:
            counter, *others = (b.carried(init) for init in (start, *inits))
            self.values += [*others, counter]
            self.output(counter)
            self.block(5)
            for each in others:
                each.next = self.update(each)
            counter.next = b.add(counter, step) if rng.random() < 0.9 else b.lshr(counter, 1)
            for test in tests:
                loop.again = b.and_(loop.again, test(counter.next))
            if rng.random() < 0.2:
                loop.again = b.and_(loop.again, self.pick(1))
        self.values, self.arrays = values, arrays
        for each in counter, *others:
            self.values.append(b.result(loop, rng.choice([each.next, each.next, each]), each.init))
            self.output(self.values[-1])

    def update(self, carried):
        b, width = self.b, carried.width
        total = carried
        for _ in range(self.rng.randint(1, 3)):
            code = self.rng.choice([Opcode.ADD] * 4 + [Opcode.SUB, Opcode.XOR, Opcode.OR])
            total = b.select(self.pred(), b.binary(code, total, self.pick(width)), total)
        limit = self.pick(width)
        wrapped = b.select(b.eq(carried, limit), 0, b.add(carried, 1))
        least = b.select(b.lt(total, limit), total, limit)
        return self.rng.choice([total, total, total, wrapped, least, self.pick(width)])


def outcome(kernel, inputs, max_cycles):
    """The output, or None if the kernel does not end."""
    out = np.zeros(SLOTS, np.uint8)
    try:
        interpret(kernel, out, *map(np.uint8, inputs), lowered=True, max_cycles=max_cycles)
    except clhls.Timeout:
        return None
    return out.tolist()
