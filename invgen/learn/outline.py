"""What a proved formula teaches: its outline, in the language of formula sets.

The network sees roles and no names, numbers, arrays or back links, so an outline keeps none of those either.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from random import Random

from invgen.heap.sample import small
from invgen.layout import LITERAL, Field
from invgen.learn import dataset
from invgen.logic.formula import Case, Cell, Formula, Segment, Shape
from invgen.logic.terms import Term


def outlines(formulas: Iterable[Formula]) -> list[str]:
    """One for each case of a proof's formulas and of the bodies in them, unless it has no heap. No two are equal."""
    cases = [inner for formula in formulas for case in formula for inner in case.nested()]
    shapes = {shape.layout.name: shape for case in cases for shape in case.shapes() if shape.links}
    texts = dict.fromkeys(filter(None, (_Outline(_named(case), shapes).text() for case in cases)))
    return [text for text in texts if dataset.heaps(dataset.example(text), 1, small(Random(0)), Random(0))]


def _named(case: Case) -> Case:
    """With the name in place of each existential that equals one."""
    for fact in case.facts:
        sides = fact.sides() if fact.op == "==" else None
        for bound, other in (sides, sides[::-1]) if sides else ():
            if bound.sym in case.exists and other.sym not in case.exists:
                known = case._replace(exists=()).instantiate({bound.sym: other.plus(-bound.off)}, str)
                return _named(known._replace(exists=tuple(sym for sym in case.exists if sym != bound.sym)))
    return case


class _Outline:
    def __init__(self, case: Case, shapes: Mapping[str, Shape]) -> None:
        self.case, self.shapes = case, shapes
        self.atoms = [a for a in case.atoms if isinstance(a, Segment) or a.layout != LITERAL]
        self.starts = {atom.terms()[0].sym for atom in self.atoms}
        self.names = {"": "NULL"}
        self.variables, self.existentials = map("v{}".format, count(1)), map("e{}".format, count())

    def text(self) -> str | None:
        parts = [self._cell(atom) if isinstance(atom, Cell) else self._segment(atom) for atom in self.atoms]
        if not parts or None in parts:
            return None
        exists = [name for name in self.names.values() if name[0] == "e"]
        body = " * ".join(filter(None, (*sorted(set(self._facts())), *parts)))
        return f"exists {', '.join(exists)}. {body}" if exists else body

    def _name(self, term: Term) -> str:
        if term.sym not in self.names:
            self.names[term.sym] = next(self.existentials if term.sym in self.case.exists else self.variables)
        return self.names[term.sym]

    def _facts(self) -> Iterator[str]:
        for fact in self.case.facts:
            sides = fact.sides() if fact.op in ("==", "!=") else None
            if sides and all(side.sym in self.names for side in sides):
                yield f" {fact.op} ".join(sorted(map(self._name, sides), reverse=True))

    def _segment(self, segment: Segment) -> str:
        start = self._name(segment.start)
        if not segment.shape.is_tree:
            return f"ls({start}, {self._name(segment.end)})"
        return (
            f"tree({start})" if segment.end == segment.leaf else f"tree({start}, {self._name(segment.end)})"
        )

    def _cell(self, cell: Cell) -> str | None:
        """None if it leads to more structures than the language has fields."""
        address, values = self._name(cell.address), dict(cell.fields)
        links, back = self._spine(cell)
        owning = [f for f, value in cell.fields if value.sym in self.starts - {cell.address.sym, ""}]
        payloads = [field for field in owning if field not in (*links, back)]
        if len(links) > 2:
            links = sorted(links, key=lambda link: link not in owning)[: max(2, len({*links} & {*owning}))]
        if len(links) > 2 or len(payloads) > len(dataset.PAYLOADS):
            return None
        roles = (("next",), ("left", "right"))[len(links) == 2]
        fields = [
            f"{role}: {self._name(values[field]) if field in values else '_' if role == 'next' else 'NULL'}"
            for role, field in (
                *zip(roles, links, strict=False),
                *zip(dataset.PAYLOADS, payloads, strict=False),
            )
        ]
        return f"{address} |-> {{{', '.join(fields) or 'val: NULL'}}}"

    def _spine(self, cell: Cell) -> tuple[Sequence[Field], Field | None]:
        """As in the proof's segments of this type, or else its first pointer to its own kind."""
        if shape := self.shapes.get(cell.layout.name):
            return shape.links, shape.back
        return [field for field in cell.layout.pointers if field.target == cell.layout.name][:1], None
