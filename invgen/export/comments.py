"""`--emit c`: which annotations make `invgen check` repeat the proofs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from invgen import ir
from invgen.c.frontend import Unit
from invgen.c.read.annotations import parse
from invgen.errors import Deadline, InputError
from invgen.export import Inexpressible
from invgen.export.placement import Note, Text
from invgen.inference import annotated, sites
from invgen.inference.outcome import Analysis
from invgen.inference.written import Written
from invgen.ir.points import exit_of, place_of
from invgen.kernel.execution.naming import Naming
from invgen.logic import printer
from invgen.logic.predicates import reported
from invgen.results import Invariant, Result
from invgen.settings import Settings


def already_proved(unit: Unit, path: str, entry: str, settings: Settings) -> Analysis | None:
    """The proof from the file's own comments, if they leave nothing to add."""
    naming = Naming(unit.program(entry))
    written = Written(naming, path, replace(settings, requires=None))
    requires, ensures = written.contract(entry)
    if not written.is_whole_program() and (requires is None or ensures is None):
        return None
    if not _admits(written, settings):
        return None
    analysis = annotated.prove(written, Deadline.after(settings.timeout))
    return analysis if analysis.proof else None


def _admits(written: Written, settings: Settings) -> bool:
    """Whether the file's precondition has each case of the one on the command line."""
    naming, entry = written.naming, written.program.entry
    scope = naming.scope(exit_of(entry))
    asked = Written(naming, written.path, settings).contract(entry)[0] or ()
    had = {printer.show((case,), scope) for case in written.contract(entry)[0] or ()}
    return all(printer.show((case,), scope) in had for case in asked)


def has_proof(result: Result) -> bool:
    """A bug that needs an allocation to fail may come with a proof of the rest."""
    shown = [item.proved for item in result.invariants] + [item.proved for item in result.contracts]
    return result.verdict == "safe" or (bool(shown) and all(shown))


def emit(unit: Unit, text: Text, results: Sequence[Result], settings: Settings) -> bytes:
    """The file with comments for these proofs. The checker has accepted them, in this very form.

    First each function gets the contract of its own proof, for all callers. A proof that needs more
    than those contracts say keeps its own annotations, marked `for` its entry point.
    """
    path = text.path
    proofs = [_Proof(unit, path, result, settings) for result in results]
    notes = [*(note for proof in proofs for note in proof.predicates()), *_shared(proofs)]
    failing = [proof for proof in proofs if proof.refusal(text, notes)]
    notes += [note for proof in failing for note in proof.private(notes)]
    for proof in failing:
        if cause := proof.refusal(text, notes):
            raise Inexpressible(
                f"comments for the proof of `{proof.entry}` do not pass `invgen check`: {cause}"
            )
    # The lines must stay where they are if line markers or a header's comments name them.
    named = path.endswith(".i") or any(
        call.line and unit.has(call.function) and unit.symbols[call.function].span.file == path
        for proof in proofs
        for file, known in proof.written.files.items()
        if file != path
        for items in known.loops.values()
        for item in items
        for call in item.context
    )
    return text.encode(
        text.tidied(text.inline(notes), keep_lines=True) if named else text.laid_out(notes, unit)
    )


def _shared(proofs: Sequence[_Proof]) -> list[Note]:
    owners = {proof.entry: proof for proof in proofs}
    for proof in proofs:
        for contract in proof.result.contracts:
            owners.setdefault(contract.function, proof)
    notes = [note for proof in proofs for note in proof.shared(owners)]
    # A formula that serves every call needs no context, and so also serves the calls that are added later.
    uses = Counter(subject for subject, _ in {(note.subject, note.formula) for note in notes})
    unique: dict[object, Note] = {}
    for note in sorted(notes, key=lambda note: note.keyword == "unroll"):
        if uses[note.subject] == 1 and "::" not in note.formula:
            note = note._replace(context=())
        unique.setdefault((note.subject, note.context, note.place is None and note.keyword), note)
    return list(unique.values())


class _Proof:
    def __init__(self, unit: Unit, path: str, result: Result, settings: Settings) -> None:
        assert result.entry
        self.result, self.entry, self.path = result, result.entry, path
        self.program = unit.program(self.entry)
        self.naming = Naming(self.program)
        never_fails = settings.malloc_never_fails or result.bug is not None
        self.settings = replace(settings, requires=None, malloc_never_fails=never_fails)
        self.written = Written(self.naming, path, self.settings)
        self.overrides = bool(self.written.clauses(self.entry).requires) and not _admits(
            self.written, settings
        )

    def refusal(self, text: Text, notes: Sequence[Note]) -> str | None:
        """Why `check` would not prove this entry point with these notes added."""
        if self.overrides and not any(note.entry for note in notes):
            return "the file has another `requires`"
        try:
            comments = {self.path: parse(text.scannable(text.inline(notes)), self.path)}
            written = Written(self.naming, self.path, self.settings, comments)
            return annotated.prove(written, Deadline.after(self.settings.timeout)).result.reason
        except InputError as problem:
            return str(problem)

    def shared(self, owners: dict[str, _Proof]) -> Iterator[Note]:
        for note in self._contracts():
            known = self.written.clauses(note.function.name)
            if owners[note.function.name] is self and not getattr(known, note.keyword):
                yield note
        for item in self.result.invariants:
            root, *callees = (function for function, _ in item.point)
            if (
                owners[root] is self
                and owners.keys().isdisjoint(callees)
                and not self.written.loop(item.point)
            ):
                yield self._invariant(item)
        for note in self._unrolled():
            if note.place is None:
                needed = (
                    note.function.name not in owners and not self.written.clauses(note.function.name).unroll
                )
            else:
                needed = not self.written.loop(((note.function.name, note.place),))
            if needed:
                yield note

    def private(self, shared: Sequence[Note]) -> list[Note]:
        """The whole proof as it was found, less the invariants that are already there."""
        notes = [*self._contracts(), *self._unrolled()]
        called = {note.function.name for note in notes if note.place is None}
        shared = [note for note in shared if note.keyword != "predicate"]
        contracted = {note.function.name for note in shared if note.place is None}
        notes += [
            Note("unroll", function)
            for name, function in self.program.functions.items()
            if name not in called
            and name != self.entry
            and (name in contracted or any(self.written.clauses(name)))
        ]
        present = {(note.subject, note.context, note.formula) for note in shared}
        for item in self.result.invariants:
            note = self._invariant(item)
            if (note.subject, note.context, note.formula) not in present and not self.written.loop(
                item.point
            ):
                notes.append(note)
        same = {(note.subject, note.keyword, note.formula) for note in shared if note.place is None}
        differing = {note.subject for note in notes if (note.subject, note.keyword, note.formula) not in same}
        return [note._replace(entry=self.entry) for note in notes if note.subject in differing]

    def predicates(self) -> Iterator[Note]:
        """Those that inference has defined."""
        for name, line in reported(self.result.definitions).items():
            if name not in self.written.predicates:
                yield Note("predicate", self.program.functions[self.entry], formula=line)

    def _contracts(self) -> Iterator[Note]:
        for contract in self.result.contracts:
            if function := self.program.functions.get(contract.function):
                yield Note("requires", function, formula=contract.requires)
                yield Note("ensures", function, formula=contract.ensures)

    def _invariant(self, item: Invariant) -> Note:
        functions = self.program.functions
        callers = tuple(functions[name].spans[place] for name, place in item.point[:-1])
        route = sites.route(self.program, item.point)
        return Note("invariant", functions[item.function], place_of(item.point), item.formula, route, callers)

    def _unrolled(self) -> Iterator[Note]:
        """Also the loops that no finished path passed: a path may pass one before it turns out impossible."""
        if not self.result.unrolled and not self.result.unrolled_calls:
            return
        covered = {item.point[-1] for item in self.result.invariants}
        for name, function in self.program.functions.items():
            if name in self.result.unrolled_calls:
                yield Note("unroll", function)
            for place, instruction in enumerate(function.code):
                if isinstance(instruction, ir.Head) and (name, place) not in covered:
                    yield Note("unroll", function, place)
