"""Builds the driver at first use, and gives the environment in which programs find it."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import clhls
from clhls.errors import ToolchainError
from clhls.icd.settings import Settings
from clhls.toolchain.cxx import LIBRARY, cached_library

_HERE = Path(__file__).parent
_FLAGS = ("-std=gnu11", "-O1", "-fPIC", "-shared", "-pthread", "-fvisibility=hidden")
_LINKING = ("-Wl,-z,nodelete",)  # its threads outlive a loader's dlclose
_STAND_INS = ("aoc", "aocl")


def environment(settings: Settings) -> dict[str, str]:
    """The variables to set. Loaders then show this platform alone."""
    folder = install()
    return {
        "OCL_ICD_VENDORS": f"{folder / 'vendors'}/",
        "PATH": os.pathsep.join([str(folder / "bin"), *os.get_exec_path()]),
        **dict.fromkeys(("INTELFPGAOCLSDKROOT", "ALTERAOCLSDKROOT"), str(folder)),
        **settings.variables(),
    }


def install() -> Path:
    """The folder in the cache that has the library, its `.icd` file, headers and the stand-ins."""
    if sys.platform != "linux":
        raise ToolchainError("the OpenCL driver runs only on Linux")
    sources = sorted(path for path in _HERE.rglob("*") if path.suffix in (".py", ".c", ".h"))
    ingredients = (*_command(""), *(path.read_text("utf-8") for path in sources))
    folder = cached_library("icd", ingredients, _build).parent
    # It names the library by its final path, which is not known while the folder is built.
    if not (listing := folder / "vendors" / "clhls.icd").exists():
        (scratch := listing.with_name(str(os.getpid()))).write_bytes(
            bytes(folder / LIBRARY) + b"\n"
        )
        scratch.replace(listing)
    return folder


def _command(module: str) -> list[str]:
    """Runs a module's `main` with this Python and this clhls, wherever the host program is."""
    code = f"import sys; sys.path.insert(0, sys.argv.pop(1)); from clhls.icd.{module} import main"
    return [
        sys.executable,
        "-P",
        "-c",
        f"{code}; sys.exit(main())",
        str(Path(clhls.__path__[0]).parent),
    ]


def _build(folder: Path) -> None:
    from clhls.icd.dispatch import header

    (folder / "entry_points.h").write_text(header(_command("server")), "utf-8")
    compiler = shlex.split(os.environ.get("CC") or "cc")
    command = [*compiler, *_FLAGS, *_LINKING, "-I", str(folder), str(_HERE / "library.c")]
    try:
        done = subprocess.run(
            [*command, "-o", folder / LIBRARY], capture_output=True, text=True, errors="replace"
        )
    except FileNotFoundError:
        raise ToolchainError(
            f"the OpenCL driver needs a C compiler, and there is no '{compiler[0]}': "
            "install gcc or clang, or name one in CC"
        ) from None
    if done.returncode != 0:
        raise ToolchainError(f"the C compiler failed to build the OpenCL driver:\n{done.stderr}")
    shutil.copytree(_HERE / "include", folder / "host" / "include")
    for name in "vendors", "bin":
        (folder / name).mkdir()
    for name in _STAND_INS:
        script = folder / "bin" / name
        script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(_command(name))} "$@"\n'))
        script.chmod(0o755)
