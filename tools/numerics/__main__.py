"""Measures the operators. `errors` and `costs` can update docs/measurements/operators.md."""

from __future__ import annotations

import argparse
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from clhls.arith.library import REDUCED_POINTS
from tools.numerics import accuracy, costs

_PAGE = Path(__file__).parents[2] / "docs" / "measurements" / "operators.md"
_SLOW_SHARE = 50
"""A function whose reference is mpmath's gets this many times fewer operands."""

_Row = Sequence[str]


def _worst(function: accuracy.Function, count: int) -> str:
    share = _SLOW_SHARE if function.name in accuracy.SLOW_REFERENCES else 1
    error, operands = function.worst_error(count // share)
    if math.isinf(error) or (function.limit is not None and error > function.limit):
        sys.exit(f"{function} is out by {error} ULPs at {', '.join(operands)}")
    return f"{math.ceil(error):,}" if error > 10 else f"{math.ceil(100 * error) / 100:g}"


def _error_rows(count: int) -> Iterator[_Row]:
    functions = accuracy.every_function()
    yield "Function", "Limit", "`float`", "`double`", *(f"`{prefix}`" for prefix in REDUCED_POINTS)
    for name, (limit, _) in accuracy.REFERENCES.items():
        forms = [(name, 32), (name, 64), *((prefix + name, 32) for prefix in REDUCED_POINTS)]
        wanted = (accuracy.Function(*form) for form in forms)
        worst = [_worst(each, count) if each in functions else "" for each in wanted]
        if worst[0] != "0" or limit:
            yield f"`{name}`", "" if not worst[0] else str(limit or "none"), *worst


def _cost_rows(target: str, only: list[str]) -> Iterator[_Row]:
    yield costs.HEADING
    for operator in costs.OPERATORS:
        if not only or operator.expression in only:
            yield costs.cost(operator, target)


def _show(rows: Iterable[_Row], write: bool) -> None:
    """Prints a table, and if asked puts it in place of the one with the same heading."""
    lines: list[str] = []
    for row in rows:
        lines.append(f"| {' | '.join(row)} |")
        print(lines[-1], flush=True)
    if write:
        lines.insert(1, "|---" * (lines[0].count("|") - 1) + "|")
        old = re.compile(rf"^{re.escape(lines[0])}(\n\|.*)*", re.MULTILINE)
        page, found = old.subn(lambda _: "\n".join(lines), _PAGE.read_text(encoding="utf-8"))
        assert found == 1, f"{_PAGE} has no table that starts {lines[0]}"
        _PAGE.write_text(page, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.numerics", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    errors = commands.add_parser("errors", help="each math function's worst error")
    errors.add_argument("--count", type=int, default=100_000, help="random operands for each")
    area = commands.add_parser("costs", help="each operator's latency and area, by synthesis")
    area.add_argument("expressions", nargs="*", help="only these, such as 'x + y'")
    area.add_argument("--target", default="generic")
    for command in (errors, area):
        command.add_argument("--write", action="store_true", help=f"update {_PAGE.name}")
    simulated = commands.add_parser("hardware", help="the simulated operators against PoCL")
    simulated.add_argument("type", choices=["float", "double"])
    simulated.add_argument("--count", type=int, default=10_000_000)
    simulated.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    if args.command == "errors":
        _show(_error_rows(args.count), args.write)
    elif args.command == "costs":
        _show(_cost_rows(args.target, args.expressions), args.write)
    else:
        from tools.numerics.hardware import compare  # needs PoCL

        for agreed in compare(32 if args.type == "float" else 64, args.count, args.seed):
            print(f"{agreed:,} operands agree", flush=True)


if __name__ == "__main__":
    main()
