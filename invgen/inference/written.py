"""The invariants and contracts that the user wrote, as formulas."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import cached_property

from invgen import ir
from invgen.c.read.annotations import (
    Annotations,
    Clause,
    ContractAnnotation,
    LoopAnnotation,
    best,
    read,
)
from invgen.c.read.headers import defining
from invgen.errors import InputError, Span
from invgen.inference import numbering, sites
from invgen.ir.points import EXIT, Point
from invgen.kernel.execution.naming import Naming
from invgen.logic.formula import Contract, Definition, Formula
from invgen.logic.scope import Scope
from invgen.results import Basis
from invgen.settings import Settings


def loop_number(function: ir.Function, place: int) -> int:
    """The `n` of `at function#n`."""
    return sum(isinstance(instruction, ir.Head) for instruction in function.code[: place + 1])


class Written:
    """Files are read, and formulas parsed, only when a proof reaches them."""

    def __init__(
        self,
        naming: Naming,
        path: str,
        settings: Settings,
        files: Mapping[str, Annotations] | None = None,
    ) -> None:
        """`files` stands in for the comments of those files."""
        self.naming, self.program, self.path, self.settings = naming, naming.program, path, settings
        self.files: dict[str, Annotations] = dict(files or {})
        self._contracts: dict[str, tuple[Formula | None, Formula | None]] = {}
        self._invariants: dict[Point, Formula | None] = {}

    def comments(self, file: str) -> Annotations:
        """A preprocessed file holds the comments of all the files that it was made from."""
        file = self.path if self.path.endswith(".i") else file
        if file not in self.files:
            known = file == self.path or file in self.settings.units or os.path.isfile(file)
            self.files[file] = read(file) if known else Annotations()
        return self.files[file]

    @cached_property
    def predicate_clauses(self) -> tuple[Clause, ...]:
        """Those of the file, of the headers that it includes, and of the files whose code it reaches."""
        units = {f.span.file for f in self.program.functions.values()}.intersection(self.settings.units)
        flags = self.settings.cpp_flags
        files = [self.path, *(file for unit in (self.path, *sorted(units)) for file in defining(unit, flags))]
        return tuple(dict.fromkeys(c for file in files for c in self.comments(file).predicates))

    @cached_property
    def predicates(self) -> dict[str, Definition]:
        if not self.predicate_clauses:
            return {}
        from invgen.logic.predicates import defined

        return defined(((str(span), text) for text, span in self.predicate_clauses), self.program.layouts)

    def scope(self, point: Point, ghosts: Iterable[str] = ()) -> Scope:
        return self.naming.scope(point, ghosts)._replace(predicates=self.predicates)

    def loop(self, point: Point) -> LoopAnnotation | None:
        function = self.program.functions[point[-1][0]]
        span, head = function.spans[point[-1][1]], function.code[point[-1][1]]
        assert isinstance(head, ir.Head)
        files = [self.comments(file) for file in dict.fromkeys((self.path, span.file))]
        if not any(known.loops for known in files):
            return None
        named = [key[0] for known in files for key in known.loops if isinstance(key[0], str)]
        written = dict(zip(numbering.followed(named, self.program.functions), named, strict=True))
        name = written.get(function.name, function.name)
        keys = (span, head.ordinal), (name, loop_number(function, point[-1][1]))
        items = [item for known in files for key in keys for item in known.loops.get(key, ())]
        return best(items, sites.call_sites(self.program, point), self.program.entry)

    def unrolled(self, point: Point) -> bool:
        found = self.loop(point)
        return found is not None and found.invariant is None

    def invariant(self, point: Point, ghosts: tuple[str, ...]) -> Formula | None:
        if point not in self._invariants:
            found = self.loop(point)
            self._invariants[point] = None
            if found is not None and found.invariant is not None:
                from invgen.logic.parser import parse

                scope = self.scope(point, ghosts)
                (text,) = numbering.followed([found.invariant], scope.names)
                try:
                    formula = parse(text, scope)
                except InputError as problem:
                    raise InputError(f"{found.span}: in the invariant, {problem}") from None
                self._invariants[point] = sites.with_facts(
                    formula, sites.unsaid(sites.aliases(self.naming, point))
                )
        return self._invariants[point]

    def clauses(self, name: str) -> ContractAnnotation:
        function = self.program.functions.get(name) or self.program.externs[name]
        keys: tuple[str | tuple[str, str], ...] = (name, self.program.entry), name
        known = (
            self.comments(file).contracts.get(key) for key in keys for file in (self.path, function.span.file)
        )
        found = next(filter(None, known), ContractAnnotation())
        if name == self.program.entry and self.settings.requires is not None:
            return found._replace(requires=Clause(self.settings.requires, Span("--requires", 0)))
        return found

    def contract(self, name: str) -> tuple[Formula | None, Formula | None]:
        """The precondition and the postcondition, each if it was given."""
        if name not in self._contracts:
            requires, ensures, _ = self.clauses(name)
            self._contracts[name] = None, None
            if clause := requires or ensures:
                parsed = self._parse(name, clause.span, requires, ensures)
                self._contracts[name] = (
                    parsed.requires if requires else None,
                    parsed.ensures if ensures else None,
                )
        return self._contracts[name]

    def basis(self, name: str, proved: bool) -> Basis:
        """Why the precondition that a proof gives this function can be believed.

        One that was neither given nor taken from another proof was inferred from the calls, which meet it.
        """
        if self.clauses(name).requires:
            return "written"
        from_calls = name != self.program.entry and self.contract(name)[0] is None
        return "proved" if proved and from_calls else "guessed"

    def _parse(self, name: str, span: Span, requires: Clause | None, ensures: Clause | None) -> Contract:
        from invgen.logic.parser import parse_contract

        scope = self.scope(((name, EXIT),))
        try:
            return parse_contract(
                requires.text if requires else "emp", ensures.text if ensures else "emp", scope, self._words()
            )
        except InputError as problem:
            raise InputError(f"{span if span.line else span.file}: {problem}") from None

    def _words(self) -> set[str]:
        """What the invariants mention beside the program's variables. Logical variables are among these."""
        from invgen.logic.parser import words

        loops = (item for known in self.files.values() for items in known.loops.values() for item in items)
        used = words(" ".join(item.invariant or "" for item in loops))
        return used - {v.name for f in self.program.functions.values() for v in f.variables.values()}

    def is_whole_program(self) -> bool:
        entry = self.program.entry
        return entry == "main" and self.clauses(entry).requires is None
