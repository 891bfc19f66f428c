"""Lemmas about the predicates, each proved by induction on its first segment."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from invgen.export import Inexpressible
from invgen.export.proof.cursor import Cursor
from invgen.export.proof.folding import Folding
from invgen.export.proof.language import (
    NUMBER,
    TRUE,
    Assert,
    Assign,
    Block,
    Close,
    Either,
    Expr,
    FieldOf,
    If,
    Invoke,
    Literal,
    Marked,
    Member,
    Op,
    Open,
    Procedure,
    Signature,
    Type,
    Var,
    branches,
    joined,
    plus,
    type_of,
)
from invgen.export.proof.record import Traced, tree
from invgen.export.proof.theory import Theory, Way, kind_of, way_of
from invgen.export.proof.tidy import without_unread
from invgen.export.proof.values import Values
from invgen.kernel.prover import Matched
from invgen.kernel.symbolic import memory
from invgen.kernel.symbolic.state import State
from invgen.logic import terms, unfold
from invgen.logic.formula import Case, Segment, counter
from invgen.logic.sorts import body_sorts, has_end, sorted_terms
from invgen.logic.terms import Fact, Term, differ, equal
from invgen.prove.search import Search

Use = tuple[Signature, tuple[Expr, ...]]


class Lemmas:
    def __init__(self, theory: Theory) -> None:
        self.theory = theory
        self.proved: list[Procedure] = []
        self._known: dict[Hashable, Signature] = {}

    def _once(self, key: Hashable, prove: Callable[[], Procedure]) -> Signature:
        if key not in self._known:
            signature, body, _ = prove()
            self.proved.append(Procedure(signature, without_unread(body, signature.ghost_results)))
            self._known[key] = signature
        return self._known[key]

    def _name(self, segment: Segment, what: str) -> str:
        return self.theory.names.fresh(f"{self.theory.predicate(segment)}_{what}")

    def _parameter(self, values: Values, hint: str, kind: Type) -> Term:
        values.known[hint] = self.theory.names.ghost(hint, kind)
        return Term(hint)

    def _induction(
        self, segment: Segment, values: Values, base: Block, step: Callable[[Way], Block]
    ) -> Block:
        cases = [(way.condition, step(way)) for way in self.theory.ways(segment, values)]
        empty = values.fact(equal(segment.start, segment.end))
        return [Open(self.theory.instance(segment, values)), If(empty, base, branches(cases))]

    def _refold(self, segment: Segment, way: Way, values: Values) -> Block:
        return [
            Assert(values.fact(differ(segment.start, segment.end))),
            *self.theory.writes(way.opened, values),
            Close(self.theory.instance(segment, values)),
        ]

    def bounded(self, like: Segment, most: int) -> Signature:
        """The one lemma with no proof: a list has no more cells than the addresses have room for."""

        def state() -> Procedure:
            segment, values = self.theory.generic(like)
            instance = self.theory.instance(segment, values)
            ensures = instance, Op("<=", values.symbol("len"), Literal(most))
            return Procedure(
                Signature(self._name(segment, "fits"), _variables(instance.args), (instance,), ensures), []
            )

        return self._once(("bounded", kind_of(like)), state)

    # P(x, y) * P(y, z) |- P(x, z), if z is NULL, the leaf, y, or a cell elsewhere.

    def join(self, piece: Segment, rest: Segment, values: Values, mark: Member) -> Use:
        """`mark` is a member of their cells, which the block at `z` has in the same place."""
        lemma = self._once(
            ("join", kind_of(piece), kind_of(rest), mark), lambda: self._join(piece, rest, mark)
        )
        return lemma, self._join_args(piece, rest, values)

    def _join_args(self, piece: Segment, rest: Segment, values: Values) -> tuple[Expr, ...]:
        more = ((rest.last, True), (rest.end if has_end(rest) else None, True), (rest.length, False))
        return (*self.theory.instance(piece, values).args, *(values.term(t, p) for t, p in more if t))

    def _join(self, like: Segment, like_rest: Segment, mark: Member) -> Procedure:
        theory = self.theory
        piece, values = theory.generic(like)
        cell = type_of(values.symbol(piece.start.sym))
        rest = piece._replace(
            start=piece.end,
            end=self._parameter(values, "rest_stop", cell) if has_end(like_rest) else piece.leaf,
            prev=piece.last,
            last=like_rest.last and self._parameter(values, "rest_final", cell),
            length=like_rest.length and self._parameter(values, "rest_len", NUMBER),
        )
        whole = rest._replace(start=piece.start, prev=piece.prev, length=piece.length and Term("total"))
        if piece.length and rest.length:
            values.known["total"] = Op("+", values.term(piece.length, False), values.term(rest.length, False))
        end = values.term(rest.end, True)
        harmless = dict.fromkeys((terms.NULL, piece.leaf, piece.end))
        elsewhere = joined("&&", [Op("!=", end, values.term(term, True)) for term in harmless], TRUE)
        apart = (Either(elsewhere, (Marked(FieldOf(plus(end, -piece.shape.entry), mark)),)),) * has_end(rest)
        lemma = Signature(
            self._name(piece, "join"),
            _variables(self._join_args(piece, rest, values)),
            (*theory.assertion((piece, rest), (), values), *apart),
            (*theory.assertion((whole,), (), values), *apart),
            induction=theory.instance(piece, values),
        )

        def step(way: Way) -> Block:
            return [
                Invoke(lemma, self._join_args(way.opened.rest, rest, values)),
                *self._refold(whole, way, values),
            ]

        return Procedure(lemma, self._induction(piece, values, [], step))

    # P(x, y) * x != y |- exists at. P(x, at) * the cell `at`, which links to y.

    def final(self, segment: Segment) -> Signature:
        """Its result is the final cell, or where the segment names that already, the cell before it."""
        return self._once(("final", kind_of(segment)), lambda: self._final(segment))

    def _final(self, like: Segment) -> Procedure:
        theory = self.theory
        segment, values = theory.generic(like)
        first = values.symbol(segment.start.sym)
        found = theory.names.ghost("found", type_of(first))
        ways = theory.ways(segment, values, found)
        shorter = ways[0].opened.rest
        instance = theory.instance(segment, values)
        lemma = Signature(
            self._name(segment, "final"),
            _variables(instance.args),
            theory.assertion((segment,), (differ(segment.start, segment.end),), values),
            theory.with_cell(segment, ways, values),
            ghost_results=(found,),
            induction=instance,
        )

        def step(way: Way) -> Block:
            rest = way.opened.rest
            here: Block = [
                Open(theory.instance(rest, values)),
                Assign(found, values.term(segment.prev or segment.start, True)),
                Close(theory.instance(shorter, values)),
            ]
            further: Block = [
                Invoke(lemma, theory.instance(rest, values).args, ghost_results=(found,)),
                *self._refold(shorter, way, values),
            ]
            return [If(values.fact(equal(rest.start, rest.end)), here, further)]

        return Procedure(lemma, self._induction(segment, values, [], step))

    # A whole tree is one with a hole at a leaf.

    def holed(self, tree: Segment) -> Signature:
        """Its result is what a back link at that leaf would hold."""
        return self._once(("holed", kind_of(tree)), lambda: self._holed(tree))

    def _holed(self, like: Segment) -> Procedure:
        theory = self.theory
        whole, values = theory.generic(like)
        found = values.known["found"] = theory.names.ghost("found", type_of(values.symbol(whole.start.sym)))
        holed, given = whole._replace(last=Term("found")), theory.instance(whole, values)
        lemma = Signature(
            self._name(whole, "holed"),
            _variables(given.args),
            (given,),
            (theory.instance(holed, values),),
            ghost_results=(found,),
            induction=given,
        )

        def step(way: Way) -> Block:
            further = Invoke(lemma, theory.instance(way.opened.rest, values).args, ghost_results=(found,))
            return [further, *self._refold(holed, way, values)]

        assert whole.prev
        base: Block = [Assign(found, values.term(whole.prev, True)), Close(theory.instance(holed, values))]
        return Procedure(lemma, self._induction(whole, values, base, step))

    # P(x, y) |- Q(x, y), if each cell of P is a cell of Q.

    def convert(self, given: Segment, wanted: Segment, values: Values, known: Sequence[Fact] = ()) -> Use:
        """It gives the length as its result where only `wanted` has one. `known` holds of their arguments."""
        shared = {
            sym: f"arg{n}"
            for n, sym in enumerate(dict.fromkeys(a.sym for a in given.args + wanted.args if a.sym))
        }
        pattern = tuple(Term(shared.get(sym, ""), off) for sym, off in given.args + wanted.args)
        facts = tuple(fact.substitute({sym: Term(name) for sym, name in shared.items()}) for fact in known)
        key = ("convert", kind_of(given), kind_of(wanted), pattern, facts)
        lemma = self._once(key, lambda: self._convert(given, wanted, pattern, facts))
        return lemma, self._convert_args(given, wanted, values)

    def _convert_args(self, given: Segment, wanted: Segment, values: Values) -> tuple[Expr, ...]:
        own = (values.term(term, pointer) for term, pointer in sorted_terms(given._replace(args=())))
        symbols = dict.fromkeys(arg.sym for arg in given.args + wanted.args if arg.sym)
        return (*own, *map(values.symbol, symbols))

    def _convert(
        self, like: Segment, like_wanted: Segment, pattern: tuple[Term, ...], facts: Sequence[Fact]
    ) -> Procedure:
        theory = self.theory
        if theory.struct(like.shape.layout) is not theory.struct(like_wanted.shape.layout):
            raise Inexpressible("a block that is used as two types of struct")
        given, values = theory.generic(like)
        kinds = [
            body_sorts(s.shape)[f"%{index}"] for s in (like, like_wanted) for index in range(len(s.args))
        ]
        for arg, pointer in zip(pattern, kinds, strict=True):
            if arg.sym:
                self._parameter(values, arg.sym, Type(pointer))
        given = given._replace(args=pattern[: len(like.args)])
        results = (theory.names.ghost("counted", NUMBER),) if like_wanted.length and not like.length else ()
        values.known.update(("counted", var) for var in results)
        wanted = Segment(
            like_wanted.shape,
            given.start,
            given.end,
            like_wanted.prev and given.prev,
            like_wanted.last and given.last,
            like_wanted.length and (given.length or Term("counted")),
            pattern[len(like.args) :],
            given.leaf,
        )
        lemma = Signature(
            self._name(given, "to_" + theory.predicate(wanted)),
            _variables(self._convert_args(given, wanted, values)),
            theory.assertion((given,), facts, values),
            theory.assertion((wanted,), (), values),
            ghost_results=results,
            induction=theory.instance(given, values),
        )
        close = Close(theory.instance(wanted, values))

        def step(way: Way) -> Block:
            block: Block = []
            for side in way.opened.sides:
                same = wanted._replace(
                    start=side.start, end=side.end, prev=wanted.prev and side.prev, last=None
                )
                if kind_of(side) == kind_of(given):
                    block.append(Invoke(lemma, self._convert_args(side, same, values)))
                else:
                    block.append(Invoke(*self.convert(side, same, values, facts)))
            block.append(
                Invoke(lemma, self._convert_args(way.opened.rest, wanted, values), ghost_results=results)
            )
            block += (Assign(var, plus(var, 1)) for var in results)
            return [*block, *self._recast(way, wanted, values, facts), close]

        base: Block = [*(Assign(var, Literal(0)) for var in results), close]
        return Procedure(lemma, self._induction(given, values, base, step))

    def _recast(self, way: Way, wanted: Segment, values: Values, facts: Sequence[Fact]) -> Block:
        """From the body of one shape to the body of another, by asking the checker for the entailment."""
        theory, given, have = self.theory, way.opened, way.opened.rest.shape
        if any(case.contents for case in wanted.shape.body):
            raise Inexpressible("weakening a predicate whose cells hold terminators")
        block: Block = []
        cursor = Cursor(self, block)
        for sym, value in values.known.items():
            cursor.keep(sym, value)
        state = Traced.of(State())
        state.record("equate", "", terms.NULL)  # A step that does nothing, as the root of the tree.
        state.env.update((sym, Term(sym)) for sym in values.known)
        if not state.add([given.cell], []):
            return block
        at = given.cell.address
        for field in wanted.shape.fields:
            state.env["%." + field.name] = held = memory.read(state, at.sym, field.offset, field.scalar)
            cursor.keep(held.sym, FieldOf(values.term(at, True), theory.member(have.layout, field)))
        goals: dict[Case, unfold.Opened] = {}
        for opened in unfold.first(wanted._replace(end=Term("?end")), counter("?w")):
            if wanted.shape.links[way_of(opened)[0]] == have.links[way.link]:
                state.env.update(
                    (value.sym, state.env["%." + f.name])
                    for f, value in opened.cell.fields
                    if value.sym[:1] == "?"
                )
                fields = dict(opened.cell.fields)
                sides = [s for s in opened.sides if s.start not in (fields[link] for link in have.links)]
                goals[
                    opened.body._replace(atoms=(given.cell._replace(fields=()), *sides, *opened.body.atoms))
                ] = opened
        if not state.add(given.body.atoms, (*given.body.facts, *facts)):
            cursor.exhaust(given.body.atoms)
            return block
        leaves = list(Search().entail(state, tuple(goals)))
        matched = [leaf for leaf in leaves if isinstance(leaf, Matched)]
        if len(matched) < len(leaves) or not leaves:
            raise Inexpressible(
                "a predicate that implies another only where its arguments differ or are in order"
            )
        pending = [(root, cursor) for root in tree(matched)]
        while pending:
            node, cursor = pending.pop()
            if node.children:
                cursor.see(node.children[0].state)
                pending += cursor.follow(node.children)
            elif isinstance(node.end, Matched):
                folding = Folding(cursor, node.end)
                folding.run()
                opened = goals[node.end.case]
                chosen = Values(values.known)
                places = dict(theory.reads(opened, chosen))
                for own, sym in zip(opened.body.exists, node.end.instance.exists, strict=True):
                    chosen.known[own] = folding.witness(sym, type_of(places[own]).pointer)
                cursor.block += theory.writes(opened, chosen)
        return block


def _variables(args: Sequence[Expr]) -> tuple[Var, ...]:
    return tuple(arg for arg in args if isinstance(arg, Var))
