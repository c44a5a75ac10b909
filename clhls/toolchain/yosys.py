"""The full Yosys, as synthesis and the native simulator run it."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from clhls.errors import ToolchainError
from clhls.toolchain.cache import cache_folder
from clhls.toolchain.flows import YOSYS


def write_design(rtlil: str, sources: Mapping[str, str], folder: Path) -> str:
    """Saves a design with the Verilog that it instantiates. Gives the commands that read them."""
    for name, text in {"design.il": rtlil, **sources}.items():
        (folder / name).write_bytes(text.encode())  # Yosys refuses CRLF
    verilog = (f"read_verilog {'-sv ' * name.endswith('.sv')}{name}" for name in sources)
    return "; ".join(["read_rtlil design.il", *verilog])


def run_yosys(script: str, folder: Path) -> None:
    """Runs the full Yosys in a folder that may not outlive a failure, as its log will."""
    log, kept = folder / "yosys.log", cache_folder() / "yosys.log"
    try:
        YOSYS.run(["-q", "-p", script], log, "", _announce_first_run)
    except ToolchainError as failure:
        if log.exists():
            shutil.copyfile(log, kept)
        raise ToolchainError(str(failure).replace(str(log), str(kept))) from None


def _announce_first_run(step: str) -> None:
    if step:
        print(f"clhls{step}", file=sys.stderr)
