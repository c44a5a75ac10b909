"""Which designs are measured, and the figures that they are held against."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bench import workloads

ROOT = Path(__file__).parents[1]
KERNELS = ROOT / "bench" / "kernels"
EXAMPLES = ROOT / "examples"


@dataclass(frozen=True)
class Design:
    name: str
    source: Path
    workload: Callable[[], workloads.Job] | None = None
    """None for a design that is only synthesized."""
    defines: tuple[str, ...] = ()
    target: str = "generic"
    clock_mhz: int = 100
    bus_width: int = 256
    flags: tuple[str, ...] = ()
    direct: bool = False
    """Whether it is the baseline that stands in for the compiled kernel."""
    seeds: tuple[int, ...] = (1, 2, 3)

    def job(self) -> workloads.Job:
        assert self.workload is not None
        return self.workload()

    @property
    def options(self) -> list[str]:
        """For `clhls compile`, without those that are the default."""
        return [
            *(f"-D{each}" for each in self.defines),
            *self.flags,
            *(["--target", self.target] if self.target != "generic" else []),
            *(["--clock", str(self.clock_mhz)] if self.clock_mhz != 100 else []),
            *(["--bus-width", str(self.bus_width)] if self.bus_width != 256 else []),
        ]


@dataclass(frozen=True)
class Run:
    """One of Bambu's. docs/measurements/benchmark.md says how they were measured."""

    cycles: int
    fmax_mhz: int
    microseconds: float


def _own(name: str) -> Design:
    return Design(name, KERNELS / f"{name}.cl", getattr(workloads, name))


BY_NAME = {
    design.name: design
    for design in (
        _own("vector_add"),
        Design("vector_add_items", EXAMPLES / "vector_add.cl", workloads.vector_add_items),
        *map(_own, ("prefix_sum", "saxpy", "dot", "fir", "histogram", "matmul", "crc32", "spmv")),
        Design("sobel", EXAMPLES / "sobel.cl", workloads.sobel),
        Design("hash", EXAMPLES / "hash.cl", workloads.hash_lanes, ("LANES=4",)),
        Design("systolic", EXAMPLES / "systolic.cl", workloads.systolic),
        Design("tiled_matmul", EXAMPLES / "tiled_matmul.cl", workloads.tiled_matmul),
    )
}
STANDARD = list(BY_NAME.values())
STREAMS = [
    replace(BY_NAME[name], clock_mhz=200)
    for name in ("vector_add", "prefix_sum", "fir", "crc32", "sobel")
]
FLOATS = [replace(BY_NAME["saxpy"], clock_mhz=150)]
NARROW = replace(BY_NAME["vector_add"], workload=workloads.narrow_vector_add, bus_width=32)
AGAINST_BASELINES = [
    (design, replace(design, direct=True))
    for design in (BY_NAME["vector_add"], NARROW, BY_NAME["fir"], BY_NAME["histogram"])
]
AGAINST_PROCESSOR = [design for design in STANDARD if design.source.parent == KERNELS]


def _rival(name: str, size: int, clock_mhz: int) -> Design:
    defines = (f"SIZE={size}",)
    return replace(
        BY_NAME[name], defines=defines, target="generic-8", clock_mhz=clock_mhz, seeds=(1,)
    )


def _optimised(name: str, size: int, clock_mhz: int = 150) -> Design:
    """The limits keep a design from spreading over the whole chip, which slows its clock."""
    flags = "-O3", "--limit", "dsps=64", "--limit", "luts=20000"
    return replace(_rival(name, size, clock_mhz), flags=flags, bus_width=512)


AGAINST_BAMBU = [
    (_rival("vector_add", 4096, 180), Run(8195, 203, 40.3)),
    (_rival("saxpy", 4096, 180), Run(61442, 104, 589)),
    (_rival("dot", 4096, 100), Run(36871, 106, 346)),
    (_rival("fir", 4096, 180), Run(8197, 120, 68.4)),
    (_rival("histogram", 4096, 180), Run(8709, 108, 80.9)),
    (_rival("matmul", 32, 180), Run(38946, 121, 321)),
    (_rival("crc32", 4096, 180), Run(8195, 222, 37.0)),
    (_rival("spmv", 256, 180), Run(6659, 121, 54.8)),
]
AGAINST_BAMBUS_BEST = [
    (_optimised("vector_add", 4096, 180), Run(2178, 209, 10.4)),
    (_optimised("saxpy", 4096), Run(8706, 103, 84.9)),
    (_optimised("dot", 4096, 100), Run(36871, 106, 346)),
    (_optimised("fir", 4096), Run(7170, 117, 61.0)),
    (_optimised("histogram", 4096), Run(8709, 108, 80.9)),
    (_optimised("matmul", 32), Run(22114, 80, 277)),
    (_optimised("crc32", 4096), Run(6147, 225, 27.3)),
    (_optimised("spmv", 256), Run(6659, 121, 54.8)),
]

TABLES = {
    "kernels": STANDARD,
    "clock": [*STREAMS, *FLOATS],
    "baselines": [design for pair in AGAINST_BASELINES for design in pair],
    "processor": AGAINST_PROCESSOR,
    "bambu": [design for design, _ in AGAINST_BAMBU],
    "bambu-best": [design for design, _ in AGAINST_BAMBUS_BEST],
}
