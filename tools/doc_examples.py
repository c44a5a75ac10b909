"""Runs the commands that the docs show, and rewrites their figures and the report's screenshot.

python -m tools.doc_examples                     # every page, and the screenshot
python -m tools.doc_examples docs/tutorial.md    # only these pages

A page shows a command in one of two ways. A `console` block has the command and some of the lines
that it prints. An `sh` block before a table has a command to which each row adds options.
"""

from __future__ import annotations

import argparse
import io
import json
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from PIL import Image

from clhls import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"

SESSION = re.compile(r"```console\n\$ clhls (.*)\n((?:(?!```).*\n)*)```")
TABLE = re.compile(r"```sh\nclhls (.*)\n```\n\n(\| Options \|.*\n.*\n)((?:\|.*\n)+)")


@contextmanager
def as_a_reader() -> Iterator[None]:
    """Works in a scratch folder that has the examples, so that `build` lands there too."""
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("examples").symlink_to(ROOT / "examples")
        yield


def run(command: str) -> list[str]:
    """The lines that `clhls COMMAND` prints, on both streams."""
    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed):
        cli.main(shlex.split(command))
    return printed.getvalue().splitlines()


def wording(line: str) -> list[str]:
    """The words of a line, without the figures that any change to the compiler may move."""
    return re.sub(r"(?<![=:\w])\d[\d,.]*|(?<=DSP)s|(?<=RAM)s", "", line).split()


def current_lines(command: str, shown: str) -> list[str]:
    """The lines that the command prints now in place of those shown, which must come in order."""
    printed = run(command)
    rest, found = iter(printed), []
    for line in shown.splitlines():
        match = next((each for each in rest if wording(each) == wording(line)), None)
        assert match is not None, "\n".join([f"clhls {command} lacks", line, "in", *printed])
        found.append(match)
    return found


def cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")[1:-1]]


def figures(command: str, options: str) -> dict[str, int]:
    """What a row may show, by the heading of its column."""
    words = f"{command} {options.strip('`')}".split()
    printed = run(" ".join([*words, "--backend=amaranth"]))
    cycles = re.fullmatch(r"\w+: (\d+) cycles", printed[-1])
    assert cycles, "\n".join(printed)
    flags = (word for word in words if re.match("-[DOf]", word))
    run(" ".join(["compile", words[1], *flags, "-o", "row"]))
    report = json.loads(Path("row/report.json").read_text("utf-8"))
    loops = [loop for kernel in report["kernels"].values() for loop in kernel["loops"]]
    return {
        "Cycles": int(cycles[1]),
        "Depth": max((loop["interleaving"] for loop in loops), default=1),
        "LUTs": report["area"]["luts"],
        "Block RAMs": report["area"]["brams"],
    }


def _fresh_session(found: re.Match[str]) -> str:
    return "\n".join(["```console", f"$ clhls {found[1]}", *current_lines(*found.groups()), "```"])


def _fresh_table(found: re.Match[str]) -> str:
    command, heading, rows = found.groups()
    text = found[0].removesuffix(rows)
    for options, *_ in map(cells, rows.splitlines()):
        measured = figures(command, options)
        row = [options, *(f"{measured[name]:,}" for name in cells(heading.splitlines()[0])[1:])]
        text += f"| {' | '.join(row)} |\n".replace("|  |", "| |")
    return text


def _screenshot() -> None:
    run("compile examples/energy.cl")
    page = Path("build/energy/report.html").resolve().as_uri()
    browser = ["chromium", "--headless", "--no-sandbox", "--hide-scrollbars"]
    shot = ["--window-size=1200,640", "--screenshot=report.png", f"{page}#pipelines"]
    subprocess.run([*browser, *shot], check=True, capture_output=True, timeout=120)
    small = Image.open("report.png").convert("RGB").quantize(128)
    small.save(ROOT / "docs" / "images" / "report.png", optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pages", nargs="*", type=Path, metavar="PAGE", default=PAGES)
    pages = [page.resolve() for page in parser.parse_args().pages]
    with as_a_reader():
        if TUTORIAL in pages:
            _screenshot()
        for page in pages:
            text = SESSION.sub(_fresh_session, page.read_text("utf-8"))
            page.write_text(TABLE.sub(_fresh_table, text), "utf-8")


if __name__ == "__main__":
    main()
