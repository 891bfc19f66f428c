"""Shortens a proof's annotations. A change is kept only if the checker still accepts the whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from math import inf

from invgen.errors import Deadline, OutOfTime
from invgen.inference import readonly, sites
from invgen.inference.attempt import Attempt
from invgen.ir.points import EXIT, Point
from invgen.kernel.execution.cuts import IllFormed
from invgen.layout import Field
from invgen.learn.assemble import without_unused
from invgen.learn.cover import Cover, Unexplained
from invgen.learn.detail import Detail
from invgen.logic.formula import EMP, Atom, Case, Cell, Content, Contract, Formula, Items, Segment, segment
from invgen.prove.checker import Failed, Found

WORK = 2_000
"""What shorter formulas may cost, beside half of what the proof did."""
MAX_CASES = 60
"""Larger proofs only lose the cases that nothing reaches."""

Edit = Callable[[Case], Case]


def simplified(attempt: Attempt, proof: Found, deadline: Deadline) -> Found:
    deadline = deadline.share(1.0)
    deadline.allowed = WORK + attempt.checker.deadline.spent // 2
    attempt.checker.extend(deadline)
    editor = _Editor(attempt, proof)
    with suppress(OutOfTime, IllFormed):
        editor.drop_unreached_cases()
        if sum(map(len, editor.formulas.values())) <= MAX_CASES:
            editor.coarsen()
            editor.drop_cases()
            editor.drop_details()
            editor.drop_cases()
    return editor.proof


class _Editor:
    """The checker's `Annotations` from here on."""

    def __init__(self, attempt: Attempt, proof: Found) -> None:
        self.guesses, self.checker, self.proof = attempt.guesses, attempt.checker, proof
        self.unrolled = self.guesses.unrolled
        self.formulas: dict[Point, Formula] = dict(proof.invariants)
        self.formulas.update(
            (((name, EXIT),), contract.ensures) for name, contract in proof.contracts.items()
        )
        self.free = sorted(
            (point for point in self.formulas if not self.guesses.is_written(point)), reverse=True
        )
        self.loops = [point for point in self.free if point[-1][1] != EXIT]
        self.contracts = dict(proof.contracts)
        self.checker.annotations = self

    def invariant(self, point: Point) -> Formula:
        return self.formulas.get(point, ())

    def contract(self, function: str) -> Contract | None:
        if function not in self.contracts:
            return self.guesses.contract(function)
        return self.contracts[function]._replace(ensures=self.formulas[((function, EXIT),)])

    def trial(self, changes: dict[Point, Formula]) -> Failed | None:
        before, self.formulas = self.formulas, self.formulas | changes
        if self.formulas == before:
            return None
        outcome = self.checker.verify(quick=True)
        if isinstance(outcome, Failed):
            self.formulas = before
            return outcome
        self.proof = outcome
        return None

    def drop_unreached_cases(self) -> None:
        self.trial(
            {
                at: tuple(case for case in self.formulas[at] if (at, case) in self.proof.entered)
                for at in self.free
            }
        )

    def drop_cases(self) -> None:
        for point in self.free:
            for case in sorted(self.formulas[point], key=lambda case: (len(case.atoms), -len(case.facts))):
                if len(self.formulas[point]) > 1:
                    self.trial({point: tuple(other for other in self.formulas[point] if other != case)})

    def coarsen(self) -> None:
        """Ask for one formula at every point, and go back to the detailed one wherever the proof needs it."""
        learner = self.guesses.learner
        if not learner.detail.explicit or learner.detail.arrays:
            return
        learner.detail, learner.deadline = Detail(), self.checker.deadline
        learner.limit = inf
        changes = {}
        for point in self.free:
            guess = self.guesses.guess(point)
            cover = Cover(learner, guess.essential())
            with suppress(Unexplained):
                cover.add(readonly.needed(heap, cover.pointers, learner.roles) for heap in guess.seen)
                if len(cover.formula) <= len(self.formulas[point]):
                    changes[point] = sites.with_facts(cover.formula, sites.unsaid(guess.same))
        while changes and (failure := self.trial(changes)):
            suspects = [
                point
                for point in (failure.source.point, *(e.point for e in failure.escapes))
                if point in changes
            ]
            called = [point for point in changes if point[-1][1] == EXIT]
            changes.pop((suspects or called or list(changes))[0])

    def drop_details(self) -> None:
        """Each edit is tried at all loops at once, since nested loops depend on each other, then at each."""
        edits: dict[object, tuple[Edit, list[Point]]] = {}
        for point in self.loops:
            implied = sites.unsaid(self.guesses.guess(point).same)
            for key, edit in (
                item for case in self.formulas[point] for item in _edits(case) if item[0] not in implied
            ):
                places = edits.setdefault(key, (edit, []))[1]
                places += [point] * (point not in places)
        for edit, places in edits.values():
            if self.trial({point: self._edited(point, edit) for point in places}) and len(places) > 1:
                for point in places:
                    self.trial({point: self._edited(point, edit)})

    def _edited(self, point: Point, edit: Edit) -> Formula:
        return tuple(dict.fromkeys(without_unused(edit(case)) for case in self.formulas[point]))


def _edits(case: Case) -> Iterator[tuple[object, Edit]]:
    for atom in case.atoms:
        if isinstance(atom, Segment) and atom.shape.body != EMP and not _owns(atom):
            yield (
                (atom.shape.layout, "body"),
                partial(_map_atoms, partial(_without_body, atom.shape.layout.name)),
            )
    for fact in reversed(case.facts):
        yield fact, lambda case, fact=fact: case._replace(facts=tuple(f for f in case.facts if f != fact))  # type: ignore[misc]
    for part in case.contents:
        if not isinstance(part, Items) or not part.shape.owns:
            yield part, partial(_without_content, part)
    starts = {atom.terms()[0].sym for atom in case.atoms}
    for cell in (atom for atom in case.atoms if isinstance(atom, Cell)):
        for field, value in cell.fields:
            if value.sym not in starts and field.target != cell.layout.name:
                yield (cell.layout, field), partial(_map_atoms, partial(_without_field, field))


def _without_content(part: Content, case: Case) -> Case:
    return case._replace(contents=tuple(other for other in case.contents if other != part))


def _owns(segment: Segment) -> bool:
    return segment.shape.owns or segment.shape.is_open


def _map_atoms(change: Callable[[Atom], Atom], case: Case) -> Case:
    return case._replace(atoms=tuple(map(change, case.atoms)))


def _without_body(layout: str, atom: Atom) -> Atom:
    if isinstance(atom, Cell) or atom.shape.layout.name != layout or _owns(atom):
        return atom
    shape = atom.shape
    return segment(
        shape.layout, shape.links, atom.start, atom.end, entry=shape.entry, back=shape.back,
        back_entry=shape.back_entry, prev=atom.prev, last=atom.last, length=atom.length, leaf=atom.leaf,
    )  # fmt: skip


def _without_field(field: Field, atom: Atom) -> Atom:
    return (
        atom._replace(fields=tuple(item for item in atom.fields if item[0] != field))
        if isinstance(atom, Cell)
        else atom
    )
