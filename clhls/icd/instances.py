"""A program's device, and the launches on it. All programs' kernels advance together."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from weakref import WeakSet

from clhls.errors import Error, LaunchError
from clhls.icd.contexts import Context
from clhls.icd.events import COMPLETE, RUNNING, Event
from clhls.icd.status import Status
from clhls.icd.storage import Storage
from clhls.manifest import KernelInfo
from clhls.program import Program
from clhls.runtime.device import Device, Launch
from clhls.runtime.emulator import Emulator
from clhls.runtime.engine import Geometry
from clhls.runtime.settings import Settings

_ENDLESS_CYCLES = 1 << 62
"""OpenCL has no time limit."""


@dataclass(frozen=True)
class Range:
    """A buffer as an argument. An empty one is a null pointer."""

    storage: Storage
    start: int
    size_bytes: int
    is_written: bool


@dataclass(eq=False)
class Job:
    event: Event
    kernel: KernelInfo
    arguments: Sequence[object]
    """Each a `Range`, or what `Device.launch` takes."""
    geometry: Geometry
    launch: Launch | None = None

    @property
    def ranges(self) -> list[Range]:
        return [each for each in self.arguments if isinstance(each, Range)]


class Instance:
    """The device opens at the first launch, and keeps its channels' contents until it is closed."""

    def __init__(self, context: Context, program: Program) -> None:
        self._cl, self._context, self._program = context.cl, context, program
        self._device: Device | None = None
        self._waiting: list[Job] = []
        self._launched: list[Job] = []
        self._resident: WeakSet[Storage] = WeakSet()

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting or self._launched)

    def add(self, job: Job) -> None:
        self._waiting.append(job)
        self._cl.instances[self] = None

    def step(self) -> bool:
        """Launches what it can, and runs for a moment. False if nothing could move."""
        launched = [job for job in list(self._waiting) if self._try_to_launch(job)]
        if not self._launched:
            return bool(launched)
        assert self._device
        self._note_starts()
        try:
            moved = self._device.step()
        except Error:
            moved = True  # every launch now has this as its outcome
        self._settle()
        return moved or bool(launched)

    def give_up(self) -> None:
        """Fails the launches that are stuck, with the device's account of the deadlock."""
        for job in self._launched[:1]:
            assert job.launch
            with suppress(Error):
                job.launch.wait()
        self._settle()

    def close(self, *, keep_buffers: bool = True) -> None:
        if self._device:
            try:
                for storage in list(self._resident) if keep_buffers else ():
                    if storage.device is self._device:
                        storage.withdraw()
            finally:
                self._device.close()
                self._device = None
        self._cl.instances.pop(self, None)

    def _try_to_launch(self, job: Job) -> bool:
        """It must wait while another program's launch has one of its buffers, or the board."""
        others = [each for each in self._cl.instances if each is not self and each._device]
        on_board = self._cl.settings.backend == "board"
        storages = [each.storage for each in job.ranges]
        if any(each.launches and each.device is not self._device for each in storages):
            return False
        if on_board and any(each.is_busy for each in others):
            return False
        self._waiting.remove(job)
        try:
            for each in others if on_board else ():
                each.close()
            job.launch = self._launch(job)
        except (Error, MemoryError) as error:
            self._context.report(str(error) or "out of memory")
            job.event.fail(Status.OUT_OF_RESOURCES)
            return True
        for used in job.ranges:
            used.storage.launches += 1
            used.storage.is_ahead |= used.is_written
        self._launched.append(job)
        return True

    def _open(self) -> Device:
        """Libraries such as pyopencl work in place through `restrict` pointers, and must run."""
        program, settings = self._program, self._cl.settings
        if settings.backend == "emulator":
            engine = partial(Emulator, program.emulated, Settings(), forgiving=True)
            return Device(program.manifest, engine)
        port = settings.port or None
        return program.open(settings.backend, port=port, max_cycles=_ENDLESS_CYCLES)

    def _launch(self, job: Job) -> Launch:
        device, shape = self._device or self._open(), job.geometry
        self._device = device
        try:
            arguments = [self._argument(device, each) for each in job.arguments]
        except LaunchError:  # the memory is full, so other launches' buffers make room
            for storage in list(self._resident):
                if storage.device is device and not storage.launches:
                    storage.withdraw()
            arguments = [self._argument(device, each) for each in job.arguments]
        sizes = shape.global_size, shape.local_size, shape.global_offset
        whole, group, offset = (each[: shape.work_dim] for each in sizes)
        return device.launch(
            job.kernel.name, *arguments, global_size=whole, local_size=group, global_offset=offset
        )

    def _argument(self, device: Device, given: object) -> object:
        if not isinstance(given, Range):
            return given
        self._resident.add(given.storage)
        return given.storage.on(device).view(given.start, given.size_bytes)

    def _note_starts(self) -> None:
        for job in self._launched:
            if job.launch and job.launch.started and job.event.status > RUNNING:
                job.event.advance(RUNNING)

    def _settle(self) -> None:
        reported: list[Error] = []
        for job in [each for each in self._launched if each.launch and each.launch.done]:
            assert job.launch
            self._launched.remove(job)
            for each in job.ranges:
                each.storage.launches -= 1
            try:
                cycles = job.launch.wait().cycles
            except Error as error:
                if error not in reported:
                    reported.append(error)
                    self._context.report(str(error))
                job.event.fail(Status.OUT_OF_RESOURCES)
            else:
                job.event.advance(COMPLETE, self._end(job, cycles))

    def _end(self, job: Job, cycles: int | None) -> int | None:
        """None for the host's own time. Only a board's build knows the rate of its clock."""
        if cycles is None or self._cl.settings.backend == "board":
            return None
        duration = round(1000 * cycles / self._program.manifest.clock_mhz)
        return self._cl.clock.reach(job.event.times[RUNNING] + duration)
