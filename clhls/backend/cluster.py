"""The operators and effects of one cluster."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import memory

from clhls.backend.channel_calls import ChannelCalls
from clhls.backend.core import ClusterProbe, Reason
from clhls.backend.library_call import LibraryCall
from clhls.backend.operators import expression, look_up
from clhls.backend.pipeline import Pipeline
from clhls.backend.rams import pick
from clhls.backend.shared import Shared
from clhls.cost.delays import is_wiring
from clhls.cost.libraries import call_cycles
from clhls.ir.kinds import is_cached, is_on_chip
from clhls.ir.nodes import (
    Access,
    Atomic,
    ChannelRead,
    ChannelWrite,
    Check,
    Effect,
    Load,
    Node,
    Op,
    Print,
    Store,
)
from clhls.ir.objects import Memory
from clhls.ir.opcodes import Opcode
from clhls.libraries import LibraryFunction
from clhls.plan.design import Cluster, Interlock
from clhls.rtl_templates.lsu.write_back import HIT_CYCLES

_DEEPEST_WIRING = 8
"""Wiring is left as an expression, but Amaranth copies an expression at every use."""


class ClusterBuilder:
    """Collects the conditions for a token to enter, `entry`, and for all to move, `room`."""

    def __init__(self, m: Module, shared: Shared, cluster: Cluster, pipe: Pipeline) -> None:
        self._m, self._shared, self._cluster, self._pipe = m, shared, cluster, pipe
        self.entry: list[tuple[Reason, Value]] = []
        self.room: list[tuple[Reason, Value]] = []
        self._channels = ChannelCalls(m, shared, pipe, cluster.nodes)
        self._turns: dict[Memory, list[Value]] = {}
        """For each sequenced store so far: it is yet to be done."""
        self._wiring: dict[Node, int] = {}
        self._snoops: list[tuple[Load, Signal, Signal, Signal]] = []

    def needs(self, stage: int, ready: Value, depth: int, reason: Reason = "queue") -> None:
        """A token in the stage cannot move unless a queue of that depth is `ready`.

        A queue that fills only when it is held up stops the cluster even if the stage is empty.
        The enable then comes straight from a flip-flop. But an empty cluster must not stop an
        operator that it shares with others.
        """
        cluster = self._cluster
        may_stop_empty = depth > 1 and not cluster.bound
        always = not cluster.spacings and (cluster.stages == 1 or may_stop_empty)
        self.room.append((reason, ready if always else ready | ~self._pipe.valid[stage]))

    def node(self, node: Node) -> None:
        stage = self._cluster.stage[node]
        args = [self._pipe.value(arg, stage) for arg in node.args]
        match node:
            case Op():
                self._operator(node, stage, args)
            case Load() | Store() if is_on_chip(node):
                self._ram(node, stage, args)
            case Access():
                self._request(node, stage, args)
            case ChannelRead():
                value = self._channels.read(node, stage, args[0])
                self._pipe.define(node, stage, self._named(node, value))
            case ChannelWrite():
                pred = self._unless_missed(args[0]) if node.blocking else args[0]
                self._pipe.define(node, stage, self._channels.write(node, stage, pred, args[2]))
            case Check() | Print() if self._shared.monitors:
                self._probe(node, stage, args)

    def finish(self, offers: list[Value]) -> None:
        """`offers` are all high when what the cluster's entry waits for elsewhere is there."""
        m, pipe, cluster = self._m, self._pipe, self._cluster
        for snoop in self._snoops:
            self._finish_load(*snoop)
        self.entry += [(each, self._is_clear(each)) for each in cluster.interlocks]
        if cluster.spacings:
            self.entry.append(("interval", ~pipe.too_soon))
        channels, may_enter = self._channels, Cat(*offers, *(ok for _, ok in self.entry)).all()
        if channels.entry:
            m.d.comb += channels.at_entry.eq(may_enter)
            may_enter = Cat(channels.at_entry, *channels.entry).all()
        m.d.comb += pipe.valid[0].eq(may_enter)
        self.entry += [("turns", ok) for ok in channels.entry]
        self.room += [("turns", ok) for ok in channels.room]
        m.d.comb += pipe.go.eq(Cat(ok for _, ok in self.room).all())
        if self._shared.monitors:
            probe = ClusterProbe(pipe.valid, pipe.go, self.entry, self.room, offers)
            self._shared.core.probes.clusters[cluster] = probe

    def _named(self, node: Node, value: Value) -> Signal:
        signal = self._shared.signal(node)
        self._m.d.comb += signal.eq(value)
        return signal

    def _operator(self, op: Op, stage: int, args: list[Value]) -> None:
        pipe, latency = self._pipe, self._cluster.latency.get(op, 0)
        if isinstance(op.attr, LibraryFunction):
            pipe.define(op, stage + latency, self._call(op.attr, stage, args[0]))
        elif op.code is Opcode.TABLE and latency:
            pipe.define(op, stage + latency, self._rom(op, args[0]))
        elif op.code is Opcode.TABLE:
            result = self._shared.signal(op)
            look_up(self._m, op, args[0], result)
            pipe.define(op, stage, result)
        elif is_wiring(op) and not op.name and (depth := self._wiring_depth(op)) < _DEEPEST_WIRING:
            self._wiring[op] = depth
            pipe.define(op, stage, expression(op, args))
        else:
            pipe.define(op, stage, self._named(op, expression(op, args)))

    def _call(self, function: LibraryFunction, stage: int, operands: Value) -> Value:
        """A module that is late holds up older tokens too, which is safe since it needs none."""
        m, pipe, last = self._m, self._pipe, stage + call_cycles(function)
        call = LibraryCall(function)
        m.submodules[self._shared.name(function.name)] = call
        m.d.comb += [call.i.valid.eq(pipe.moves(stage)), call.i.payload.eq(operands)]
        m.d.comb += call.o.ready.eq(pipe.moves(last))
        if function.may_stall:
            self.room.append(("queue", call.o.valid | ~pipe.valid[last]))
        return call.o.payload

    def _wiring_depth(self, op: Op) -> int:
        return 1 + sum(self._wiring.get(arg, 0) for arg in op.args)

    def _rom(self, table: Op, index: Value) -> Value:
        assert isinstance(table.attr, tuple)
        bits = min(len(index), (len(table.attr) - 1).bit_length())
        entries = table.attr[: 1 << bits]
        rom = memory.Memory(shape=table.width, depth=1 << bits, init=entries)
        self._m.submodules[self._shared.name(f"{table.name}_rom")] = rom
        port = rom.read_port()
        self._m.d.comb += [port.addr.eq(index), port.en.eq(self._pipe.go)]
        if bits == len(index):
            return port.data
        beyond = self._pipe.register(Signal(reset_less=True), index[bits:].any())
        return self._named(table, Mux(beyond, 0, port.data))

    def _ram(self, access: Load | Store, stage: int, args: list[Value]) -> None:
        pipe, ram = self._pipe, self._shared.rams[access.memory]
        present, moves = pipe.valid[stage], pipe.moves(stage)
        cached = self._shared.caches.get(access.memory)
        blocked = [cached.cache.blocked] if cached else []
        if isinstance(access, Store) and access in self._cluster.sequenced:
            turns, taken = self._turns.setdefault(access.memory, []), ram.taken_from(access)
            is_free = ~Cat(*turns, *blocked, *([] if taken is None else [taken])).any()
            due, goes = pipe.once(stage, self._unless_missed(args[0]), is_free, access.memory.name)
            self.room.append((access, ~due | goes))
            turns.append(due)
            ram.write(access, goes, goes, args[1], args[2])
            return
        if isinstance(access, Store):
            pred, index, data, _ = args
            ram.write(access, present, moves & pred, index, data)
            if (taken := ram.taken_from(access)) is not None:
                self.room.append((access, ~(present & pred & taken)))
            for each in blocked:
                self.needs(stage, ~each, 2, access)
            return
        is_passing = self._cluster.ii == 1 and not pipe.single
        word = ram.read(access, present, moves, args[1], pipe.go if is_passing else None)
        if access not in self._cluster.bypasses and not cached:
            pipe.define(access, stage + 1, word)
            return
        fresh = self._shared.signal(access, "_fresh", reset_less=True)
        self._snoops.append((access, word, fresh, args[1]))
        pipe.define(access, stage + self._cluster.latency[access], fresh)

    def _unless_missed(self, pred: Value) -> Value:
        """For a write that goes even while its cluster stands still. It may need the missing word,
        or overwrite it."""
        loads = (x for x in self._cluster.nodes if isinstance(x, Load) and is_cached(x))
        missed = [self._shared.caches[each.memory].misses[each].missed for each in loads]
        return pred & ~Cat(missed).any() if missed else pred

    def _finish_load(self, load: Load, word: Value, fresh: Signal, index: Value) -> None:
        """Puts in the load's register the word that was read, or a newer one."""
        is_bypassed, stored, pipe = Const(0), word, self._pipe
        if load in self._cluster.bypasses:
            (was_hit, was_stored), (hit, data) = self._bypass(load, fresh, index)
            is_bypassed, stored = hit | was_hit, Mux(hit, data, was_stored)
        if load in self._cluster.late_bypasses:  # by then `was_stored` has taken `data`
            older = Signal.like(fresh, name_suffix="_older")
            is_stale = pipe.register(Signal(name=f"{fresh.name}_stale", reset_less=True), hit)
            pipe.register(older, Mux(was_hit, was_stored, word))
            self._m.d.comb += fresh.eq(Mux(is_stale, was_stored, older))
            return
        if load.memory not in self._shared.caches:
            pipe.register(fresh, Mux(is_bypassed, stored, word))
            return
        m, cache = self._m, self._shared.caches[load.memory].cache
        answered = self._catch_miss(load, fresh.name, is_bypassed)
        # Synthesis does not know how late the RAM's word comes, and would not choose it last.
        other = Signal(len(fresh), name=f"{fresh.name}_other", attrs={"keep": 1})
        is_other = Signal(name=f"{fresh.name}_is_other", attrs={"keep": 1})
        is_stored = ~answered if load in self._cluster.bypasses else 0
        m.d.comb += other.eq(Mux(is_stored, stored, cache.answer))
        m.d.comb += is_other.eq(answered | is_bypassed)
        with m.If(self._pipe.go | answered):
            m.d.sync += fresh.eq(Mux(is_other, other, word))

    def _bypass(self, load: Load, fresh: Signal, index: Value) -> list[tuple[Value, Value]]:
        """For each of the load's two stages: whether older tokens store to the word, and what."""
        pipe, stage = self._pipe, self._cluster.stage[load]

        def stored_to(place: Value) -> tuple[Value, Value]:
            hits = []
            for store in self._cluster.bypasses[load]:
                at = self._cluster.stage[store]
                pred, target, data = (pipe.value(arg, at) for arg in store.args[:3])
                hits.append((pipe.valid[at] & pred & (target == place), data))
            return Cat(hit for hit, _ in hits).any(), pick(hits)

        hit, data = stored_to(index)
        was_hit = pipe.register(Signal(name=f"{fresh.name}_hit", reset_less=True), hit)
        was_stored = pipe.register(Signal.like(fresh, name_suffix="_stored"), data)
        return [(was_hit, was_stored), stored_to(pipe.value(load.offset, stage + 1))]

    def _catch_miss(self, load: Load, name: str, is_bypassed: Value) -> Value:
        """The cluster stands still until the cache has the word. Gives the bit that says so."""
        m, pipe, stage = self._m, self._pipe, self._cluster.stage[load]
        ports = self._shared.caches[load.memory]
        miss, (pred, word) = ports.misses[load], (pipe.value(x, stage + 1) for x in load.args)
        found = ports.differences(load, word)
        differences = Signal(len(found), name=f"{name}_differences", reset_less=True)
        is_wanted = Signal(name=f"{name}_wanted")
        pipe.register(is_wanted, pipe.valid[stage + 1] & pred & ~is_bypassed)
        m.d.comb += miss.missed.eq(is_wanted & pipe.register(differences, found).any())
        m.d.comb += miss.word.eq(pipe.value(load.offset, stage + HIT_CYCLES))
        with m.If(miss.answered):
            m.d.sync += is_wanted.eq(0)
        self.room.append((load, ~miss.missed))
        return miss.answered

    def _is_clear(self, interlock: Interlock) -> Value:
        pipe, store = self._pipe, interlock.store
        matches = [
            pipe.valid[k]
            & (pipe.value(store.pred, k) if interlock.predicated else 1)
            & (pipe.value(store.offset, k) == pipe.value(interlock.load.offset, 0))
            for k in interlock.stages
        ]
        is_wanted = pipe.value(interlock.load.pred, 0) if interlock.conditional else 1
        return ~(Cat(matches).any() & is_wanted)

    def _request(self, access: Access, stage: int, args: list[Value]) -> None:
        m, pipe, unit = self._m, self._pipe, self._shared.units[access]
        request = unit.request
        fields: dict[str, Any] = {"address": args[1]}
        if isinstance(access, Store):
            fields |= {"data": args[2], "mask": args[3] & args[0].replicate(len(args[3]))}
        else:
            fields["enable"] = args[0]
        if isinstance(access, Atomic):
            fields |= zip(("operand", "compare"), args[2:], strict=False)
        m.d.comb += [request.payload[name].eq(value) for name, value in fields.items()]
        m.d.comb += request.valid.eq(pipe.moves(stage))
        self.needs(stage, request.ready, self._shared.unit_plans[access].entrance_depth, access)
        if isinstance(access, Load) and access in self._shared.watches:
            for fields, watch in zip(unit.stores, self._shared.watches[access], strict=True):
                m.d.comb += fields["enable"].eq(pipe.value(watch.pred, stage))
                m.d.comb += fields["address"].eq(pipe.value(watch.store.offset, stage))

    def _probe(self, effect: Effect, stage: int, args: list[Value]) -> None:
        signals = [Signal(len(arg), name=self._shared.name("probe")) for arg in args]
        values = [self._pipe.moves(stage) & args[0], *args[1:]]
        self._m.d.comb += [signal.eq(value) for signal, value in zip(signals, values, strict=True)]
        probes = self._shared.core.probes
        if isinstance(effect, Check):
            probes.checks.append((effect, signals[0], signals[1]))
        elif isinstance(effect, Print):
            probes.prints.append((effect, signals[0], signals[1:]))
