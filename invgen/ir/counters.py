"""The tests that an optimiser may settle once it has inlined the calls that move a counter in memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from functools import reduce

from invgen import ir
from invgen.ir import facts
from invgen.ir.foregone import ANY, Flow, Foregone, Given, Known, Range, joined, range_of
from invgen.ir.pointers import Pointers, Site
from invgen.ir.regions import Region

MAX_CONTEXTS = 200
"""After so many, a call with new ranges is taken to do anything."""


def settled(pointers: Pointers, places: Set[Region]) -> Mapping[Site, Set[tuple[ir.Compare, bool]]]:
    """`pointers` tells no contexts apart."""
    found = defaultdict(set)
    for site, answer in _Inlined(pointers, places).settled() if places else ():
        found[site].add(answer)
    return found


class _Inlined(Foregone):
    def __init__(self, pointers: Pointers, places: Set[Region]) -> None:
        super().__init__(program := pointers.program)
        self._pointers, self._accesses = pointers, dict[Site, list[Region]]()
        for frame, pc, item in pointers.steps():
            if isinstance(item, ir.Load | ir.Store):
                own = [region for region in pointers.of(frame, item.address) if region in places]
                self._accesses.update({(frame.function.name, pc): own} if own else {})
        users, graph = {name for name, _ in self._accesses}, facts.call_graph(program)
        for group in facts.components(graph):
            users.update(group if any(graph[name] & users for name in group) else ())
        self._users, self._recursive = users, facts.recursive(program)
        self._first: Given = tuple(
            (place, Range(value.value, value.value))
            for key, item in program.globals.items()
            for offset, _, value in item.initial or ()
            if program.entry == "main"
            and isinstance(value, ir.Const)
            and (place := Region(key, at=offset)) in places
        )

    def settled(self) -> Iterator[tuple[Site, tuple[ir.Compare, bool]]]:
        work: list[tuple[str, Given]] = [(self._pointers.program.entry, self._first)]
        for name, given in work:
            function, flow = self._functions[name], self._flow(name, given, 0)
            for pc, answers in flow.answers.items():
                yield from (((name, pc), answer) for answer in answers.tests.items())
            calls = (self._inlined(function, pc, known) for pc, known in flow.before.items())
            work += (call for call in calls if call and call not in work)

    def _inlined(self, function: ir.Function, pc: int, known: Known) -> tuple[str, Given] | None:
        match call := function.code[pc]:
            case ir.Call(_, ir.Addr(name)) if name in self._users and name not in self._recursive:
                given = (*self._given(function, call, name, known), *_in_memory(known).items())
                if len(self._flows) < MAX_CONTEXTS or (name, given, 0) in self._flows:
                    return name, given
        return None

    def _after(self, function: ir.Function, pc: int, known: Known, depth: int) -> Iterator[tuple[int, Known]]:
        self._pointers.spend(1)
        item, places = function.code[pc], self._accesses.get((function.name, pc), [])
        changes, call = Known(), self._inlined(function, pc, known)
        if call:
            flow = self._flow(*call, 0)
            changes = dict.fromkeys(_in_memory(known), ANY) | _left(self._functions[call[0]], flow)
            changes.update({key: flow.result} if (key := facts.written(item)) else {})
        elif isinstance(item, ir.Call) and getattr(item.callee, "var", "") in self._users:
            changes = dict.fromkeys(_in_memory(known), ANY)
        elif isinstance(item, ir.Store):
            changes = dict.fromkeys(places, range_of(function, item.value, known))
        elif isinstance(item, ir.Load) and (held := [known[place] for place in places if place in known]):
            changes = {item.dst: reduce(joined, held)}
        for to, after in super()._after(function, pc, known, depth):
            yield to, {key: value for key, value in (after | changes).items() if value != ANY}


def _in_memory(known: Known) -> Known:
    return {key: value for key, value in known.items() if isinstance(key, Region)}


def _left(function: ir.Function, flow: Flow) -> Known:
    """What is known of memory at each of its returns."""
    ends = [known for pc, known in flow.before.items() if isinstance(function.code[pc], ir.Return)]
    return {
        key: reduce(joined, [end.get(key, ANY) for end in ends])
        for first in ends[:1]
        for key in _in_memory(first)
    }
