"""The numbers that a function's input holds, by the paths that lead to them, and a case's terms for them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

from invgen.heap.snapshot import Snapshot
from invgen.inference.extents import Extents
from invgen.inference.library.narrowing import Access
from invgen.inference.library.usage import Path, Usage, Use
from invgen.ir import Program
from invgen.ir.points import Name, Site
from invgen.layout import BYTES, LITERAL, Field
from invgen.learn.detail import Detail, Member, member
from invgen.logic.formula import Case, Cell, Nul
from invgen.logic.terms import NULL, Fact, Term, at_most, linear


class Quantity(NamedTuple):
    """A number; or for a pointer, how many items of `unit` bytes it has room for, or the length of its string."""

    kind: Literal["value", "room", "length"]
    access: Access
    unit: int = 1
    header: int = 0
    """The bytes before the first item."""
    width: Access | None = None
    """The number that stands in for `unit`."""

    def on(self, heap: Snapshot) -> int | None:
        value = self.access.value(heap) if self.access.name in heap.values else None
        if value is None or self.kind == "value":
            return value.off if value and not value.sym else None
        if (block := heap.blocks.get(value.sym)) is None:
            return None
        if self.kind == "room":
            unit = Quantity("value", self.width).on(heap) if self.width else self.unit
            return (block.size - value.off - self.header) // unit if unit else None
        size = block.text_size(value.off) or (block.layout.is_string and block.size - value.off)
        return size - 1 if size else -1


class Inputs(NamedTuple):
    """What is known of one function."""

    program: Program
    site: Site
    usage: Usage
    extents: Extents
    seen: Sequence[Snapshot]
    """The heaps of its known calls, and the library's between calls."""


class Measured:
    """A case with a term for each number that the function reads, and a block for each buffer that it follows.

    If its numbers are only `guessed`, each array gets a size of its own, and the facts among them go.
    """

    def __init__(self, case: Case, inputs: Inputs, fresh: Callable[[], str], guessed: bool) -> None:
        self._inputs, self._fresh, self._guessed = inputs, fresh, guessed
        self._detail = inputs.extents.completed(Detail(arrays=True, explicit=True))
        self._cells = {atom.address: atom for atom in case.atoms if isinstance(atom, Cell)}
        self._others = [atom for atom in case.atoms if not isinstance(atom, Cell)]
        self._placed = {atom.start.sym for atom in self._others}
        self._placed.update(sym for fact in case.facts if fact.op == "==" for sym, _ in fact.terms)
        self._visited: set[Term] = set()
        self._facts: list[Fact] = []
        self._sizes = {cell.size.sym for cell in self._cells.values()}
        self._ends = {part.base: part for part in case.contents if isinstance(part, Nul) and not part.offset}
        self.terms: dict[Quantity, Term] = {}
        self.signed: set[Quantity] = set()
        self.compared: set[Quantity] = set()
        self.kin: dict[Quantity, Hashable | None] = {}
        """Of the values, as `Extents` tells it."""
        self.terminators: dict[Quantity, Nul] = {}
        """What the case gains if a fact speaks of the length."""
        for text, name in inputs.site.names.items():
            is_wanted = name.field.scalar.pointer or inputs.extents.matters(inputs.program.entry, name)
            if name.kind != "address" and is_wanted:
                path = (
                    Path(name.key) if name.kind == "register" else Path("&" + name.key, (name.field.offset,))
                )
                if name.kind == "register" or Use.READ in inputs.usage.paths[path]:
                    self._visit(Access(text, text, ()), path, name.field, Term(text), name)
        for room in [q for q in self.terms if q.kind == "room" and q.unit == 1 and q.access.steps]:
            self._divide(room)
        gone = (
            self._sizes
            - {term.sym for cell in self._cells.values() for term in cell.terms()}
            - inputs.site.names.keys()
        )
        loose = {term.sym for term in self.terms.values()} | self._sizes if guessed else set()
        facts = (f for f in case.facts if f.op == "==" or not loose.issuperset(dict(f.terms)))
        facts = (f for f in facts if gone.isdisjoint(dict(f.terms)))
        self.case = case._replace(
            exists=(), facts=(*facts, *self._facts), atoms=(*self._cells.values(), *self._others)
        )

    def _visit(self, access: Access, path: Path, field: Field, term: Term, place: Name | Member) -> None:
        uses = self._inputs.usage.paths[path]
        if not field.scalar.pointer:
            self.terms[quantity := Quantity("value", access)] = term
            self.kin[quantity] = self._inputs.extents.family(self._inputs.program.entry, place)
            self.signed.update([quantity] * field.scalar.signed)
            self.compared.update([quantity] * (Use.COMPARED in uses))
            return
        if term not in self._cells and term.sym not in self._placed and Use.FOLLOWED in uses and term.sym:
            self._cells.update((term, cell) for cell in self._buffer(access, field, term))
        if (cell := self._cells.get(term)) is None or cell.layout == LITERAL:
            return
        if cell.layout.is_bytes or cell.layout.item:
            self._array(access, path, cell)
        elif term not in self._visited:
            self._visited.add(term)
            self._struct(access, path, cell)

    def _buffer(self, access: Access, field: Field, term: Term) -> Iterator[Cell]:
        layout = self._inputs.program.layouts.get(field.target)
        is_given = not access.steps or any(map(Quantity("room", access).on, self._inputs.seen))
        if is_given and (not layout or not layout.pointers):
            yield Cell(term, layout.many() if layout and layout.size > 1 else BYTES, Term(self._fresh()))

    def _array(self, access: Access, path: Path, cell: Cell) -> None:
        uses = self._inputs.usage.paths
        if cell.layout.size:
            return
        is_text = Use.TEXT in uses[path] or uses[path.then(0)] & (Use.TESTED | Use.COMPARED)
        if cell.address not in self._visited:
            self._visited.add(cell.address)
            size = Term(self._fresh()) if self._guessed else cell.size
            is_plain = cell.layout.is_string and not is_text and not access.steps
            self._cells[cell.address] = cell._replace(
                size=size, layout=BYTES.like(cell.layout) if is_plain else cell.layout
            )
            self.terms[Quantity("room", access, cell.layout.unit)] = size
        if cell.layout.is_bytes and is_text:
            end = self._ends.get(cell.address) or Nul(cell.address, 0, Term(self._fresh()))
            self.terms[length := Quantity("length", access)] = end.place
            self.terminators |= {} if cell.address in self._ends else {length: end}

    def _divide(self, room: Quantity) -> None:
        """Count a block in items, if the function multiplies two numbers and one always divides the block's size."""
        size, inputs = self.terms[room], self._inputs
        cell = next((c for c in self._cells.values() if c.size == size and c.layout == BYTES), None)
        factors = (q for q in self.kin if q.access.steps and self.kin[q] and inputs.extents.multiplies)
        for factor in sorted(factors, key=lambda q: len(set(map(q.on, inputs.seen)))):
            pairs = [
                (a, b) for heap in inputs.seen if (a := room.on(heap)) and (b := factor.on(heap)) is not None
            ]
            if cell and any(b > 1 for _, b in pairs) and all(b and not a % b for a, b in pairs):
                del self.terms[room]
                self.terms[room._replace(width=factor.access)] = count = Term(self._fresh())
                self._cells[cell.address] = cell._replace(size=count, width=self.terms[factor])
                return

    def _with_tail(self, access: Access, path: Path, cell: Cell) -> Cell:
        """A struct with a flexible array that is indexed has room for some number of its items."""
        tail = next((array for array in cell.layout.arrays if array.length is None), None)
        if tail is None or Use.INDEXED not in self._inputs.usage.paths[path]:
            return cell
        count, size = Term(self._fresh()), cell.size if cell.size.sym else Term(self._fresh())
        self.terms[Quantity("room", access, tail.item.size, tail.offset)] = count
        self._facts += at_most(NULL, count), linear("==", [(count, tail.item.size), (size, -1)], tail.offset)
        return cell._replace(size=size)

    def _struct(self, access: Access, path: Path, cell: Cell) -> None:
        held, described = dict(cell.fields), self._detail.described(cell.layout)
        for leaf in cell.layout.fields:
            uses = self._inputs.usage.paths[path.then(leaf.offset)]
            is_needed = Use.FOLLOWED in uses if leaf.scalar.pointer else leaf in described
            if is_needed and Use.READ in uses and leaf not in held:
                held[leaf] = Term(self._fresh())
        self._cells[cell.address] = self._with_tail(access, path, cell._replace(fields=tuple(held.items())))
        for leaf, term in held.items():
            longer = Access(f"{access.text}->{leaf.name}", access.name, (*access.steps, leaf.offset))
            if leaf.scalar.pointer or Use.READ in self._inputs.usage.paths[path.then(leaf.offset)]:
                self._visit(longer, path.then(leaf.offset), leaf, term, member(cell.layout, leaf.offset))
