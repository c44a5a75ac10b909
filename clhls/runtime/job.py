"""Launches that run together, with all their data, in a form that any device can take."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from clhls.runtime.device import Device
from clhls.runtime.engine import Result
from clhls.runtime.sizes import Size


@dataclass(frozen=True)
class Call:
    kernel: str
    arguments: tuple[str, ...]
    """Names in the job's `buffers` or `values`."""
    global_size: Size = None
    local_size: Size = None
    global_offset: Size = None


@dataclass(frozen=True)
class Job:
    calls: tuple[Call, ...]
    values: Mapping[str, object]
    buffers: Mapping[str, NDArray[Any]]
    written: tuple[str, ...]
    """The buffers to read back."""
    sends: Mapping[str, NDArray[Any]]
    receives: Mapping[str, int]
    """How many elements to wait for from each stream."""

    def run(self, device: Device) -> tuple[dict[str, NDArray[Any]], list[Result]]:
        """Gives what was received and written, by name, and the result of each call."""
        buffers = {name: device.buffer(array) for name, array in self.buffers.items()}
        given = {**self.values, **buffers}
        launches = [
            device.launch(
                call.kernel,
                *(given[name] for name in call.arguments),
                global_size=call.global_size,
                local_size=call.local_size,
                global_offset=call.global_offset,
            )
            for call in self.calls
        ]
        for name, array in self.sends.items():
            device.send(name, array)
        outputs = {name: device.receive(name, count) for name, count in self.receives.items()}
        results = [launch.wait() for launch in launches]
        return outputs | {name: buffers[name].read() for name in self.written}, results
