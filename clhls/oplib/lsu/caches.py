"""Puts a write-back cache together with the two units by which it reaches memory."""

from __future__ import annotations

from clhls.cost.cells import LUTRAM_WORDS
from clhls.cost.memory import memory_timing
from clhls.cost.queues import plan_queue
from clhls.ir.objects import BUFFER_ALIGN_BYTES
from clhls.oplib.lsu.loads import plan_load
from clhls.oplib.lsu.stores import plan_store
from clhls.oplib.lsu.traffic import power_of_two
from clhls.plan.units import CachePlan
from clhls.rtl_templates.lsu.write_back import EVICTIONS_UNDER_WAY, CacheShape
from clhls.target import Target

_LINE_WORDS = 4
"""Enough for the two children in a heap or a small record, and short beside a memory's latency."""
_LEAST_BLOCK_WORDS = 32
"""A block takes about as long to fill as a miss takes to be answered."""


def plan_cache(
    word_bytes: int,
    size_bytes: int,
    readers: int,
    loads: int,
    target: Target,
    *,
    least: bool = False,
) -> CachePlan:
    words, address_bits = size_bytes // word_bytes, target.address_bits
    block_words = min(max(_LEAST_BLOCK_WORDS, power_of_two(target.memory_latency_cycles)), words)
    word_bits = address_bits + 1 - word_bytes.bit_length()
    depth = EVICTIONS_UNDER_WAY + 1 if least else LUTRAM_WORDS
    evictions = plan_queue(word_bits + 8 * word_bytes, depth, target)
    line_words = min(_LINE_WORDS, block_words)
    timing = memory_timing(target)
    beats = -(-block_words * word_bytes // timing.beat_bytes)
    burst_words = min(timing.burst_beats(1, 0), beats)
    return CachePlan(
        CacheShape(
            word_bytes,
            BUFFER_ALIGN_BYTES,
            address_bits,
            words,
            line_words,
            block_words,
            readers,
            loads,
            evictions,
        ),
        plan_load(
            word_bytes,
            word_bytes,
            word_bytes,
            "burst-coalesced",
            target,
            conditional=False,
            least=least,
        ),
        plan_store(
            word_bytes,
            word_bytes,
            1,
            word_bytes,
            "burst-coalesced",
            target,
            burst_words=burst_words,
            least=least,
        ),
    )
