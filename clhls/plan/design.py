"""The Plan: everything about the hardware. The emitter and the report both read it.

A *token* is one iteration of a loop, or for a kernel's outermost body, one launch. A body is a
chain of clusters. Each is a statically scheduled pipeline under one clock enable, and ends by
starting its *variable-latency operations*: the global loads, atomics and inner loops. The
next cluster takes a token when all of them have answered. Tokens never overtake.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from clhls.diagnostics import Span
from clhls.ir.kernel import Kernel
from clhls.ir.nodes import (
    Access,
    Carried,
    Const,
    Effect,
    Input,
    Load,
    Loop,
    Node,
    Op,
    Result,
    Store,
)
from clhls.ir.objects import Channel, Memory, Storage
from clhls.ir.opcodes import Opcode
from clhls.plan.decisions import Slowing
from clhls.plan.queues import QueuePlan
from clhls.plan.timing import Timing
from clhls.plan.units import AtomicPlan, CachePlan, LoadPlan, StorePlan
from clhls.target import Resources, Target

_DUAL_PORT_WORDS = 1024
"""A block RAM that writes through both ports lacks its widest and shallowest shape."""


@dataclass(eq=False, repr=False, kw_only=True)
class Feedback(Node):
    """The FIFO of a carried value; as a node, the write of args[0] into it.

    Each slot is carried into the one after it, so slot k holds what was written k + 1 iterations
    ago. Most have one slot.
    """

    slots: list[Carried]
    restart: Literal["start", "last", "first", "never"] = "never"
    """How the initial values get in: loaded when the loop starts; reloaded by its last iteration,
    which takes constants; or chosen in place of the slot by its first iteration."""
    presets: bool = False
    """Its slots power up with their initial values, where those are constants. In most families a
    flip-flop can be set or cleared for nothing only to the value that it powers up with."""
    distance: int = 1
    """The fewest tokens from an iteration to the next of the same invocation."""

    def power_up(self, slot: Carried) -> int:
        return slot.init.value if self.presets and isinstance(slot.init, Const) else 0


@dataclass(eq=False, repr=False, kw_only=True)
class Trailing(Feedback):
    """The FIFO of a carried value that a ring's tokens do not wait for, such as a sum of loads.

    It has one slot. Every token pushes unless args[1] marks it as the last, and pops unless it is
    the `first`. A token waits at the cluster's entry until its value is sure to come in time.
    """

    first: Node


@dataclass(eq=False, repr=False, kw_only=True)
class BackEdge(Node):
    """Where a ring sends its args back to the head, if that is before the end of the body."""


@dataclass
class Link:
    """A queue of tokens, and the values that they take along."""

    values: list[Node]
    queue: QueuePlan
    sim_only: list[Node] = field(default_factory=list)
    """Values that only a simulator's checks want. They are no part of the real queue."""


@dataclass(frozen=True)
class Bottleneck:
    """What sets an initiation interval."""

    kind: Literal["recurrence", "memory", "port", "channel", "exit", "pragma"] | Slowing
    variable: str
    span: Span
    operations: tuple[Node, ...] = ()
    """Those on the cycle, in order."""
    ports: int = 1


@dataclass(frozen=True)
class Order:
    """Token n + distance enters cluster `sink` only when token n has passed `source`.

    `source` is a store, which is passed when it is acknowledged, or a place in the body: 2k is
    the entry of cluster k, and 2k + 1 its exit.
    """

    sink: int
    source: int | Store
    distance: int
    reason: Bottleneck
    aliased: bool = False
    """It holds only in a launch whose buffers overlap."""

    def covers(self, first: int, last: int) -> bool:
        """Whether it always limits the tokens between two places to `distance`."""
        if self.aliased or isinstance(self.source, Store):
            return False
        return 2 * self.sink <= first and last <= self.source


@dataclass(frozen=True)
class Interlock:
    """A token waits to enter while one in `stages` is yet to store to the word that it loads."""

    load: Load
    store: Store
    stages: range
    predicated: bool
    """Whether the store's predicate is known on entry."""
    conditional: bool
    """The same of the load's."""


@dataclass(frozen=True)
class Watch:
    """A store whose address is known as early as that of the load before it."""

    store: Store
    pred: Node
    """The store's own if that is known by then too, or else TRUE."""


@dataclass(frozen=True)
class Port:
    """Where a circuit takes one operand of each operation, cut or extended to the input's width."""

    position: int
    input: Input
    signed: bool


@dataclass(frozen=True, eq=False)
class Circuit:
    """An operator that is scheduled on its own, so that several operations can share it."""

    name: str
    """Such as "float_add"."""
    ports: tuple[Port, ...]
    results: Mapping[Opcode, Node]
    """What each kind of operation takes from the last stage. A divider serves two kinds."""
    cluster: Cluster
    steps: Mapping[Loop, Cluster]
    """If it is iterative: one step of each of its loops."""
    multiplexed: bool
    timing: Timing
    """Of each operation, the multiplexers included."""
    area: Resources
    """Without the multiplexers."""

    @property
    def single(self) -> bool:
        """Whether it works on one operation at a time."""
        return bool(self.steps) and self.cluster.ii == 1

    @property
    def interval_cycles(self) -> int:
        """From one operation to the next."""
        return self.timing.latency if self.single else self.cluster.ii


@dataclass(frozen=True)
class Binding:
    """Which copy of a circuit does an operation."""

    circuit: Circuit
    copy: int


@dataclass(frozen=True, eq=False)
class SharedOperator:
    """One copy of a circuit, and the operations that it does: only one, perhaps, if it iterates."""

    circuit: Circuit
    sites: list[Op]


@dataclass(eq=False)
class Cluster:
    nodes: list[Node]
    """Operands before their users."""
    stage: dict[Node, int]
    latency: dict[Node, int]
    """Of the nodes whose value comes in a later stage than their operands."""
    ready_ps: dict[Node, int]
    """How long after the clock each value comes."""
    lifetimes: dict[Node, int]
    """For each value that is made or used here, the stages that it must be kept for."""
    stages: int
    ii: int
    bottleneck: Bottleneck | None = None
    delays: dict[tuple[Node, int], int] = field(default_factory=dict)
    """For a value and its age in stages: the stages before that which it spends in a RAM."""
    spare_cycles: int = 0
    """What was added to `ii` for sharing operators. Tokens come no faster than that anyway."""
    bound: dict[Op, Binding] = field(default_factory=dict)
    """The operations that have no hardware of their own."""
    stall_free: bool = False
    """It has no clock enable, which in a large cluster could not reach every register in time. A
    token enters only when the queue at its end is sure to have room for it."""
    spacings: list[int] = field(default_factory=list)
    """A token may not enter while another is in one of these stages."""
    read_ports: dict[Load, int] = field(default_factory=dict)
    """Which of its memory's ports in this cluster each on-chip load uses."""
    second_writes: list[Store] = field(default_factory=list)
    """The stores that use a block RAM's other port. Each wins over one to its word in its cycle."""
    bypasses: dict[Load, list[Store]] = field(default_factory=dict)
    """The stores whose data reaches a load while it is under way."""
    late_bypasses: list[Load] = field(default_factory=list)
    """The loads that choose the newest store's data after their register, in their user's LUTs."""
    interlocks: list[Interlock] = field(default_factory=list)
    sequenced: list[Store] = field(default_factory=list)
    """Stores in the last stage that take a cycle each at their port, but only if enabled."""
    drains: dict[Store, bool] = field(default_factory=dict)
    """Store units that must be idle before a token enters; True if only when buffers overlap."""
    variable_latency: list[Node] = field(default_factory=list)
    """The global loads, atomics and inner loops that start in the last stage."""
    link: Link | None = None
    """To the next cluster, beside the variable-latency operations."""
    sim_only: list[Node] = field(default_factory=list)
    """The nodes that only a simulator's checks want. They take no time and no area."""

    @property
    def register_bits(self) -> int:
        own = sum(value.width * self.registers(n) for value, n in self.lifetimes.items())
        return own + sum(binding.circuit.area.ffs for binding in set(self.bound.values()))

    def registers(self, stages: int) -> int:
        """How many keep a value for so many stages. Each has it until the next token comes."""
        return -(-stages // self.ii)

    def ways_to(self, value: Node, age: int, built: Container[int]) -> list[tuple[int, int]]:
        """The registers and RAMs that are yet to be built for a value to be had at that age.

        Each is the age that it gives and the stages that it takes, the youngest first.
        """
        ways = []
        while age not in built:
            ways.append((age, self.delays.get((value, age), 1)))
            age -= ways[-1][1]
        return ways[::-1]

    def pushes(self) -> dict[Node, tuple[int, Carried]]:
        """For each value that goes into a feedback FIFO: in which stage, and into which slot.

        The slot keeps the value until the next token passes, and so serves as a pipeline register.
        That is not so if an invocation's last token reloads the slot, or if it may not push at all.
        """
        fifos = (x for x in self.nodes if type(x) is Feedback and x.restart != "last")
        return {slot.next: (self.stage[fifo], slot) for fifo in fifos for slot in fifo.slots}

    def age_after(self, stages: int) -> int | None:
        """Which of a value's registers, if any, is loaded so many stages after it is made."""
        return None if stages % self.ii else stages // self.ii + 1

    def lag(self, feedback: Feedback) -> int:
        """The stages from the read of a FIFO's first slot to its write."""
        return self.stage[feedback] - self.stage[feedback.slots[0]]

    def early_reads(self, feedback: Feedback) -> dict[int, int]:
        """The slots that are read while older tokens have yet to write, and how many can be."""
        ahead = {
            k: (self.stage[feedback] - self.stage[slot]) // self.ii
            for k, slot in enumerate(feedback.slots)
            if slot in self.stage
        }
        return {k: tokens for k, tokens in ahead.items() if tokens}


@dataclass(eq=False)
class Body:
    single: bool
    """There is never more than one token in it. So a value needs one register, and no queue."""
    clusters: list[Cluster]
    orders: list[Order]
    units: dict[Access, LoadPlan | StorePlan | AtomicPlan] = field(default_factory=dict)
    watches: dict[Load, list[Watch]] = field(default_factory=dict)
    """For each load that has a scoreboard, the stores that it may have to wait for."""
    loops: dict[Loop, LoopPlan] = field(default_factory=dict)
    ii: int = 1
    """Cycles between tokens, if inner loops and memory keep up."""
    bottleneck: Bottleneck | None = None
    scheduled_ii: int = 1
    """What its clusters allow, whatever its tokens must wait for."""

    @property
    def capacity(self) -> int:
        """Roughly how many tokens it holds."""
        if self.single:
            return 1
        queued = sum(cluster.link.queue.depth for cluster in self.clusters if cluster.link)
        return queued + sum(-(-cluster.stages // cluster.ii) for cluster in self.clusters)

    @property
    def operators(self) -> list[SharedOperator]:
        """Each serves one cluster or, in a single body, all of them."""
        sites: dict[tuple[Cluster | None, Binding], list[Op]] = {}
        for cluster in self.clusters:
            for op, binding in cluster.bound.items():
                if op not in cluster.sim_only:
                    sites.setdefault((None if self.single else cluster, binding), []).append(op)
        return [SharedOperator(binding.circuit, ops) for (_, binding), ops in sites.items()]

    def index(self, node: Node) -> int:
        """Of the cluster that has the node."""
        return next(k for k, cluster in enumerate(self.clusters) if node in cluster.stage)

    def store_unit(self, store: Store) -> StorePlan:
        """Of a global store in this body or in one inside it."""
        unit = next(body.units[store] for body in self.walk() if store in body.units)
        assert isinstance(unit, StorePlan)
        return unit

    def walk(self) -> Iterator[Body]:
        yield self
        for loop in self.loops.values():
            yield from loop.body.walk()

    def all_loops(self) -> list[LoopPlan]:
        return [plan for body in self.walk() for plan in body.loops.values()]

    def loops_by_label(self) -> dict[int, LoopPlan]:
        return {plan.loop.hints.label: plan for plan in self.all_loops()}


@dataclass(eq=False)
class LoopPlan:
    loop: Loop
    carried: list[Carried]
    results: list[Result]
    """Those of the loop's that are used."""
    controller: Literal["stream", "ring"]
    """A stream starts an iteration every II cycles. In a ring, an iteration starts when the one
    before has come back to the head, and several invocations are interleaved."""
    exclusive: bool
    """An invocation ends before the next starts, so what it is given is invariant."""
    body: Body
    request: Link
    response: Link
    last: Node
    """The bit that marks an invocation's last token."""
    ii: int
    """Cycles from one iteration to the next, if inner loops and memory keep up."""
    is_never_skipped: bool
    entered: Node | None = None
    """0 if an invocation is skipped. An exclusive loop then answers at once."""
    runs_on: bool = False
    """Speculated tokens may pass after the last iteration."""
    stop: Node | None = None
    """In a stream that speculates: the bit of the iteration that finds the loop to be over."""
    head: Link | None = None
    back_edge: Link | None = None
    """For a ring of more than one: into the body, and back from it. `back_edge` has a slot for
    each invocation."""
    turn: BackEdge | None = None
    """Where `back_edge` starts, if not at the end of the body."""
    trailing: dict[Trailing, QueuePlan] = field(default_factory=dict)
    tag: Node | None = None
    """Numbers the invocations, if they may end out of order. `response` is then a reorder buffer,
    and its depth is the most that can have started since the oldest did."""
    sim_only: list[Node] = field(default_factory=list)
    """The carried values and results that only a simulator's checks want."""
    trips: int | None = None
    bottleneck: Bottleneck | None = None
    """What the interleaving of a ring hides, or else the body's."""

    @property
    def interleaving(self) -> int:
        return self.back_edge.queue.depth if self.back_edge else 1

    def spacing(self, cluster: Cluster) -> int:
        """The fewest cycles between the entries of two iterations of an invocation, if any."""
        here = (each for each in cluster.nodes if isinstance(each, Trailing))
        return max((cluster.lag(x) + self.trailing[x].latency_cycles for x in here), default=0)


@dataclass(eq=False)
class Ram:
    """One bank of an on-chip variable."""

    memory: Memory
    storage: Storage
    copies: int
    readers: list[list[Load]] = field(default_factory=list)
    """The loads that share each read port. Each port is a replica."""
    writers: list[list[Store]] = field(default_factory=list)
    """The stores of each cluster that writes, the first having priority at the write port."""
    arbitrated: bool = False
    second_writes: list[Store] = field(default_factory=list)
    """Those of the stores that write through the read port, which is idle then."""
    cache: CachePlan | None = None
    """If the variable is a buffer, of which the RAM holds a part."""

    @property
    def stores(self) -> list[Store]:
        return [store for stores in self.writers for store in stores]

    @property
    def width(self) -> int:
        return 8 * self.memory.element_bytes

    @property
    def depth(self) -> int:
        if self.cache:
            return self.cache.shape.words
        assert self.memory.size_bytes is not None
        words = self.copies * self.memory.size_bytes // self.memory.element_bytes
        return max(words, _DUAL_PORT_WORDS) if self.second_writes else words


@dataclass(eq=False)
class KernelPlan:
    kernel: Kernel
    """As the passes left it. The nodes below are those of a copy with its control lowered."""
    body: Body
    inputs: list[Input]
    rams: list[list[Ram]]
    """Each RAM's banks. Those that are always addressed alike lie side by side in a wide word."""
    operators: list[SharedOperator]
    """The copies of circuits that are built. One may serve the `operators` of several bodies."""
    invalidators: dict[Load, dict[Effect, bool]]
    """What makes a load unit's lines stale; True if only when buffers overlap."""

    @property
    def compute_units(self) -> int:
        """How often it is built. The copies of an autorun kernel have plans of their own."""
        return 1 if self.kernel.kind == "autorun" else self.kernel.attributes.compute_units


@dataclass(frozen=True)
class Shrunk:
    """What it cost to make a design fit."""

    slowdown: float
    """Its time for a launch of a likely size, over the fastest design's."""
    scarce: str
    """The kind of resource that the fastest design had most too much of."""
    fastest_area: Resources


@dataclass(eq=False)
class Plan:
    name: str
    target: Target
    kernels: list[KernelPlan]
    channels: dict[Channel, QueuePlan]
    shrunk: Shrunk | None = None
