"""Runs what the front end gives, with no pass after it but the math library's."""

import ctypes
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np

from clhls.diagnostics import Diagnostics
from clhls.frontend import translate
from clhls.ir.nodes import walk
from clhls.options import parse_options
from clhls.passes.lower.expand import expand_math
from tests.harness import interpret


def module_of(source, options="", diagnostics=None, filename="test.cl"):
    return translate(source, filename, parse_options(options), diagnostics or Diagnostics())


def kernel_of(source, options=""):
    return module_of(source, options).kernels[0]


def nodes_of(kernel, kind):
    return [node for node in walk(kernel.body) if isinstance(node, kind)]


def run(source, *args, options="", filename="test.cl", **sizes):
    module = module_of(source, options, filename=filename)
    interpret(replace(module, kernels=tuple(map(expand_math, module.kernels))), *args, **sizes)


def built_by_gcc(path, folder):
    """A C file as a library for this machine."""
    library = Path(folder, f"{path.stem}.so")
    flags = ["-w", "-shared", "-fPIC", "-ffp-contract=off", "-Wl,-Bsymbolic"]
    subprocess.run(["gcc", *flags, path, "-o", library, "-lm"], check=True)
    return ctypes.CDLL(str(library))


def call_c(function, *args):
    """Updates the arrays in place."""
    return function(*(a.ctypes if isinstance(a, np.ndarray) else int(a) for a in args))
