"""Changes the rate of the kernels' PLL in a routed design, and nothing else of it."""

from __future__ import annotations

import json
import re
from pathlib import Path

from clhls.boards.clocking import KERNEL_PLL, Pll, pll_parameters
from clhls.target import Target
from clhls.toolchain.flows import FLOWS
from clhls.toolchain.yowasp import Progress

_ECP5_PLL = re.compile(r"^\.tile_group [^\n]*:PLL.*?\n\n", re.MULTILINE | re.DOTALL)
_PLL_CELLS = {"ice40": "ICESTORM_PLL", "gowin": "rPLL"}


def retune(target: Target, routed: Path, pll: Pll, progress: Progress) -> None:
    """`routed` is what `Flow.board_arguments` had nextpnr write."""
    assert target.part is not None
    family = target.family.name
    parameters = pll_parameters(family, pll)
    if family == "ecp5":
        _set_words(routed, parameters)
    elif family == "gowin":
        _set_parameters(routed, _PLL_CELLS[family], parameters)
    else:
        _set_parameters(cells := routed.with_suffix(".json"), _PLL_CELLS[family], parameters)
        command = [*FLOWS[family].part_arguments(target.part), "--json", cells.name]
        command += ["--no-pack", "--no-place", "--no-route", "--asc", routed.name]
        FLOWS[family].nextpnr.run(
            command, routed.with_name("retune.log"), "setting the PLL", progress
        )


def _set_parameters(path: Path, kind: str, parameters: dict[str, int]) -> None:
    design = json.loads(path.read_bytes())
    cells = (each for module in design["modules"].values() for each in module["cells"].items())
    (pll,) = (cell for name, cell in cells if cell["type"] == kind and KERNEL_PLL in name)
    pll["parameters"] |= {name: f"{value:032b}" for name, value in parameters.items()}
    path.write_text(json.dumps(design), encoding="utf-8")


def _set_words(path: Path, parameters: dict[str, int]) -> None:
    """In Trellis's text, since nextpnr cannot read an ECP5's routed design back. One that it reads
    as placed, it routes wrongly: it swaps the inputs of LUT RAMs and of adders.

    Only the kernels' PLL has its output CLKOS2 disabled. A divider is stored as one less.
    """
    text = path.read_text(encoding="utf-8")
    (old,) = (each for each in _ECP5_PLL.findall(text) if "CLKOS2_ENABLE DISABLED" in each)
    new = old
    for name, value in parameters.items():
        (word,) = re.findall(f"word: {name} [01]+", new)
        bits = len(word.split()[-1])
        new = new.replace(word, f"word: {name} {value - name.endswith('_DIV'):0{bits}b}")
    path.write_text(text.replace(old, new), encoding="utf-8", newline="\n")
