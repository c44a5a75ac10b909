"""Race-free NDRange kernels with barriers, atomics, SIMD lanes and compute units.

A phase ends in a barrier. Within one, each shared array has one use: every item has an element to
itself, or all only read it, or all update it with one commutative atomic.
"""

from __future__ import annotations

from math import prod

import numpy as np

import clhls
from tests.harness import Call
from tools.fuzz.pieces import Piece, fixed, sequence, statement
from tools.fuzz.statements import Case, Signature, Statements, Weights
from tools.fuzz.typesystem import INT, SHORT, UCHAR, UINT, Array, Variable, random_array

_ATOMICS = ["add", "sub", "and", "or", "xor", "min", "max"]
_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
_SLOTS = 32


class NDRange(Statements):
    scalars = (UINT, UINT, UINT, INT, INT, SHORT, UCHAR)
    vector_chance = 0.03
    exotic_chance = 0.05
    most_loops = 2

    def case(self) -> Case:
        rng = self.rng
        dimensions, lanes = rng.choice([1, 1, 1, 2, 2, 3]), rng.choice([1, 1, 1, 2, 2, 4])
        # PoCL 3.1 miscompiles barriers in a group that is one item wide and several high.
        width = max(lanes * rng.randint(1, 8 // lanes // dimensions or 1), min(dimensions, 2))
        local = [width, *rng.choices([1, 2, 3], k=dimensions - 1)]
        groups = [rng.randint(1, 5 // dimensions + 1) for _ in range(dimensions)]
        sizes = {
            "global_size": tuple(n * g for n, g in zip(local, groups, strict=True)),
            "local_size": tuple(local),
            "global_offset": tuple(rng.choice([0, 0, 0, 3, 8]) for _ in local),
        }
        self._items = prod(local)
        self._shared: list[Variable] = []
        self._atomics: list[tuple[str, int, str]] = []
        signature = self._signature(prod(groups))
        body = [self._ids(dimensions), *(self.declaration() for _ in range(3))]
        private = self.variables[-3:]
        if self.chance(0.7):
            body += [self._share(signature) for _ in range(rng.randint(1, 2))]
            body.append(fixed(f"{_BARRIER}\n" * bool(self._shared)))
            while self.budget > 0:
                body.append(self._uniform(2))
        else:
            with self.scope(jumps=("return",) * self.chance(0.3)):
                body.append(self.blocks())
        body += [statement(f"scratch[item] ^= {each.name}[lid];") for each in self._shared]
        body.append(self.outputs(private, lambda _, k: f"out[{k} * {self._total} + item]"))
        header = fixed(f"@__kernel void k{self.tag}({signature})", self._attributes(local, lanes))
        call = Call(f"k{self.tag}", *signature.arguments, **sizes)
        return Case(self.program(header, *body), [call])

    def weights(self) -> Weights:
        return {**super().weights(), self._atomic: 2, self.switch: 0.2, self.labelled: 0.1}

    def _signature(self, groups: int) -> Signature:
        signature, self._total = Signature(), groups * self._items
        restrict = "restrict " * self.chance(0.7)
        for name, length in ("in", self._total + 3), ("scratch", self._total), ("counts", 4):
            data = random_array(self.rng, UINT, length)
            signature.add(f"__global {'const ' * (name == 'in')}uint *{restrict}{name}", data)
        signature.add(f"__global uint *{restrict}out", np.full(_SLOTS * self._total, 77, np.uint32))
        signature.add("int n", np.int32(self.rng.randint(0, 3)))
        self.variables.append(Variable("in", Array(UINT, self._total + 3), False, "__global"))
        self.variables.append(Variable("in[item]", UINT, False, "__global", False))
        self._atomics.append(("counts", 4, self.rng.choice(_ATOMICS)))
        return signature

    def _ids(self, dimensions: int) -> Piece:
        """Numbers the items within their group, the groups, and all the items."""
        lid, group = "get_local_id(0)", "get_group_id(0)"
        item = "get_global_id(0) - get_global_offset(0)"
        if dimensions > 1:
            lid += " + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2))"
            group += (
                " + get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2))"
            )
            item = f"group * {self._items} + lid"
        calls = [f"(int)get_{what}({d})" for what in ("global_id", "local_id") for d in (0, 1)]
        names = ["group", "n", *calls, "(int)get_global_size(0)"]
        self.variables += [Variable(name, INT, False, addressable=False) for name in names]
        for name, bound in ("lid", self._items - 1), ("item", self._total - 1):
            self.variables.append(Variable(name, INT, False, addressable=False, bound=bound))
        return fixed(f"int lid = {lid};\nint group = {group};\nint item = {item};\n")

    def _attributes(self, local: list[int], lanes: int) -> Piece:
        def attribute(text: str, wanted: bool) -> Piece:
            return statement(f"__attribute__(({text}))" * wanted)

        required = lanes > 1 or self.chance(0.4)
        padded = ", ".join(map(str, [*local, 1, 1][:3]))
        return sequence(
            [
                attribute(f"reqd_work_group_size({padded})", required),
                attribute("max_work_group_size(32)", not required and self.chance(0.7)),
                attribute(f"num_simd_work_items({lanes})", lanes > 1),
                attribute(f"num_compute_units({self.rng.randint(2, 3)})", self.chance(0.25)),
            ]
        )

    def _share(self, signature: Signature) -> Piece:
        """An array with an element for each item of the group."""
        name, kind = self.name("s"), self.rng.choice([UINT, UINT, UCHAR])
        array, space = Array(kind, self._items), "__local"
        if kind == UINT and all(v.space == space for v in self._shared) and self.chance(0.2):
            space, text = "__global", f"__global uint *{name} = tiles + group * {self._items};\n"
            signature.add("__global uint *restrict tiles", np.zeros(self._total, np.uint32))
        elif self.chance(0.2):
            parameter = f"__local __attribute__((local_mem_size(128))) {kind} *{name}"
            signature.add(parameter, clhls.Local(self._items * kind.bits // 8))
            text = ""
        else:
            text = f"__local {kind} {name}[{self._items}];\n"
        self._shared.append(Variable(name, array, space=space))
        return fixed(f"{text}{name}[lid] = @;\n", self.expression(kind, 1))

    def _uniform(self, depth: int) -> Piece:
        """Phases, under control flow that is the same for a whole group."""
        if depth == 0 or self.chance(0.55):
            return self._phase()
        bound = self.rng.choice(["n", "2", "(group & 3)", "(in[group] & 1)"])
        if self.chance(0.3):
            return statement(f"if ({bound} & 1) {{\n@}}", self._uniform(depth - 1), heirs=(0,))
        i = self.name("u")
        with self.scope(Variable(i, INT, False, addressable=False, bound=2)):
            body = sequence(self._uniform(depth - 1) for _ in range(self.rng.randint(1, 2)))
        return statement(f"for (int {i} = 0; {i} < {bound}; {i}++) {{\n@}}", body)

    def _phase(self) -> Piece:
        views, atomics = [], list(self._atomics)
        for shared in self._shared:
            assert isinstance(shared.type, Array)
            mine = self.rng.choice(
                ["lid", f"{self._items - 1} - lid", f"(lid + 1) % {self._items}"]
            )
            if shared.type.element == UINT and self.chance(0.15):
                self._atomics.append((shared.name, self._items, self.rng.choice(_ATOMICS)))
            elif self.chance(0.5):
                views += [Variable(shared.name, shared.type, False, shared.space)] * 3
            else:
                own = f"{shared.name}[{mine}]"
                views += [Variable(own, shared.type.element, True, shared.space, False)] * 3
        with self.scope(*views):
            body = self.block()
        self._atomics = atomics
        return statement(f"{{\n@}}\n{_BARRIER}", body)

    def _atomic(self) -> Piece:
        name, length, operation = self.rng.choice(self._atomics)
        if operation == "add" and self.chance(0.3):
            return statement(f"atomic_inc(&{name}[@]);", self.index(length))
        parts = self.index(length), self.expression(UINT, 1)
        return statement(f"atomic_{operation}(&{name}[@], @);", *parts)
