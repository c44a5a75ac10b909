"""Running the open FPGA tools, which come as Python packages."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

from clhls.errors import ToolchainError

_TRACEBACK_LINES = 10

Progress = Callable[[str], None]
"""Told what is happening, whenever a long step begins."""


def quiet(step: str) -> None:
    """The `Progress` that shows nothing."""


class Stalled(ToolchainError):
    """A tool has stopped getting anywhere. Another seed may do better."""


@dataclass(frozen=True)
class Tool:
    name: str
    module: str
    call: str
    """A Python expression in the module that runs the tool on `sys.argv`."""
    requirement: str
    """What pip must install to get it."""
    phases: Mapping[str, str] = field(default_factory=dict)
    """Words in the tool's output that open a long phase, each with a name for the user."""
    log_option: str | None = None
    """Given if the tool should write the log itself."""

    def require(self) -> None:
        if importlib.util.find_spec(self.module.partition(".")[0]) is None:
            raise ToolchainError(
                f"{self.name} is not installed; get it with: pip install '{self.requirement}'"
            )

    def run(
        self,
        arguments: Sequence[str],
        log: Path,
        step: str,
        progress: Progress = quiet,
        watch: Callable[[str], None] = quiet,
        patience_s: float | None = None,
    ) -> None:
        """Run in the log's folder. A WebAssembly tool sees only paths relative to it.

        `watch` is given each line of the output, and may raise an error to end the tool. A
        tool that prints nothing for `patience_s` is ended too.
        """
        self.require()
        progress(step)
        phases = {"Preparing to run": f"compiling {self.name}, once, in up to 2 minutes"}
        phases.update(self.phases)
        errors: list[str] = []
        last: deque[str] = deque(maxlen=_TRACEBACK_LINES)
        with (
            open(os.devnull if self.log_option else log, "w", 1, "utf-8") as file,
            self._start(arguments, log) as process,
        ):
            assert process.stdout is not None
            try:
                for line in _lines_within(patience_s, process.stdout):
                    file.write(line)
                    watch(line)
                    (errors if "ERROR" in line else last).append(line)
                    for words in [each for each in phases if each in line]:
                        progress(f"{step}: {phases.pop(words)}")
            except Empty:
                process.kill()
                raise Stalled(
                    f"{self.name} reported no progress for {patience_s:g} s; try another seed or "
                    f"a smaller design\n  log: {log}"
                ) from None
            except BaseException:
                process.kill()
                raise
        if process.returncode != 0:
            cause = failure_cause([*errors, *last], process.returncode)
            raise ToolchainError(f"{self.name} failed: {cause}\n  log: {log}")

    def _start(self, arguments: Sequence[str], log: Path) -> subprocess.Popen[str]:
        code = f"import sys, {self.module} as tool; sys.exit(tool.{self.call})"
        logging = [self.log_option, log.name] if self.log_option else []
        return subprocess.Popen(
            [sys.executable, "-P", "-c", code, *logging, *arguments],
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )


def _lines_within(seconds: float | None, stream: Iterable[str]) -> Iterator[str]:
    """Raises `Empty` when a line takes longer. A thread reads, as Windows cannot poll a pipe."""
    lines: SimpleQueue[str] = SimpleQueue()

    def read() -> None:
        with suppress(ValueError):  # The stream of a tool that was ended is closed.
            for line in stream:
                lines.put(line)
        lines.put("")

    Thread(target=read, daemon=True).start()
    return iter(lambda: lines.get(timeout=seconds), "")


def failure_cause(output: Sequence[str], status: int) -> str:
    """One line that says why a tool failed."""
    lines = [line.strip() for line in output if line.strip()]
    if any("mmap failed" in line or "Cannot allocate memory" in line for line in lines):
        return (
            "it runs as WebAssembly, which reserves over 4 GB of address space; "
            "raise the limit that `ulimit -v` shows to 8000000 or more"
        )
    errors = (line for line in lines if "ERROR" in line)
    return next(errors, ", ".join([f"exit status {status}", *lines[-1:]]))
