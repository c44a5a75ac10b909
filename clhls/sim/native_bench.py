"""The design as machine code, with `native_bench.cpp` to clock it."""

from __future__ import annotations

import ctypes
import os
import weakref
from collections.abc import Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int64, c_size_t, c_uint64, c_void_p
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from clhls.manifest import Manifest
from clhls.runtime.settings import Settings
from clhls.sim.memory_model import FILLER, OUTSTANDING, pause_threshold
from clhls.toolchain.cxx import shared_library

_DESIGN_FUNCTIONS: dict[str, list[Any]] = {  # the result, then the arguments
    "design_create": [c_void_p],
    "design_destroy": [None, c_void_p],
    "design_find": [c_void_p, c_void_p, c_char_p, POINTER(c_size_t)],
    "design_record": [c_bool, c_void_p, c_char_p, c_uint64],
}
_BENCH_FUNCTIONS: dict[str, list[Any]] = {
    "bench_create": [c_void_p, c_void_p, c_void_p, c_char_p],
    "bench_destroy": [None, c_void_p],
    "bench_run": [c_uint64, c_void_p, c_uint64, c_void_p, c_uint64, c_int64, c_uint64],
    "bench_send": [None, c_void_p, c_uint64, c_char_p, c_uint64],
    "bench_available": [c_uint64, c_void_p, c_uint64],
    "bench_collect": [None, c_void_p, c_uint64, c_char_p],
}


class NativeBench:
    """A `Bench` round a library from `toolchain.cxxrtl`."""

    def __init__(
        self, library: Path, manifest: Manifest, storage: bytearray, settings: Settings
    ) -> None:
        self._storage = storage
        self._loop = _clock_loop()
        self._model = _load(library, _DESIGN_FUNCTIONS)
        self._design = self._model.design_create()
        self._destroy_design = weakref.finalize(self, self._model.design_destroy, self._design)
        self._ports: dict[str, memoryview] = {}
        self._bench = self._attach(manifest, settings)
        self._destroy_bench = weakref.finalize(self, self._loop.bench_destroy, self._bench)
        if settings.vcd is not None:
            period_ps = round(1e6 / manifest.clock_mhz)
            self._model.design_record(self._design, os.fsencode(settings.vcd), period_ps)

    def poke(self, port: str, value: int) -> None:
        view = self._port(port)
        view[:] = value.to_bytes(len(view), "little")

    def peek(self, port: str) -> int:
        return int.from_bytes(self._port(port), "little")

    def run(self, cycles: int, awaited: tuple[int, int] | None = None) -> int:
        size = len(self._storage)
        storage = byref(ctypes.c_char.from_buffer(self._storage)) if size else None
        return int(self._loop.bench_run(self._bench, cycles, storage, size, *awaited or (-1, 0)))

    def send(self, stream: int, elements: Sequence[int]) -> None:
        size = len(self._port(f"io{stream}_payload"))
        data = b"".join(element.to_bytes(size, "little") for element in elements)
        self._loop.bench_send(self._bench, stream, data, len(data) // 4)

    def available(self, stream: int) -> int:
        return int(self._loop.bench_available(self._bench, stream))

    def collect(self, stream: int) -> list[int]:
        size = len(self._port(f"io{stream}_payload"))
        buffer = ctypes.create_string_buffer(size * self.available(stream))
        self._loop.bench_collect(self._bench, stream, buffer)
        data = buffer.raw
        return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]

    def close(self) -> None:
        self._ports.clear()
        self._destroy_bench()
        self._destroy_design()

    def _attach(self, manifest: Manifest, settings: Settings) -> Any:
        """Puts the memory and the streams round the design."""
        model = self._model
        functions = (model.design_find, model.design_settle, model.design_edge)
        design = (c_void_p * 4)(self._design, *(ctypes.cast(each, c_void_p) for each in functions))
        memory = (c_uint64 * 6)(
            manifest.bus_width // 8,
            int(settings.latency or 0),
            pause_threshold(settings.stall),
            int(settings.seed),
            OUTSTANDING,
            FILLER[0],
        )
        directions = "".join(info.direction[0] for info in manifest.streams).encode()
        return self._loop.bench_create(design, memory if manifest.has_memory else None, directions)

    def _port(self, name: str) -> memoryview:
        if name not in self._ports:
            words = c_size_t()
            address = self._model.design_find(self._design, name.encode(), byref(words))
            assert address, f"the design has no port {name}"
            array = (ctypes.c_uint8 * (4 * words.value)).from_address(address)
            self._ports[name] = memoryview(array).cast("B")
        return self._ports[name]


@cache
def _clock_loop() -> ctypes.CDLL:
    source = resources.files(__package__).joinpath("native_bench.cpp").read_text(encoding="utf-8")
    return _load(shared_library(source), _BENCH_FUNCTIONS)


def _load(path: Path, functions: dict[str, list[Any]]) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    for name, (result, *arguments) in functions.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library
