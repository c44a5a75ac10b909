"""A stand-in for Intel's `aoc`. Each file that it writes is a saved program of clhls."""

from __future__ import annotations

import argparse
import sys
from importlib.metadata import version
from pathlib import Path

from clhls import program
from clhls.compiled import Compiled
from clhls.errors import CompileError, Error
from clhls.icd.settings import Settings
from clhls.options import split_options
from clhls.report.summary import summary

_HARMLESS = {
    *("v", "g", "g0", "time-passes", "profile", "save-temps", "high-effort", "fast-compile"),
    *("no-interleaving", "incremental", "seed", "const-cache-bytes", "sw-dimm-partition"),
    *("dont-error-if-large-area-est", "bsp-flow", "num-reorder", "force-single-store-ring", "ecc"),
    *("no-hardware-kernel-invocation-queue", "profile-shared-counters", "add-ini"),
    *("fast-emulator", "legacy-emulator", "emulator-channel-depth-model", "ghdl", "board-package"),
    *("global-ring", "duplicate-ring", "hyper-optimized-handshaking", "parallel", "quiet"),
}
"""These steer Intel's back end or its messages, and change no result."""
_WITH_A_VALUE = {"board", "seed", "fmax", "no-interleaving", "const-cache-bytes", *"oDIlL"}


def main() -> int:
    try:
        _compile(_parse(sys.argv[1:]))
    except Error as error:
        print(error if isinstance(error, CompileError) else f"error: {error}", file=sys.stderr)
        return 1
    except OSError as problem:
        print(f"error: {problem.filename}: {problem.strerror}", file=sys.stderr)
        return 1
    return 0


def _parse(words: list[str]) -> argparse.Namespace:
    """`aoc` takes its long options with one dash or two, and their values after `=` or a space."""
    args = argparse.Namespace(sources=[], options=[], output=None, suffix=".aocx")
    args.libraries, args.library_folders = [], []
    args.emulates = args.reports = False
    rest = iter(words)
    for word in rest:
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-") and name in _WITH_A_VALUE and not equals:
            value = next(rest, "")
        match name if word.startswith("-") else None:
            case None:
                args.sources.append(Path(word))
            case "version":
                print(f"aoc of clhls {version('clhls')}")
                raise SystemExit
            case "o":
                args.output = Path(value)
                if not args.output.name:
                    raise CompileError("error: -o needs the name of a file")
            case "march":
                args.emulates = value == "emulator"
            case "report":
                args.reports = True
            case "c" | "rtl":
                args.suffix = ".aoco" if name == "c" else ".aocr"
            case "fmax":
                args.options.append(f"--clock={value}")
            case "board":
                print(f"note: -board={value} is ignored; `clhls exec --target` sets the target")
            case "D" | "I":
                args.options += [f"-{name}", value]
            case "l":
                args.libraries.append(value)
            case "L":
                args.library_folders.append(value)
            case "daz":
                args.options.append("-cl-denorms-are-zero")
            case _ if name not in _HARMLESS:
                args.options.append(word)
    if not args.sources:
        raise CompileError("error: no source file is named")
    return args


def _library(name: str, folders: list[str]) -> Path:
    return next((path for each in folders if (path := Path(each, name)).exists()), Path(name))


def _program(sources: list[Path], words: list[str]) -> program.Program:
    """An earlier step's file has its options in it."""
    first, *others = sources
    if first.suffix in (".aoco", ".aocr") and not others:
        return program.load(first)
    settings = Settings.from_environment()
    words = [*words, *split_options(settings.options)]
    options, target = program.resolve(words, settings.target, None, None)
    text = program.read(first) + "".join(f'\n#include "{each.resolve()}"' for each in others)
    return program.Program(Compiled.from_text(text, str(first), options, target))


def _compile(args: argparse.Namespace) -> None:
    libraries = [f"-l{_library(name, args.library_folders)}" for name in args.libraries]
    made = _program(args.sources, [*args.options, *libraries])
    output: Path = args.output or Path(args.sources[0].stem)
    if output.suffix != args.suffix:
        output = output.with_name(output.name + args.suffix)
    output.parent.mkdir(parents=True, exist_ok=True)
    if not args.emulates:
        made.plan().save_report(folder := output.with_suffix("") / "reports")
        if args.reports:
            print(summary(made.compilation.plan, made.compilation.source, made.report()))
            print(f"wrote report.html to {folder}")
    output.write_bytes(made.to_bytes())
    for warning in made.warnings:
        print(warning, file=sys.stderr)
