"""A folded state as a case with canonical names, and the facts that may be said of its symbols."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

from invgen.inference.concretise import cell_of
from invgen.inference.folding.folder import EXTREMES, Roles
from invgen.inference.relevance import Kin
from invgen.ir.points import REMEMBERED
from invgen.kernel.symbolic.state import Kind, State
from invgen.layout import Field
from invgen.learn.defining.design import NIL
from invgen.logic.formula import Atom, Case, Cell, Instance, Ref, Segment
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, differ, equal

Ladder = tuple[Fact, ...]
"""Facts of which each implies the next."""
GAPS = (-1, 0, 1)


class Number(NamedTuple):
    """A place that holds an integer. Each has a symbol of its own."""

    sym: str
    kin: Kin | None
    """None if it may have to do with any other."""
    is_typed: bool


class Skeleton:
    """States with equal `case`s differ only in their facts. With `logical`, arguments become logical variables."""

    def __init__(
        self,
        state: State,
        roles: Roles,
        names: Mapping[str, Kin | None],
        pointers: Sequence[str],
        kin_of: Callable[[Field], Kin | None],
        logical: bool,
    ) -> None:
        """`names` are the integers, and `kin_of` tells which fields matter."""
        self.state, self.roles, self.kin_of, self.logical = state, roles, kin_of, logical
        self.values: dict[str, Term] = {}
        """What each symbol of the case is in the state."""
        self.numbers: list[Number] = []
        self._called = {
            t.sym: Term(n, -t.off) for n, t in state.env.items() if isinstance(n, str) and n[0] == "&"
        }
        self._exists: list[str] = []
        self._facts: list[Fact] = []
        self._named = [Term(name) for name in pointers if not self._is_item(name)]
        for name in pointers:
            value = state.env[name]
            if value.sym and value.sym not in self._called:
                self._called[value.sym], self.values[name] = Term(name, -value.off), value
            elif value.sym or value == NULL:
                self._facts.append(equal(Term(name), value.substitute(self._called)))
        for name, kin in names.items():
            self._number(state.env[name], kin, not name.startswith(REMEMBERED), name)
        atoms, instances = self._parts([state.env[name] for name in pointers])
        cells = {atom.address.sym for atom in atoms if isinstance(atom, Cell)}
        for name in (n for n in pointers if n in self.values and n not in cells and not self._is_item(n)):
            value = state.env[name]
            starts = (*(part.root for part in state.instances), *(ref.target for ref in state.refs), value)
            start = next(term for term in starts if term.sym == value.sym)  # It may point to a field.
            self._facts += [differ(start.substitute(self._called), NULL)] * state.proves(differ(start, NULL))
        self.case = Case(tuple(self._exists), tuple(self._facts), tuple(atoms), instances=tuple(instances))
        self.case = self.case._replace(refs=tuple(ref for ref in self.refs() if ref.target.sym in pointers))

    def _parts(self, pointers: Sequence[Term]) -> tuple[list[Atom], list[Instance]]:
        state, atoms, instances = self.state, list[Atom](), list[Instance]()
        heap = [Term(sym) for sym, block in state.blocks.items() if block.kind in (Kind.HEAP, Kind.LENT)]
        parts: list[Segment | Instance] = [*state.segments, *state.instances]
        heap += [part.terms()[0] for part in parts]
        held = (term.sym for part in parts for term in part.terms())
        known = {
            "",
            *self._called,
            *held,
            *(term.sym for term in heap),
            *(ref.target.sym for ref in state.refs),
        }
        for sym in self.roles.reached(state, (*pointers, *heap)):
            if sym in state.blocks and state.blocks[sym].kind in (Kind.HEAP, Kind.LENT):
                atoms.append(self._cell(cell_of(state, sym), known))
            for segment in (segment for segment in state.segments if segment.start.sym == sym):
                plain = segment._replace(length=None)
                atoms.append(
                    plain.substitute({t.sym: self._pointer(Term(t.sym)) for t in plain.terms() if t.sym})
                )
            instances += [
                self._instance(instance) for instance in state.instances if instance.root.sym == sym
            ]
        return atoms, instances

    @staticmethod
    def _is_item(name: str) -> bool:
        return name.endswith("]")

    def _symbol(self, ghost: str | None) -> str:
        if ghost and self.logical:
            return REMEMBERED + "".join(char if char.isalnum() else "_" for char in ghost)
        self._exists.append(f"%v{len(self._exists)}")
        return self._exists[-1]

    def _pointer(self, value: Term, ghost: str | None = None) -> Term:
        if value.sym and value.sym not in self._called:
            sym = self._symbol(ghost)
            self._called[value.sym], self.values[sym] = Term(sym, -value.off), value
        return value.substitute(self._called)

    def _number(self, value: Term, kin: Kin | None, is_typed: bool, sym: str) -> Term:
        """A flag's value is part of the skeleton."""
        self.values[sym] = value
        if kin and not value.sym and kin.is_flag(value.off):
            self._facts.append(equal(Term(sym), value))
        self.numbers.append(Number(sym, kin, is_typed))
        return Term(sym)

    def _cell(self, cell: Cell, known: set[str]) -> Cell:
        address, fields = self._pointer(cell.address), []
        for field, value in cell.fields:
            if field.scalar.pointer:
                fields += [(field, self._pointer(value))] if value.sym in known and value[:1] != ("",) else []
                fields += [(field, NULL)] if value == NULL else []
            elif (kin := self.kin_of(field)) or (cell.layout, field) in self.roles.fields:
                fields.append(
                    (field, self._number(value, kin, True, self._symbol(f"{address.sym}.{field.name}")))
                )
        is_fixed = not cell.size.sym and not cell.layout.is_string
        return Cell(address, cell.layout, cell.size if is_fixed else Term(self._symbol(None)), tuple(fields))

    def _instance(self, instance: Instance) -> Instance:
        root, count, terms = self._pointer(instance.root), len(instance.args), []
        for place, (param, value) in enumerate(instance.typed()):
            ghost = f"{root.sym}.{param.name}" if 0 < place < count else None
            if param.scalar.pointer:
                terms.append(self._pointer(value, ghost))
            else:
                kin = None if self.roles.library.is_written else self.kin_of(param)
                is_field = any(
                    held.sym == param.name for cell in instance.definition.roots for _, held in cell.fields
                )
                kin = kin and kin._replace(flags=frozenset())
                terms.append(self._number(value, kin, is_field, self._symbol(ghost)))
        return Instance(instance.definition, tuple(terms[:count]), tuple(terms[count:]))

    def ladders(self, constants: Sequence[int]) -> Iterator[Ladder]:
        """`constants` may bound a number whose kin is not known."""
        fixed = {fact.terms[0][0] for fact in self.case.facts if len(fact.terms) == 1 and fact.op == "=="}
        numbers = [number for number in self.numbers if number.sym not in fixed]
        for sym, kin, is_typed in numbers:
            tested = kin.tested if kin else constants
            own = [] if self.values[sym].sym else [self.values[sym].off]  # A loop may count away from it.
            flags = (self.values[n.sym].off for n in self.numbers if n.sym in fixed and n.kin == kin)
            own += [n + gap for n in flags for gap in GAPS]
            edges = sorted(
                {0, *own, *(n + gap for n in tested for gap in GAPS), *(() if is_typed else EXTREMES)}
            )
            # If a precondition fixed a bound at a type's limit, each call would lose the one that it had.
            limits = EXTREMES if self.logical else ()
            yield tuple(at_most(Term(sym), constant(n)) for n in edges if n >= 0 or n not in limits)
            yield tuple(at_most(constant(n), Term(sym)) for n in reversed(edges) if n <= 0 or n not in limits)
            yield from ((differ(Term(sym), constant(n)),) for n in tested if kin and kin.flags)
        for a, b in permutations(numbers, 2):
            if not (a.kin and b.kin) or a.kin.group == b.kin.group:
                yield tuple(at_most(Term(a.sym), Term(b.sym, gap)) for gap in GAPS)
                yield from [(differ(Term(a.sym), Term(b.sym)),)] * (a.sym < b.sym)
        yield from ((fact,) for fact in (*self._sums(), *self._apart()))

    def _sums(self) -> Iterator[Fact]:
        """The state's own facts about three numbers or more."""
        called = {
            self.values[n.sym].sym: Term(n.sym, -self.values[n.sym].off) for n in reversed(self.numbers)
        }
        for fact in self.state.facts:
            if len(fact.terms) > 2 and all(sym in called for sym, _ in fact.terms):
                yield fact.substitute(called)

    def _apart(self) -> Iterator[Fact]:
        """Those that the cells do not show."""
        cells = {cell.address.sym for cell in self.case.cells}
        pointers = [Term(sym) for sym in self.values if all(sym != number.sym for number in self.numbers)]
        yield from (
            differ(pointer, NULL)
            for pointer in pointers
            if pointer.sym not in cells and pointer not in self._named
        )
        named = [pointer for pointer in pointers if pointer in self._named]
        for instance in self.case.instances:
            if instance.definition.names[-1] == NIL:
                yield differ(instance.root, instance.args[-1])
            if instance.hole and instance.root in named and instance.hole[0].sym:
                yield differ(instance.root, instance.hole[0])
        yield from (differ(s.start, s.end) for s in self.case.atoms if not isinstance(s, Cell) and s.end.sym)

    def refs(self) -> list[Ref]:
        """Those that the parts do not show."""
        placed: set[Hashable] = {cell.address.sym for cell in self.case.cells}
        placed.update(instance.root.sym for instance in self.case.instances if not instance.hole)
        refs = (ref.substitute(self._called) for ref in self.state.refs if ref.target.sym in self._called)
        return list(dict.fromkeys(ref for ref in refs if ref.target.sym not in placed))
