"""Deciding from the roots down which nodes are computed together, then making them from below.

A batch asks for its inputs lane by lane. Requests that share nodes are served by one batch, so a
node is in one batch at most, and the work is in proportion to the graph.
"""

import collections
import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np

from gpukern._trace._graph import Node, Op
from gpukern._trace._loops import _folds, _pieces, _rules
from gpukern._trace._loops._forms import Forms
from gpukern._trace._loops._lanes import Lanes

MAX_SEARCH = 32  # places in an expression at which to look for the site that it belongs to


@dataclasses.dataclass(eq=False)
class Batch:
    """Nodes of one form."""

    nodes: list[Node]
    make: Callable[[Sequence[Lanes]], Lanes]
    inputs: list["Request"]
    result: Lanes | None = None

    @functools.cached_property
    def lanes(self) -> dict[Node, int]:
        return {node: lane for lane, node in enumerate(self.nodes)}


@dataclasses.dataclass(eq=False)
class Request:
    """Nodes of one form, which may repeat. If they are all one node, it has no batch."""

    nodes: list[Node]
    batch: Batch | None = None


def _overlapping(requests: list[Request]) -> list[list[Request]]:
    leaders = list(range(len(requests)))

    def leader(k: int) -> int:
        while leaders[k] != k:
            leaders[k] = leaders[leaders[k]]
            k = leaders[k]
        return k

    first_to_ask: dict[Node, int] = {}
    for k, request in enumerate(requests):
        for other in {first_to_ask.setdefault(node, k) for node in request.nodes}:
            leaders[leader(other)] = leader(k)
    sets = collections.defaultdict(list)
    for k, request in enumerate(requests):
        sets[leader(k)].append(request)
    return list(sets.values())


class _Batcher:
    def __init__(self, forms: Forms) -> None:
        self.forms, self.chains = forms
        # These three are by form.
        self.requests: dict[int, list[Request]] = collections.defaultdict(list)
        self.alone: dict[int, dict[Node, None]] = collections.defaultdict(dict)
        self.batches: dict[int, list[Batch]] = collections.defaultdict(list)
        self.made: dict[Node, Node] = {}  # of those that are needed alone

    def ask(self, nodes: list[Node]) -> Request:
        request, first = Request(nodes), nodes[0]
        if nodes[-1] is first and nodes.count(first) == len(nodes):
            self.alone[self.forms[first]][first] = None
        else:
            self.requests[self.forms[first]].append(request)
        return request

    def plan(self, nodes: list[Node]) -> Batch:
        first = nodes[0]
        make: Callable[[Sequence[Lanes]], Lanes]
        if first in self.chains:
            parts = _folds.parts_of([self.chains[node] for node in nodes], self.forms)
            make = functools.partial(_folds.folded, self.chains[first].kind, parts)
            inputs = [part.terms for part in parts]
        elif first.op is Op.ASSEMBLE:
            layers = _pieces.groups(first, self.forms)
            make = functools.partial(_pieces.assembled, first, layers, len(nodes))
            groups = [group.numbers for layer in layers for group in layer]
            inputs = [[node.inputs[k] for node in nodes for k in group] for group in groups]
        else:
            make = functools.partial(_rules.batched, nodes)
            inputs = [[node.inputs[k] for node in nodes] for k in range(len(first.inputs))]
        batch = Batch(nodes, make, [self.ask(lanes) for lanes in inputs])
        self.batches[self.forms[first]].append(batch)
        return batch

    def by_site(self, nodes: list[Node]) -> list[Node]:
        """In the order of some read that differs in all of them, so that reads stay regular."""
        pending = [nodes]
        for _ in range(MAX_SEARCH):
            if not pending:
                break
            lanes = pending.pop()
            first = lanes[0]
            if first.op is Op.VIEW:
                sites = dict(zip([x.detail.offset for x in lanes], nodes, strict=True))
                if len(sites) == len(nodes):
                    return [sites[offset] for offset in sorted(sites)]
            if first is not lanes[-1] and first not in self.chains:
                places = reversed(range(len(first.inputs))[:MAX_SEARCH])
                pending += [[x.inputs[k] for x in lanes] for k in places]
        return nodes

    def serve(self, requests: list[Request]) -> None:
        first = requests[0].nodes[0]
        if first.op is Op.CONSTANT or (first.op is Op.VIEW and not first.shape):
            for request in requests:  # Reading twice costs no more than reading a read.
                request.batch = self.plan(request.nodes)
            return
        for together in _overlapping(requests) if len(requests) > 1 else [requests]:
            orders = [dict.fromkeys(request.nodes) for request in together]
            longest = max(orders, key=len)
            nodes = list(longest)
            if len(together) > 1:
                everyone = list({node: None for order in orders for node in order})
                nodes = self.by_site(everyone) if len(everyone) > len(nodes) else nodes
            batch = self.plan(nodes)
            for request in together:
                request.batch = batch

    def plan_form(self, form: int) -> None:
        if form in self.requests:
            self.serve(self.requests[form])
        for node in self.alone.get(form, ()):
            if node in self.chains or (
                node.op is Op.ASSEMBLE and len(node.inputs) >= _pieces.MIN_LANES
            ):
                self.plan([node])
            else:
                for x in node.inputs:
                    self.alone[self.forms[x]][x] = None

    def value(self, request: Request) -> Lanes:
        batch = request.batch
        if batch is None:
            return Lanes(self.made[request.nodes[0]])
        assert batch.result is not None
        node, rows = batch.result
        if rows is None or request.nodes == batch.nodes:
            return batch.result
        lanes = batch.lanes
        return Lanes(node, rows[np.array([lanes[x] for x in request.nodes])])

    def make_form(self, form: int) -> None:
        made = self.made
        for batch in self.batches.get(form, ()):
            batch.result = batch.make([self.value(request) for request in batch.inputs])
            if len(batch.nodes) == 1:
                made[batch.nodes[0]] = batch.result.node
        for node in self.alone.get(form, ()):
            if node not in made:
                made[node] = node.with_inputs(tuple([made[x] for x in node.inputs]))


def batch(roots: Sequence[Node], forms: Forms) -> list[Node]:
    batcher = _Batcher(forms)
    for root in roots:
        batcher.ask([root])
    numbers = range(max(forms.numbers[root] for root in roots) + 1)
    for form in reversed(numbers):
        batcher.plan_form(form)
    for form in numbers:
        batcher.make_form(form)
    return [batcher.made[root] for root in roots]
