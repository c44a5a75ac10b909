"""How addresses move from one work-item to the next in a row of its group.

One flat loop counts through the rows of a group, so in that loop no stride is constant. Yet the bus
sees that of dimension 0 in all but the last cycle of a row.
"""

from __future__ import annotations

from clhls.analysis.affine import Affine, Polynomial
from clhls.diagnostics import Span
from clhls.ir.kernel import Kernel
from clhls.ir.kinds import is_global
from clhls.ir.nodes import Access, Role, Store, Stride, cone, launch_input, walk

Site = tuple[Span, str, bool]
"""What an access keeps through all passes: its place, its buffer, and whether it is a store."""

_IDS = {launch_input(Role.LOCAL_ID, 0), launch_input(Role.GLOBAL_ID, 0)}


def site_of(access: Access) -> Site:
    return access.span, access.memory.name, isinstance(access, Store)


def strides_along_rows(kernel: Kernel) -> dict[Site, Stride]:
    """For a kernel as the front end made it. With lanes, a step is from one set to the next."""
    lanes, group = kernel.attributes.simd, kernel.attributes.reqd_work_group_size
    if group and group[0] == lanes:
        return {}
    affine = Affine(kernel.body)
    strides: dict[Site, Stride] = {}
    for access in (x for x in walk(kernel.body) if isinstance(x, Access) and is_global(x)):
        site, stride = site_of(access), _stride(affine[access.offset] * lanes)
        strides[site] = stride if strides.get(site, stride) == stride else "unknown"
    return strides


def _stride(offset: Polynomial) -> Stride:
    moving = offset.where(lambda monomial: not _IDS.isdisjoint(monomial))
    others = (symbol for symbol in offset.symbols if symbol not in _IDS)
    if not moving.terms or not _IDS.isdisjoint(cone(others)):
        return "unknown"
    return "scattered" if max(map(len, moving.terms)) > 1 else sum(moving.terms.values())
