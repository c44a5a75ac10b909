"""Recasts the C++ from Yosys's CXXRTL back end so that it compiles quickly.

CXXRTL orders the logic and writes it as one function, on which a compiler's time grows faster than
the design. Here its statements are dealt out to short functions, and spelt for `cxxrtl_values.h`.
"""

from __future__ import annotations

import re
from collections import Counter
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
_TARGET = re.compile(r"value<(\d+)>\(\)|([ip]_\w+)(\.next)?(?:\.slice<(\d+)(?:,(\d+))?>)?")
_NAME = re.compile(r"\b[ip]_\w+")
_AT_EDGE = "\tif (posedge_p_clk) {\n"


class _Variable(NamedTuple):
    port: str
    """Empty if it is not one."""
    kind: str
    bits: str
    name: str


def recast(source: str, *, all_signals: bool) -> str:
    """Gives `struct Model`, and in `SIGNALS` a table of its ports or of all its named signals."""
    source = re.sub(r"^\s*//.*\n|\.val\(\)", "", source, flags=re.M)
    source = re.sub(r"(?:value|wire)(<\d+>) ?\{([^{}]*)\}", _literal, source)
    header = _between(source, "struct p_top", "}; // struct p_top")
    logic = _between(source, "bool p_top::eval(", "\treturn converged;")
    one_pass = "bool converged = true;" in logic
    members = [_Variable(*found) for found in _VARIABLE.findall(header)]
    temporaries = {name: int(bits) for _, _, bits, name in _VARIABLE.findall(logic)}
    widths = {member.name: int(member.bits) for member in members} | temporaries
    logic = re.sub(r"^\tbool .*\n", "", _VARIABLE.sub("", logic), flags=re.M)
    logic = _PARTIAL_ASSIGNMENT.sub(lambda match: _assign_parts(match, widths), logic)
    steps, shared = _localise(list(_parts(_STATEMENT.findall(logic))), temporaries)

    lines = [
        "namespace {",
        "struct Model {",
        f"static constexpr bool ONE_PASS = {str(one_pass).lower()};",
    ]
    lines.append("bool posedge_p_clk, changed;")
    lines += [f"{member.kind}<{member.bits}> {member.name};" for member in members]
    lines += [f"value<{widths[name]}> {name};" for name in shared]
    commits = [_commit(member, one_pass) for member in members if member.kind == "wire"]
    for bits, name, depth in _MEMORY.findall(header):
        lines.append(f"memory<{bits}, {depth}, {logic.count(f'{name}.update(')}> {name};")
        commits.append(f"{name}.commit();\n")
    lines += _function("reset", _parts(_resets(source)))
    lines += _function("eval", steps)
    lines += _function("update", _parts(commits))
    lines += ["bool commit() { changed = false; update(); return changed; }", "};", "}"]
    return "\n".join([*lines, *_signal_table(members, all_signals), ""])


def _between(source: str, opening: str, closing: str) -> str:
    """The lines after the one that has `opening`, up to `closing`."""
    start = source.index("\n", source.index(opening)) + 1
    return source[start : source.index(closing, start - 1)]


def _literal(match: re.Match[str]) -> str:
    """Joins 32-bit chunks into words. A zero comes out as empty braces."""
    chunks = [int(chunk.rstrip("u"), 0) for chunk in match[2].split(",") if chunk] + [0]
    words = [low | high << 32 for low, high in zip(chunks[::2], chunks[1::2], strict=False)]
    return f"value{match[1]}{{{','.join(f'{word:#x}u' for word in words) if any(words) else ''}}}"


def _assign_parts(match: re.Match[str], widths: Mapping[str, int]) -> str:
    """An assignment to slices and concatenations, as a call of `set` for each variable."""
    indent, targets, expression = match.groups()
    low, calls = 0, []
    for unused, name, member, stop, start in reversed(_TARGET.findall(targets)):
        if not stop:
            stop, start = int(unused or widths[name]) - 1, "0"
        bits = int(stop) - int(start or stop) + 1
        if not unused:
            part = f"all.slice<{low + bits - 1},{low}>()"
            calls.append(f"{name}{member}.set<{stop},{start or stop}>({part});")
        low += bits
    return f"{indent}{{ const auto all = {expression}; {' '.join(calls)} }}"


def _parts(statements: Iterable[str]) -> Iterator[str]:
    """Runs of statements. Neighbours that happen at the clock's edge share one test of it."""
    part, at_edge = "", False
    for statement in statements:
        joins = at_edge and part and statement.startswith(_AT_EDGE)
        part = (
            part.removesuffix("\t}\n") + statement[len(_AT_EDGE) :] if joins else part + statement
        )
        at_edge = statement.startswith(_AT_EDGE)
        if len(part) > _PART_CHARACTERS:
            yield part
            part = ""
    yield part


def _localise(steps: list[str], temporaries: Mapping[str, int]) -> tuple[list[str], list[str]]:
    """Declares each temporary in the one step that uses it, and lists those that several use."""
    used = [[n for n in dict.fromkeys(_NAME.findall(step)) if n in temporaries] for step in steps]
    users = Counter(name for names in used for name in names)
    declared = [
        "".join(
            f"value<{temporaries[name]}> {name} = {{}};\n" for name in names if users[name] == 1
        )
        for names in used
    ]
    shared = [name for name, count in users.items() if count > 1]
    return [declarations + step for declarations, step in zip(declared, steps, strict=True)], shared


def _commit(wire: _Variable, one_pass: bool) -> str:
    copy = f"{wire.name}.curr = {wire.name}.next;\n"
    return (
        copy if one_pass else f"changed |= ne_uu<1>({wire.name}.curr, {wire.name}.next).w[0];{copy}"
    )


def _resets(source: str) -> Iterator[str]:
    """A model starts as zeros, so only the other initial values are set."""
    body = _between(source, "void p_top::reset()", "\n}\n")
    for name, initial in re.findall(r"^\t(\w+) = (value<\d+>\{[^}]+\});", body, re.M):
        yield f"initialise({name}, {initial});\n"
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
        named = member.name.startswith("p_") and re.fullmatch(r"[\w.][\w.$]*", path, re.ASCII)
        if member.port or (all_signals and named and ".$" not in path):
            rows.append((path.split("."), member))
    yield "static const struct Signal { const char *path; size_t offset, bits; } SIGNALS[] = {"
    for names, member in sorted(rows):
        yield f'{{"{".".join(names)}", offsetof(Model, {member.name}), {member.bits}}},'
    yield "};"
