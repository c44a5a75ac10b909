"""Runs a program at every level and compares the buffers bit for bit.

    runs = check(SOURCE, Call("add", a, b, c, global_size=64))
    assert runs["calm"].cycles < 200

The levels are "reference" (PoCL, or a NumPy model), "emulator" (the IR before the passes),
"optimised" (the IR after them), and "calm" and "stalling" (the hardware). The caller's arrays
are never changed, except by `interpret`.
"""

import os
import warnings
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

import clhls
from clhls.boards import find_target
from clhls.interface import describe
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import ChannelAccess, walk
from clhls.ir.verifier import verify
from clhls.options import Options, parse_options
from clhls.runtime.device import Device
from clhls.runtime.emulator import Emulator
from clhls.runtime.settings import Settings

KERNELS = Path(__file__).parent / "kernels"

SOFTWARE = ("emulator", "optimised")
HARDWARE = ("calm", "stalling")
MEMORIES = {"calm": {"latency": 40, "stall": 0.0}, "stalling": {"latency": 7, "stall": 0.3}}


class Call:
    """One launch. An array that is passed twice, here or in another call, is one buffer."""

    def __init__(self, kernel, *args, **sizes):
        self.kernel, self.args, self.sizes = kernel, args, sizes


@dataclass
class Run:
    arrays: list[np.ndarray]
    """Each buffer at the end, in the order of first use."""
    cycles: int = 0
    """Of all the calls in turn, or of the longest if they ran together."""


def check(
    source,
    *calls,
    options="",
    model=None,
    levels=SOFTWARE + HARDWARE,
    together=False,
    backend="amaranth",
    seed=0,
    max_cycles=200_000,
    ulps=0,
    **build_keywords,
):
    """Asserts that each level gives the reference's result, and returns the `Run` of each.

    `source` is text or a `Path`. `model` stands in for PoCL: it updates the arrays in place.
    `together` starts every call before waiting for any.
    """
    program = build(source, options, **build_keywords)
    if model:
        runs = {"reference": Run([array.copy() for array in arrays_of(calls)])}
        model(*runs["reference"].arrays)
    else:
        runs = {"reference": Run(run_on_pocl(build_on_pocl(source, options), calls))}
    for level in levels:
        with open_level(program, level, backend, seed=seed, max_cycles=max_cycles) as device:
            runs[level] = execute(device, calls, together)
        assert_same(runs[level].arrays, runs["reference"].arrays, f"{level}, seed {seed}", ulps)
    return runs


def build(source, options="", *, target="generic", **fields):
    """A `clhls.Program`. `fields` override those of `Options`, such as `least_queues`."""
    from clhls.compiled import Compiled

    parsed = replace(parse_options(f"{options} --verify-each"), **fields)
    device = find_target(target) if isinstance(target, str) else target
    name = str(source) if isinstance(source, Path) else "kernel.cl"
    return clhls.Program(Compiled.from_text(_text(source), name, parsed, device)).plan()


def open_level(program, level, backend="amaranth", **settings):
    if level == "optimised":
        optimised = program.compilation.optimised
        for kernel in optimised.kernels:
            verify(kernel)
        limit = Settings(max_cycles=settings.get("max_cycles"))
        return Device(program.manifest, lambda: Emulator(optimised, limit, lowered=True))
    if level == "emulator":
        return program.open("emulator", **settings)
    return program.open(backend, **MEMORIES[level], **settings)


def interpret(code, *args, lowered=False, max_cycles=5_000_000, **sizes):
    """Verifies and runs a `Kernel`, or the first of a `Module`, and updates the arrays in place.

    Pass `lowered=True` for IR that has been through the NDRange pass. It also turns off every
    check but that of bounds.
    """
    if isinstance(code, Kernel):
        channels = [node.channel for node in walk(code.body) if isinstance(node, ChannelAccess)]
        code = Module(code.name, (code,), tuple(dict.fromkeys(channels)))
    for kernel in code.kernels:
        verify(kernel)
    calls = [Call(code.kernels[0].name, *args, **sizes)]
    manifest = describe(code, Options(), find_target("generic"))
    settings = Settings(max_cycles=max_cycles)
    with Device(manifest, lambda: Emulator(code, settings, lowered=lowered)) as device:
        for array, result in zip(arrays_of(calls), execute(device, calls).arrays, strict=True):
            array[...] = result


def arrays_of(calls):
    arrays = [a for call in calls for a in call.args if isinstance(a, np.ndarray) and a.ndim]
    return list({id(array): array for array in arrays}.values())


def execute(device, calls, together=False):
    buffers = {id(array): device.buffer(array) for array in arrays_of(calls)}
    launches = []
    for call in calls:
        args = [buffers.get(id(arg), arg) for arg in call.args]
        launches.append(device.launch(call.kernel, *args, **call.sizes))
        if not together:
            launches[-1].wait()
    cycles = [launch.wait().cycles or 0 for launch in launches]
    return Run([buffer.read() for buffer in buffers.values()], (max if together else sum)(cycles))


def assert_same(got, want, when, ulps=0):
    """Bit for bit, except that any NaN stands for any other."""
    for index, (mine, theirs) in enumerate(zip(got, want, strict=True)):
        if theirs.dtype.kind == "f":
            wrong = (mine != theirs) | (np.signbit(mine) != np.signbit(theirs))
            wrong &= ~(np.isnan(mine) & np.isnan(theirs))
            if ulps:
                with np.errstate(all="ignore"):
                    wrong &= ~(np.abs(mine - theirs) <= ulps * np.spacing(np.abs(theirs)))
        else:
            wrong = mine != theirs
        if wrong.any():
            at = int(np.flatnonzero(wrong)[0])
            raise AssertionError(
                f"{when}: array {index} has {wrong.sum()} wrong; "
                f"[{at}] is {mine.flat[at]}, not {theirs.flat[at]}"
            )


@cache
def _pocl():
    os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
    import pyopencl as cl

    platform = next(each for each in cl.get_platforms() if each.name.startswith("Portable"))
    return cl, cl.CommandQueue(cl.Context(platform.get_devices()[:1]))


def build_on_pocl(source, options=""):
    """With clhls's rule that nothing is fused."""
    cl, queue = _pocl()
    text = _text(source)
    flags = ["-w", *(f"-D{define}" for define in parse_options(options).defines)]
    flags += [word for word in options.split() if word.startswith("-cl-")]
    if isinstance(source, Path):
        flags += ["-I", str(source.parent)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        return cl.Program(queue.context, f"#pragma OPENCL FP_CONTRACT OFF\n{text}").build(flags)


def run_on_pocl(program, calls):
    """Scalar arguments must be NumPy scalars."""
    cl, queue = _pocl()
    arrays = [array.copy() for array in arrays_of(calls)]
    buffers = {
        id(given): cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)
        for given, array in zip(arrays_of(calls), arrays, strict=True)
    }
    for call in calls:
        args = [
            cl.LocalMemory(a.nbytes) if isinstance(a, clhls.Local) else buffers.get(id(a), a)
            for a in call.args
        ]
        sizes = {name: tuple(np.atleast_1d(size).tolist()) for name, size in call.sizes.items()}
        whole, offset = sizes.get("global_size", (1,)), sizes.get("global_offset")
        kernel = cl.Kernel(program, call.kernel)
        kernel(queue, whole, sizes.get("local_size"), *args, global_offset=offset)
    for array, buffer in zip(arrays, buffers.values(), strict=True):
        cl.enqueue_copy(queue, array, buffer)
    return arrays


def _text(source):
    return source.read_text("utf-8-sig", errors="replace") if isinstance(source, Path) else source
