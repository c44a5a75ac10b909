"""Random integer operations, with the values that they must have."""

from clhls.ir import semantics
from clhls.ir.nodes import Const, Role, const, launch_input
from clhls.ir.opcodes import Opcode

WIDTHS = 1, 2, 4, 7, 8
SAMPLES = 12
SAME_WIDTH = [Opcode.ADD, Opcode.SUB, Opcode.AND, Opcode.OR] * 2 + [Opcode.MUL, Opcode.XOR]
SAME_WIDTH += [Opcode.UDIV, Opcode.SDIV, Opcode.UREM, Opcode.SREM]


def interesting(rng, width):
    top = 1 << width - 1
    return rng.choice([0, 1, 2, -1, top, top - 1, top + 1, rng.getrandbits(width)]) % (1 << width)


def random_operation(rng, pick):
    """An opcode, its width, operands and attribute. `pick(width)` gives an operand."""
    width, other = rng.choice(WIDTHS), rng.choice(WIDTHS)
    match rng.randrange(11):
        case 0:
            return (
                rng.choice([Opcode.NOT] * 4 + [Opcode.CLZ, Opcode.POPCOUNT]),
                width,
                [pick(width)],
                None,
            )
        case 1:
            code = rng.choice([Opcode.SHL, Opcode.LSHR, Opcode.ASHR])
            return code, width, [pick(width), pick(other)], None
        case 2 | 3:
            code = rng.choice([Opcode.EQ, Opcode.ULT, Opcode.SLT])
            return code, 1, [pick(width), pick(width)], None
        case 4:
            return Opcode.SELECT, width, [pick(1), pick(width), pick(width)], None
        case 5 | 6 if other > width:
            return Opcode.SLICE, width, [pick(other)], rng.randint(0, other - width)
        case 5 | 6:
            return rng.choice([Opcode.ZEXT, Opcode.SEXT]), width, [pick(other)], None
        case 7:
            parts = rng.choice([(1, 1), (2, 2), (4, 4), (1, 2, 4), (7, 1), (1, 7), (2, 4, 2)])
            return Opcode.CONCAT, sum(parts), [pick(part) for part in parts], None
    return rng.choice(SAME_WIDTH), width, [pick(width), pick(width)], None


def random_operations(b, rng, count):
    """Builds operations. Gives samples of the inputs, and each result's value in each sample."""
    inputs = [launch_input(Role.VALUE, k, width) for k, width in enumerate(WIDTHS * 2)]
    samples = [{leaf: interesting(rng, leaf.width) for leaf in inputs} for _ in range(SAMPLES)]
    made = [(leaf, [sample[leaf] for sample in samples]) for leaf in inputs]

    def pick(width):
        if rng.random() < 0.2:
            value = interesting(rng, width)
            return const(width, value), [value] * SAMPLES
        pool = [each for each in made if each[0].width == width and not isinstance(each[0], Const)]
        return rng.choice(pool[-3:] if rng.random() < 0.7 else pool)

    for _ in range(count):
        code, width, args, attr = random_operation(rng, pick)
        nodes, values = zip(*args, strict=True)
        compute = semantics.function(code, width, tuple(node.width for node in nodes), attr)
        node = b.op(code, width, nodes, attr)
        assert node.width == width
        made.append((node, list(map(compute, *values))))
    return samples, made


def evaluate(body, inputs):
    """Runs a body of pure operations, and gives a function from a node to its value."""
    values = dict(inputs)

    def value(node):
        return node.value if isinstance(node, Const) else values[node]

    for op in body:
        compute = semantics.function(op.code, op.width, tuple(a.width for a in op.args), op.attr)
        values[op] = compute(*map(value, op.args))
    return value
