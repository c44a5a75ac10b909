"""Two-dimensional images. Their pixels follow a header in an ordinary buffer."""

from __future__ import annotations

import struct

from clhls.icd.boxes import Box
from clhls.icd.calls import Bits, Blocked, Listing, Pointer, Query, UInt, entry, handle, uint, words
from clhls.icd.contexts import Context
from clhls.icd.events import Command
from clhls.icd.memory import Buffer, Flag, Kind, Memory, checked_flags
from clhls.icd.objects import Session
from clhls.icd.platform import LONGEST_IMAGE_SIDE, largest_buffer_bytes
from clhls.icd.queues import Links, Queue
from clhls.icd.status import Refusal, Status, require
from clhls.icd.storage import Storage
from clhls.icd.transfers import Transfer, move, read_triple
from clhls.ir.kernel import Size3
from clhls.runtime import images

_ONLY_2D = "the device has only two-dimensional images"
_CORNER = 0, 0, 0


class Image(Memory):
    def __init__(
        self, context: Context, flags: int, form: int, size: Size3, row_pitch: int, data: int
    ) -> None:
        host, checked = context.cl.host, checked_flags(flags, data)
        require(form, Status.INVALID_IMAGE_FORMAT_DESCRIPTOR)
        self.format = order, type = struct.unpack("=2I", host.read(form, 8))
        require(order in images.ORDERS and type in images.TYPES, Status.IMAGE_FORMAT_NOT_SUPPORTED)
        self.size, self.pixel_bytes = size, images.pixel_bytes(order, type)
        self.row_bytes = size[0] * self.pixel_bytes
        fits = self.row_bytes * size[1] <= largest_buffer_bytes(context.cl)
        require(fits and all(0 < n <= LONGEST_IMAGE_SIDE for n in size), Status.INVALID_IMAGE_SIZE)
        require(not row_pitch or (data and row_pitch >= self.row_bytes), Status.INVALID_IMAGE_SIZE)
        self.host_row_bytes = (flags & Flag.USE_HOST_PTR and row_pitch) or self.row_bytes
        """The pitch at which it is mapped."""
        blank = images.blank_image(*size[:2], order, type)
        storage, size_bytes = Storage(len(blank)), self.host_row_bytes * size[1]
        super().__init__(context, Kind.IMAGE_2D, checked, storage, 0, size_bytes, data)
        storage.write(0, blank)
        if data:
            given = self.laid_out(_CORNER, size, row_pitch).moved(data)
            move(host, given, storage, self.at(_CORNER, size))

    @property
    def extent(self) -> tuple[int, int]:
        return 0, self.storage.size_bytes

    def at(self, origin: Size3, region: Size3) -> Box:
        """Checks a part of the image, and gives its place in the storage."""
        spans = zip(origin, region, self.size, strict=True)
        require(all(0 < n <= whole - x for x, n, whole in spans), Status.INVALID_VALUE)
        return self.laid_out(origin, region, self.row_bytes).moved(images.HEADER_BYTES)

    def laid_out(self, origin: Size3, region: Size3, row_pitch: int) -> Box:
        (x, y, z), (width, rows, slices) = origin, region
        row_bytes = width * self.pixel_bytes
        return Box.at((x * self.pixel_bytes, y, z), (row_bytes, rows, slices), row_pitch, 0)

    def part(self, origin: int, region: int) -> Box:
        """From the host's pointers to the two."""
        return self.at(read_triple(self.cl, origin), read_triple(self.cl, region))


@entry("clGetSupportedImageFormats", 19)
def get_formats(cl: Session, context: Context, flags: Bits, kind: UInt, listing: Listing) -> None:
    formats = [struct.pack("=2I", order, type) for order in images.ORDERS for type in images.TYPES]
    listing.give(formats if int(kind) == Kind.IMAGE_2D else [])


@entry("clCreateImage2D", 15)
def create_image_2d(
    cl: Session, context: Context, flags: Bits, form: int, x: int, y: int, row: int, data: int
) -> Image:
    return Image(context, flags, form, (x, y, 1), row, data)


@entry("clCreateImage3D", 16)
def create_image_3d(
    cl: Session,
    context: Context,
    flags: Bits,
    form: int,
    x: int,
    y: int,
    z: int,
    row: int,
    plane: int,
    data: int,
) -> Image:
    raise Refusal(Status.IMAGE_FORMAT_NOT_SUPPORTED, _ONLY_2D)


@entry("clCreateImage", 96)
def create_image(
    cl: Session, context: Context, flags: Bits, form: int, description: int, data: int
) -> Image:
    require(description, Status.INVALID_IMAGE_DESCRIPTOR)
    (kind,) = struct.unpack("=I", cl.host.read(description, 4))
    require(kind == Kind.IMAGE_2D, Status.IMAGE_FORMAT_NOT_SUPPORTED, _ONLY_2D)
    _, x, y, _, _, row = cl.host.read_words(description, 6)
    return Image(context, flags, form, (x, y, 1), row, data)


@entry("clGetImageInfo", 21)
def get_image_info(cl: Session, image: Image, query: Query) -> None:
    query.answer(
        0x1110,
        format=struct.pack("=2I", *image.format),
        element_size=words(image.pixel_bytes),
        row_pitch=words(image.host_row_bytes),
        slice_pitch=words(0),
        width=words(image.size[0]),
        height=words(image.size[1]),
        depth=words(0),
        array_size=words(0),
        buffer=handle(None),
        num_mip_levels=uint(0),
        num_samples=uint(0),
    )


def _with_host(name: str, slot: int, command: Command) -> None:
    @entry(name, slot)
    def transfer(
        cl: Session,
        queue: Queue,
        image: Image,
        blocking: UInt,
        origin: int,
        region: int,
        row_pitch: int,
        slice_pitch: int,
        pointer: int,
        links: Links,
    ) -> Blocked | None:
        own = image.part(origin, region)
        hosts = image.laid_out(_CORNER, read_triple(cl, region), row_pitch)
        return Transfer(queue, command, links, blocking).with_host(image, own, hosts, pointer)


_with_host("clEnqueueReadImage", 51, Command.READ_IMAGE)
_with_host("clEnqueueWriteImage", 52, Command.WRITE_IMAGE)


@entry("clEnqueueCopyImage", 53)
def copy_image(
    cl: Session,
    queue: Queue,
    source: Image,
    target: Image,
    source_origin: int,
    target_origin: int,
    region: int,
    links: Links,
) -> None:
    require(source.format == target.format, Status.IMAGE_FORMAT_MISMATCH)
    taken, given = source.part(source_origin, region), target.part(target_origin, region)
    Transfer(queue, Command.COPY_IMAGE, links).copy(source, taken, target, given)


@entry("clEnqueueCopyImageToBuffer", 54)
def copy_to_buffer(
    cl: Session,
    queue: Queue,
    image: Image,
    buffer: Buffer,
    origin: int,
    region: int,
    start: int,
    links: Links,
) -> None:
    taken = image.part(origin, region)
    given = buffer.place(Box.range(start, taken.size_bytes))
    Transfer(queue, Command.COPY_IMAGE_TO_BUFFER, links).copy(image, taken, buffer, given)


@entry("clEnqueueCopyBufferToImage", 55)
def copy_from_buffer(
    cl: Session,
    queue: Queue,
    buffer: Buffer,
    image: Image,
    start: int,
    origin: int,
    region: int,
    links: Links,
) -> None:
    given = image.part(origin, region)
    taken = buffer.place(Box.range(start, given.size_bytes))
    Transfer(queue, Command.COPY_BUFFER_TO_IMAGE, links).copy(buffer, taken, image, given)


@entry("clEnqueueFillImage", 103)
def fill_image(
    cl: Session, queue: Queue, image: Image, colour: int, origin: int, region: int, links: Links
) -> None:
    require(colour, Status.INVALID_VALUE)
    pixel = images.pixel(bytes(cl.host.read(colour, images.COLOUR_BYTES)), *image.format)
    Transfer(queue, Command.FILL_IMAGE, links).fill(image, image.part(origin, region), pixel)


@entry("clEnqueueMapImage", 57)
def map_image(
    cl: Session,
    queue: Queue,
    image: Image,
    blocking: UInt,
    flags: Bits,
    origin: int,
    region: int,
    row_pitch_result: int,
    slice_pitch_result: int,
    links: Links,
) -> Pointer:
    require(row_pitch_result, Status.INVALID_VALUE)
    corner, size = read_triple(cl, origin), read_triple(cl, region)
    own, hosts = image.at(corner, size), image.laid_out(corner, size, image.host_row_bytes)
    pointer = Transfer(queue, Command.MAP_IMAGE, links, blocking).map(image, own, hosts, flags)
    cl.host.write(row_pitch_result, words(image.host_row_bytes))
    cl.host.write(slice_pitch_result, words(0))
    return pointer
