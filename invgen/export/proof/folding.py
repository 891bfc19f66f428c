"""Ghost code for the steps that put a heap together: the derivation at a leaf of an entailment.

The checker matches each segment from its start. A verifier folds from the end, so the steps are taken in
reverse: an empty segment, then each cell or piece in front of what has been built.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from invgen.export import Inexpressible
from invgen.export.proof import arrays
from invgen.export.proof.cursor import Cursor, is_evident
from invgen.export.proof.language import (
    NUMBER,
    Assert,
    Assign,
    Close,
    Expr,
    FieldOf,
    If,
    Invoke,
    Op,
    Open,
    Struct,
    Var,
    type_of,
)
from invgen.export.proof.theory import kind_of
from invgen.export.proof.values import Untyped, Values
from invgen.kernel.certificate import CloseSegment, JoinSegment
from invgen.kernel.entailment.goals import Applied, Partial
from invgen.kernel.prover import Matched
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.state import Kind
from invgen.logic.formula import Cell, Segment
from invgen.logic.sorts import has_end
from invgen.logic.terms import NULL, Fact, Term, differ, equal
from invgen.logic.unfold import Opened, off_leaf


class Folding(Values):
    """Its symbols are the cursor's, and the goal's witnesses."""

    def __init__(self, cursor: Cursor, leaf: Matched) -> None:
        super().__init__()
        self.cursor, self.leaf, self.theory = cursor, leaf, cursor.theory
        self.cells = set(leaf.state.blocks)
        self.segments = list(leaf.state.segments)
        """With `cells`, what the verifier holds as the steps go."""
        self.rests: dict[tuple[Segment, int], Segment] = {}
        """What has been built of each segment of the goal, beyond so many cells and pieces."""

    def find(self, sym: str) -> Expr | None:
        return self.known.get(sym) or self.cursor.find(sym)

    def chosen(self, term: Term) -> Term:
        """A witness that the goal left open can be anything."""
        return self.leaf.goal.value(term) or Term("", term.off)

    def witness(self, sym: str, pointer: bool) -> Expr:
        return self.known.get(sym) or self.term(self.chosen(Term(sym)), pointer)

    def _resolved(self, symbols: Iterable[str]) -> dict[str, Term]:
        return {sym: self.chosen(Term(sym)) for sym in symbols}

    def _segment(self, segment: Segment) -> Segment:
        return segment.substitute(self._resolved(term.sym for term in segment.terms()))

    def run(self) -> None:
        self.cursor.see_fields(self.leaf.state)
        derivation = self.leaf.goal.derivation
        for fact in dict.fromkeys(self._facts(derivation)):
            if all(self.cursor.find(sym) for sym, _ in fact.terms):
                self.cursor.prove(fact)
        self._show_terminators()
        pieces = self._with_holes(derivation)
        for rule, part, opened in reversed(derivation):
            if isinstance(part, Cell):
                self._match_types(part)
            elif isinstance(part, Partial):
                piece = pieces[rule.segment] if isinstance(rule, JoinSegment) else opened
                built = self._extend(part, piece) if piece else self._empty(part)
                self.rests[part.segment, len(part.passed)] = built
                if not part.passed:
                    self._finish(part.segment, built, not piece)

    def _with_holes(self, derivation: Iterable[Applied]) -> list[Segment]:
        """The heap's segments. A whole tree that the goal takes for one with a hole gets it now."""
        for _, part, _ in derivation:
            if isinstance(part, Partial) and part.segment.last and part.before:
                for index in (item for item in part.passed[-1:] if isinstance(item, int)):
                    if not has_end(whole := self.segments[index]):
                        lemma, args = self.cursor.lemmas.holed(whole), self.theory.instance(whole, self).args
                        self.known[part.before.sym] = last = self.cursor.variable(lemma.ghost_results[0].type)
                        self.cursor.block.append(Invoke(lemma, args, ghost_results=(last,)))
                        self.segments[index] = whole._replace(last=part.before)
        return list(self.segments)

    def _match_types(self, cell: Cell) -> None:
        """A callee may be lent a member, or a variable of another pointer type."""
        block, theory = self.leaf.state.blocks.get(self.chosen(cell.address).sym), self.theory
        if block and not theory.is_flat and theory.struct(block.layout) is not theory.struct(cell.layout):
            raise Untyped

    def _show_terminators(self) -> None:
        """The verifier finds that a block holds a string once it has looked at some zero in it."""
        state, cases = self.leaf.state, self.leaf.instance.nested()
        if not any(isinstance(atom, Cell) and atom.layout.is_string for case in cases for atom in case.atoms):
            return
        for sym, block in state.blocks.items():
            if block.kind is not Kind.CONSTANT and self.find(sym) and not block.layout.is_typed:
                ends = (
                    end for end in contents.zeros_from(state, sym, NULL) if not end.sym or self.find(end.sym)
                )
                held = FieldOf(self.term(Term(sym, block.start), True), arrays.BYTES)
                self.cursor.block += (
                    Assert(arrays.is_zero(held, self.term(end, False))) for end in islice(ends, 1)
                )

    def _facts(self, derivation: Iterable[Applied]) -> Iterable[Fact]:
        """All that folding takes for granted. It is shown first, while the heap is as the checker saw it."""
        facts = list(self.leaf.instance.facts)
        for rule, part, opened in derivation:
            if opened and isinstance(part, Partial):
                facts += (differ(part.at, part.segment.end), *off_leaf(part.segment, part.at))
                facts += opened.body.facts
            elif isinstance(rule, CloseSegment) and isinstance(part, Partial):
                segment, at, before, _ = part
                facts += [equal(segment.end, at)] + (
                    [equal(segment.last, before)] if segment.last and before else []
                )
        return (fact.substitute(self._resolved(sym for sym, _ in fact.terms)) for fact in facts)

    def _empty(self, partial: Partial) -> Segment:
        """It is folded only when something needs it: a piece that reaches the end does not."""
        wanted = self._segment(partial.segment)
        before = partial.before and self.chosen(partial.before)
        return wanted._replace(start=wanted.end, prev=wanted.last or before, length=wanted.length and NULL)

    def _fold(self, segment: Segment) -> None:
        self.cursor.block.append(Close(self.theory.instance(segment, self), segment.start == segment.end))

    def _finish(self, wanted: Segment, built: Segment, is_empty: bool) -> None:
        if is_empty:
            self._fold(built)
        if wanted.length and built.length and wanted.length.sym[:1] == "!":
            self.known.setdefault(wanted.length.sym, self.term(built.length.plus(-wanted.length.off), False))

    def _extend(self, partial: Partial, part: Opened | Segment) -> Segment:
        rest = self.rests[partial.segment, len(partial.passed) + 1]
        is_last = (partial.segment, len(partial.passed) + 2) not in self.rests
        built = (
            self._cell(partial, part, rest, is_last)
            if isinstance(part, Opened)
            else self._piece(part, rest, is_last)
        )
        self.segments = [s for s in self.segments if s not in (rest, part)] + [built]
        return built

    def _cell(self, partial: Partial, opened: Opened, rest: Segment, is_last: bool) -> Segment:
        if is_last:
            self._fold(rest)
        before = partial.before and self.chosen(partial.before)
        built = rest._replace(
            start=self.chosen(partial.at), prev=before, length=rest.length and rest.length.plus(1)
        )
        self.cursor.block += self.theory.writes(opened, _Witnesses(self, opened))
        self._fold(built)
        inner = [self.chosen(atom.terms()[0]) for atom in (opened.cell, *opened.sides, *opened.body.atoms)]
        self.cells -= {start.sym for start in inner}
        self.segments = [s for s in self.segments if s.start not in inner[1:]]
        return built

    def _piece(self, piece: Segment, rest: Segment, is_last: bool) -> Segment:
        self.segments.remove(piece)
        piece = self._converted(piece, rest)
        if is_last and kind_of(piece) == kind_of(rest):
            return piece
        if is_last:
            self._fold(rest)
        built = rest._replace(start=piece.start, prev=piece.prev)
        if piece.length and rest.length:
            total = self.cursor.variable(NUMBER)
            lengths = self.term(piece.length, False), self.term(rest.length, False)
            self.cursor.block.append(Assign(total, Op("+", *lengths)))
            built = built._replace(length=self._named(total))
        self._beside(self.cursor, rest.end, piece, rest, [s for s in self.segments if s != rest])
        return built

    def _named(self, variable: Var) -> Term:
        self.known[variable.name] = variable
        return Term(variable.name)

    def _converted(self, piece: Segment, wanted: Segment) -> Segment:
        """The same cells, with the shape and the arguments of `wanted`, and a length if that has one."""
        back = wanted.shape.back
        same = Segment(
            wanted.shape,
            piece.start,
            piece.end,
            piece.prev if back else None,
            piece.last if back else None,
            wanted.length and piece.length,
            wanted.args,
            piece.leaf,
        )
        results = (self.cursor.variable(NUMBER),) if wanted.length and not piece.length else ()
        if results:
            same = same._replace(length=self._named(results[0]))
        if same != piece:
            facts = (differ(arg, NULL) for arg in piece.args if arg.sym and arg not in same.args)
            known = [fact for fact in facts if is_evident(fact, self.leaf.state)]
            lemma, args = self.cursor.lemmas.convert(piece, same, self, known)
            self.cursor.block.append(Invoke(lemma, args, ghost_results=results))
        return same

    def _beside(
        self, cursor: Cursor, end: Term, piece: Segment, rest: Segment, others: list[Segment]
    ) -> None:
        """Join while the verifier can see that `end` is NULL, the piece's leaf or own end, or another cell."""
        if end in (NULL, piece.leaf, piece.end):
            cursor.block.append(
                self._join(piece, rest, self.theory.struct(piece.shape.layout), piece.shape.entry)
            )
            return
        if end.sym in self.cells:
            block = self.leaf.state.blocks[end.sym]
            struct = self.theory.struct(block.layout, block.size)
            cursor.block.append(self._join(piece, rest, struct, end.off - block.start))
            return
        other = next((s for s in others if s.start == end), None)
        if other is None:
            raise Inexpressible("a segment that ends inside another, other than at its start")
        instance = self.theory.instance(other, self)
        join = self._join(piece, rest, self.theory.struct(other.shape.layout), other.shape.entry)
        cursor.block.append(Open(instance))
        if not has_end(other) or other.end in (NULL, piece.leaf) or self.leaf.state.is_nonempty(other):
            cursor.block.append(join)
        else:
            split = If(self.fact(differ(other.start, other.end)), [join], [])
            cursor.block.append(split)
            self._beside(
                cursor.at(split.otherwise), other.end, piece, rest, [s for s in others if s != other]
            )
        cursor.block.append(Close(instance))

    def _join(self, piece: Segment, rest: Segment, struct: Struct, offset: int) -> Invoke:
        """They end at this offset in a block of `struct`."""
        shape = piece.shape
        own = self.theory.struct(shape.layout)
        if struct is not own and not self.theory.is_flat:
            raise Untyped
        for mark in (self.theory.member(shape.layout, shape.links[0]), *own.real):
            if struct.at(mark.offset - shape.entry + offset, mark.type):
                return Invoke(*self.cursor.lemmas.join(piece, rest, self, mark))
        raise Inexpressible("a segment that ends at a block with none of its cells' members")


class _Witnesses(Values):
    """The symbols of a cell that is being folded."""

    def __init__(self, folding: Folding, opened: Opened) -> None:
        address = opened.cell.address.sym
        super().__init__({address: folding.witness(address, True)})
        for sym, place in folding.theory.reads(opened, self)[::-1][: len(opened.body.exists)]:
            self.known[sym] = folding.witness(sym, type_of(place).pointer)
