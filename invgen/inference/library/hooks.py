"""The functions that a structure points to, as the stand-ins that a precondition names."""

from __future__ import annotations

from collections.abc import Mapping

from invgen import ir
from invgen.c.types import VOID, VOID_POINTER, Integer, Pointer, Real, Signature, Type
from invgen.client import callbacks, wrappers
from invgen.client.caller import Library
from invgen.heap.snapshot import Snapshot
from invgen.ir import facts
from invgen.layout import Scalar
from invgen.logic.formula import Case, Cell
from invgen.logic.terms import Term


class Hooks:
    """Functions of one role and one type are alike, and get one symbol."""

    def __init__(self, library: Library) -> None:
        self._library, self._target = library, library.interface.unit.target
        self.uses: dict[str, tuple[ir.Role, ir.CallType]] = {}
        """What each such symbol stands for."""
        self._terms: dict[str, Term] = {}
        unit = library.interface.unit
        for key in sorted(facts.address_taken(library.interface.program)):
            if key in unit.symbols and isinstance(signature := unit.symbols[key].type, Signature):
                self._terms["&" + key] = self._term(wrappers.role(unit, key), signature)
        self._terms.update(("&" + name, self.of_callback(kind)) for kind, name in library.callbacks.items())

    def of_callback(self, kind: Type) -> Term:
        assert isinstance(kind, Pointer) and isinstance(kind.to, Signature)
        role = wrappers.ALLOCATORS.get(callbacks.behaviour(kind) or "", "callback")
        return self._term(self._library.sure.get(kind.to, role), kind.to)

    def _term(self, role: ir.Role, signature: Signature) -> Term:
        def scalar(kind: Type) -> Scalar:
            return self._target.scalar_of(
                kind if isinstance(kind, Integer | Real | Pointer) else VOID_POINTER
            )

        use = (
            role,
            (
                tuple(map(scalar, signature.params or ())),
                None if signature.result == VOID else scalar(signature.result),
            ),
        )
        known = next((sym for sym, other in self.uses.items() if other == use), f"&${len(self.uses)}")
        self.uses[known] = use
        return Term(known)

    def generalised(self, heap: Snapshot) -> Snapshot:
        return heap.substitute(self._terms)

    def stand_in(self, sym: str, program: ir.Program) -> Term | None:
        """None if the program makes no call that the function could answer."""
        role, (params, result) = self.uses[sym]
        name = program.stand_ins.get((role, (params, result))) or program.stand_ins.get(
            (role, (params, None))
        )
        return Term("&" + name) if name else None

    @staticmethod
    def pinned(case: Case, pins: Mapping[str, Term | None]) -> Case:
        """With the stand-ins in place of the symbols, and silent about the functions that have none."""
        values = {sym: term for sym, term in pins.items() if term}
        loose = pins.keys() - values.keys()
        facts = (fact for fact in case.facts if loose.isdisjoint(sym for sym, _ in fact.terms))
        atoms = (
            atom._replace(fields=tuple(item for item in atom.fields if item[1].sym not in loose))
            if isinstance(atom, Cell)
            else atom
            for atom in case.atoms
        )
        return (
            Case((), tuple(facts), tuple(atoms), case.contents)
            .instantiate(values, str)
            ._replace(exists=case.exists)
        )
