"""The system's C++ compiler."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from clhls.errors import ToolchainError
from clhls.toolchain.cache import cache_folder, cached

COMMON_FLAGS = ("-std=c++14", "-fPIC", "-pipe", "-w")
LIBRARY = "library.so"


def find_compiler() -> tuple[str, ...] | None:
    """The command in `CXX`, or else the first compiler on the path; None if there is none."""
    if chosen := shlex.split(os.environ.get("CXX", "")):
        return tuple(chosen) if shutil.which(chosen[0]) else None
    return next(
        ((path,) for name in ("c++", "g++", "clang++") if (path := shutil.which(name))), None
    )


def run_compiler(arguments: Sequence[str], folder: Path) -> str:
    """Runs it in `folder`, and gives what it printed."""
    if (command := find_compiler()) is None:
        raise ToolchainError(
            'the "native" simulator needs a C++ compiler, and none was found: install g++ or '
            'clang++, name one in CXX, or use the "amaranth" simulator'
        )
    return _run((*command, *arguments), folder)


def compiler_version() -> str:
    """Enough to tell one compiler from another."""
    return _version(find_compiler())


def shared_library(source: str) -> Path:
    """Compiles one file that needs only the standard library."""

    def build(folder: Path) -> None:
        (folder / "source.cpp").write_text(source, encoding="utf-8")
        run_compiler([*COMMON_FLAGS, "-O2", "-shared", "source.cpp", "-o", LIBRARY], folder)

    return cached("library", (source, compiler_version()), build) / LIBRARY


@cache
def _version(command: tuple[str, ...] | None) -> str:
    return f"{command} {run_compiler(['--version'], Path.home())}"


def _run(command: Sequence[str], folder: Path) -> str:
    done = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode != 0:
        log = cache_folder() / "compiler.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text(f"{shlex.join(command)}\n{done.stdout}", encoding="utf-8")
        causes = [line for line in done.stdout.splitlines() if "error" in line]
        cause = causes[0][:300] if causes else f"exit status {done.returncode}"
        raise ToolchainError(f"the C++ compiler failed: {cause}\n  log: {log}")
    return done.stdout
