"""Measure how the compiler's CPU time grows with unrolling, as a Markdown table."""

from __future__ import annotations

import time

import clhls

_UNROLLED = '_Pragma("unroll") for (int j = 0; j < COPIES; j++)'
_KERNELS = {
    "`a[j] += j`": (100, f"kernel void k(global int *a) {{ {_UNROLLED} a[j] += j; }}"),
    "A histogram on chip": (
        12,
        f"""kernel void k(global const uchar *keys, global int *out, int n) {{
            int bins[256] = {{0}};
            for (int i = 0; i < n; i++) {_UNROLLED} bins[keys[i * COPIES + j]]++;
            for (int i = 0; i < 256; i++) out[i] = bins[i];
        }}""",
    ),
    "A histogram in global memory": (
        12,
        f"""kernel void k(global const uchar *restrict keys, global int *restrict bins) {{
            {_UNROLLED} bins[keys[j]]++;
        }}""",
    ),
}


def cpu_seconds(source: str, copies: int) -> float:
    start = time.process_time()
    clhls.compile_source(source, f"-DCOPIES={copies}").plan()
    return time.process_time() - start


def main() -> None:
    print("| Unrolled | Copies | Seconds | With ten times the copies | Ratio |")
    print("|---|--:|--:|--:|--:|")
    for name, (copies, source) in _KERNELS.items():
        cpu_seconds(source, 2)  # the first compile also pays for imports
        few, many = (cpu_seconds(source, each) for each in (copies, 10 * copies))
        print(f"| {name} | {copies} | {few:.2f} | {many:.2f} | {many / few:.1f} |", flush=True)


if __name__ == "__main__":
    main()
