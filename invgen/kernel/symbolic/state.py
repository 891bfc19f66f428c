"""A symbolic heap: separate blocks and predicates, with facts. This layer splits it into cases."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from invgen.kernel.symbolic.blocks import FIRST_ADDRESS, RAW, TYPED, Block, Kind, Slot
from invgen.kernel.symbolic.keys import Key
from invgen.kernel.symbolic.knowledge import bounds
from invgen.kernel.symbolic.pieces import Cut, Open, Slice
from invgen.kernel.symbolic.producing import Producing
from invgen.kernel.symbolic.questions import Expand, Question, Undecided, Unfold
from invgen.kernel.symbolic.trail import steps
from invgen.layout import Layout
from invgen.logic import definitions, unfold
from invgen.logic.formula import Case, Instance, Ref, Shape
from invgen.logic.terms import NULL, Fact, Term, constant, equal

__all__ = [
    "FIRST_ADDRESS",
    "RAW",
    "TYPED",
    "Block",
    "Expand",
    "Kind",
    "Question",
    "Slot",
    "State",
    "Undecided",
    "Unfold",
    "bounds",
    "steps",
]


class State(Producing):
    __slots__ = ()

    def split(self, question: Question) -> list[State]:
        """States that together cover this one, each with an answer. The most general comes first."""
        if isinstance(question, Fact):
            answers = (
                (question.negated(), question) if question.op == "==" else (question, question.negated())
            )
            branches = [(self.copy(), answer) for answer in answers]
            for state, answer in branches:
                state.record("assume", answer)
            return [state for state, answer in branches if state.assume(answer)]
        if isinstance(question, Open | Cut):
            return self._divided(question)
        if isinstance(question, Expand):
            return self._replaced(
                question.instance, definitions.final if question.final else definitions.first
            )
        if isinstance(question, Ref):
            return self._located(question)
        segment, found = question.segment, []
        base = self.copy()
        base.segments.remove(segment)
        for opened in list((unfold.final if question.final else unfold.first)(segment, base.fresh)):
            state = base.copy()
            state.record("unfold-final" if question.final else "unfold", segment, opened)
            if state.add(opened.atoms, opened.facts, opened.body.contents):
                found.append(state)
        base.record("empty", segment)
        return [*found, base] if base.assume(*unfold.empty(segment)) else found

    def _replaced(
        self, instance: Instance, ways: Callable[[Instance, definitions.Fresh], Iterable[Case]]
    ) -> list[State]:
        base = self.copy()
        base.instances.remove(instance)
        base.record("expand", instance)
        return [state for way in list(ways(instance, base.fresh)) if (state := base.copy()).add_case(way)]

    def _located(self, ref: Ref) -> list[State]:
        """The target is NULL, a block of the type, or such a cell of some instance. `finding` rules out the rest."""
        base = self.copy()
        base.refs = tuple(other for other in self.refs if other != ref)
        blocks = [
            Term(s, b.start) for s, b in self.blocks.items() if (b.kind, b.layout) == (Kind.HEAP, ref.layout)
        ]
        found = [state for at in (NULL, *blocks) if (state := base.copy()).assume(equal(ref.target, at))]
        for instance in self.instances:
            if ref.layout in instance.layouts:
                found += base._replaced(instance, lambda whole, fresh: definitions.around(whole, ref, fresh))
        return found

    def _divided(self, question: Open | Cut) -> list[State]:
        sym, piece, at = question
        base, pieces = self.copy(), list(self.blocks[sym].pieces)
        pieces.remove(piece)
        base.blocks[sym] = base.blocks[sym]._replace(pieces=tuple(pieces))
        base.record("divide", question)
        after = at.plus(piece.stride) if isinstance(question, Open) else at
        for part in (piece._replace(stop=at), piece._replace(start=after)):
            base._note(sym, part, [])
        if isinstance(question, Cut):
            return [base]
        found = []
        for case in piece.shape.body:
            state, known = base.copy(), list[Fact]()
            if state._add_item(sym, at, piece.shape, piece.args, case, known) and state.assume(*known):
                found.append(state)
        return found

    def with_item(self, key: Key, shape: Shape, args: tuple[Term, ...]) -> list[State]:
        """The ways in which a new variable, whose address goes under `key`, is one such item."""
        state, size = self.copy(), constant(shape.layout.size)
        state.env[key] = at = Term(state.fresh())
        piece = Slice(shape, NULL, size, args)
        state.blocks[at.sym] = Block(0, size, Kind.VARIABLE, shape.layout, {}, pieces=(piece,))
        return state.split(Open(at.sym, piece, NULL))

    def covering(self, address: Term) -> Unfold | None:
        """The split that may bring a block for `address` out of a segment."""
        for segment in self.segments:
            if segment.start.sym == address.sym:
                return Unfold(segment)
        for segment in self.segments:
            if segment.last and segment.last.sym == address.sym:
                return Unfold(segment, final=True)
        return None

    def exposing(self, address: Term) -> Expand | None:
        """The same for an instance: the address is its root, or the back link at its hole."""
        for instance in self.instances if address.sym else ():
            if instance.root.sym == address.sym:
                return Expand(instance)
        for instance in self.instances if address.sym else ():
            if instance.hole and any(instance.hole[i].sym == address.sym for i in instance.definition.backs):
                return Expand(instance, final=True)
        return None

    def finding(self, address: Term) -> Question | None:
        """Any split that may bring out a block for it. A `ref` serves only if the whole heap can be searched."""
        if address.sym in self.blocks or not address.sym:
            return None
        if question := self.covering(address) or self.exposing(address):
            return question
        return next(
            (r for r in self.refs if r.target.sym == address.sym and self._is_searchable(r.layout)), None
        )

    def _is_searchable(self, layout: Layout) -> bool:
        shapes = [piece.shape for block in self.blocks.values() for piece in block.slices]
        shapes += [segment.shape for segment in self.segments]
        return (
            not self.lost
            and not any(layout in shape.layouts for shape in shapes)
            and all(definitions.is_searchable(instance.definition, layout) for instance in self.instances)
        )

    def has_clash(self) -> bool:
        """Two segments that are not empty have one cell as their first or last."""
        ends = [
            {s.start.plus(-s.shape.entry), *([s.last.plus(-s.shape.back_entry)] if s.last else [])}
            for s in filter(self.is_nonempty, self.segments)
        ]
        return len(set[Term]().union(*ends)) < sum(map(len, ends))
