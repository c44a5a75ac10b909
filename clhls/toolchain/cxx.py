"""The system's C++ compiler."""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from clhls.errors import ToolchainError
from clhls.toolchain.cache import cache_entry, cache_folder, cached

LIBRARY = "library.so"

_SEAL = "library.sha256"
_FLAGS = ("-std=c++17", "-fPIC", "-shared", "-fno-strict-aliasing", "-pipe", "-w", "-s")


def find_compiler() -> tuple[str, ...] | None:
    """The command in `CXX`, or else the first compiler on the path; None if there is none."""
    chosen = shlex.split(os.environ.get("CXX", ""))
    for name, *arguments in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if path := shutil.which(name):
            return (os.path.abspath(path), *arguments)
    return None


def compiler_version() -> str:
    """Enough to tell one compiler from another."""
    return _version(_compiler())


def compile_library(source: str, folder: Path, *, optimisation: str = "-O2") -> None:
    """Makes `LIBRARY` in the folder, from text that needs only the standard library."""
    flags = [*_FLAGS, optimisation]
    if sys.platform == "win32":
        flags.append("-static")  # ctypes would not find MinGW's own libraries
    if "clang" in compiler_version():
        flags.append("-fbracket-depth=8192")  # a table is one conditional inside another
    _run((*_compiler(), *flags, "-x", "c++", "-", "-o", str(folder / LIBRARY)), source)


def shared_library(source: str) -> Path:
    """As `compile_library`, through the cache."""
    ingredients = (source, compiler_version())
    return cached_library("library", ingredients, partial(compile_library, source))


def cached_library(kind: str, ingredients: tuple[str, ...], build: Callable[[Path], None]) -> Path:
    """The `LIBRARY` that `build` makes, through the cache.

    One that a power cut or a disk cleaner has damaged is built again: loading it could crash.
    """

    def sealed(folder: Path) -> None:
        build(folder)
        (folder / _SEAL).write_bytes(_digest(folder))

    key = (*ingredients, _SEAL, platform.machine())  # a home folder may serve several machines
    folder = cache_entry(kind, key)
    if folder.is_dir() and not _is_whole(folder):
        shutil.rmtree(folder, ignore_errors=True)
    return cached(kind, key, sealed) / LIBRARY


def _digest(folder: Path) -> bytes:
    return hashlib.sha256((folder / LIBRARY).read_bytes()).hexdigest().encode()


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _SEAL).read_bytes() == _digest(folder)
    except OSError:
        return False


def _compiler() -> tuple[str, ...]:
    if (command := find_compiler()) is None:
        raise ToolchainError(
            'the "native" simulator needs a C++ compiler, and none was found: install g++ or '
            'clang++, name one in CXX, or use the "amaranth" simulator'
        )
    return command


@cache
def _version(command: tuple[str, ...]) -> str:
    return shlex.join((*command, *_FLAGS, _run((*command, "--version"), "")))


def _run(command: tuple[str, ...], source: str) -> str:
    done = subprocess.run(
        command,
        input=source,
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
