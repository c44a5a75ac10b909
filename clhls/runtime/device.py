"""A device as the host sees it: buffers, launches and streams, over any back end."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from clhls.errors import Deadlock, LaunchError, Timeout
from clhls.ir.objects import BUFFER_ALIGN_BYTES
from clhls.manifest import ArgumentInfo, KernelInfo, Manifest, StreamInfo
from clhls.runtime import arguments
from clhls.runtime.engine import Allocation, Engine, Request, Result
from clhls.runtime.ordering import Order, Ticket, Use, are_distinct
from clhls.runtime.sizes import Size, geometry

_WORD_BYTES = 4


class Buffer:
    """An array in the device's global memory. `Device.buffer` makes one."""

    def __init__(
        self,
        device: Device,
        dtype: np.dtype[Any],
        shape: tuple[int, ...],
        whole: Buffer | None = None,
        start: int = 0,
    ) -> None:
        self._device, self._whole = device, whole or self
        self._start, self._stop = start, start + prod(shape) * dtype.itemsize
        self._released = False
        self.dtype, self.shape = dtype, shape

    def read(self, *, wait: bool = True) -> NDArray[Any]:
        """A copy of the contents, after the launches that write this buffer have finished."""
        self._check()
        if wait:
            self._wait(writing=False)
        words = self._words()
        data = memoryview(self._device._engine.read(words))[self._start - words.offset_bytes :]
        array = arguments.from_little_endian(data[: self._stop - self._start], self.dtype)
        return array.reshape(self.shape)

    def write(self, array: ArrayLike, *, wait: bool = True) -> None:
        """Replaces the contents, after the launches that use this buffer have finished."""
        self._check()
        given = _host_array(array)
        if given.dtype != self.dtype or given.nbytes != self._stop - self._start:
            raise LaunchError(
                f"the buffer holds {prod(self.shape)} {self.dtype}, "
                f"but was given {arguments.describe(given)}"
            )
        if wait:
            self._wait(writing=True)
        engine, words, data = self._device._engine, self._words(), arguments.little_endian(given)
        if words.size_bytes > len(data):
            around, start = engine.read(words), self._start - words.offset_bytes
            data = around[:start] + data + around[start + len(data) :]
        engine.write(words, data)

    def view(self, offset_bytes: int, size_bytes: int) -> Buffer:
        """A buffer of `uint8` that is a range of this one's bytes, and not a copy of them."""
        self._check()
        if not 0 <= offset_bytes <= offset_bytes + size_bytes <= self._stop - self._start:
            raise LaunchError(
                f"{size_bytes} bytes from byte {offset_bytes} are not all in a buffer of "
                f"{self._stop - self._start} bytes"
            )
        start = self._start + offset_bytes
        return Buffer(self._device, np.dtype(np.uint8), (size_bytes,), self._whole, start)

    def release(self) -> None:
        """Frees the memory, once no launch uses it."""
        self._released = True
        if self in self._device._places:
            self._device._released.add(self)
            self._device._sweep()

    @property
    def _place(self) -> Allocation:
        return self._device._places[self._whole].part(self._start, self._stop - self._start)

    def _words(self) -> Allocation:
        """The whole words that hold it, since a board's link moves nothing less."""
        start = self._start - self._start % _WORD_BYTES
        stop = min(self._stop + -self._stop % _WORD_BYTES, self._whole._stop)
        return self._device._places[self._whole].part(start, stop - start)

    def _wait(self, *, writing: bool) -> None:
        while self._device._order.is_busy(self._whole, self._start, self._stop, writing=writing):
            self._device._advance()

    def _check(self) -> None:
        self._device._check()
        if self._released or self._whole._released:
            raise LaunchError("the buffer has been released")


class Launch:
    """A kernel that is queued, running or finished. `Device.launch` makes one."""

    def __init__(self, device: Device, ticket: Ticket) -> None:
        self._device, self._ticket = device, ticket

    @property
    def started(self) -> bool:
        return self._ticket.started

    @property
    def done(self) -> bool:
        """Whether `wait` would return, or raise, at once."""
        return self._ticket.outcome is not None

    def wait(self) -> Result:
        """Runs all kernels until this launch has finished."""
        while (outcome := self._ticket.outcome) is None:
            self._device._advance()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


class Device:
    """One instance of a program. Buffers and the contents of channels last until it is closed.

    An error in a running kernel ends every launch and empties every channel. Buffers keep what
    they held, and the device can be used again.
    """

    def __init__(self, manifest: Manifest, open_engine: Callable[[], Engine]) -> None:
        self._manifest, self._open_engine = manifest, open_engine
        self._engine = open_engine()
        self._places: dict[Buffer, Allocation] = {}
        self._released: set[Buffer] = set()
        self._order = Order()
        self._received: dict[str, list[int]] = {}
        self._statics: dict[str, Buffer] = {}
        self._returns: dict[str, Buffer] = {}
        """By kernel. One is enough, since it is read before the kernel's next launch starts."""
        self._closed = self._failed = False
        self._moving: dict[Buffer, bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Gives up any launch that has not finished."""
        if not self._closed:
            self._closed = True
            self._order.abandon(LaunchError("the device was closed before the launch finished"))
            self._engine.close()

    def buffer(self, array: ArrayLike) -> Buffer:
        """A new buffer that holds a copy of the array."""
        given = _host_array(array)
        buffer = self.empty(given.shape, given.dtype)
        self._engine.write(buffer._place, arguments.little_endian(given))
        return buffer

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Buffer:
        """A new buffer that holds whatever the memory does, so that nothing has to be sent."""
        self._check()
        kind = _dtype(dtype)
        _check_plain(kind.base)
        buffer = Buffer(self, kind.base, (*_shape(shape), *kind.shape))
        self._places[buffer] = self._engine.allocate(buffer._stop)
        return buffer

    def launch(
        self,
        kernel: str,
        /,
        *args: object,
        global_size: Size = None,
        local_size: Size = None,
        global_offset: Size = None,
    ) -> Launch:
        """Starts the kernel, or queues it behind the launches it needs, and returns at once."""
        self._ready()
        info = arguments.find_kernel(self._manifest, kernel)
        pairs = arguments.pair(info, args)
        pairs += [(each, self._own_buffer(info, each)) for each in info.arguments[len(pairs) :]]
        values = tuple(self._argument(info, *each) for each in pairs)
        shape = geometry(info, global_size, local_size, global_offset)
        uses = [
            Use(b._whole, b._start, b._stop, each) for each, b in pairs if isinstance(b, Buffer)
        ]
        ticket = Ticket(info, Request(kernel, values, shape, are_distinct(uses)), uses)
        with self._running():
            self._order.add(ticket)
            self._proceed({})
        return Launch(self, ticket)

    def step(self) -> bool:
        """Runs all kernels for a moment, for a host that cannot wait. False if none can move."""
        self._ready()
        with self._running():
            finished = self._engine.step()
            self._proceed(finished or {})
        self._sweep()
        return finished is not None

    def send(self, stream: str, array: ArrayLike) -> None:
        """Queues the array's elements for an `io` channel or a host pipe, and returns at once."""
        info, given = self._stream(stream, "in"), _host_array(array)
        _check_elements(info, given.dtype)
        arguments.check_rows(f"stream '{stream}'", info, given.dtype, given.shape)
        data, size = arguments.little_endian(given), info.size_bytes
        if len(data) % size:
            raise LaunchError(
                f"stream '{stream}' has elements of {size} bytes, but was given {len(data)} bytes"
            )
        starts = range(0, len(data), size)
        elements = [int.from_bytes(data[k : k + size], "little") for k in starts]
        with self._running():
            self._engine.send(stream, elements)

    def receive(self, stream: str, count: int, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """Runs all kernels until `count` elements have come from an `io` channel or a host pipe.

        An element that takes several of `dtype`, such as a vector, is a row of the result.
        """
        info = self._stream(stream, "out")
        kind = _dtype((info.scalar or np.uint8) if dtype is None else dtype)
        _check_elements(info, kind)
        if not isinstance(count, int | np.integer) or count < 0:
            raise LaunchError(f"count must be an integer of at least 0, not {count!r}")
        held = self._received.setdefault(stream, [])
        held += self._engine.collect(stream)
        while len(held) < count:
            self._advance((stream, int(count) - len(held)))
            held += self._engine.collect(stream)
        data = b"".join(n.to_bytes(info.size_bytes, "little") for n in held[:count])
        del held[:count]
        columns = info.size_bytes // kind.itemsize
        shape = (count, columns) if columns > 1 else (count, *kind.shape)
        return arguments.from_little_endian(data, kind.base).reshape(shape)

    def _stream(self, name: str, direction: str) -> StreamInfo:
        self._ready()
        streams = {stream.name: stream for stream in self._manifest.streams}
        if name not in streams:
            raise arguments.unknown("io channel or host pipe", name, streams)
        if streams[name].direction != direction:
            verb, call = ("writes", "receive") if direction == "in" else ("reads", "send")
            raise LaunchError(f"the program {verb} stream '{name}', so the host can only {call}")
        return streams[name]

    def _own_buffer(self, kernel: KernelInfo, info: ArgumentInfo) -> Buffer:
        """For an argument that the host does not give. It lasts as long as the device."""
        held, key = (
            (self._statics, info.name) if info.role == "static" else (self._returns, kernel.name)
        )
        if key not in held:
            data = bytes.fromhex(info.initial).ljust(info.declared_bytes or 0, b"\0")
            held[key] = self.buffer(np.frombuffer(data, np.uint8))
        return held[key]

    def _with_value(self, kernel: str, result: Result) -> Result:
        if kernel not in self._returns:
            return result
        info = self._manifest.kernel(kernel).arguments[-1]
        data = self._engine.read(self._returns[kernel]._place)
        value = arguments.from_little_endian(data, np.dtype(info.scalar or np.uint8))
        return replace(result, value=value[0] if info.scalar and len(value) == 1 else value)

    def _argument(
        self, kernel: KernelInfo, info: ArgumentInfo, value: object
    ) -> Allocation | bytes | int | None:
        match info.kind:
            case "value":
                return arguments.value_bytes(kernel, info, value)
            case "local":
                return arguments.local_bytes(kernel, info, value)
            case "pipe" if value is None:
                return None
            case "pipe":
                raise arguments.mismatch(kernel, info, "nothing", arguments.describe(value))
        if not isinstance(value, Buffer):
            hint = "; device.buffer(array) makes one" * isinstance(value, np.ndarray)
            raise arguments.mismatch(kernel, info, "a buffer", arguments.describe(value) + hint)
        released = value._released or value._whole._released
        if value._device is not self or released:
            given = "one that has been released" if released else "one of another device"
            raise arguments.mismatch(kernel, info, "a buffer of this device", given)
        if value._start % BUFFER_ALIGN_BYTES:
            expected = f"a view that starts at a multiple of {BUFFER_ALIGN_BYTES} bytes"
            raise arguments.mismatch(kernel, info, expected, f"one at byte {value._start}")
        arguments.check_pointer(kernel, info, value.dtype)
        arguments.check_rows(arguments.name_of(kernel, info), info, value.dtype, value.shape)
        place = value._place
        if (declared := info.declared_bytes or 0) > place.size_bytes:
            expected = f"the {declared // info.size_bytes:,} elements that it is declared with"
            raise arguments.mismatch(
                kernel, info, expected, f"{place.size_bytes // info.size_bytes:,}"
            )
        return place.part(0, declared or place.size_bytes)

    def _check(self) -> None:
        """Also ends a move to a fresh engine that an error or an interrupt cut short."""
        if self._closed:
            raise LaunchError("the device is closed")
        if self._moving is not None:
            self._engine.close()
            self._engine = self._open_engine()
            for buffer, data in self._moving.items():
                self._places[buffer] = self._engine.allocate(len(data))
                self._engine.write(buffer._place, data)
            self._received.clear()
            self._moving, self._failed = None, False
            self._sweep()

    def _ready(self) -> None:
        """After an error, moves the buffers to a fresh engine."""
        self._check()
        if self._failed:
            self._moving = {each: self._engine.read(place) for each, place in self._places.items()}
            self._check()

    def _advance(self, awaited: tuple[str, int] | None = None) -> None:
        with self._running():
            try:
                finished = self._engine.advance(awaited)
            except (Deadlock, Timeout) as error:
                error.args = ("\n  help: ".join([str(error), *self._order.reasons()]),)
                raise
            self._proceed(finished)
        self._sweep()

    def _proceed(self, finished: Mapping[str, Result]) -> None:
        for kernel, result in finished.items():
            self._order.finish(kernel, self._with_value(kernel, result))
        for ticket in self._order.take_ready():
            self._engine.start(ticket.request)

    @contextmanager
    def _running(self) -> Iterator[None]:
        """An error in here leaves the kernels in an unknown state, so the engine is given up."""
        try:
            yield
        except BaseException as error:
            self._failed = True
            interrupted = LaunchError("the launch was interrupted")
            self._order.abandon(error if isinstance(error, Exception) else interrupted)
            raise

    def _sweep(self) -> None:
        """Frees the released buffers that no launch uses."""
        if self._closed or self._moving is not None:
            return
        for buffer in [each for each in self._released if not self._order.is_used(each)]:
            self._released.remove(buffer)
            self._engine.release(self._places.pop(buffer))


def _host_array(array: ArrayLike) -> NDArray[Any]:
    if not isinstance(array, np.ndarray | np.generic):
        raise LaunchError(f"expected a NumPy array, but was given {arguments.describe(array)}")
    _check_plain(array.dtype)
    return np.asarray(array)


def _check_plain(dtype: np.dtype[Any]) -> None:
    if not arguments.is_plain(dtype):
        raise LaunchError(f"expected an array of numbers or records, not of {dtype}")


def _dtype(given: DTypeLike) -> np.dtype[Any]:
    try:
        return np.dtype(given)
    except (TypeError, ValueError):
        raise LaunchError(f"dtype must be one of NumPy's, not {given!r}") from None


def _shape(given: int | tuple[int, ...]) -> tuple[int, ...]:
    sizes = list(given) if isinstance(given, tuple | list) else [given]
    if not all(isinstance(n, int | np.integer) and n >= 0 for n in sizes):
        raise LaunchError(f"shape must be integers of at least 0, not {given!r}")
    return tuple(map(int, sizes))


def _check_elements(stream: StreamInfo, dtype: np.dtype[Any]) -> None:
    fits = arguments.is_plain(dtype) and dtype.itemsize <= stream.size_bytes
    if not (fits and arguments.serves(dtype, stream.scalar, stream.size_bytes)):
        expected = arguments.element_types(stream.scalar, stream.size_bytes)
        raise LaunchError(f"stream '{stream.name}' carries {expected}, not {dtype}")
    arguments.check_layout(f"stream '{stream.name}'", stream, dtype)
