"""The compiler's options."""

from __future__ import annotations

import difflib
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from clhls.errors import CompileError
from clhls.libraries import Library

Level = Literal["1", "2", "3", "s"]
"""What follows -O."""

BUS_WIDTHS = (32, 64, 128, 256, 512)
RESOURCE_KINDS = ("luts", "ffs", "dsps", "brams")


@dataclass(frozen=True)
class Limit:
    """`--limit KIND=N`, or `--limit KIND=N%` for a share of what the device has free."""

    kind: str
    amount: float
    is_percent: bool = False


@dataclass(frozen=True)
class Debug:
    """For work on the compiler. None of these changes the design."""

    print_after: tuple[str, ...] = ()
    print_plan: bool = False
    verify_each: bool = False
    time_passes: bool = False


@dataclass(frozen=True)
class Options:
    level: Level = "2"
    limits: tuple[Limit, ...] = ()
    """In the order of `RESOURCE_KINDS`, with no kind twice. `cost.budget` applies them."""
    defines: tuple[str, ...] = ()
    """Each as after -D: "NAME", "NAME=VALUE" or "F(x)=VALUE"."""
    include_dirs: tuple[str, ...] = ()
    tops: tuple[str, ...] = ()
    """The functions that become kernels. With any, the source is plain C."""
    libraries: tuple[Library, ...] = ()
    endpoints: tuple[tuple[str, str], ...] = ()
    """Each stream that `--io` joins to a board's pins, with the text that says how."""
    monitors: bool = False
    """Whether a board's design has the bounds checks and the counters of a profile."""
    opencl_version: int = 120
    no_warnings: bool = False
    warnings_are_errors: bool = False
    reassociate: bool = False
    flush_denormals: bool = False
    finite_only: bool = False
    fast_relaxed_math: bool = False
    single_precision_constant: bool = False
    ram_budget: int | None = None
    """Block RAMs that one kernel may spend on private copies of its arrays."""
    target: str | None = None
    clock_mhz: float | None = None
    bus_width: int | None = None
    must_fit: bool = True
    """Without it, a design that is too large is neither slowed nor refused. `explore` says so."""
    least_queues: bool = False
    """For testing: every queue as shallow as is still correct."""
    debug: Debug = Debug()


# Each flag, with the fields that it switches on. Those with none only allow what changes nothing.
_FLAGS: dict[str, tuple[str, ...]] = {
    "--monitors": ("monitors",),
    "-w": ("no_warnings",),
    "-Werror": ("warnings_are_errors",),
    "-fp-relaxed": ("reassociate",),
    "--fp-relaxed": ("reassociate",),
    "-ffp-reassociate": ("reassociate",),
    "-ffp-reassoc": ("reassociate",),
    "-fpc": (),
    "--fpc": (),
    "-ffp-contract=fast": (),
    "-ffp-contract=off": (),
    "-cl-mad-enable": (),
    "-cl-unsafe-math-optimizations": ("reassociate",),
    "-cl-fast-relaxed-math": ("reassociate", "finite_only", "fast_relaxed_math"),
    "-cl-finite-math-only": ("finite_only",),
    "-cl-denorms-are-zero": ("flush_denormals",),
    "-cl-single-precision-constant": ("single_precision_constant",),
    "-cl-fp32-correctly-rounded-divide-sqrt": (),
    "-cl-no-signed-zeros": (),
    "-cl-strict-aliasing": (),
    "-cl-kernel-arg-info": (),
    "-cl-uniform-work-group-size": (),
}
_STANDARDS = {f"-cl-std=CL{n // 100}.{n // 10 % 10}": n for n in (100, 110, 120, 200, 300)}

# Each option that takes a value, with its field, its type and what the value is.
_VALUED: dict[str, tuple[str, type, str]] = {
    "--ram-budget": ("ram_budget", int, "a number of block RAMs"),
    "--target": ("target", str, "a name"),
    "--clock": ("clock_mhz", float, "a number of MHz"),
    "--bus-width": ("bus_width", int, "a number of bits"),
}

_LEVELS: dict[str, Level] = {
    "-O0": "1",
    "-cl-opt-disable": "1",
    "-O1": "1",
    "-O2": "2",
    "-O3": "3",
    "-Os": "s",
}
_DEBUG_FLAGS = {
    "--print-plan": "print_plan",
    "--verify-each": "verify_each",
    "--time-passes": "time_passes",
}

FLAGS = (*_LEVELS, *_FLAGS, *_STANDARDS, *_DEBUG_FLAGS)
"""Every option that takes no value."""


def parse_options(options: str | Iterable[str] | None = None) -> Options:
    """Reads options spelt as on the command line. A string is split as a shell would split it."""
    words = iter(split_options(options) if isinstance(options, str) else map(str, options or ()))
    defines: list[str] = []
    include_dirs: list[str] = []
    fields: dict[str, Any] = {}
    debug: dict[str, Any] = {"print_after": ()}
    limits: dict[str, Limit] = {}
    endpoints: dict[str, str] = {}
    for word in words:
        option, _, joined = word.partition("=")
        if word in _FLAGS:
            fields |= dict.fromkeys(_FLAGS[word], True)
        elif word in _LEVELS:
            fields["level"] = _LEVELS[word]
        elif word in _STANDARDS:
            fields["opencl_version"] = _STANDARDS[word]
        elif word in _DEBUG_FLAGS:
            debug[_DEBUG_FLAGS[word]] = True
        elif word.startswith("-D"):
            defines.append(word[2:] or _value("-D", words))
        elif word.startswith("-I"):
            include_dirs.append(word[2:] or _value("-I", words))
        elif option == "--top":
            fields["tops"] = (*fields.get("tops", ()), joined or _value(option, words))
        elif option == "--limit":
            limit = parse_limit(joined or _value(option, words))
            limits[limit.kind] = limit
        elif word.startswith("-l"):
            fields["libraries"] = (*fields.get("libraries", ()), _library(word, words))
        elif option == "--io":
            name, endpoint = _endpoint(joined or _value(option, words))
            endpoints[name] = endpoint
        elif option == "--print-after":
            debug["print_after"] += (joined or _value(option, words),)
        elif option in _VALUED:
            fields |= _field(option, joined or _value(option, words))
        else:
            raise _unknown(word)
    return Options(
        defines=tuple(defines),
        include_dirs=tuple(include_dirs),
        limits=tuple(limits[kind] for kind in RESOURCE_KINDS if kind in limits),
        endpoints=tuple(sorted(endpoints.items())),
        debug=Debug(**debug),
        **fields,
    )


def split_options(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as problem:
        raise CompileError(f"error: cannot split the options {text!r}: {problem}") from None


def parse_limit(text: str) -> Limit:
    kind, _, amount = text.partition("=")
    if kind not in RESOURCE_KINDS:
        kinds = ", ".join(RESOURCE_KINDS)
        raise CompileError(f"error: '--limit' takes one of {kinds}, not '{kind}'")
    if re.fullmatch(r"[0-9]{1,18}", amount):
        return Limit(kind, int(amount))
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?%", amount) and float(amount[:-1]) <= 100:
        return Limit(kind, float(amount[:-1]), is_percent=True)
    raise CompileError(
        f"error: '--limit {kind}=' takes a whole number or a share up to 100%, not '{amount}'"
    )


def _endpoint(text: str) -> tuple[str, str]:
    name, _, endpoint = text.partition("=")
    if not endpoint:
        raise CompileError(f"error: '--io' takes NAME=ENDPOINT, not '{text}'")
    return name, endpoint


def _unknown(word: str) -> CompileError:
    close = difflib.get_close_matches(word, [*FLAGS, *_VALUED, "--limit", "--top"], n=1)
    hint = f"; did you mean '{close[0]}'?" if close else ""
    return CompileError(f"error: unknown option '{word}'{hint}")


def _library(word: str, words: Iterator[str]) -> Library:
    from clhls.library_file import read_library

    return read_library(Path(word[2:] or _value("-l", words)))


def _value(option: str, words: Iterator[str]) -> str:
    if (value := next(words, None)) is None:
        raise CompileError(f"error: option '{option}' needs a value")
    return value


def _field(option: str, text: str) -> dict[str, Any]:
    name, kind, expected = _VALUED[option]
    if not text.startswith("-"):
        with suppress(ValueError):
            return {name: kind(text)}
    raise CompileError(f"error: '{option}' takes {expected}, not '{text}'")
