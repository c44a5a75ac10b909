"""Samplers. A kernel gets one as the bits of OpenCL C's CLK_ constants."""

from __future__ import annotations

from clhls.icd.calls import Query, UInt, entry, handle, reference_counted, uint
from clhls.icd.contexts import Context
from clhls.icd.objects import Object, Session
from clhls.icd.status import Status, require

_ADDRESSING, _FILTERS = range(0x1130, 0x1135), range(0x1140, 0x1142)


class Sampler(Object):
    INVALID = Status.INVALID_SAMPLER

    def __init__(self, context: Context, normalised: int, addressing: int, filtering: int) -> None:
        super().__init__(context.cl, context)
        self.context, self.settings = context, (normalised, addressing, filtering)
        self.bits = (
            normalised | _ADDRESSING.index(addressing) << 1 | 16 << _FILTERS.index(filtering)
        )


reference_counted(Sampler, "Sampler", 23)


@entry("clCreateSampler", 22)
def create_sampler(
    cl: Session, context: Context, normalised: UInt, addressing: UInt, filtering: UInt
) -> Sampler:
    require(addressing in _ADDRESSING and filtering in _FILTERS, Status.INVALID_VALUE)
    return Sampler(context, bool(normalised), addressing, filtering)


@entry("clGetSamplerInfo", 25)
def get_sampler_info(cl: Session, sampler: Sampler, query: Query) -> None:
    normalised, addressing, filtering = map(uint, sampler.settings)
    query.answer(
        0x1150,
        reference_count=uint(sampler.references),
        context=handle(sampler.context),
        normalized_coords=normalised,
        addressing_mode=addressing,
        filter_mode=filtering,
    )
