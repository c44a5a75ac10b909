"""A stand-in for Intel's `aocl`, as far as Makefiles call it."""

from __future__ import annotations

import sys
from importlib.metadata import version

from clhls.icd.installation import install


def main() -> int:
    answers = {
        "compile-config": f"-I{install() / 'host' / 'include'}",
        "cflags": f"-I{install() / 'host' / 'include'}",
        "link-config": "-lOpenCL",
        "linkflags": "-lOpenCL",
        "ldlibs": "-lOpenCL",
        "ldflags": "",
        "version": f"aocl of clhls {version('clhls')}",
    }
    command = sys.argv[1] if len(sys.argv) > 1 else ""
    if command not in answers:
        print(f"error: this aocl has only {', '.join(answers)}", file=sys.stderr)
        return 2
    print(answers[command])
    return 0
