"""The bound on a buffer's addresses, which decides whether a launch works on chip."""

from clhls.analysis.affine import Affine
from clhls.ir.builder import Builder
from clhls.ir.nodes import TRUE, Role, const, launch_input
from clhls.ir.objects import LoopHints, Memory, Space
from clhls.nests.extents import extent


def test_a_long_chain_of_selects_has_a_bound():
    b, n = Builder(), launch_input(Role.VALUE)
    memory = Memory(name="a", space=Space.GLOBAL, size_bytes=None)
    with b.loop(TRUE, LoopHints(), n):
        at = count = b.carried(const(32, 0), "count")
        count.next = b.add(count, 1)
        key = b.load(TRUE, memory, count, 32)
        for k in range(1, 1001):
            at = b.select(b.eq(key, k), b.add(count, k), at)
        load = b.load(TRUE, memory, at, 8)
    found = extent(Affine(b.body), [load])
    assert (found.end_bytes.terms, found.sizes) == ({(n,): 1, (): 1001}, [n])
