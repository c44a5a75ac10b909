"""Runs a program's Verilog under Icarus, with `axi_host.py` as the host."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from cocotb_tools.runner import get_runner

from tests.harness import arrays_of

needs_icarus = pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")


def run_verilog(program, folder, *calls, send=None, receive=None):
    """Starts all the calls together. Gives the buffers, and the bytes of each stream received."""
    (folder / "design.v").write_text(program.verilog())
    (folder / "manifest.json").write_text(program.manifest.to_json())
    shutil.copy(Path(__file__).with_name("axi_host.py"), folder)
    arrays = arrays_of(calls)
    job = {
        "buffers": [array.tobytes().hex() for array in arrays],
        "launches": [describe(call, [id(array) for array in arrays]) for call in calls],
        "send": {name: array.tobytes().hex() for name, array in (send or {}).items()},
        "receive": receive or {},
    }
    (folder / "job.json").write_text(json.dumps(job))
    where = {"hdl_toplevel": program.manifest.name, "build_dir": folder}
    runner = get_runner("icarus")
    runner.build(sources=[folder / "design.v"], timescale=("1ns", "1ps"), **where)
    runner.test(test_module="axi_host", test_dir=folder, **where)
    result = json.loads((folder / "result.json").read_text())
    assert all(0 < cycles < 20_000 for cycles in result["cycles"])
    buffers = [
        np.frombuffer(bytes.fromhex(text), array.dtype).reshape(array.shape)
        for text, array in zip(result["buffers"], arrays, strict=True)
    ]
    return buffers, {name: bytes.fromhex(text) for name, text in result["received"].items()}


def describe(call, buffers):
    used = [id(arg) for arg in call.args if id(arg) in buffers]
    whole = call.sizes.get("global_size", (1,))
    return {
        "kernel": call.kernel,
        "arguments": [
            buffers.index(id(arg)) if id(arg) in buffers else arg.tobytes().hex()
            for arg in call.args
        ],
        "global_size": whole,
        "local_size": call.sizes.get("local_size", whole),
        "distinct": len(set(used)) == len(used),
    }
