"""Adds the parts of a formula to a symbolic state, and takes blocks out of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from invgen.kernel.symbolic.arithmetic import ANY
from invgen.kernel.symbolic.blocks import TYPED, Block, Kind, Slot
from invgen.kernel.symbolic.knowledge import Knowledge, bounds
from invgen.kernel.symbolic.pieces import Home, Loose, Slice, Text
from invgen.layout import INT, LITERAL, Layout
from invgen.logic import definitions, unfold
from invgen.logic.formula import THIS, Atom, Case, Cell, Content, Nul, Segment, Shape
from invgen.logic.reading import is_read
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, differ, equal


class Producing(Knowledge):
    __slots__ = ()

    def allocate(self, address: Term, block: Block) -> str | None:
        """Add a block at `address`, and give its symbol. Follow with `assume`, which draws the consequences."""
        if self.collides(address, block.extent):
            return None
        if not address.sym or address.sym in self.blocks:
            alias = Term(self.fresh())
            self.facts[equal(alias, address)] = None
            address = alias
        self.blocks[address.sym] = block._replace(start=address.off)
        return address.sym

    def release(self, sym: str) -> Block:
        """Take a block out of the heap."""
        if self.instances or self.refs:
            self.unlabel(sym)
        block = self.blocks.pop(sym)
        self.lost |= self.owns_something(block)
        return block

    @property
    def referred(self) -> frozenset[Layout]:
        """The types that a `ref` may lead to. The layout of such a block is part of what is known."""
        if not self.instances and not self.refs:
            return self.watched
        return self.watched | Case(instances=tuple(self.instances), refs=self.refs).referred

    def unlabel(self, sym: str) -> None:
        """The block is about to go or to change its type. Only a `ref` to some other address stays true."""
        block = self.blocks[sym]
        if block.kind is Kind.HEAP and block.layout in self.referred:
            address = Term(sym, block.start)
            kept = [ref for ref in self.refs if self.proves(differ(ref.target, address))]
            self.forget_refs([block.layout])
            self.refs = tuple(dict.fromkeys((*self.refs, *kept)))

    def forget_refs(self, layouts: Iterable[Layout]) -> None:
        for layout in sorted(self.referred.intersection(layouts), key=lambda layout: layout.name):
            self.refs = tuple(ref for ref in self.refs if ref.layout != layout)
            self.instances = [
                i._replace(definition=definitions.without_refs(i.definition, layout)) for i in self.instances
            ]

    def owns_something(self, block: Block) -> bool:
        """Whether its slices may."""
        return bool(block.pieces) and any(
            piece.shape.owns
            and not is_read(piece.shape)
            and not self.proves(at_most(piece.stop, piece.start))
            for piece in block.slices
        )

    def add(
        self,
        atoms: Iterable[Atom],
        facts: Iterable[Fact],
        contents: Iterable[Content] = (),
        homes: Mapping[Term, Home] | None = None,
    ) -> bool:
        """Add atoms that are separate from the heap, over symbols of this state.

        `homes` says what the bases of the contents start, where that is neither a new cell nor a whole block.
        """
        known = list(facts)
        return self._add(atoms, contents, dict(homes or {}), known) and self.assume(*known)

    def _add(
        self, atoms: Iterable[Atom], contents: Iterable[Content], homes: dict[Term, Home], known: list[Fact]
    ) -> bool:
        for atom in sorted(atoms, key=lambda atom: isinstance(atom, Cell) and atom.layout == LITERAL):
            if isinstance(atom, Segment):
                if atom.shape.back and atom.last is None and not unfold.is_whole(atom):
                    atom = atom._replace(last=Term(self.fresh()))
                self.segments.append(atom)
                known += bounds(atom.length, (0, self.longest(atom))) if atom.length else ()
            elif atom.layout == LITERAL and atom.address.sym in self.blocks:
                continue
            elif (sym := self._add_cell(atom, known)) is None:
                return False
            elif atom.layout != LITERAL:
                homes[atom.address] = Home(sym, NULL, self.blocks[sym].size)
        return all(
            self._add_content(part, homes.get(part.base) or self.whole(part.base), known) for part in contents
        )

    def _add_cell(self, cell: Cell, known: list[Fact]) -> str | None:
        layout, size = cell.layout, cell.size
        if cell.width:
            size = self.product(cell.size, cell.width)
            known += (
                at_most(NULL, cell.size),
                at_most(NULL, cell.width),
                *bounds(size, (0, self.model.largest)),
            )
        elif size != constant(layout.size):
            known += bounds(size, (layout.size, self.model.largest // layout.unit))
            size = self.total([(size, layout.unit)])
            known += bounds(size, (0, INT.high if layout == LITERAL else self.model.largest))
        kind = Kind.CONSTANT if layout == LITERAL else Kind.LENT if layout.is_lent else Kind.HEAP
        slots = {field.offset: Slot(field.scalar, value) for field, value in cell.fields}
        if (
            sym := self.allocate(cell.address, Block(0, size, kind, layout, slots, protected=layout.is_read))
        ) is not None:
            self._limit(Home(sym, NULL, size), cell, known)
        return sym

    def describe(self, home: Home, cell: Cell, known: list[Fact]) -> None:
        """Note that bytes of the heap hold what the cell says. What follows of numbers is added to `known`."""
        for field, value in cell.fields:
            self._note(home.block, Loose(home.start.plus(field.offset), field.scalar, value, TYPED), known)
        self._limit(home, cell, known)

    def _limit(self, home: Home, cell: Cell, known: list[Fact]) -> None:
        for field, value in cell.fields:
            known += () if field.scalar.pointer else bounds(value, (field.scalar.low, field.scalar.high))
        if cell.layout.is_string:
            place = home.size.plus(-1) if cell.layout == LITERAL else self.between(0, self.model.largest)
            self._add_content(Nul(cell.address, 0, place), home, known)

    def whole(self, address: Term) -> Home | None:
        """The block that starts there."""
        block = self.blocks.get(address.sym)
        return Home(address.sym, NULL, block.size) if block and block.start == address.off else None

    def _add_content(self, part: Content, home: Home | None, known: list[Fact]) -> bool:
        if home is None:
            self.lost |= not isinstance(part, Nul) and part.shape.owns
            return True
        low, high = self.span(part)
        known += [at_most(NULL, low), at_most(low, high), at_most(high, home.size)]
        start, stop = (self.total([(home.start, 1), (end, 1)]) for end in (low, high))
        known += [*bounds(start, (0, self.model.largest)), *bounds(stop, (0, self.model.largest))]
        if isinstance(part, Nul):
            self._note(home.block, Text(start, start), known)
        elif part.high == part.low.plus(1) and len(part.shape.body) == 1:
            return self._add_item(home.block, start, part.shape, part.args, part.shape.body[0], known)
        else:
            self._note(home.block, Slice(part.shape, start, stop, part.args), known)
        return True

    def span(self, part: Content) -> tuple[Term, Term]:
        """Its first byte and the one after its last, counted from its base."""
        if isinstance(part, Nul):
            return part.place.plus(part.offset), part.place.plus(part.offset + 1)
        low, high = (self.total([(end, part.shape.layout.size)]) for end in (part.low, part.high))
        return low.plus(part.offset), high.plus(part.offset)

    def item_address(self, sym: str, at: Term, shape: Shape) -> Term:
        """What stands for `THIS`. It is an address only if the body needs one."""
        return (
            self.total([(Term(sym, self.blocks[sym].start), 1), (at, 1)])
            if shape.uses_address
            else Term(THIS)
        )

    def _add_item(
        self, sym: str, at: Term, shape: Shape, args: Iterable[Term], case: Case, known: list[Fact]
    ) -> bool:
        fields = [(field, self.unknown(field.scalar)) for field in shape.fields]
        for field, value in fields:
            self._note(sym, Loose(at.plus(field.offset), field.scalar, value, TYPED), known)
        this = self.item_address(sym, at, shape)
        body = case.instantiate(shape.bindings(args, this, fields), self.fresh)
        known += body.facts
        return self._add(body.atoms, body.contents, {this: Home(sym, at, constant(shape.layout.size))}, known)

    def produce(self, case: Case, values: dict[str, Term]) -> bool:
        """Add a case of a formula, with these values for its free symbols."""
        case = case.instantiate(values, self.fresh)
        self.record("produce", case)
        return self.add_case(case)

    def add_case(self, case: Case, homes: Mapping[Term, Home] | None = None) -> bool:
        """Like `add`, with its instances and its `ref`s."""
        self.instances += case.instances
        self.refs += case.refs
        for param, term in (item for instance in case.instances for item in instance.typed()):
            if term.sym and not param.scalar.pointer:
                self.ranges.setdefault(term.sym, ANY)
        return self.add(case.atoms, case.facts, case.contents, homes)
