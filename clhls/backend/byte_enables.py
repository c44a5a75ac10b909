"""Gives each RAM with byte enables a second form in the Verilog, for Quartus.

Yosys writes such a RAM as one array with a write to a part of a word for each lane, which is the
template that Vivado and Yosys infer. Quartus's template needs SystemVerilog's packed arrays, so
Quartus gets a plain array for each lane.
"""

from __future__ import annotations

import re

QUARTUS = "ALTERA_RESERVED_QIS"
"""The macro that it defines for synthesis."""

_MODULE = re.compile(r"^module (?:.*\n)*?endmodule", re.MULTILINE)
_ARRAY = re.compile(
    r"^(?:  \(\*.*\*\)\n)*  reg \[\d+:0\] (?P<name>\S+ ?) (?P<words>\[\d+:0\]);\n"
    r"(?:  initial begin\n(?:    .*\n)*  end\n)?",
    re.MULTILINE,
)
_WRITE_TO_PART = re.compile(r"\]\[\d+(?::\d+)?\] <= ")


def with_lanes(verilog: str) -> str:
    return _MODULE.sub(lambda module: _rewrite(module[0]), verilog)


def _rewrite(text: str) -> str:
    if not _WRITE_TO_PART.search(text):
        return text
    for array in list(_ARRAY.finditer(text)):
        text = _split(text, array)
    return text


def _split(text: str, array: re.Match[str]) -> str:
    name = re.escape(array["name"])
    writes = re.compile(rf"^( +){name}(\[.*\])\[(\d+)(?::(\d+))?\]( <= .*;\n)", re.MULTILINE)
    reads = re.compile(rf"^( +(?:assign )?\S+ ? <?= ){name}(\[.*\]);\n", re.MULTILINE)
    lanes = sorted({(int(high), int(low or high)) for *_, high, low, _ in writes.findall(text)})
    if not lanes:
        return text
    stem = re.sub(r"\W", "_", array["name"].strip("\\ "))
    names = {high: f"{stem}__lane{number}" for number, (high, _) in enumerate(lanes)}

    def write(found: re.Match[str]) -> str:
        return _either(f"{found[1]}{names[int(found[3])]}{found[2]}{found[5]}", found[0])

    def read(found: re.Match[str]) -> str:
        parts = ", ".join(lane + found[2] for lane in reversed(names.values()))
        return _either(f"{found[1]}{{{parts}}};\n", found[0])

    declared = "".join(
        f'  (* ramstyle = "no_rw_check" *) reg [{high - low}:0] {names[high]} {array["words"]};\n'
        for high, low in lanes
    )
    text = reads.sub(read, writes.sub(write, text))
    return text.replace(array[0], _either(declared, array[0]))


def _either(for_quartus: str, otherwise: str) -> str:
    return f"`ifdef {QUARTUS}\n{for_quartus}`else\n{otherwise}`endif\n"
