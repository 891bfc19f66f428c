"""Runs many sessions, guided by coverage, and keeps the sequences that fail."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from random import Random

from invgen import ir
from invgen.c.types import Record
from invgen.client.caller import Library
from invgen.client.generation import Generator
from invgen.client.holdings import Misuse, Variable, dangles
from invgen.client.interface import Operation
from invgen.client.parameters import Kind
from invgen.client.protocol import GLOBALS, Port
from invgen.client.seeds import Seeds
from invgen.client.sequence import Call, Calls, Held, Name, Text
from invgen.client.session import Failure, Session
from invgen.errors import Span
from invgen.run.machine import Location

WORK_PER_FUNCTION = 25_000
MAX_WORK = 2_000_000
IDLE_PER_FUNCTION = 6_000
"""The search ends early once it has found nothing for this long, and for twice as long as it had taken."""
EXAMPLES = 3
"""How many sequences are kept for each way of failing."""
_LENGTHS = (3, 5, 8, 12, 20)
_SIZES = (0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 8, 9, 17)
"""How many things are put into a new structure. Powers of two are where arrays are full."""
_MAX_ALLOCATIONS = 8
"""How many of one call's allocations are made to fail in turn."""
_MAX_DEPTH = 3
LARGE = 40
_GROWN = 3
_MOST = 270
"""How often a structure is filled to make it grow."""
STRETCH_WORK = 2_000_000
TEXT_WORK = 1_500_000
"""For the variations of texts, beside the rest."""

Known = dict[Record | None, dict[Port, None]]


class _Failed(Exception):
    pass


def symptom(call: Call, failure: Failure) -> Hashable:
    """What two sequences share if they fail in the same way."""
    return call.operation, failure.span, failure.kind, failure.flaw, failure.situation


def _outline(variable: Variable) -> Hashable:
    """Which members of a struct are 0, and which are equal, as the size and the capacity are when it is full."""
    cells = variable.blocks[0].cells if variable.blocks else {}
    values = [cells[offset][1] for offset in sorted(cells)]
    return tuple(value and values.index(value) + 1 for value in values)


class Exploration:
    def __init__(self, library: Library) -> None:
        self.library, self.protocol, self.rng = library, library.protocol, Random(library.settings.seed)
        self.operations = library.interface.operations
        self.generator = Generator(library, self.rng)
        self._seeds = Seeds(self.generator.texts, self.rng)
        self.protocol.parsers = dict.fromkeys(filter(self.generator.texts.is_parsed, self.operations), False)
        self.failures: dict[Hashable, list[Calls]] = {}
        self.symptoms: set[tuple[str, str]] = set()
        """The functions that were active in a failure, each with its kind."""
        self.corpus: list[Calls] = []
        """The sequences whose last call did something new."""
        self.complete: list[Calls] = []
        """The sessions that ran to their end."""
        self._faulty: list[Calls] = []
        """Such sequences with an allocation that fails, yet to be run."""
        self._changed: list[Calls] = []
        """Those whose last call reached new code and changed a structure, yet to be followed up."""
        self._covered = self._news = 0
        self._states: set[Hashable] = set()
        self._met: set[tuple[Operation, Hashable]] = set()
        self.common: dict[tuple[Operation, Span], set[str]] = {}
        """For each function and line that failed, the functions that could have run earlier in every such session."""
        self.tries: Counter[Operation] = Counter()
        self.endings: Counter[Operation] = Counter()
        self._lucky: Counter[Operation] = Counter()
        """At which try each function last reached new code."""
        self._allocators: set[Location] = set()
        """The allocations that have been executed."""
        self.unset: dict[Operation, Calls] = {}
        """For each function that has read an uninitialised number and returned, a sequence in which it does."""
        self.changes: Counter[Operation] = Counter()
        """How many of each function's calls have changed or allocated anything."""
        self._makers: Known = defaultdict(dict)
        self._fillers: Known = defaultdict(dict)
        self._advancers: Known = defaultdict(dict)
        self._session = Session(library)

    @property
    def fillers(self) -> set[str]:
        """The functions that have put something into an empty structure."""
        return {op.function.name for ports in self._fillers.values() for op, _ in ports}

    def run(self) -> None:
        library, patience, defined = self.library, self.library.effort, self.library.interface.unit.defined
        parsers = (op for op in self.operations if self.generator.texts.notations(op))
        helpers = {name for op in parsers for name in op.reaches if name in defined}
        count = len(self.operations) + len(helpers)
        budget = min(MAX_WORK, WORK_PER_FUNCTION * (len(self.operations) + 4))
        budget += min(MAX_WORK // 2, WORK_PER_FUNCTION * len(helpers))
        varying = 0
        while True:
            idle = 3 * self._news + IDLE_PER_FUNCTION * (count + 4)
            is_spent = library.work - varying >= patience * min(budget, idle)
            is_varied = varying < patience * TEXT_WORK and self._seeds.is_due(is_spent)
            if is_spent and not is_varied:
                break
            start, self._session = library.work, Session(library)
            with suppress(Misuse, _Failed):
                self._vary() if is_varied else self._episode()
                self.complete += [tuple(self._session.calls)] * (not is_varied)
            varying += (library.work - start) * is_varied
        self._stretch()

    def _stretch(self) -> None:
        """Fills a structure until it has grown, if an allocation on that way has never been executed."""
        library, generator = self.library, self.generator
        limit, tried = library.work + STRETCH_WORK * library.effort, set[Location]()
        generator.spread, generator.nulls, generator.is_plain = 8 * _MOST, 0, True
        for record, (op, at) in [(r, port) for r, ports in self._fillers.items() for port in ports]:
            bodies = filter(None, map(library.program.functions.get, op.reaches))
            sites = {(f.name, pc) for f in bodies for pc, i in enumerate(f.code) if isinstance(i, ir.Alloc)}
            if not (wanted := sites - self._allocators - tried):
                continue
            tried |= wanted
            self._session = Session(library)
            with suppress(Misuse, _Failed):
                for count in range(_MOST):
                    is_last = library.work > limit or not wanted.isdisjoint(self._allocators)
                    is_last |= count == 3 and not self._has_capacity()
                    self._fill(record, op, at)
                    if is_last:
                        break
                self._destroy()
        generator.is_plain = False

    def _has_capacity(self) -> bool:
        """A structure that the last call took has a number that may be a capacity which no other session reaches."""
        blocks = (block for _, variable in self._session.passed for block in variable.blocks)
        values = (value for block in blocks for _, value in block.cells.values())
        return any(type(value) is int and _SIZES[-1] < value <= _MOST for value in values)

    def _fill(self, record: Record | None, op: Operation, at: int) -> None:
        held = (name for name, v in self._session.holdings.usable if v.record is record and not v.owner)
        if (name := next(held, None)) or not record or not self._makers[record]:
            self._attempt(op, _MAX_DEPTH - 2, (at, name) if name else None)
        else:  # A capacity must stay small.
            spread, self.generator.spread = self.generator.spread, _SIZES[-1]
            self._make(record, _MAX_DEPTH)
            self.generator.spread = spread

    def retry(self, calls: Calls) -> None:
        """Runs a sequence that was made elsewhere, and keeps it if it fails."""
        self._session = Session(self.library)
        with suppress(Misuse, _Failed):
            self._replay(calls)

    def grown(self) -> Iterator[Calls]:
        """Sessions that build a structure far larger than the others do, and then go on as usual."""
        self.generator.spread, self.generator.nulls = 4 * LARGE, 0.05
        fillers = [(record, port) for record, ports in self._fillers.items() for port in ports]
        weights = [self._merit(op) for op in self.operations]
        for record, (op, at) in self.rng.choices(fillers, k=_GROWN) if fillers else ():
            session = self._session = Session(self.library)
            with suppress(Misuse, _Failed):
                for _ in range(LARGE):
                    self._fill(record, op, at)
                for view in (view for view, ports in list(self._advancers.items()) if view and ports):
                    self._make(view, _MAX_DEPTH)
                    for name, _ in session.holdings.usable[-1:]:
                        self._apply(self._advancers[view], name, self.rng.choice((5, 9, 14)))
                for _ in range(_LENGTHS[-1]):
                    self._attempt(self._choose(weights), 0)
            yield tuple(session.calls)

    def _episode(self) -> None:
        rng, session = self.rng, self._session
        self.generator.spread = rng.choice((3, 4, 8, 30, 30))
        self.generator.nulls = rng.choice((0.05, 0.05, 0.1, 0.1, 0.5))
        if self._faulty and rng.random() < 0.4:
            self._replay(self._faulty.pop(rng.randrange(len(self._faulty))))
            self._repeat(session.calls[-1], rng.randrange(3))
        elif self._changed and rng.random() < 0.3:
            self._replay(self._changed.pop(rng.randrange(len(self._changed))))
            self._follow()
            return
        elif self.corpus[1:] and rng.random() < 0.25:
            self._replay(min(rng.sample(self.corpus, 2), key=len))
        # Swarm testing (Groce et al.): each episode has its own favourites.
        weights = [rng.choice((1, 1, 1, 10)) * self._merit(op) for op in self.operations]
        for _ in range(rng.choice(_LENGTHS)):
            if call := self._attempt(self._choose(weights), 0):
                self._probe(call)
                self._repeat(call, rng.choice((0, 0, 0, 0, 1, 1, 2, 4, 8)))
                self._walk(call)
        self._destroy()

    def _vary(self) -> None:
        """Has a variation of a text parsed, by the function that is given it or by one that reads for it."""
        (op, self.generator.wanted), self.generator.nulls = self._seeds.varied(), 0
        call, self.generator.wanted = self._attempt(op, _MAX_DEPTH - 1), None
        if call and any(
            name[0] == call.number and v.blocks for name, v in self._session.holdings.usable[-1:]
        ):
            weights = [self._merit(other) * (other is not op) + 0.01 for other in self.operations]
            for _ in range(self.rng.choice((0, 1, 3))):
                self._attempt(self._choose(weights), _MAX_DEPTH)
        if readers := self.generator.texts.readers(op):
            reader = self.rng.choice(readers)
            for _ in range(_LENGTHS[-1]):
                if not self._attempt(reader, _MAX_DEPTH) or not self._session.changes[-1]:
                    break
        self._destroy()

    def _follow(self) -> None:
        """A few calls on the structure that the last has changed, or none, so that nothing hides what it left."""
        weights = [self._merit(op) for op in self.operations]
        for _, variable in self._session.passed[: self.rng.randrange(2)]:
            for name in [name for name, held in self._session.holdings.usable if held is variable]:
                self._apply(self._fillers[variable.record], name, 1)
        for _ in range(self.rng.choice((0, 1, 3))):
            self._attempt(self._choose(weights), _MAX_DEPTH)
        self._destroy()

    def _walk(self, call: Call) -> None:
        """Goes on with an iterator that has changed its container, and changes that in other ways."""
        for at, argument in enumerate(call.arguments):
            if isinstance(argument, Held) and (call.operation, at) in self.protocol.changes_base:
                record = call.operation.parameters[at].record
                ports = [
                    (op, n)
                    for op in self.operations
                    for n, p in enumerate(op.parameters)
                    if p.record is record
                ]
                for op, n in self.rng.choices(
                    [port for port in ports if port in self.protocol.changes_base], k=3
                ):
                    if self._session.holdings.variables[argument.name].usable:
                        self._attempt(op, _MAX_DEPTH, (n, argument.name))

    def _destroy(self) -> None:
        for name, variable in reversed(self._session.holdings.usable):
            if variable.record and variable.usable and not variable.owner:
                self._apply(self.protocol.destructors[variable.record], name, 1)

    def _probe(self, call: Call) -> None:
        """A handle that is left with a pointer to a freed block is filled at once, before a later call hides that."""
        for argument in (a for a in call.arguments if isinstance(a, Held) and self._session.effect.freed):
            handle = self._session.holdings.variables[argument.name]
            if handle.usable and not handle.bases and any(map(dangles, handle.blocks)):
                self._apply(self._fillers[handle.record], argument.name, 1)

    def _merit(self, op: Operation) -> float:
        is_young = self.tries[op] < 8
        is_parser = self.generator.texts.notations(op) and self.tries[op] < self._lucky[op] + 20
        weight = 10 if is_parser else 3 if is_young or self.changes[op] else 1
        return weight * (1.03 - self.endings[op] / (self.tries[op] + 4))

    def _replay(self, calls: Calls) -> None:
        try:
            for call in calls:
                self._perform(call)
        except Misuse:  # More is known of the protocol now.
            self.corpus = [other for other in self.corpus if other is not calls]
            raise

    def _choose(self, weights: list[float]) -> Operation:
        """What was used last is likely to be used again."""
        session, rng = self._session, self.rng
        recent = [v for at, v in session.passed if v.usable and at != GLOBALS]
        recent += [v for name, v in session.holdings.usable[-1:] if name[0] == session.calls[-1].number]
        choices = rng.choices(self.operations, weights, k=20)
        self.library.work += 20
        if recent and rng.random() < 0.7:
            state = _outline(recent[-1])
            for op in sorted(choices, key=lambda op: (op, state) in self._met):
                for at, parameter in enumerate(op.parameters):
                    if (
                        parameter.record is recent[-1].record
                        and (op, at) not in self._makers[parameter.record]
                    ):
                        return op
        return choices[0]

    def _attempt(self, op: Operation, depth: int, fixed: tuple[int, Name] | None = None) -> Call | None:
        """Calls the function, after making what it needs."""
        session, needed = self._session, Counter[Record]()
        for at, parameter in enumerate(op.parameters):
            record, port = parameter.record, (op, at)
            if record and port not in self._makers[record] and parameter.kind is not Kind.SLOT:
                needed[record] += 1
                held = [v for _, v in session.holdings.usable if v.record is record]
                is_taken = port in self.protocol.adopts and not (fixed and fixed[0] == at)
                if len(held) < needed[record] or is_taken or (not fixed and self.rng.random() < 0.1):
                    self._make(record, depth + 1)
        for _ in range(3):
            self.library.work += 10
            if call := self.generator.call(session, op, fixed):
                self._advance(call)
                if session.given(call) is not None:
                    self._perform(call)
                    return call
        return None

    def _make(self, record: Record, depth: int) -> None:
        if depth > _MAX_DEPTH or not self._makers[record]:
            return
        if call := self._attempt(self.rng.choice(list(self._makers[record]))[0], depth):
            for name, variable in self._session.holdings.usable[-2:]:
                if name[0] == call.number and not variable.bases and depth < _MAX_DEPTH:
                    self._apply(self._fillers[variable.record], name, self.rng.choice(_SIZES), depth + 1)

    def _advance(self, call: Call) -> None:
        """Moves each iterator that the call may change a structure through."""
        op = call.operation
        for at, argument in enumerate(call.arguments):
            if isinstance(argument, Held) and (view := self._session.holdings.variables[argument.name]).bases:
                advancers = self._advancers[view.record]
                is_needed = (op, at) in self.protocol.changes_base or self.rng.random() < 0.7
                if (op, at) not in advancers and is_needed and not view.advanced:
                    self._apply(advancers, argument.name, self.rng.choice((1, 1, 2, 3)))

    def _apply(self, ports: dict[Port, None], name: Name, times: int, depth: int = _MAX_DEPTH) -> None:
        options = list(ports)
        options = self.rng.choices(options, k=self.rng.choice((1, 2))) if options else []
        for _ in range(times if options else 0):
            op, at = self.rng.choice(options)
            self._attempt(op, depth, (at, name))

    def _repeat(self, call: Call, times: int) -> None:
        """On the same structure, with other data."""
        held = [(at, a.name) for at, a in enumerate(call.arguments) if isinstance(a, Held)]
        for _ in range(times if held or call.operation.uses_globals else 0):
            if not self._session.changes[-1] or not self._attempt(call.operation, 1, next(iter(held), None)):
                return

    def _perform(self, call: Call) -> None:
        op, session = call.operation, self._session
        allocations, variables = len(session.machine.allocations), session.holdings.variables
        held = [(at, variables.get(a.name)) for at, a in enumerate(call.arguments) if isinstance(a, Held)]
        held += [(GLOBALS, session.holdings.globals)] * op.uses_globals
        before = [(at, v, v.root.filled, v.advanced) for at, v in held if v]
        self._met.update((op, _outline(variable)) for _, variable, _, _ in before)
        drawn = len(session.machine.drawn)
        self.tries[op] += 1
        self.endings[op] += 1
        try:
            failure = session.perform(call)
        finally:
            is_new_code = self._is_new_code()
            self._allocators.update(sites := session.machine.allocations[allocations:])
        if failure:
            examples = self.failures.setdefault(symptom(call, failure), [])
            examples[:] = sorted([*examples, tuple(session.calls)], key=len)[:EXAMPLES]
            active = (frame.function.name for frame in session.machine.frames)
            self.symptoms.update((name, failure.kind) for name in (op.function.name, *active))
            earlier = {name for other in session.calls[:-1] for name in other.operation.reaches}
            self.common[op, failure.span] = self.common.get((op, failure.span), earlier) & earlier
            raise _Failed
        self.endings[op] -= 1
        self._note_roles(call, before)
        if len(session.machine.drawn) > drawn:
            self.unset.setdefault(op, tuple(session.calls))
        made = min(len(sites), _MAX_ALLOCATIONS)
        state = op, made, session.situation, bool(session.machine.failures)
        if is_new_code:
            self._lucky[op] = self.tries[op]
            self._seeds.credit(session.calls)
            self.generator.texts.found += [a.value for a in call.arguments if isinstance(a, Text)]
        if is_new_code or state not in self._states:
            self._states.add(state)
            self._news = self.library.work
            if self.generator.is_plain:  # Such a sequence is too long to go on from.
                return
            self.corpus.append(calls := tuple(session.calls))
            self._changed += [calls] * 2 * (is_new_code and bool(session.effect.changed))
            if not self.library.settings.malloc_never_fails and not session.machine.failures:
                failing = self.rng.sample(range(len(sites)), made)
                self._faulty += [(*calls[:-1], Call(call.number, op, call.arguments, n)) for n in failing]

    def _note_roles(self, call: Call, before: list[tuple[int, Variable, bool, bool]]) -> None:
        op, session = call.operation, self._session
        self.changes[op] += session.changes[-1]
        for (number, at), variable in session.holdings.usable[-3:]:
            if number == call.number and variable.blocks and variable.blocks[0] not in session.zeroed:
                self._makers[variable.record][op, at] = None
        zeroed = [
            (at, v, False, False)
            for at, v in session.passed
            if v.homes and session.declared.get(v.homes[0]) is call
        ]
        for at, variable, was_filled, was_advanced in (*before, *zeroed):
            if variable.bases and variable.advanced and not was_advanced:
                self._advancers[variable.record][op, at] = None
            elif (
                not variable.bases
                and variable.usable
                and variable.root.filled
                and not was_filled
                and (op, at) not in self.protocol.adopts
            ):
                self._fillers[variable.record][op, at] = None

    def _is_new_code(self) -> bool:
        hits, before = self.library.interpreter.compiler.hits, self._covered
        self._covered = len(hits) - hits.count(0)
        return self._covered > before
