"""Subtracts one case of a formula from a symbolic heap, with no case analysis.

A goal is what is left to show. Each rule turns a goal into the goals that would each suffice. Where a
rule would apply if more were known about the heap, it notes the question for `entail` to split on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from invgen.layout import POINTER, STREAM, STRING
from invgen.logic import unfold
from invgen.logic.formula import Case, Cell, Segment, counter
from invgen.logic.terms import NULL, Fact, Term, constant, differ, equal, linear
from invgen.prove import memory
from invgen.prove.state import Kind, Question, State, Step, Unfold
from invgen.prove.values import total

MAX_GOALS = 6000
Resource = str | int | tuple[str, int, int]
"""A block by its symbol, a segment by its index, or the bytes of a block that a call borrows."""
Includes = Callable[[State, Segment, Segment], bool]


class Partial(NamedTuple):
    """A segment of the goal, matched as far as `at`."""

    segment: Segment
    at: Term
    before: Term | None
    """What the back link at `at` has to hold."""
    passed: tuple[Term | int, ...] = ()
    """The cells (by the pointer to each) and the heap's segments (by index) that it has taken."""


class Goal(Struct, frozen=True):
    atoms: tuple[Cell | Segment | Partial, ...]
    facts: tuple[tuple[Fact, Fact | None], ...]
    """Each with the fact of the case that it came from, if it did."""
    values: Mapping[str, Term]
    """The witnesses chosen so far. A symbol that needs one starts with `!`."""
    used: frozenset[Resource]
    derivation: Step | None = None

    def value(self, term: Term) -> Term | None:
        term = term.substitute(self.values)
        return None if term.sym[:1] == "!" else term

    def binding(self, term: Term, value: Term) -> Goal:
        return replace(self, values={**self.values, term.sym: value.plus(-term.off)})

    def noting(self, rule: str, *data: object) -> Goal:
        return replace(self, derivation=Step(rule, data, self.derivation))


class Matcher:
    """One attempt. With `framing`, part of the heap may be left over."""

    def __init__(self, state: State, includes: Includes, framing: bool) -> None:
        self.state, self.includes, self.framing = state, includes, framing
        self.fresh = counter("!")
        self.goals = 0
        self.question: tuple[float, Question] | None = None
        """The split that the most advanced goal asked for."""
        self.numeric: list[tuple[Fact, Fact]] = []
        """The case's facts about numbers, each as instantiated and as written. They are left to the end."""
        self.unproved: list[Fact] = []
        """Integer facts of the case that were all that stood in the way."""
        self.inside: list[tuple[Segment, Term]] = []
        """Segments that could not be joined because they may run through the end."""

    def match(self, case: Case, instance: Case) -> Goal | None:
        """The finished goal, if the heap satisfies `instance`: the case over the heap's symbols."""
        lengths = {atom.length.sym for atom in case.atoms if isinstance(atom, Segment) and atom.length}
        facts = tuple(zip(instance.facts, case.facts, strict=True))
        self.numeric = [
            item
            for item in facts
            if item[1].op in ("<=", "even") or not lengths.isdisjoint(dict(item[1].terms))
        ]
        facts = tuple(item for item in facts if item not in self.numeric)
        pending = [iter([Goal(instance.atoms, facts, {}, frozenset())])]
        while pending and self.goals < MAX_GOALS + 16 * len(self.state.blocks):
            self.goals += 1
            if (goal := next(pending[-1], None)) is None:
                pending.pop()
            elif (goal := self.simple_facts(goal)) is not None:
                if goal.atoms:
                    pending.append(self.step(goal))
                elif self.nothing_left(goal) and (finished := self.other_facts(goal)):
                    return finished
        return None

    def ask(self, goal: Goal, question: Question, keenness: float = 0) -> None:
        rank = len(goal.used) + keenness
        if self.question is None or rank > self.question[0]:
            self.question = (rank, question)

    def holds(self, goal: Goal, fact: Fact) -> bool:
        state = self.state
        if not fact.terms:
            return fact.holds_at(fact.const)
        # Equal pointers are the same term. The rare exception comes to light when the question is split on.
        plain = fact.op == "==" and fact.sides() and not any(sym in state.ranges for sym, _ in fact.terms)
        if fact in state.facts or (not plain and state.proves(fact)):
            return True
        if (self.question is None or len(goal.used) > self.question[0]) and not state.proves(fact.negated()):
            self.ask(goal, fact)
        return False

    def unify(self, goal: Goal | None, a: Term, b: Term) -> Goal | None:
        if goal is None:
            return None
        left, right = goal.value(a), goal.value(b)
        if left is not None and right is not None:
            return goal if left == right or self.holds(goal, equal(left, right)) else None
        if left is not None or right is not None:
            return goal.binding(b, left) if left is not None else goal.binding(a, right or NULL)
        return replace(goal, facts=(*goal.facts, (equal(a, b), None)))

    # Facts

    def simple_facts(self, goal: Goal) -> Goal | None:
        """Check each equality and disequality of two terms as soon as it can be, to fail early."""
        waiting = []
        for item in goal.facts:
            fact = item[0].substitute(goal.values)
            sides = fact.sides() if fact.op in ("==", "!=") else None
            unbound = [side for side in sides or () if side.sym[:1] == "!"]
            if sides and fact.op == "==" and len(unbound) == 1:
                goal = goal.binding(unbound[0], sides[sides[0] == unbound[0]])
            elif fact.terms and (unbound or not sides or self._is_numeric(fact)):
                waiting.append(item)
            elif not self.holds(goal, fact):
                return None
        return replace(goal, facts=tuple(waiting)) if len(waiting) < len(goal.facts) else goal

    def _is_numeric(self, fact: Fact) -> bool:
        return len(fact.terms) > 1 and fact.terms[0][0] in self.state.ranges

    def other_facts(self, goal: Goal) -> Goal | None:
        """Solve equations for the last witnesses, then prove what remains."""
        facts = (*goal.facts, *self.numeric)
        for item, _ in 2 * facts:
            fact = item.substitute(goal.values)
            unbound = [(sym, k) for sym, k in fact.terms if sym[0] == "!"]
            if fact.op == "==" and len(unbound) == 1 and abs(unbound[0][1]) == 1:
                ((sym, sign),) = unbound
                parts = [(Term(s), -sign * k) for s, k in fact.terms if s != sym]
                goal = goal.binding(Term(sym), total(self.state, [*parts, (constant(fact.const), -sign)]))
        failed = []
        for item, origin in facts:
            for sym, _ in item.terms:
                if goal.value(Term(sym)) is None:
                    goal = goal.binding(Term(sym), NULL)
            if not self.holds(goal, item.substitute(goal.values)):
                failed.append(origin)
        self.unproved += [fact for fact in failed if fact is not None]
        return None if failed else goal

    def nothing_left(self, goal: Goal) -> bool:
        if self.framing:
            return True
        owned = (sym for sym, block in self.state.blocks.items() if block.kind in (Kind.HEAP, Kind.LENT))
        if not goal.used.issuperset(owned):
            return False
        for index, segment in enumerate(self.state.segments):
            if index not in goal.used:
                self.maybe_empty(goal, segment)
                return False
        return True

    def maybe_empty(self, goal: Goal, segment: Segment) -> None:
        if not self.state.is_nonempty(segment):
            self.ask(goal, equal(segment.start, segment.end))

    # Atoms

    def step(self, goal: Goal) -> Iterator[Goal]:
        starts = [atom.at if isinstance(atom, Partial) else atom.terms()[0] for atom in goal.atoms]
        ready = [index for index, start in enumerate(starts) if goal.value(start) is not None]
        if not ready:
            yield from self.choose_start(goal, starts)
            return
        index = next(
            (i for i in ready if not isinstance(atom := goal.atoms[i], Segment) or goal.value(atom.end)),
            ready[0],
        )
        atom = goal.atoms[index]
        rest = replace(goal, atoms=goal.atoms[:index] + goal.atoms[index + 1 :])
        if isinstance(atom, Cell):
            if (done := self.cell(rest, atom)) is not None:
                yield done.noting("cell", atom)
        else:
            yield from self.segment(
                rest, atom if isinstance(atom, Partial) else Partial(atom, atom.start, atom.prev)
            )

    def choose_start(self, goal: Goal, starts: list[Term]) -> Iterator[Goal]:
        """No atom starts at a known address: try each piece of the heap as the start of the first."""
        reached = {
            term.sym for atom in goal.atoms if not isinstance(atom, Partial) for term in atom.terms()[1:2]
        }
        index = next((i for i, start in enumerate(starts) if start.sym not in reached), 0)
        atom = goal.atoms[index]
        assert not isinstance(atom, Partial)
        entry = 0 if isinstance(atom, Cell) else atom.shape.entry
        options = [
            s.start.plus(entry - s.shape.entry)
            for i, s in enumerate(self.state.segments)
            if i not in goal.used
        ]
        for sym, block in self.state.blocks.items():
            if block.kind in (Kind.HEAP, Kind.LENT) and sym not in goal.used:
                options.append(Term(sym, block.start + entry))
        if isinstance(atom, Segment):
            options.append(goal.value(atom.end) or NULL)
        return (goal.binding(starts[index], option) for option in dict.fromkeys(options))

    def cell(self, goal: Goal, cell: Cell) -> Goal | None:
        """From `H |- G` conclude `x |-> v * H |- x |-> w * G`, if the block has the size and the fields of `w`."""
        state = self.state
        address = cell.address.substitute(goal.values)
        block = state.blocks.get(address.sym)
        if block is None:
            if (question := state.covering(address)) is not None:
                self.ask(goal, question, 0.5)
            return None
        offset, taken = address.off - block.start, list[Resource]([address.sym])
        parts = [item for item in goal.used if isinstance(item, tuple) and item[0] == address.sym]
        is_stream = block.size == constant(STREAM.size)
        if address.sym in goal.used or is_stream != (cell.layout.size == STREAM.size):
            return None
        result: Goal | None = goal
        if cell.layout.is_lent and self.framing:
            stop = offset + max(cell.layout.size, 1)
            if not block.is_writable or offset < 0 or stop > max(state.range(block.size)[0], is_stream):
                return None
            if any(offset < end and start < stop for _, start, end in parts):
                return None
            taken = [(address.sym, offset, stop)]
        elif offset or parts or block.kind is not (Kind.LENT if cell.layout.is_lent else Kind.HEAP):
            return None
        else:
            result = self.unify(goal, cell.size, block.size)
        if cell.layout == STRING and memory.string_length(state, address.sym, 0) is None:
            return None
        for field, term in cell.fields:
            if result is not None:
                result = self.unify(
                    result, term, memory.read(state, address.sym, offset + field.offset, field.scalar)
                )
        return result and replace(result, used=result.used.union(taken))

    def segment(self, goal: Goal, partial: Partial) -> Iterator[Goal]:
        at, end = partial.at.substitute(goal.values), goal.value(partial.segment.end)
        partial = partial._replace(at=at)
        if at != end:
            for index, piece in enumerate(self.state.segments):
                if piece.start == at and index not in goal.used:
                    yield from self.join(goal, partial, index)
            yield from self.fold(goal, partial)
        if (done := self.close(goal, partial)) is not None:
            yield done

    def fold(self, goal: Goal, partial: Partial) -> Iterator[Goal]:
        """By the definition, a cell of the shape followed by the rest is a segment. `close` checks its end."""
        segment, at = partial.segment.substitute(goal.values), partial.at
        if at.sym not in self.state.blocks:
            question = self.state.covering(at)
            if question is not None and question.segment.start != at:
                self.ask(goal, question, 0.5)
            return
        for opened in unfold.first(segment._replace(start=at, prev=partial.before, length=None), self.fresh):
            longer = self.cell(goal, opened.cell)
            if longer is not None:
                rest = Partial(partial.segment, opened.rest.start, opened.rest.prev, (*partial.passed, at))
                atoms = (*opened.body.atoms, rest, *opened.sides, *longer.atoms)
                facts = (*longer.facts, *((fact, None) for fact in opened.body.facts))
                yield replace(longer, atoms=atoms, facts=facts).noting("fold", partial, opened)

    def join(self, goal: Goal, partial: Partial, index: int) -> Iterator[Goal]:
        """`P(x, y) * Q(y, z) |- Q(x, z)` if each cell of P is one of Q. `close` checks that `z` is not in P."""
        piece, wanted = self.state.segments[index], partial.segment
        if (
            piece.last
            and piece.last.sym
            and (end := goal.value(wanted.end))
            and end.sym == piece.last.sym != piece.end.sym
        ):
            self.ask(goal, Unfold(piece, final=True), 2)  # The goal may stop at the last cell of this piece.
        for option in self.arguments(goal, piece, wanted):
            if not self.includes(self.state, piece, wanted.substitute(option.values)):
                continue
            longer = (
                self.unify(option, partial.before, piece.prev) if partial.before and piece.prev else option
            )
            if longer is not None:
                before = partial.before and (piece.last or self.state.unknown(POINTER))
                rest = Partial(wanted, piece.end, before, (*partial.passed, index))
                yield replace(longer, atoms=(rest, *longer.atoms), used=longer.used | {index}).noting(
                    "join", partial, piece
                )
                return
        self.maybe_empty(goal, piece)

    def arguments(self, goal: Goal, piece: Segment, wanted: Segment) -> Iterator[Goal]:
        """Witnesses for the arguments of `wanted` that have none, from those of `piece`."""
        unbound = next((arg for arg in wanted.args if goal.value(arg) is None), None)
        if unbound is None:
            yield goal
            return
        for value in (*piece.args, NULL):
            yield from self.arguments(goal.binding(unbound, value), piece, wanted)

    def close(self, goal: Goal, partial: Partial) -> Goal | None:
        """End the segment here. A segment stops the first time it meets its end, so none of it may be there."""
        segment, at, before, passed = partial
        pieces = [self.state.segments[item] for item in passed if isinstance(item, int)]
        if goal.value(segment.end) is None and passed and isinstance(passed[-1], int):
            self.ask(goal, Unfold(pieces[-1], final=True), -len(goal.used) - 1)
        result = self.unify(goal, segment.end, at)
        if result is not None and segment.last and before:
            result = self.unify(result, segment.last, before)
        if result is None:
            return None
        for item in passed:
            if not (
                self.avoids(result, item, at)
                if isinstance(item, int)
                else self.holds(result, differ(item, at))
            ):
                return None
        if segment.length:
            parts = [
                (
                    piece.length
                    or self.state.between(self.state.is_nonempty(piece), self.state.longest(piece)),
                    1,
                )
                for piece in pieces
            ]
            counted = linear("==", [*parts, (segment.length, -1)], len(passed) - len(pieces))
            result = replace(result, facts=(*result.facts, (counted, None)))
        return result.noting("close", partial)

    def avoids(self, goal: Goal, index: int, end: Term) -> bool:
        """`end` is not a cell of this segment of the heap: it is its end, NULL, or allocated elsewhere."""
        state = self.state
        piece, seen, chain = state.segments[index], {index}, list[Segment]()
        while end != piece.end and not state.collides(end.plus(-piece.shape.entry), piece.shape.layout.size):
            others = [i for i, s in enumerate(state.segments) if i not in seen and end in (s.start, s.last)]
            if not others:
                self.inside.append((piece, end))
                for segment in (piece, *chain):
                    self.maybe_empty(goal, segment)
                return False
            other = state.segments[others[0]]
            if any(state.is_nonempty(state.segments[i]) for i in others):
                return True
            chain.append(other)
            seen.add(others[0])
            end = other.end if end == other.start else other.prev or NULL
        return True
