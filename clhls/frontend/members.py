"""The layout of a struct, as a host needs it to check its own records."""

from __future__ import annotations

from clhls.frontend.types import ULONG, Int, Record, Type, Vector, innermost, numpy_name
from clhls.ir.objects import Member

_MOST_MEMBERS = 4096
"""Nested structs can double the count at each level. Past this, they are described as bytes."""


def members_of(type: Type) -> tuple[Member, ...]:
    """Nothing for a union, which may hold any bytes, or for a type that is no struct."""
    described = 0

    def describe(record: Type) -> tuple[Member, ...]:
        nonlocal described
        if not isinstance(record, Record) or record.union or described > _MOST_MEMBERS:
            return ()
        described += len(record.fields)
        members = []
        for field in record.fields:
            lane, name = innermost(field.type).lane, field.name or f"<at {field.offset_bytes}>"
            if isinstance(lane, Int) and lane.bits > 64:
                lane = ULONG
            count = field.type.size_bytes // lane.size_bytes
            if isinstance(field.type, Vector):  # the fourth lane of three is padding
                count = field.type.count
            if count:
                place = field.offset_bytes, lane.size_bytes, count
                members.append(Member(name, *place, numpy_name(lane), describe(lane)))
        return tuple(members)

    return describe(type)
