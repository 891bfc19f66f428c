"""Ghost code for the steps that take a heap apart: case splits, unfoldings and contradictions."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from invgen.export.proof import arrays
from invgen.export.proof.language import (
    ABSURD,
    NUMBER,
    Assert,
    Assign,
    Block,
    Expr,
    FieldOf,
    Fixed,
    If,
    Invoke,
    Literal,
    Member,
    Op,
    Open,
    Type,
    Var,
    address_of,
    branches,
    joined,
    plus,
    type_of,
)
from invgen.export.proof.record import Node
from invgen.export.proof.theory import way_of
from invgen.export.proof.values import Values
from invgen.kernel.symbolic import arithmetic
from invgen.kernel.symbolic.pieces import Text
from invgen.kernel.symbolic.state import Block as HeapBlock
from invgen.kernel.symbolic.state import Kind, State
from invgen.logic import unfold
from invgen.logic.formula import Atom, Segment, counter
from invgen.logic.terms import NULL, Fact, Term, differ, equal
from invgen.prove.contradiction import is_contradictory

if TYPE_CHECKING:
    from invgen.export.proof.lemmas import Lemmas

SPLITS = ("assume", "unfold", "unfold-final", "empty", "equate")
"""The rules that `Cursor.follow` knows."""


def is_evident(fact: Fact, state: State) -> bool:
    """The verifier needs no help: it has been told the fact, or the fact is that a block is not at NULL."""
    return not fact.terms or fact in state.facts or any(fact == differ(Term(s), NULL) for s in state.blocks)


class Cursor(Values):
    """A place on one path, where ghost code is being written.

    Each symbol is copied to a ghost variable of its own when it first appears. The copies that are never
    read are dropped in the end.
    """

    def __init__(self, lemmas: Lemmas, block: Block) -> None:
        super().__init__()
        self.lemmas, self.theory, self.block = lemmas, lemmas.theory, block
        self.state = State()
        self.held: dict[str, Expr] = {}
        """The symbols that the program's own variables hold here."""
        self.path = 0

    def at(self, block: Block) -> Cursor:
        twin = copy.copy(self)
        twin.block, twin.known = block, dict(self.known)
        return twin

    # Symbols

    def find(self, sym: str) -> Expr | None:
        constant = self.theory.constants.get(sym[1:]) if sym[0] == "&" else None
        return constant or self.held.get(sym) or self.known.get(sym) or self._solved(sym, {sym})

    def _solved(self, sym: str, sought: set[str]) -> Expr | None:
        """A symbol for a sum, from the equation that defines it."""
        for fact in self.state.facts:
            sign = dict(fact.terms).get(sym)
            if fact.op != "==" or sign not in (1, -1) or any(s in sought - {sym} for s, _ in fact.terms):
                continue
            others = [
                (self.known.get(s) or self._solved(s, sought | {s}), k) for s, k in fact.terms if s != sym
            ]
            parts = [Op("*", Literal(-sign * k), address_of(value)) for value, k in others if value]
            if len(parts) == len(others):
                return plus(joined("+", parts, Literal(0)), -sign * fact.const)
        return None

    def variable(self, kind: Type, hint: str = "") -> Var:
        return Var(
            self.theory.names.fresh("g_" + hint if hint else "g"),
            Type(kind.pointer, target=kind.target),
            ghost=True,
        )

    def keep(self, sym: str, value: Expr) -> None:
        if sym and sym not in self.known and not isinstance(value, Fixed):
            named = value.member if isinstance(value, FieldOf) else value
            hint = (
                named.name if isinstance(named, Var | Member) and not getattr(named, "passing", False) else ""
            )
            self.known[sym] = variable = self.variable(type_of(value), hint)
            self.block.append(Assign(variable, value))

    def see(self, state: State, places: Iterable[tuple[Term, Expr]] = ()) -> None:
        """Move on to a state in which these terms are in these variables."""
        self.state, self.held = state, {}
        passing = []
        for term, place in sorted(places, key=lambda pair: bool(pair[0].off)):
            if isinstance(place, Var) and place.passing:
                passing.append((term, place))
            elif term.sym:
                self.keep(term.sym, self.held.setdefault(term.sym, plus(place, -term.off)))
        self.see_fields(state)
        for term, place in passing:
            if term.sym and term.sym not in self.known:
                self.keep(term.sym, plus(place, -term.off))
                self.see_fields(state)

    def see_fields(self, state: State) -> None:
        self.state = state
        for segment in state.segments:
            self._measure(segment)
        for sym, block in state.blocks.items():
            if sym in self.known and block.kind is not Kind.CONSTANT and (block.slots or block.pieces):
                self._see_block(plus(self.symbol(sym), block.start), block)

    def _see_block(self, address: Expr, block: HeapBlock) -> None:
        struct = self.theory.struct(block.layout, block.size)
        for offset, (scalar, term, _) in block.slots.items():
            if term.sym[:1] not in ("", "&") and term.sym not in self.known and not struct.holds_item(offset):
                self.keep(
                    term.sym, plus(FieldOf(address, self.theory.word(struct, offset, scalar)), -term.off)
                )
        first = next((piece for piece in block.pieces if isinstance(piece, Text)), None)
        if (
            first
            and first.end.sym
            and block.layout.is_string
            and struct.arrays
            and not self.find(first.end.sym)
        ):
            self.keep(first.end.sym, plus(arrays.terminator(FieldOf(address, arrays.BYTES)), -first.end.off))

    def _measure(self, segment: Segment) -> None:
        """The checker gives a list a length whenever it needs one."""
        if segment.length and segment.length.sym and self.find(segment.length.sym) is None:
            self.known[segment.length.sym] = length = self.variable(NUMBER)
            lemma, args = self.lemmas.convert(segment._replace(length=None), segment, self)
            self.block.append(Invoke(lemma, args, ghost_results=(length,)))

    # Contradictions

    def prove(self, fact: Fact, state: State | None = None) -> None:
        """Show the verifier a fact that the checker draws from the heap with no step."""
        state = state or self.state
        if is_evident(fact, state):
            return
        inner = self.at([])
        inner.refute(fact.negated(), state)
        trivial = inner.block == [ABSURD]
        self.block.append(Assert(self.fact(fact)) if trivial else If(self.fact(fact.negated()), inner.block))

    def refute(self, fact: Fact | None, state: State | None = None) -> None:
        """End a path that cannot be taken, by opening the segments that the checker needs to see why."""
        state = state or self.state
        related = (
            arithmetic.connected(state.constraints(), dict(fact.terms)) if fact and state.definitions else ()
        )
        self.theory.is_exact |= any(isinstance(item, arithmetic.Definition) for item in related)
        needed = list(state.segments)
        for segment in state.segments if fact else ():
            trial = state.copy()
            trial.segments = list(needed)
            trial.segments.remove(segment)
            fewer = list(trial.segments)
            if fact and (not trial.assume(fact) or is_contradictory(trial)):
                needed = fewer
        self.exhaust(needed)

    def exhaust(self, atoms: Iterable[Atom]) -> None:
        """Expose the first and the last cell of each segment, after which the verifier finds a clash."""
        for segment in (atom for atom in atoms if isinstance(atom, Segment)):
            opening = Open(self.theory.instance(segment, self))
            if segment.last is None:
                self.block.append(opening)
                continue
            inner = self.at([])
            opened = next(unfold.final(segment, counter("?final")))
            inner.take_final(segment, opened)
            inner.block.append(Open(self.theory.instance(opened.rest, inner)))
            self.block.append(If(self.fact(differ(segment.start, segment.end)), inner.block, [opening]))
        self.block.append(ABSURD)

    # Splits

    def follow(self, nodes: Sequence[Node]) -> list[tuple[Node, Cursor]]:
        """Write the split whose cases these are. A case that is missing is impossible."""
        first = nodes[0]
        if first.rule == "equate":
            sym, value = first.data
            if value.sym and sym in self.known:
                self.known.setdefault(value.sym, plus(self.known[sym], -value.off))
            return [(first, self)]
        if first.rule != "assume":
            return self._unfold(nodes)
        if len(nodes) == 1:
            self.prove(first.data[0])
            return [(first, self)]
        split = If(self.fact(first.data[0]), [], [])
        self.block.append(split)
        return list(zip(nodes, (self.at(split.then), self.at(split.otherwise)), strict=True))

    def _unfold(self, nodes: Sequence[Node]) -> list[tuple[Node, Cursor]]:
        segment: Segment = nodes[0].data[0]
        self._measure(segment)
        whole = self.state.copy()
        whole.segments.append(segment)
        opening, is_empty = Open(self.theory.instance(segment, self)), equal(segment.start, segment.end)
        empty = [node for node in nodes if node.rule == "empty"]
        filled = [node for node in nodes if node.rule != "empty"]
        if not filled or not empty:
            self.prove(is_empty if empty else is_empty.negated(), whole)
            if filled:
                return self._with_cell(segment, filled, opening)
            self.block.append(opening)
            return [(empty[0], self)]
        split = If(self.fact(is_empty), [opening], [])
        self.block.append(split)
        return [
            (empty[0], self.at(split.then)),
            *self.at(split.otherwise)._with_cell(segment, filled, opening),
        ]

    def among(self, conditions: Sequence[Expr]) -> list[Cursor]:
        """Branch on the first condition that holds, or else take the last."""
        if len(conditions) == 1:
            return [self.at(self.block)]
        cases = [(condition, Block()) for condition in conditions]
        self.block += branches(cases) if cases else []
        return [self.at(block) for _, block in cases]

    def take_final(self, segment: Segment, opened: unfold.Opened) -> Expr:
        """The back link of the final cell, or if it has none, the link to it."""
        lemma = self.lemmas.final(segment)
        found = self.variable(lemma.ghost_results[0].type)
        self.block.append(Invoke(lemma, self.theory.instance(segment, self).args, ghost_results=(found,)))
        self.known[(opened.rest.last or opened.rest.end).sym] = found
        return found

    def _with_cell(self, segment: Segment, nodes: Sequence[Node], opening: Open) -> list[tuple[Node, Cursor]]:
        final = self.take_final(segment, nodes[0].data[1]) if nodes[0].rule == "unfold-final" else None
        self.block += [] if final else [opening]
        taken = {way_of(node.data[1]): node for node in nodes}
        scratch = self.at([])
        ways = self.theory.ways(segment, scratch, final)
        found = []
        for way, inner in zip(ways, self.among([way.condition for way in ways]), strict=True):
            node = taken.get((way.link, way.case))
            if node is None:
                scratch.at(inner.block).exhaust((*way.opened.atoms, *self.state.segments))
                continue
            for sym, place in self.theory.reads(node.data[1], inner):
                inner.keep(sym, place)
            found.append((node, inner))
        return found
