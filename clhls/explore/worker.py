"""Runs one task in a new process, so that a crash, or running out of memory, costs one point."""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout

from clhls.errors import Error, ToolchainError
from clhls.explore.tasks import Answer
from clhls.garbage import seldom_collected
from clhls.toolchain.cache import own_code
from clhls.toolchain.implement import DoesNotFit


def isolated(code: str, task: bytes) -> Answer:
    """`task` is a pickled function of no arguments, from an installation with the hash `code`."""
    if code != own_code():
        return Answer(problem="the worker has another version of clhls", lasting=False)
    done = subprocess.run([sys.executable, "-P", "-m", __name__], input=task, capture_output=True)
    if done.returncode == 0:
        answer: Answer = pickle.loads(done.stdout)
        return answer
    if done.returncode < 0:
        cause = signal.strsignal(-done.returncode)
    else:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return Answer(problem=f"crashed: {cause or f'exit status {done.returncode}'}", lasting=False)


def attempt(task: bytes) -> Answer:
    function: Callable[[], Answer] = pickle.loads(task)
    try:
        with open(os.devnull, "w", encoding="utf-8") as prints, redirect_stdout(prints):
            return function()
    except Error as problem:
        lasting = isinstance(problem, DoesNotFit) or not isinstance(problem, ToolchainError)
        return Answer(problem=str(problem), lasting=lasting)


if __name__ == "__main__":
    with seldom_collected():
        pickle.dump(attempt(sys.stdin.buffer.read()), sys.stdout.buffer)
