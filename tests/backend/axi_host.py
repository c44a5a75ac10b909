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
        waiting = None if ready.value or dut.rst.value else shown


def watch_outputs(dut, manifest):
    burst = ["addr", "len", "size", "burst"]
    channels = {"s_axi_b": ["resp"], "s_axi_r": ["data", "resp"]}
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


class Host:
    def __init__(self, dut, manifest, job):
        self.dut, self.manifest, self.job = dut, manifest, job
        kernels = {kernel["name"]: kernel for kernel in manifest["kernels"]}
        self.kernels = [kernels[launch["kernel"]] for launch in job["launches"]]
        self.control = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi"), dut.clk, dut.rst)
        pause_at_random(*five_channels(self.control), seed=1)
        self.ram = axi.AxiRam(axi.AxiBus.from_prefix(dut, "m_axi"), dut.clk, dut.rst, size=1 << 32)
        pause_at_random(*five_channels(self.ram), seed=2)
        self.streams = {stream["name"]: open_stream(dut, stream) for stream in manifest["streams"]}
        self.buffers, address = {}, FIRST_ADDRESS
        for data in map(bytes.fromhex, job["buffers"]):
            self.buffers[address] = data
            address += len(data) + -len(data) % manifest["buffer_align_bytes"]

    async def reset(self):
        self.dut.rst.value = 1
        await RisingEdge(self.dut.clk)
        self.dut.rst.value = 0
        await RisingEdge(self.dut.clk)

    async def start(self):
        control, registers = self.control, self.manifest["registers"]
        assert await control.read_dword(registers["id"]) == self.manifest["design_id"]
        assert await control.read_dword(registers["format"]) == self.manifest["format"]
        await control.write_dword(registers["interrupt_enable"], 0xFFFF_FFFF)
        for address, data in self.buffers.items():
            self.ram.write(address, data)
        for kernel, launch in zip(self.kernels, self.job["launches"], strict=True):
            await write_launch(control, kernel, launch, list(self.buffers))
            await control.write_dword(kernel["registers"]["control"], 1)

    async def finish(self):
        for name, text in self.job["send"].items():
            await self.streams[name].write(bytes.fromhex(text))
        cycles = await wait_for(self.dut, self.control, self.manifest, self.kernels)
        received = dict.fromkeys(self.job["receive"], "")
        for name, size_bytes in self.job["receive"].items():
            while len(received[name]) < 2 * size_bytes:
                received[name] += bytes(await self.streams[name].read()).hex()
        buffers = [self.ram.read(at, len(data)).hex() for at, data in self.buffers.items()]
        return {"cycles": cycles, "buffers": buffers, "received": received}


@cocotb.test(timeout_time=200, timeout_unit="us")
async def run_job(dut):
    """The first attempt is cut short by a reset of one cycle, which must leave no trace."""
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
    manifest, job = (json.loads(Path(name).read_text()) for name in ("manifest.json", "job.json"))
    Clock(dut.clk, 10, "ns").start(start_high=False)
    host = Host(dut, manifest, job)
    await host.reset()
    watch_outputs(dut, manifest)
    await host.start()
    await ClockCycles(dut.clk, 45)
    await host.reset()
    await host.start()
    Path("result.json").write_text(json.dumps(await host.finish()))
