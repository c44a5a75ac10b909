"""Translates a kernel to a Python generator function, `run`, with a local variable for each value.

The generator yields where another work-item or kernel may have a turn:

- a `Loop`, when the global `fuel`, which counts iterations down, has run out;
- a `Waiter`, while a blocking channel call cannot go on;
- a `ChannelAccess` that does not block, after it has failed;
- a tuple of a `Barrier` and the iterations of the loops round it.

It takes the three dimensions of each of `ID_ROLES`, in that order.
`Execution` gives it its other globals: memories, queues, inputs and the hooks that report.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from types import CodeType

from clhls.ir import nodes, semantics
from clhls.ir.interpreter import definedness
from clhls.ir.interpreter.observers import Site, find_sites, lane_bytes, promised_distances
from clhls.ir.interpreter.unrolled import Summary, Unrolling, summarise
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import ID_ROLES, TRUE, Access, Const, Input, Loop, Node, Op, Undef, walk
from clhls.ir.objects import Channel, Memory, Space

_LOOPS_PER_FUNCTION = 16  # Python refuses more than 20 nested loops in one function.

_ATOMICS = {
    "add": "({old} + {0}) & {mask}",
    "and": "{old} & {0}",
    "or": "{old} | {0}",
    "xor": "{old} ^ {0}",
    "smin": "min({old} ^ {sign}, {0} ^ {sign}) ^ {sign}",
    "smax": "max({old} ^ {sign}, {0} ^ {sign}) ^ {sign}",
    "umin": "min({old}, {0})",
    "umax": "max({old}, {0})",
    "xchg": "{0}",
    "cmpxchg": "{0} if {old} == {1} else {old}",
}


@dataclass(frozen=True)
class Checks:
    """Asks for the checks of a kernel's own mistakes, for launches of one shape."""

    many_items: bool = False
    aliases: tuple[tuple[Memory, Memory], ...] = ()
    """Each argument that has the buffer of an earlier one, and the first that has it."""


@dataclass(frozen=True)
class Routine:
    code: CodeType
    constants: Mapping[str, object]
    memories: Mapping[Memory, int]
    """Number k has its bytes in `m<k>`, their shadow in `d<k>` and its size in `n<k>`."""
    channels: Mapping[Channel, int]
    """Number k has its list of queues in `q<k>`."""
    inputs: Mapping[Input, str]
    sites: tuple[Site, ...]


def translate(kernel: Kernel, checks: Checks | None) -> Routine:
    return _Translator(kernel, checks).routine()


class _Translator:
    def __init__(self, kernel: Kernel, checks: Checks | None) -> None:
        self._kernel, self._checks = kernel, checks
        self._lines: list[str] = []
        self._indent = 1
        self._numbers: dict[Node, int] = {}
        self._constants: dict[str, object] = {}
        self._memories: dict[Memory, int] = {}
        self._channels: dict[Channel, int] = {}
        self._inputs: dict[Input, str] = {}
        self._open: list[tuple[Loop, Mapping[Site, float]]] = []
        self._suspects = definedness.suspects(kernel.body) if checks else {}
        owners = dict(checks.aliases if checks else ())
        self._sites = find_sites(kernel.body, owners) if checks else {}
        self._unrolling = Unrolling(kernel.body)
        self._restricted = {b for a, b in owners.items() if a.restrict or b.restrict}

    def routine(self) -> Routine:
        self._body(self._kernel.body)
        body, self._lines = self._lines, []
        # A private memory is a local variable, since the items of a group are alive together.
        for memory, k in self._memories.items():
            if memory.space is Space.PRIVATE:
                self._line(f"m{k}, d{k} = bytearray(), bytearray()")
                self._declare(memory)
        ids = ", ".join(f"{role.value}{d}" for role in ID_ROLES for d in range(3))
        header = [f"def run({ids}):", " global fuel", " yield from ()"]
        text = "\n".join([*header, *self._lines, *body])
        code = compile(text, f"<kernel {self._kernel.name}>", "exec")
        sites = tuple(self._sites.values())
        return Routine(code, self._constants, self._memories, self._channels, self._inputs, sites)

    def _line(self, text: str) -> None:
        self._lines.append(" " * self._indent + text)

    @contextmanager
    def _block(self, header: str) -> Iterator[None]:
        self._line(f"{header}:")
        self._indent += 1
        yield
        self._indent -= 1

    def _constant(self, value: object) -> str:
        name = f"c{len(self._constants)}"
        self._constants[name] = value
        return name

    def _number(self, node: Node) -> int:
        return self._numbers.setdefault(node, len(self._numbers))

    def _memory(self, memory: Memory) -> int:
        return self._memories.setdefault(memory, len(self._memories))

    def _value(self, node: Node) -> str:
        match node:
            case Const():
                return hex(node.value)
            case Undef():
                return "0"
            case Input() if node.role in ID_ROLES:
                name = f"{node.role.value}{node.index}"
                return name if node.width >= 32 else f"({name} & {_ones(node.width)})"
            case Input():
                return self._inputs.setdefault(node, f"i{len(self._inputs)}")
        return f"v{self._number(node)}"

    def _shadow(self, node: Node) -> str:
        if isinstance(node, Undef) and self._checks:
            return _ones(node.width)
        return f"u{self._number(node)}" if node in self._suspects else "0"

    def _assign(self, pairs: list[tuple[Node, Node]]) -> None:
        """Copies values and their shadows, all at once."""
        names = [(self._value(a), self._value(b)) for a, b in pairs]
        names += [(self._shadow(a), self._shadow(b)) for a, b in pairs if a in self._suspects]
        if names:
            self._line(" = ".join(", ".join(side) for side in zip(*names, strict=True)))

    def _demand(self, node: Node, value: Node, use: str, shadow: str | None = None) -> None:
        """Warns if the value is undefined."""
        if self._shadow(value) != "0":
            origins = self._suspects.get(value, ())
            report = f"undefined(*{self._constant((node.span, use, origins))})"
            self._line(f"if {shadow or self._shadow(value)}: {report}")

    def _body(self, body: list[Node]) -> None:
        for node in body:
            match node:
                case Op():
                    self._op(node)
                case nodes.Declare():
                    self._declare(node.memory)
                case Loop():
                    self._guarded_loop(node)
                case nodes.Effect() if not isinstance(node, nodes.Fence):
                    self._demand(node, node.pred, "a branch")
                    with self._guard(node):
                        self._effect(node)
                    if node.width and node.pred is not TRUE:
                        shadow = f" = {self._shadow(node)}" if node in self._suspects else ""
                        self._line(f"else: {self._value(node)}{shadow} = 0")

    @contextmanager
    def _guard(self, node: nodes.Effect) -> Iterator[None]:
        with nullcontext() if node.pred is TRUE else self._block(f"if {self._value(node.pred)}"):
            yield

    def _op(self, op: Op) -> None:
        args, widths = [self._value(a) for a in op.args], tuple(a.width for a in op.args)
        text = semantics.expression(op.code, op.width, widths, op.attr, args)
        if text is None:
            function = self._constant(semantics.function(op.code, op.width, widths, op.attr))
            text = f"{function}({', '.join(args)})"
        self._line(f"{self._value(op)} = {text}")
        if op in self._suspects:
            shadow = definedness.shadow(op, args, [self._shadow(a) for a in op.args])
            self._line(f"{self._shadow(op)} = {shadow}")

    def _declare(self, memory: Memory) -> None:
        k = self._memory(memory)
        contents = f"bytes(n{k})" if memory.contents is None else self._constant(memory.contents)
        self._line(f"m{k}[:] = {contents}")
        if self._is_shadowed(memory):
            self._line(f"d{k}[:] = b'\\xff' * n{k}")

    def _is_shadowed(self, memory: Memory) -> bool:
        return self._checks is not None and definedness.starts_undefined(memory)

    def _guarded_loop(self, loop: Loop) -> None:
        self._demand(loop, loop.pred, "a branch")
        with self._guard(loop):
            if summary := self._summary(loop):
                self._moves(summary)
            elif (len(self._open) + 1) % _LOOPS_PER_FUNCTION:
                self._loop(loop)
            else:
                self._loop_in_function(loop)
        if loop.results and loop.pred is not TRUE:
            with self._block("else"):
                self._assign([(result, result.skipped) for result in loop.results])

    def _summary(self, loop: Loop) -> Summary | None:
        accesses = (node for node in walk(loop.body) if isinstance(node, Access))
        fit = self._unrolling.vanishes(loop) and not any(map(self._observers, accesses))
        return summarise(loop) if fit else None

    def _moves(self, summary: Summary) -> None:
        pairs = [(self._value(result), hex(value)) for result, value in summary.results.items()]
        pairs += [(self._shadow(r), "0") for r in summary.results if r in self._suspects]
        for move in summary.moves:
            target = f"{self._memory(move.target)}[{move.to}:{move.to + move.size_bytes}]"
            source = f"{self._memory(move.source)}[{move.start}:{move.start + move.size_bytes}]"
            pairs.append((f"m{target}", f"m{source}"))
            if self._is_shadowed(move.target):
                known = f"bytes({move.size_bytes})"
                pairs.append(
                    (f"d{target}", f"d{source}" if self._is_shadowed(move.source) else known)
                )
        self._line(" = ".join(", ".join(side) for side in zip(*pairs, strict=True)) or "pass")

    def _loop_in_function(self, loop: Loop) -> None:
        names = [self._value(result) for result in loop.results]
        names += [self._shadow(result) for result in loop.results if result in self._suspects]
        with self._block("def inner()"):
            self._line("global fuel")
            self._loop(loop)
            self._line(f"return [{', '.join(names)}]")
        self._line(f"[{', '.join(names)}] = yield from inner()")

    def _loop(self, loop: Loop) -> None:
        k, node = self._number(loop), self._constant(loop)
        promised = promised_distances(loop, self._sites, self._unrolling.registers)
        counts = loop.repeats is not None or any(
            isinstance(inner, nodes.Barrier) for inner in walk(loop.body)
        )
        self._assign([(carried, carried.init) for carried in loop.carried])
        self._line(f"k{k} = 0")
        if promised:
            self._line(f"p{k} = dependences({node}, {self._constant(promised)})")
        self._open.append((loop, promised))
        with self._block("while True"):
            if not self._unrolling.vanishes(loop):
                self._line("fuel -= 1")
                self._line(f"if fuel < 0: yield {node}")
            self._body(loop.body)
            self._demand(loop, loop.repeats or loop.again, "a branch")
            if loop.repeats is None:
                self._line(f"if not {self._value(loop.again)}: break")
            else:
                self._line(f"if k{k} == {self._value(loop.repeats)}: break")
            self._assign([(carried, carried.next) for carried in loop.carried])
            if counts:
                self._line(f"k{k} += 1")
            if promised:
                self._line(f"p{k}.iteration += 1")
        self._open.pop()
        self._assign([(result, result.value) for result in loop.results])

    def _effect(self, node: nodes.Effect) -> None:
        match node:
            case nodes.Check():
                self._demand(node, node.args[1], "an address")
                offset, size = self._value(node.args[1]), f"n{self._memory(node.memory)}"
                fault = f"out_of_bounds({self._constant(node)}, {offset}, {size})"
                self._line(f"if {offset} + {node.size_bytes} > {size}: {fault}")
            case Access():
                self._access(node)
            case nodes.ChannelAccess():
                self._channel(node)
            case nodes.Barrier():
                iterations = "".join(f"k{self._number(loop)}, " for loop, _ in self._open)
                self._line(f"yield ({self._constant(node)}, {iterations})")
            case nodes.Print():
                values = ", ".join(self._value(arg) for arg in node.args[1:])
                self._line(f"show({self._constant(node)}, [{values}])")
            case _:
                raise AssertionError(type(node))

    def _access(self, node: Access) -> None:
        k, offset = self._memory(node.memory), self._value(node.offset)
        self._demand(node, node.offset, "an address")
        if node.absolute:
            address = self._value(nodes.buffer_address(node.memory))
            self._line(f"relative = ({offset} - {address}) & {_ones(node.offset.width)}")
            offset = "relative"
        if node.align_bytes > 1:
            crooked = f"{offset} & {node.align_bytes - 1} and {offset} < n{k}"
            self._line(f"if {crooked}: misaligned({self._constant(node)}, {offset})")
        if isinstance(node, nodes.Store):
            self._store(node, offset)
            return
        self._line(f"{self._value(node)} = {_read(f'm{k}', offset, node.size_bytes)}")
        if node in self._suspects:
            self._line(f"{self._shadow(node)} = {_read(f'd{k}', offset, node.size_bytes)}")
        if isinstance(node, nodes.Atomic):
            self._atomic(node, offset)
            return
        for observer in self._observers(node):
            fits = f"{offset} + {node.size_bytes} <= n{k}"
            self._line(f"if {fits}: {observer}, {offset}, False)")

    def _observers(self, node: Access) -> list[str]:
        """The start of a call for each observer of the access."""
        site = self._sites.get(node)
        if site is None or self._checks is None:
            return []
        names = [f"p{self._number(loop)}" for loop, promised in self._open if site in promised]
        if site.owner in self._restricted:
            names.append("restrictions")
        if self._checks.many_items and node.memory.space is not Space.PRIVATE:
            names.append("races")
        return [f"{name}.see({self._constant(site)}" for name in names]

    def _store(self, node: nodes.Store, offset: str) -> None:
        mask = self._value(node.mask)
        value, shadow = self._value(node.value), self._shadow(node.value)
        size = lane_bytes(node)
        if node.mask is TRUE:
            self._write(node, node.value, offset, value, shadow)
            return
        with self._block(f"for lane in range({node.mask.width})"):
            self._line(f"if not {mask} >> lane & 1: continue")
            self._line(f"at = ({offset} + lane * {size}) & 0xffffffff")
            part = f" >> lane * {8 * size} & {_ones(8 * size)}"
            self._write(node, node.value, "at", value + part, shadow + part)

    def _atomic(self, node: nodes.Atomic, offset: str) -> None:
        operand, mask = node.args[2], _ones(node.width)
        fields = {"old": self._value(node), "mask": mask, "sign": hex(1 << node.width - 1)}
        value = _ATOMICS[node.kind].format(*map(self._value, node.args[2:]), **fields)
        kept = "0" if node.kind == "xchg" else self._shadow(node)
        shadow = f"({mask} if {kept} | {self._shadow(operand)} else 0)"
        self._write(node, operand, offset, value, shadow)

    def _write(self, node: Access, source: Node, offset: str, value: str, shadow: str) -> None:
        k, size = self._memory(node.memory), lane_bytes(node)
        place = f"[{offset}:{offset} + {size}]"
        if node.memory.space is Space.GLOBAL:
            self._demand(node, source, f"global memory ('{node.memory.name}')", shadow)
        with self._block(f"if {offset} + {size} <= n{k}"):
            self._line(f"data = ({value}).to_bytes({size}, 'little')")
            for observer in self._observers(node):
                self._line(f"{observer}, {offset}, m{k}{place} != data)")
            self._line(f"m{k}{place} = data")
            if self._is_shadowed(node.memory):
                self._line(f"d{k}{place} = ({shadow}).to_bytes({size}, 'little')")

    def _channel(self, node: nodes.ChannelAccess) -> None:
        channel, index, site = node.channel, self._value(node.index), self._constant(node)
        k = self._channels.setdefault(channel, len(self._channels))
        self._demand(node, node.index, "an address")
        self._line(f"if {index} >= {channel.count}: no_channel({site}, {index})")
        self._line(f"queue = q{k}[{index}]")
        if isinstance(node, nodes.ChannelWrite):
            self._demand(node, node.args[2], f"a channel ('{channel.name}')")
            held = "len(queue) >= queue.capacity"
            move = f"queue.append({self._value(node.args[2])})"
            success = f"; {self._value(node)} = 1"
        else:
            held, move = "not queue", f"{self._value(node)} = queue.popleft()"
            success = f" | 1 << {channel.width}"
        if node.blocking:
            self._line(f"while {held}: yield waiter({site}, {index})")
            self._line(move)
        else:
            self._line(f"if {held}: {self._value(node)} = 0; yield {site}")
            self._line(f"else: {move}{success}")


def _ones(width: int) -> str:
    return hex((1 << width) - 1)


def _read(data: str, offset: str, size_bytes: int) -> str:
    """Bytes that are out of range read as 0. A wide load may start before the memory does."""
    plain = f"from_bytes({data}[{offset}:{offset} + {size_bytes}], 'little')"
    wraps = f"read_wrapped({data}, {offset}, {size_bytes})"
    return f"{plain} if {offset} <= {(1 << 32) - size_bytes} else {wraps}"
