"""The entry points for images and samplers. The device has neither, and says so."""

from __future__ import annotations

from clhls.icd.calls import Bits, Listing, Pointer, UInt, entry
from clhls.icd.contexts import Context
from clhls.icd.objects import Session
from clhls.icd.status import Refusal, Status

_REASON = "the device has no images; use a buffer"


def _refuse() -> Pointer:
    raise Refusal(Status.INVALID_OPERATION, _REASON)


@entry("clGetSupportedImageFormats", 19)
def get_formats(cl: Session, context: Context, flags: Bits, kind: UInt, listing: Listing) -> None:
    listing.give([])


@entry("clCreateImage2D", 15)
def create_image_2d(
    cl: Session, context: Context, flags: Bits, form: int, x: int, y: int, row: int, data: int
) -> Pointer:
    return _refuse()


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
) -> Pointer:
    return _refuse()


@entry("clCreateImage", 96)
def create_image(
    cl: Session, context: Context, flags: Bits, form: int, description: int, data: int
) -> Pointer:
    return _refuse()


@entry("clCreateSampler", 22)
def create_sampler(
    cl: Session, context: Context, normalised: UInt, addressing: UInt, filtering: UInt
) -> Pointer:
    return _refuse()
