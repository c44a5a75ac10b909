"""Recasts the C++ from Yosys's CXXRTL back end so that it compiles and runs quickly.

CXXRTL orders the logic and writes it as one function, on which a compiler's time grows faster than
the design. Here its statements are dealt out to short functions, and spelt for `cxxrtl_values.h`.
Registers move into two structs, `curr` and `next`, so that a clock edge is one copy.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

_PART_CHARACTERS = 4000

# A line or a block, with the lines before it that look up a memory's address.
_STATEMENT = re.compile(
    r"(?:^\t(?:auto |CXXRTL_ASSERT).*\n)*^\t\S.*\n(?:(?:\t\t.*\n|\t\} else \{\n)+\t\};?\n)?", re.M
)
_VARIABLE = re.compile(r"^\t(/\*\w+\*/ )?(value|wire)<(\d+)> (\w+);\n", re.M)
_MEMORY = re.compile(r"^\tmemory<(\d+)> (\w+) \{ (\d+)u \};", re.M)
_PARTIAL_ASSIGNMENT = re.compile(r"^(\t+)(\S*\.(?:slice<|concat\()\S*) = (.*);$", re.M)
_TARGET = re.compile(r"value<(\d+)>\(\)|(next\.)?([ip]_\w+)(?:\.slice<(\d+)(?:,(\d+))?>)?")
_ENABLED = re.compile(r"\t\tnext\.(\w+) = \(([\w.]+) \? (.*) : curr\.\1\);\n")
_NAME = re.compile(r"\b[ip]_\w+")
_PATH = re.compile(r"\w[\w$]*(\.\w[\w$]*)*", re.ASCII)
_AT_EDGE = "\tif (posedge_p_clk) {\n"


class _Variable(NamedTuple):
    port: str
    """Empty if it is not one."""
    kind: str
    bits: str
    name: str

    @property
    def declaration(self) -> str:
        return f"value<{self.bits}> {self.name};"


def recast(source: str, *, all_signals: bool) -> str:
    """Gives `struct Model`, and in `SIGNALS` a table of its ports or of all its named signals."""
    source = re.sub(r"^\t*//.*\n|\.val\(\)", "", source, flags=re.M)
    source = re.sub(r"(value|wire)(<\d+>) ?\{([^{}]*)\}", _literal, source)
    source = re.sub(r"\b(\w+)\.(curr|next)\b", r"\2.\1", source)
    header = _between(source, "struct p_top", "}; // struct p_top")
    logic = _between(source, "bool p_top::eval(", "\treturn converged;")
    one_pass = "bool converged = true;" in logic
    members = [_Variable(*found) for found in _VARIABLE.findall(header)]
    temporaries = {name: int(bits) for _, _, bits, name in _VARIABLE.findall(logic)}
    widths = {member.name: int(member.bits) for member in members} | temporaries
    logic = re.sub(r"^\tbool .*\n", "", _VARIABLE.sub("", logic), flags=re.M)
    logic = _PARTIAL_ASSIGNMENT.sub(lambda match: _assign_parts(match, widths), logic)
    steps, shared = _localise(list(_steps(_STATEMENT.findall(logic))), temporaries)
    memories = _MEMORY.findall(header)
    lines = [
        "namespace {",
        "struct Model {",
        f"static constexpr bool ONE_PASS = {str(one_pass).lower()};",
        "bool posedge_p_clk;",
        "struct {",
        *(member.declaration for member in members if member.kind == "wire"),
        "} curr, next;",
        *(member.declaration for member in members if member.kind == "value"),
        *(f"value<{widths[name]}> {name};" for name in shared),
        *(f"memory<{w}, {n}, {logic.count(f'{name}.update(')}> {name};" for w, name, n in memories),
        *_function("reset", _parts(_resets(source))),
        *_function("eval", steps),
        *_function("write_memories", _parts(f"{name}.commit();\n" for _, name, _ in memories)),
        "};",
        "}",
        *_signal_table(members, all_signals),
    ]
    return "\n".join(lines) + "\n"


def _between(source: str, opening: str, closing: str) -> str:
    """The lines after the one that has `opening`, up to `closing`."""
    start = source.index("\n", source.index(opening)) + 1
    return source[start : source.index(closing, start - 1)]


def _literal(match: re.Match[str]) -> str:
    """Joins 32-bit chunks into words. A zero comes out as empty braces."""
    kind, width, text = match.groups()
    chunks = [int(chunk.rstrip("u"), 0) for chunk in text.split(",") if chunk] + [0]
    words = [low | high << 32 for low, high in zip(chunks[::2], chunks[1::2], strict=False)]
    return f"{kind}{width}{{{','.join(f'{word:#x}u' for word in words) if any(words) else ''}}}"


def _assign_parts(match: re.Match[str], widths: Mapping[str, int]) -> str:
    """An assignment to slices and concatenations, as a call of `set` for each variable."""
    indent, targets, expression = match.groups()
    low, calls = 0, []
    for unused, holder, name, stop, start in reversed(_TARGET.findall(targets)):
        if not stop:
            stop, start = int(unused or widths[name]) - 1, "0"
        bits = int(stop) - int(start or stop) + 1
        if not unused:
            part = f"all.slice<{low + bits - 1},{low}>()"
            calls.append(f"{holder}{name}.set<{stop},{start or stop}>({part});")
        low += bits
    return f"{indent}{{ const auto all = {expression}; {' '.join(calls)} }}"


def _steps(statements: Iterable[str]) -> Iterator[str]:
    """The combinational logic in its order, and then the registers, gathered by clock enable."""
    combinational = []
    clocked: dict[str, list[str]] = defaultdict(list)
    for statement in statements:
        body = statement.removeprefix(_AT_EDGE).removesuffix("\t}\n")
        if not statement.startswith(_AT_EDGE):
            combinational.append(statement)
        elif match := _ENABLED.fullmatch(body):
            clocked[match[2]].append(f"next.{match[1]} = {match[3]};\n")
        else:
            clocked["true"].append(body)
    yield from _parts(combinational)
    blocks = (f"if ({when}) {{\n{part}}}\n" for when in clocked for part in _parts(clocked[when]))
    yield from (f"if (!posedge_p_clk) return;\n{part}" for part in _parts(blocks))


def _parts(statements: Iterable[str]) -> Iterator[str]:
    part = ""
    for statement in statements:
        if part and len(part) + len(statement) > _PART_CHARACTERS:
            yield part
            part = ""
        part += statement
    yield part


def _localise(steps: list[str], temporaries: Mapping[str, int]) -> tuple[list[str], list[str]]:
    """Declares each temporary in the one step that uses it, and lists those that several use."""
    used = [[n for n in dict.fromkeys(_NAME.findall(step)) if n in temporaries] for step in steps]
    users = Counter(name for names in used for name in names)
    declared = [
        "".join(f"value<{temporaries[n]}> {n} = {{}};\n" for n in names if users[n] == 1) + step
        for names, step in zip(used, steps, strict=True)
    ]
    return declared, [name for name, count in users.items() if count > 1]


def _resets(source: str) -> Iterator[str]:
    """A model starts as zeros, so only the other initial values are set."""
    body = _between(source, "void p_top::reset()", "\n}\n")
    for name, kind, initial in re.findall(r"^\t(\w+) = (value|wire)(<\d+>\{[^}]+\});", body, re.M):
        target = f"curr.{name} = next.{name}" if kind == "wire" else name
        yield f"{target} = value{initial};\n"
    tables = r"static const (value<\d+>) \w+\[\d+\] \{(.*?)\t\};\n.*?&(\w+\.data\[\d+\])"
    for element, words, start in re.findall(tables, body, re.S):
        if "0x" in words:
            table = f"static const {element} table[] = {{{words.replace(element, '')}}};"
            yield f"{{ {table} __builtin_memcpy(&{start}, table, sizeof table); }}\n"


def _function(name: str, parts: Iterable[str]) -> Iterator[str]:
    calls = []
    for number, part in enumerate(parts):
        yield f"OUTLINE void {name}{number}() {{\n{part}}}"
        calls.append(f"{name}{number}();")
    yield f"void {name}() {{ {' '.join(calls)} }}"


def _signal_table(members: Iterable[_Variable], all_signals: bool) -> Iterator[str]:
    rows = []
    for member in members:
        # CXXRTL doubles an underscore, and spells any other symbol in hexadecimal between two.
        path = re.sub(r"_(|[0-9a-f]{2})_", lambda m: chr(int(m[1] or "5f", 16)), member.name[2:])
        named = member.name.startswith("p_") and _PATH.fullmatch(path)
        if member.port or (all_signals and named and member.bits != "0"):
            rows.append((path.split("."), member))
    yield "static const struct Signal { const char *path; size_t offset, bits; } SIGNALS[] = {"
    for names, (_, kind, bits, name) in sorted(rows):
        place = f"curr.{name}" if kind == "wire" else name
        yield f'{{"{".".join(names)}", offsetof(Model, {place}), {bits}}},'
    yield "};"
