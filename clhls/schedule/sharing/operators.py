"""Shares operators among the bodies of a kernel that are never active together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable
from dataclasses import dataclass

from clhls.arith.operators import composites
from clhls.ir.nodes import Loop, Node, Op, walk
from clhls.ir.opcodes import Opcode
from clhls.oplib.signature import Signature, kind_of, signature_of
from clhls.plan.decisions import Decisions
from clhls.plan.design import Body, Circuit, SharedOperator
from clhls.schedule.exclusion import Path, clusters_of, never_together


@dataclass(frozen=True)
class Common:
    """One design of circuit for all the operations of a kind, in whichever body they are."""

    signature: Signature
    sites: int


def common_kinds(
    body: list[Node], built: Container[Node], decisions: Decisions
) -> dict[Hashable, Common]:
    """The kinds of operation that several bodies have, if the decisions share them."""
    if not decisions.share_operators:
        return {}
    loops = (node for node in walk(body) if isinstance(node, Loop) and node.hints.ii is None)
    groups: dict[Hashable, dict[Op, int]] = defaultdict(dict)
    for number, nodes in enumerate([body, *(loop.body for loop in loops)]):
        ops = [node for node in nodes if isinstance(node, Op) and node in built]
        products = [op for op in ops if op.code is Opcode.PRODUCT and decisions.dsps_are_scarce]
        for op in [*composites(ops), *products]:
            groups[kind_of(op)][op] = number
    return {
        kind: Common(signature_of([*ops]), len(ops))
        for kind, ops in groups.items()
        if len(set(ops.values())) > 1
    }


def plan_operators(body: Body, *, across_bodies: bool) -> list[SharedOperator]:
    """Each cluster's copy of a circuit joins the first whose users are all idle when it runs."""
    claims = [operator for each in body.walk() for operator in each.operators]
    if not across_bodies:
        return claims
    paths = {op: path for path, cluster in clusters_of(body) for op in cluster.bound}
    copies: dict[Circuit, list[tuple[SharedOperator, set[Path]]]] = defaultdict(list)
    for claim in claims:
        own, known = {paths[op] for op in claim.sites}, copies[claim.circuit]
        for operator, users in known:
            if all(never_together(a, b) for a in own for b in users):
                operator.sites.extend(claim.sites)
                users |= own
                break
        else:
            known.append((claim, own))
    return [operator for known in copies.values() for operator, _ in known]
