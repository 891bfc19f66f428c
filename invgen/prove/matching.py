"""Subtracts one case of a formula from a symbolic heap, with no case analysis.

A goal is what is left to show. Each rule turns a goal into the goals that would each suffice. Where a
rule would apply if more were known about the heap, it notes the question for `entail` to split on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache

from msgspec.structs import replace

from invgen.kernel.entailment.goals import Along, Goal, Held, Loan, Partial, Resource, Taken
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.offsets import locate, quotient
from invgen.kernel.symbolic.pieces import Home, Open, Slice
from invgen.kernel.symbolic.state import Kind, Question, State, Undecided, Unfold
from invgen.layout import INT, LITERAL, POINTER, STREAM, Layout
from invgen.logic import unfold
from invgen.logic.formula import Case, Cell, Formula, Instance, Items, Ref, Segment, counter
from invgen.logic.reading import as_read, is_read
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, differ, equal, linear
from invgen.prove import induction, instances, ranges

MAX_GOALS = 6000
_SHARED = (Kind.CONSTANT, Kind.FUNCTION)
"""Blocks that need not lie apart."""
Includes = Callable[[State, Segment | Slice, Segment | Items], bool]


class Matcher:
    """One attempt. With `framing`, part of the heap may be left over.

    With `lending`, as at a call, what is lent or read may be any memory, and stays the caller's.
    """

    def __init__(
        self,
        state: State,
        includes: Includes,
        framing: bool,
        lending: bool = False,
        is_valid: Callable[[State, Formula], bool] | None = None,
    ) -> None:
        """`is_valid` proves the steps of an induction."""
        self.state, self.includes, self.framing, self.lending = state, includes, framing, lending
        self.is_valid = is_valid
        self.referred: frozenset[Layout] = frozenset()
        """The types of the case's `ref`s."""
        self.watched = state.referred
        """Those and the heap's. A cell of such a type is matched only as that type."""
        self.is_defined = False
        self.extremes: tuple[int, ...] = ()
        """Witnesses to try first. Any are sound."""
        self.fresh = counter("!")
        self.goals = 0
        self.proves = cache(state.proves)
        """Each choice of witnesses asks for much the same facts."""
        self.question: tuple[float, Question] | None = None
        """The split that the most advanced goal asked for."""
        self.numeric: list[tuple[Fact, Fact]] = []
        """The case's facts about numbers, each as instantiated and as written. They are left to the end."""
        self.unproved: list[Fact] = []
        """Integer facts of the case that were all that stood in the way, under the best witnesses."""
        self.nearest: Goal | None = None
        """The goal with those witnesses."""
        self.refuted: list[Fact] = []
        """The same over the heap's symbols, and those that no case states."""
        self.misfits: list[tuple[Open, tuple[Fact, ...]]] = []
        """The first item of each slice that a range does not admit, with the facts under which there is one."""
        self.inside: list[tuple[Segment, Term]] = []
        """Segments that could not be joined because they may run through the end."""

    def match(self, case: Case, instance: Case, barred: frozenset[Resource] = frozenset()) -> Goal | None:
        """The finished goal, if the heap satisfies `instance`: the case over the heap's symbols.

        With `framing`, what is `barred` counts as used from the start.
        """
        if case.instances or case.refs:
            self.is_defined, self.referred = True, case.referred
            self.watched |= self.referred
        lengths = {atom.length.sym for atom in case.atoms if isinstance(atom, Segment) and atom.length}
        facts = tuple(zip(instance.facts, case.facts, strict=True))
        self.numeric = [
            item
            for item in facts
            if item[1].op in ("<=", "even") or not lengths.isdisjoint(dict(item[1].terms))
        ]
        facts = tuple(item for item in facts if item not in self.numeric)
        parts = sorted(instance.contents, key=lambda part: not isinstance(part, Items))  # Choices come last.
        atoms = (*instance.atoms, *instance.instances)
        pending = [iter([Goal(atoms, facts, {}, barred, tuple(map(Along, parts)), refs=instance.refs)])]
        while pending and self.goals < MAX_GOALS + 16 * len(self.state.blocks):
            self.goals += 1
            if (goal := next(pending[-1], None)) is None:
                pending.pop()
            elif (goal := self.simple_facts(goal)) is not None:
                if goal.atoms or goal.contents:
                    pending.append(self.step(goal))
                elif self.nothing_left(goal) and (finished := self.other_facts(goal)):
                    return finished
        return None

    def implies(self, given: Instance | Segment, wanted: Instance | Segment) -> bool:
        return self.is_valid is not None and induction.implies(
            self.state, given, wanted, self.watched, self.is_valid
        )

    def ask(self, goal: Goal, question: Question, keenness: float = 0) -> None:
        rank = len(goal.used) + keenness - len(goal.contents) / 64
        if self.question is None or rank > self.question[0]:
            self.question = (rank, question)

    def holds(self, goal: Goal, fact: Fact) -> bool:
        state = self.state
        if not fact.terms:
            return fact.holds_at(fact.const)
        # Equal pointers are the same term. The rare exception comes to light when the question is split on.
        plain = fact.op == "==" and fact.sides() and not any(sym in state.ranges for sym, _ in fact.terms)
        if fact in state.facts or (not plain and self.proves(fact)):
            return True
        if (
            self.question is None or len(goal.used) - len(goal.contents) / 64 > self.question[0]
        ) and not self.proves(fact.negated()):
            self.ask(goal, fact)
        return False

    def unify(self, goal: Goal | None, a: Term, b: Term) -> Goal | None:
        if goal is None:
            return None
        left, right = goal.value(a), goal.value(b)
        if left is not None and right is not None:
            return goal if left == right or self.holds(goal, equal(left, right)) else None
        if left is not None or right is not None:
            return goal.binding(b, left) if left is not None else goal.binding(a, right or NULL)
        return replace(goal, facts=(*goal.facts, (equal(a, b), None)))

    # Facts

    def simple_facts(self, goal: Goal) -> Goal | None:
        """Check each equality and disequality of two terms as soon as it can be, to fail early."""
        waiting = []
        for item in goal.facts:
            fact = item[0].substitute(goal.values)
            sides = fact.sides() if fact.op in ("==", "!=") else None
            unbound = [side for side in sides or () if side.sym[:1] == "!"]
            if sides and fact.op == "==" and len(unbound) == 1:
                goal = goal.binding(unbound[0], sides[sides[0] == unbound[0]])
            elif fact.terms and (unbound or not sides or self._is_numeric(fact)):
                waiting.append(item)
            elif not self.holds(goal, fact):
                return None
        return replace(goal, facts=tuple(waiting)) if len(waiting) < len(goal.facts) else goal

    def _is_numeric(self, fact: Fact) -> bool:
        return len(fact.terms) > 1 and fact.terms[0][0] in self.state.ranges

    def solved(self, goal: Goal) -> Goal:
        """With the witnesses that equations give."""
        for item, _ in 2 * (*goal.facts, *self.numeric):
            fact = item.substitute(goal.values) if item.op == "==" else None
            unbound = [(sym, k) for sym, k in fact.terms if sym[0] == "!"] if fact else ()
            if fact and len(unbound) == 1:
                ((sym, factor),) = unbound
                sign = -1 if factor > 0 else 1
                parts = [(Term(s), sign * k) for s, k in fact.terms if s != sym]
                parts = self._as_offsets([*parts, (constant(fact.const), sign)])
                if (value := quotient(self.state, parts, abs(factor))) is not None:
                    goal = goal.binding(Term(sym), value)
        return goal

    def _as_offsets(self, parts: list[tuple[Term, int]]) -> list[tuple[Term, int]]:
        """The same sum, in which pointers into one block cancel."""
        state, found = self.state, []
        if not any(term.sym in state.blocks for term, _ in parts):
            return parts
        for term, k in parts:
            place = locate(state, term) if term.sym not in state.ranges else None
            found += (
                [(Term(place[0], state.blocks[place[0]].start), k), (place[1], k)] if place else [(term, k)]
            )
        return found

    def other_facts(self, goal: Goal) -> Goal | None:
        """Solve equations for the last witnesses, then prove what remains."""
        goal, facts = self.solved(goal), (*goal.facts, *self.numeric)
        if self.is_defined:
            goal = instances.with_witnesses(self, goal, [fact for fact, _ in facts])
        for layout, target in goal.refs:
            goal = goal if goal.value(target) else goal.binding(target, NULL)
            if not instances.refers(self, goal, Ref(layout, target.substitute(goal.values))):
                return None
        failed = []
        for item, origin in facts:
            for sym, _ in item.terms:
                if goal.value(Term(sym)) is None:
                    goal = goal.binding(Term(sym), NULL)
            if not self.holds(goal, item.substitute(goal.values)):
                failed.append(origin)
                self.refuted.append(item.substitute(goal.values))
        stated = [fact for fact in failed if fact is not None]
        if stated and (not self.unproved or len(stated) < len(self.unproved)):
            self.unproved, self.nearest = stated, goal
        return None if failed else goal

    def nothing_left(self, goal: Goal) -> bool:
        """With `framing`, nothing may be left of what the items of a block that is taken own."""
        state = self.state
        for sym, block in state.blocks.items():
            for piece in block.slices if block.pieces and (sym in goal.used or not self.framing) else ():
                is_left = piece.shape.owns and not is_read(piece.shape) and Taken(sym, piece) not in goal.used
                if is_left and not self.holds(goal, at_most(piece.stop, piece.start)):
                    return False
        if self.framing:
            return not (self.lending and self.referred) or instances.keeps_targets(self, goal)
        owned = (
            sym
            for sym, block in state.blocks.items()
            if block.kind in (Kind.HEAP, Kind.LENT) and not block.protected
        )
        if state.lost or not goal.used.issuperset(owned):
            return False
        for index, segment in enumerate(self.state.segments):
            if index not in goal.used and not segment.shape.layout.is_read:
                self.maybe_empty(goal, segment)
                return False
        for index, given in enumerate(state.instances):
            if Held(index) not in goal.used:
                instances.maybe_empty(self, goal, given)
                return False
        return True

    def maybe_empty(self, goal: Goal, segment: Segment) -> None:
        if not self.state.is_nonempty(segment):
            self.ask(goal, equal(segment.start, segment.end))

    # Atoms

    def step(self, goal: Goal) -> Iterator[Goal]:
        starts = [atom.at if isinstance(atom, Partial) else atom.terms()[0] for atom in goal.atoms]
        ready = [index for index, start in enumerate(starts) if goal.value(start) is not None]
        if not ready:
            yield from self.unplaced(goal, starts)
            return
        index = next((i for i in ready if goal.value(_end(goal.atoms[i]))), ready[0])
        atom = goal.atoms[index]
        rest = replace(goal, atoms=goal.atoms[:index] + goal.atoms[index + 1 :])
        if isinstance(atom, Cell):
            if (done := self.cell(rest, atom)) is not None:
                yield done.noting("cell", atom)
        elif isinstance(atom, Instance):
            yield from instances.step(self, rest, atom)
        else:
            yield from self.segment(
                rest, atom if isinstance(atom, Partial) else Partial(atom, atom.start, atom.prev)
            )

    def unplaced(self, goal: Goal, starts: list[Term]) -> Iterator[Goal]:
        """No atom starts at a known address. Contents come next, since an item may tell where one does."""
        if goal.contents:
            goal = self.solved(goal)
        if goal.contents and any(goal.value(start) is not None for start in starts):
            yield goal
            return
        for index, along in enumerate(goal.contents):
            if goal.value(along.part.base) is not None:
                rest = replace(goal, contents=goal.contents[:index] + goal.contents[index + 1 :])
                yield from ranges.step(self, rest, along)
                return
        if goal.atoms:
            yield from self.choose_start(goal, starts)

    def choose_start(self, goal: Goal, starts: list[Term]) -> Iterator[Goal]:
        """No atom starts at a known address: try each piece of the heap as the start of the first."""
        reached = {
            term.sym for atom in goal.atoms if not isinstance(atom, Partial) for term in atom.terms()[1:2]
        }
        index = next((i for i, start in enumerate(starts) if start.sym not in reached), 0)
        atom = goal.atoms[index]
        assert not isinstance(atom, Partial)
        entry = atom.shape.entry if isinstance(atom, Segment) else 0
        if isinstance(atom, Instance) and atom.definition.roots:
            entry = -atom.definition.roots[0].address.off
        options = [
            s.start.plus(entry - s.shape.entry)
            for i, s in enumerate(self.state.segments)
            if i not in goal.used
        ]
        for sym, block in self.state.blocks.items():
            is_literal = isinstance(atom, Cell) and atom.layout == LITERAL
            if (
                block.kind in ((Kind.CONSTANT,) if is_literal else (Kind.HEAP, Kind.LENT))
                and sym not in goal.used
            ):
                options.append(Term(sym, block.start + entry))
        options += [part.root for i, part in enumerate(self.state.instances) if Held(i) not in goal.used]
        if not isinstance(atom, Cell):
            options.append(goal.value(_end(atom)) or NULL)
        return (goal.binding(starts[index], option) for option in dict.fromkeys(options))

    def cell(self, goal: Goal, cell: Cell) -> Goal | None:
        """From `H |- G` conclude `x |-> v * H |- x |-> w * G`, if the block has the size and the fields of `w`."""
        state, layout = self.state, cell.layout
        address, is_part = (
            cell.address.substitute(goal.values),
            layout == LITERAL or (layout.is_lent and self.lending),
        )
        if address.sym not in state.blocks and (
            question := state.covering(address) or state.exposing(address)
        ):
            self.ask(goal, question, 0.5)
            return None
        if (place := locate(state, address) if is_part or address.sym in state.blocks else None) is None:
            return None
        sym, offset = place
        block, taken = state.blocks[sym], list[Resource]()
        is_stream = block.size == constant(STREAM.size)
        if sym in goal.used or is_stream != (layout.size == STREAM.size):
            return None
        result: Goal | None
        if layout == LITERAL:
            return self.literal(goal, cell, sym, offset)
        if is_part and is_stream:
            is_free = offset == NULL and all(loan.home.block != sym for loan in goal.loans)
            result, size = goal if is_free and block.is_writable else None, block.size
            taken.append(Loan(address, Home(sym, offset, size)))
        elif is_part:
            result, size = self.loan(goal, cell, sym, offset)
            taken.append(Loan(address, Home(sym, offset, size), layout.is_read))
        elif (
            offset != NULL
            or any(loan.home.block == sym for loan in goal.loans if self.lending)
            or block.kind is not (Kind.LENT if layout.is_lent else Kind.HEAP)
            or block.protected != layout.is_read
            or (block.layout in self.watched and block.layout != layout)
        ):
            return None
        else:
            result, size = self.sized(goal, cell, block.size), block.size
            taken.append(sym)
        if result is not None and layout.is_string:
            end = state.total([(offset, 1), (size, 1)])
            if not any(
                state.proves(at_most(at.plus(1), end)) for at in contents.zeros_from(state, sym, offset)
            ):
                return None
        try:
            for field, term in cell.fields:
                if result is not None:
                    result = self.unify(
                        result, term, contents.load(state, sym, offset.plus(field.offset), field.scalar)
                    )
        except Undecided as undecided:
            self.ask(goal, undecided.question, 0.5)
            return None
        return result and replace(result, used=result.used.union(taken))

    def sized(self, goal: Goal, cell: Cell, size: Term) -> Goal | None:
        """The cell has this many bytes."""
        layout = cell.layout
        if cell.width:
            return self._multiplied(goal, cell.size, cell.width, size)
        if cell.size != constant(layout.size) and not self.holds(goal, at_most(constant(layout.size), size)):
            return None
        count = quotient(self.state, [(size, 1)], layout.unit) if layout.is_many else size
        return count and self.unify(goal, cell.size, count)

    def _multiplied(self, goal: Goal, count: Term, width: Term, size: Term) -> Goal | None:
        """`size` is their product. A factor with no value yet is looked for among the state's own products."""
        own = (op.args for op, result in self.state.definitions.items() if result == size and op.op[0] == "*")
        for factors in (*(order for args in own for order in (args, args[::-1])), ()):
            option: Goal | None = goal
            for term, value in zip((count, width), factors, strict=False):
                option = self.unify(option, term, value)
            a, b = (option and option.value(term) for term in (count, width))
            if option and a and b and self.holds(option, equal(self.state.product(a, b), size)):
                return option.needing(at_most(NULL, a), at_most(NULL, b))
        return None

    def loan(self, goal: Goal, cell: Cell, sym: str, offset: Term) -> tuple[Goal | None, Term]:
        """The bytes of a lent cell, and how many they are: the rest of the block, if nothing says."""
        state, block = self.state, self.state.blocks[sym]
        goal = self.solved(goal) if cell.size.sym else goal
        count = goal.value(cell.size)
        size = state.total([(count, cell.layout.unit)] if count else [(block.size, 1), (offset, -1)])
        stop = contents.end_of(state, offset, size)
        inside = [at_most(NULL, offset), at_most(NULL, size), at_most(stop, block.size)]
        inside += [at_most(offset.plus(1), block.size)] * (offset != NULL)
        if not (block.is_writable or (cell.layout.is_read and block.kind not in _SHARED)) or not all(
            self.holds(goal, fact) for fact in inside
        ):
            return None, size
        for other in (loan.home for loan in goal.loans if loan.home.block == sym):
            end = contents.end_of(state, other.start, other.size)
            overlaps = state.allows(at_most(offset.plus(1), end), at_most(other.start.plus(1), stop))
            if overlaps or state.allows(equal(offset, other.start)):
                return None, size
        return self.sized(goal, cell, size), size

    def literal(self, goal: Goal, cell: Cell, sym: str, offset: Term) -> Goal | None:
        """It takes nothing from the heap."""
        state = self.state
        if state.blocks[sym].kind is not Kind.CONSTANT or not self.holds(goal, at_most(NULL, offset)):
            return None
        goal = goal.needing(at_most(cell.size, constant(INT.high)))
        if (size := self.solved(goal).value(cell.size)) is not None:
            last = contents.end_of(state, offset, size).plus(-1)
            return goal.needing(at_most(offset, last)) if contents.is_zero(state, sym, last) else None
        end = next(contents.zeros_from(state, sym, offset), None)
        return end and goal.binding(cell.size, state.total([(end.plus(1), 1), (offset, -1)]))

    def segment(self, goal: Goal, partial: Partial) -> Iterator[Goal]:
        at, end = partial.at.substitute(goal.values), goal.value(partial.segment.end)
        partial = partial._replace(at=at)
        if at != end:
            for index, piece in enumerate(self.state.segments):
                if piece.start == at and index not in goal.used:
                    yield from self.join(goal, partial, index)
            if self.state.instances:
                yield from instances.as_segment(self, goal, partial)
            yield from self.fold(goal, partial)
        if (done := self.close(goal, partial)) is not None:
            yield done

    def fold(self, goal: Goal, partial: Partial) -> Iterator[Goal]:
        """By the definition, a cell of the shape followed by the rest is a segment. `close` checks its end."""
        segment, at = partial.segment.substitute(goal.values), partial.at
        if at == segment.leaf:
            return
        if at.sym not in self.state.blocks:
            question = self.state.covering(at)
            if question is not None and question.segment.start != at:
                self.ask(goal, question, 0.5)
            return
        for opened in unfold.first(segment._replace(start=at, prev=partial.before, length=None), self.fresh):
            longer = self.cell(goal, opened.cell)
            if longer is not None:
                rest = Partial(partial.segment, opened.rest.start, opened.rest.prev, (*partial.passed, at))
                atoms = (*opened.body.atoms, rest, *opened.sides, *longer.atoms)
                needed = (*unfold.off_leaf(segment, at), *opened.body.facts)
                facts = (*longer.facts, *((fact, None) for fact in needed))
                inner = (*map(Along, opened.body.contents), *longer.contents)
                yield replace(longer, atoms=atoms, facts=facts, contents=inner).noting(
                    "fold", partial, opened
                )

    def join(self, goal: Goal, partial: Partial, index: int) -> Iterator[Goal]:
        """`P(x, y) * Q(y, z) |- Q(x, z)` if each cell of P is one of Q, and their leaves are the same.

        `close` checks that `z` is not in P.
        """
        piece, wanted = self.state.segments[index], partial.segment
        if (
            piece.last
            and piece.last.sym
            and (end := goal.value(wanted.end))
            and end.sym == piece.last.sym != piece.end.sym
        ):
            self.ask(goal, Unfold(piece, final=True), 2)  # The goal may stop at the last cell of this piece.
        alike = goal if piece.leaf == wanted.leaf else self.unify(goal, wanted.leaf, piece.leaf)
        for option in self.arguments(alike, piece, wanted) if alike else ():
            if not self.admits(wanted.substitute(option.values), piece):
                continue
            longer = (
                self.unify(option, partial.before, piece.prev) if partial.before and piece.prev else option
            )
            if longer is not None:
                before = partial.before and (piece.last or self.state.unknown(POINTER))
                rest = Partial(wanted, piece.end, before, (*partial.passed, index))
                yield replace(self.taking(longer, index, wanted), atoms=(rest, *longer.atoms)).noting(
                    "join", partial, piece
                )
                return
        self.maybe_empty(goal, piece)

    def admits(self, wanted: Segment | Items, piece: Segment | Slice) -> bool:
        """A call may read what the caller owns. `includes` goes by sizes, so it may change a cell's type."""
        if piece.shape is not wanted.shape and not self.watched.isdisjoint(piece.shape.layouts):
            return False
        if self.lending and is_read(wanted.shape):
            piece = (
                piece._replace(shape=as_read(piece.shape)) if piece.shape.links or piece.shape.owns else piece
            )
        return self.includes(self.state, piece, wanted)

    def taking(self, goal: Goal, resource: Resource, wanted: Segment | Items) -> Goal:
        read = [resource] * (self.lending and is_read(wanted.shape))
        return replace(goal, used=goal.used | {resource}, read=goal.read.union(read))

    def arguments(self, goal: Goal, piece: Segment | Slice, wanted: Segment | Items) -> Iterator[Goal]:
        """Witnesses for the arguments of `wanted` that have none, from those of `piece`."""
        unbound = next((arg for arg in wanted.args if goal.value(arg) is None), None)
        if unbound is None:
            yield goal
            return
        for value in (*piece.args, NULL):
            yield from self.arguments(goal.binding(unbound, value), piece, wanted)

    def close(self, goal: Goal, partial: Partial) -> Goal | None:
        """End the segment here. A segment stops the first time it meets its end, so none of it may be there."""
        segment, at, before, passed = partial
        pieces = [self.state.segments[item] for item in passed if isinstance(item, int)]
        if goal.value(segment.end) is None and passed and isinstance(passed[-1], int):
            self.ask(goal, Unfold(pieces[-1], final=True), -len(goal.used) - 1)
        result = self.unify(goal, segment.end, at)
        if result is not None and segment.last and before:
            result = self.unify(result, segment.last, before)
        if result is None:
            return None
        for item in passed:
            if not (
                self.avoids(result, item, at)
                if isinstance(item, int)
                else self.holds(result, differ(item, at))
            ):
                return None
        if segment.length:
            parts = [
                (
                    piece.length
                    or self.state.between(self.state.is_nonempty(piece), self.state.longest(piece)),
                    1,
                )
                for piece in pieces
            ]
            counted = linear("==", [*parts, (segment.length, -1)], len(passed) - len(pieces))
            result = replace(result, facts=(*result.facts, (counted, None)))
        return result.noting("close", partial)

    def avoids(self, goal: Goal, index: int, end: Term) -> bool:
        """`end` is not a cell of this segment of the heap: it is its end, its leaf, NULL, or allocated elsewhere."""
        state = self.state
        piece, seen, chain = state.segments[index], {index}, list[Segment]()
        while end not in (piece.end, piece.leaf) and not state.collides(
            end.plus(-piece.shape.entry), piece.shape.layout.size
        ):
            others = [i for i, s in enumerate(state.segments) if i not in seen and end in (s.start, s.last)]
            if not others:
                self.inside.append((piece, end))
                for segment in (piece, *chain):
                    self.maybe_empty(goal, segment)
                return False
            other = state.segments[others[0]]
            if any(state.is_nonempty(state.segments[i]) for i in others):
                return True
            chain.append(other)
            seen.add(others[0])
            end = other.end if end == other.start else other.prev or NULL
        return True


def _end(atom: Cell | Segment | Partial | Instance) -> Term:
    """An atom whose end has a value leaves fewer choices."""
    if isinstance(atom, Instance):
        return atom.hole[0] if atom.hole else NULL
    return atom.end if isinstance(atom, Segment) else NULL
