"""A cocotb test that runs a design from its `manifest.json` alone, with cocotbext-axi's models.

It imports nothing from clhls. `job.json` says what to launch, and `result.json` gets the buffers.
cocotbext-axi's RAM asserts that no burst crosses 4 KB and that `wlast` is right.
"""

import json
import logging
import math
import random
import warnings
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext import axi

FIRST_ADDRESS = 0x1_0F00  # just short of a 4 KB boundary

warnings.simplefilter("ignore", DeprecationWarning)


def pause_at_random(*channels, seed):
    def pauses(rng):
        while True:
            yield rng.random() < 0.3

    for number, channel in enumerate(channels):
        channel.set_pause_generator(pauses(random.Random(10 * seed + number)))


def five_channels(model):
    write, read = model.write_if, model.read_if
    return write.aw_channel, write.w_channel, write.b_channel, read.ar_channel, read.r_channel


async def watch_channel(dut, prefix, payload):
    """`valid` is never X, and holds with a steady payload, free of X, until it is taken."""
    valid, ready = (getattr(dut, prefix + name) for name in ("valid", "ready"))
    waiting = None
    while True:
        await RisingEdge(dut.clk)
        shown = (
            [int(getattr(dut, prefix + name).value) for name in payload] if valid.value else None
        )
        assert waiting is None or shown == waiting, f"{prefix} changed before it was taken"
        waiting = None if ready.value else shown


def watch_outputs(dut, manifest, has_memory):
    channels = {"s_axi_b": ["resp"], "s_axi_r": ["data", "resp"]}
    if has_memory:
        burst = ["addr", "len", "size", "burst"]
        channels |= {"m_axi_ar": burst, "m_axi_aw": burst, "m_axi_w": ["data", "strb", "last"]}
    for stream in manifest["streams"]:
        if stream["direction"] == "out":
            channels[f"m_axis_{stream['port']}_t"] = ["data"]
    for prefix, payload in channels.items():
        cocotb.start_soon(watch_channel(dut, prefix, payload))


def open_stream(dut, stream):
    inward = stream["direction"] == "in"
    bus = axi.AxiStreamBus.from_prefix(dut, f"{'s' if inward else 'm'}_axis_{stream['port']}")
    end = (axi.AxiStreamSource if inward else axi.AxiStreamSink)(bus, dut.clk, dut.rst)
    pause_at_random(end, seed=3 + inward)
    return end


async def write_launch(control, kernel, launch, addresses):
    at = kernel["registers"]
    whole, group = ([*launch[key], 1, 1][:3] for key in ("global_size", "local_size"))
    groups = [a // b for a, b in zip(whole, group, strict=True)]
    await control.write_dword(at["work_dim"], len(launch["global_size"]))
    await control.write_dword(at["group_items"], math.prod(group))
    await control.write_dword(at["total_groups"], math.prod(groups))
    await control.write_dwords(at["global_size"], whole)
    await control.write_dwords(at["local_size"], group)
    await control.write_dwords(at["num_groups"], groups)
    await control.write_dwords(at["global_offset"], [0, 0, 0])
    if launch["distinct"]:
        await control.write_dword(at["distinct"], 1)
    wanted = [argument for argument in kernel["arguments"] if argument["kind"] != "pipe"]
    for argument, given in zip(wanted, launch["arguments"], strict=True):
        if argument["kind"] == "buffer":
            await control.write_dword(argument["register"], addresses[given])
        elif argument["kind"] == "value":
            data = bytes.fromhex(given)
            await control.write(argument["register"], data + bytes(-len(data) % 4))


async def wait_for(dut, control, manifest, kernels):
    status = manifest["registers"]["interrupt_status"]
    waiting = sum(1 << kernel["interrupt_bit"] for kernel in kernels)
    while waiting:
        while not dut.irq.value:
            await RisingEdge(dut.clk)
        raised = await control.read_dword(status)
        await control.write_dword(status, raised)
        waiting &= ~raised
    await ClockCycles(dut.clk, 3)
    assert not dut.irq.value
    for kernel in kernels:
        assert await control.read_dword(kernel["registers"]["control"]) == 0
    return [await control.read_qword(kernel["registers"]["cycles"]) for kernel in kernels]


@cocotb.test(timeout_time=200, timeout_unit="us")
async def run_job(dut):
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
    manifest, job = (json.loads(Path(name).read_text()) for name in ("manifest.json", "job.json"))
    kernels = {kernel["name"]: kernel for kernel in manifest["kernels"]}
    dut.rst.value = 1
    Clock(dut.clk, 10, "ns").start(start_high=False)
    control = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi"), dut.clk, dut.rst)
    pause_at_random(*five_channels(control), seed=1)
    streams = {stream["name"]: open_stream(dut, stream) for stream in manifest["streams"]}
    buffers, addresses = [bytes.fromhex(text) for text in job["buffers"]], [FIRST_ADDRESS]
    if buffers:
        ram = axi.AxiRam(axi.AxiBus.from_prefix(dut, "m_axi"), dut.clk, dut.rst, size=1 << 32)
        pause_at_random(*five_channels(ram), seed=2)
    for data in buffers:
        ram.write(addresses[-1], data)
        addresses.append(addresses[-1] + len(data) + -len(data) % manifest["buffer_align_bytes"])
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0
    watch_outputs(dut, manifest, bool(buffers))

    assert await control.read_dword(manifest["registers"]["id"]) == manifest["design_id"]
    assert await control.read_dword(manifest["registers"]["format"]) == manifest["format"]
    await control.write_dword(manifest["registers"]["interrupt_enable"], 0xFFFF_FFFF)
    for name, text in job["send"].items():
        await streams[name].write(bytes.fromhex(text))
    for launch in job["launches"]:
        kernel = kernels[launch["kernel"]]
        await write_launch(control, kernel, launch, addresses)
        await control.write_dword(kernel["registers"]["control"], 1)
    launched = [kernels[launch["kernel"]] for launch in job["launches"]]
    cycles = await wait_for(dut, control, manifest, launched)
    contents = [ram.read(at, len(data)).hex() for at, data in zip(addresses, buffers, strict=False)]
    received = dict.fromkeys(job["receive"], b"")
    for name, size_bytes in job["receive"].items():
        while len(received[name]) < size_bytes:
            received[name] += bytes(await streams[name].read())
    streamed = {name: data.hex() for name, data in received.items()}
    result = {"cycles": cycles, "buffers": contents, "received": streamed}
    Path("result.json").write_text(json.dumps(result))
