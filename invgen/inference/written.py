"""The invariants and contracts that the user wrote, as formulas."""

from __future__ import annotations

import os

from invgen.c import annotations, ir
from invgen.c.annotations import Clause, ContractAnnotation, LoopAnnotation
from invgen.c.points import EXIT, Point
from invgen.errors import InputError, Span
from invgen.inference import sites
from invgen.logic.formula import Contract, Formula
from invgen.prove.naming import Naming
from invgen.settings import Settings


class Written:
    """Files are read, and formulas parsed, only when a proof reaches them."""

    def __init__(self, naming: Naming, path: str, settings: Settings) -> None:
        self.naming, self.program, self.path, self.settings = naming, naming.program, path, settings
        self._files: dict[str, annotations.Annotations] = {}
        self._contracts: dict[str, tuple[Formula | None, Formula | None]] = {}
        self._invariants: dict[Point, Formula | None] = {}

    def _of(self, file: str) -> annotations.Annotations:
        """A preprocessed file holds the comments of all the files that it was made from."""
        file = self.path if self.path.endswith(".i") else file
        if file not in self._files:
            known = file == self.path or file in self.settings.units or os.path.isfile(file)
            self._files[file] = annotations.read(file) if known else annotations.Annotations()
        return self._files[file]

    def loop(self, point: Point) -> LoopAnnotation | None:
        function = self.program.functions[point[-1][0]]
        span, head = function.spans[point[-1][1]], function.code[point[-1][1]]
        assert isinstance(head, ir.Head)
        known = self._of(span.file)
        return known.at(span, head.ordinal, sites.call_sites(self.program, point)) if known.loops else None

    def unrolled(self, point: Point) -> bool:
        found = self.loop(point)
        return found is not None and found.invariant is None

    def invariant(self, point: Point, ghosts: tuple[str, ...]) -> Formula | None:
        if point not in self._invariants:
            found = self.loop(point)
            self._invariants[point] = None
            if found is not None and found.invariant is not None:
                from invgen.logic.parser import parse

                try:
                    formula = parse(found.invariant, self.naming.scope(point, ghosts))
                except InputError as problem:
                    raise InputError(f"{found.span}: in the invariant, {problem}") from None
                self._invariants[point] = sites.with_facts(
                    formula, sites.unsaid(sites.aliases(self.naming, point))
                )
        return self._invariants[point]

    def clauses(self, name: str) -> ContractAnnotation:
        function = self.program.functions.get(name) or self.program.externs[name]
        found = self._of(self.path).contracts.get(name) or self._of(function.span.file).contracts.get(name)
        found = found or ContractAnnotation()
        if name == self.program.entry and self.settings.requires is not None:
            return found._replace(requires=Clause(self.settings.requires, Span("--requires", 0)))
        return found

    def contract(self, name: str) -> tuple[Formula | None, Formula | None]:
        """The precondition and the postcondition, each if it was given."""
        if name not in self._contracts:
            requires, ensures = self.clauses(name)
            self._contracts[name] = None, None
            if clause := requires or ensures:
                parsed = self._parse(name, clause.span, requires, ensures)
                self._contracts[name] = (
                    parsed.requires if requires else None,
                    parsed.ensures if ensures else None,
                )
        return self._contracts[name]

    def _parse(self, name: str, span: Span, requires: Clause | None, ensures: Clause | None) -> Contract:
        from invgen.logic.parser import parse_contract

        scope = self.naming.scope(((name, EXIT),))
        try:
            return parse_contract(
                requires.text if requires else "emp", ensures.text if ensures else "emp", scope
            )
        except InputError as problem:
            raise InputError(f"{span if span.line else span.file}: {problem}") from None

    def is_whole_program(self) -> bool:
        entry = self.program.entry
        return entry == "main" and self.clauses(entry).requires is None
