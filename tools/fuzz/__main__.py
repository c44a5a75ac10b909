"""Compares PoCL, the interpreter before and after the passes, and the hardware on random kernels.

A run goes on from the seed at which the last one with the same settings stopped. Each failure is
shrunk and saved as a .cl file, which --replay runs again, as it is or after an edit.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from tools.fuzz.pieces import fixed, render
from tools.fuzz.statements import Case
from tools.fuzz.trial import PROFILES, Failure, Recipe, attempt, references, shrunk

_BATCH = 20
_SHRUNK_PER_CAUSE = 2


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m tools.fuzz", description=__doc__)
    add = parser.add_argument
    add("profiles", nargs="*", metavar="PROFILE", help=f"{', '.join(PROFILES)} (default: all)")
    add("--count", type=int, default=100, help="kernels of each profile (default: 100)")
    add("--start", type=int, help="the first seed")
    add("--size", type=int, help="the most statements (default: 16, or 8 with --hardware)")
    add("--hardware", choices=["amaranth", "native"], help="also simulate, with random stalls")
    add("--least-queues", action="store_true", help="every queue at its least depth")
    add("--small", action="store_true", help="each design within a random small budget")
    add("--microcode", action="store_true", help="every kernel as microcode")
    add("--caches", action="store_true", help="tiny write-back caches on the updated buffers")
    add("--shrink", type=float, default=60, metavar="SECONDS", help="of CPU, a failure")
    add("--out", type=Path, default=Path("build/fuzz"), help="for failures and seeds")
    add("--replay", type=Path, metavar="FILE", help="run a saved failure")
    args = parser.parse_args(argv)
    if args.replay:
        return _replay(args.replay)
    if unknown := set(args.profiles) - set(PROFILES):
        parser.error(f"no such profile: {', '.join(sorted(unknown))}")
    args.out.mkdir(parents=True, exist_ok=True)
    size = args.size or (8 if args.hardware else 16)
    recipes = [
        Recipe(
            p, 0, size, args.hardware, args.least_queues, args.small, args.microcode, args.caches
        )
        for p in args.profiles or PROFILES
    ]
    return int(sum(_campaign(recipe, args) for recipe in recipes) > 0)


def _campaign(base: Recipe, args: argparse.Namespace) -> int:
    """Gives the number of failures."""
    name = f"{base.profile}-{base.hardware or 'software'}{'-least' * base.least_queues}"
    name += "-small" * base.small + "-microcode" * base.microcode + "-caches" * base.caches
    state = args.out / f"{name}.seed"
    resumed = int(state.read_text()) if state.exists() else 0
    start = resumed if args.start is None else args.start
    end = start + args.count
    causes: Counter[tuple[str, str]] = Counter()
    for first in range(start, end, _BATCH):
        recipes = [replace(base, seed=seed) for seed in range(first, min(first + _BATCH, end))]
        cases = [recipe.case() for recipe in recipes]
        for recipe, case, want in zip(recipes, cases, references(cases), strict=True):
            if failure := attempt(recipe, case, render(case.source), want):
                causes[failure.level, failure.cause] += 1
                fresh = causes[failure.level, failure.cause] <= _SHRUNK_PER_CAUSE
                path = args.out / f"{name}-{recipe.seed}.cl"
                _save(path, recipe, case, failure, args.shrink * fresh)
            state.write_text(f"{recipe.seed + 1}\n")
        done = recipes[-1].seed + 1 - start
        print(
            f"{name}: {done} of {args.count} from seed {start}, {causes.total()} failed", flush=True
        )
    return causes.total()


def _save(path: Path, recipe: Recipe, case: Case, failure: Failure, seconds: float) -> None:
    print(f"{path}: {failure.level}: {failure.cause}", flush=True)
    text, failure = shrunk(recipe, case, failure, seconds)
    notes = [f"{failure.level}:", *failure.message.splitlines()]
    for call in case.calls:
        scalars = [arg.item() for arg in call.args if getattr(arg, "ndim", 1) == 0]
        notes.append(f"{call.kernel}: scalars {scalars} {call.sizes or ''}")
    notes.append(json.dumps(asdict(recipe)))
    path.write_text(text + "".join(f"// {note}\n" for note in notes), "utf-8")


def _replay(path: Path) -> int:
    text = path.read_text("utf-8")
    recipe = Recipe(**json.loads(text.splitlines()[-1].removeprefix("//")))
    case = replace(recipe.case(), source=fixed(text.replace("@", "")))
    failure = attempt(recipe, case, text, references([case])[0])
    print(f"{failure.level}: {failure.message}" if failure else "all levels agree")
    return int(failure is not None)


if __name__ == "__main__":
    sys.exit(main())
