"""Folds the cells between a state's named ones into defined predicates. The matcher finds each fold."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, combinations, permutations, product

from invgen.errors import Deadline
from invgen.inference.strategies import Mode
from invgen.kernel.entailment import induction, instances
from invgen.kernel.entailment.goals import Held, Resource
from invgen.kernel.symbolic import memory
from invgen.kernel.symbolic.arithmetic import ANY
from invgen.kernel.symbolic.state import Expand, Kind, State
from invgen.layout import INT, LONG, SIZE, Field, Layout
from invgen.learn.defining.design import NIL
from invgen.learn.defining.library import Library
from invgen.logic.formula import Case, Definition, Instance, Ref
from invgen.logic.terms import NULL, Fact, Term, constant, differ, equal
from invgen.prove.contradiction import is_contradictory
from invgen.prove.matching import Matcher
from invgen.prove.search import Search

EXTREMES = (INT.low, INT.high, LONG.low, LONG.high, SIZE.high)
"""A bound that nothing determines is as wide as a type."""
MAX_ANCESTORS = 6
MAX_PARTS = 12
_FIELD = "%field"


class Roles:
    """What the predicates do with each pointer field, which goes by its layout and offset."""

    def __init__(self, library: Library) -> None:
        self.library = library
        cases = [
            (d, case) for top in library.definitions for d in top.closure for case in d.cases if case.atoms
        ]
        self.fields: set[tuple[Layout, Field]] = set()
        self.links: set[tuple[Layout, int]] = set()
        self.refs: dict[tuple[Layout, int], Layout] = {}
        passed: set[tuple[Layout, int]] = set()
        for definition, case in cases:
            starts = {part.terms()[0].sym for part in (*case.atoms[1:], *case.instances)}
            targets = {ref.target: ref.layout for ref in case.refs}
            for cell, field, value in ((part, *item) for part in case.cells for item in part.fields):
                self.fields.add((cell.layout, field))
                self.links.update([(cell.layout, field.offset)] * (value.sym in starts))
                passed.update([(cell.layout, field.offset)] * (value.sym in definition.names))
                self.refs |= {(cell.layout, field.offset): targets[value]} if value in targets else {}
        self.refs = {slot: to for slot, to in self.refs.items() if slot not in self.links | passed}
        self.layouts = {layout for definition in library.definitions for layout in definition.layouts}
        self.referred = frozenset[Layout]().union(
            *(definition.referred for definition in library.definitions)
        )

    @cached_property
    def ambiguous(self) -> set[Layout]:
        """The types that some predicate follows through none of the links of another. One cell fits both."""
        found = [(d.roots[0].layout, _followed(d, d.closure)) for d in self.library.definitions if d.roots]
        return {a for a, x in found for b, y in found if a == b and x and y and x.isdisjoint(y)}

    @cached_property
    def _tests(self) -> list[tuple[Layout, Field, Fact]]:
        """The facts about one field, called `_FIELD`, that tell the cases of a predicate apart."""
        found = {
            (case.cells[0].layout, field, fact.substitute({value.sym: Term(_FIELD, -value.off)})): None
            for definition in self.library.definitions
            for case in (definition.cases if len(definition.roots) > 1 else ())
            for field, value in (case.cells[0].fields if case.atoms else ())
            for fact in (case.facts if value.sym else [equal(Term(_FIELD), value)])
            if not field.scalar.pointer and [sym for sym, _ in fact.terms] == [value.sym or _FIELD]
        }
        return list(found)

    def foldable(self, state: State) -> list[State]:
        """Parts of the state in which a cell fits at most one case, since the matcher makes no splits."""
        parts = [state]
        for _ in state.instances:
            parts = [found for part in parts for found in _without_loop(part)]
        for sym, block in state.blocks.items():
            for _, field, fact in (test for test in self._tests if test[0] == block.layout):
                if field.offset not in block.slots or len(parts) > MAX_PARTS:
                    continue
                tests = (fact.substitute({_FIELD: p.blocks[sym].slots[field.offset].value}) for p in parts)
                pairs = zip(parts, tests, strict=True)
                parts = [
                    found for part, test in pairs for found in (part.split(test) if test.terms else [part])
                ]
        return parts

    def owned(self, state: State, sym: str) -> Iterator[Term]:
        """Where the links of a block lead. Every pointer of a header is one."""
        block = state.blocks[sym]
        for offset, slot in sorted(block.slots.items()):
            if slot.scalar.pointer and (
                block.layout not in self.layouts or (block.layout, offset) in self.links
            ):
                yield slot.value

    def reached(self, state: State, terms: Iterable[Term], backwards: bool = True) -> list[str]:
        """The symbols that these lead to, each structure from its root down."""
        found, pending = dict[str, None](), [term.sym for term in terms][::-1]
        while pending:
            if (sym := pending.pop()) in found or not sym:
                continue
            found[sym], onwards = None, list[Term]()
            if sym in state.blocks and state.blocks[sym].kind in (Kind.HEAP, Kind.LENT):
                onwards += self.owned(state, sym)
            onwards += [s.end for s in state.segments if s.start.sym == sym]
            for definition, args, hole in state.instances:
                onwards += hole[:1] if args[0].sym == sym else ()
                backs = [i for i in definition.backs if backwards and hole and hole[i].sym == sym]
                onwards += [args[i] for i in (0, *backs)] if backs else []
            pending += [term.sym for term in reversed(onwards)]
        return list(found)


def _without_loop(state: State) -> list[State]:
    """A path from a cell to itself is seldom anything but empty."""
    for instance in state.instances:
        if instance.hole[:1] == (instance.root,):
            parts = [part for part in state.split(Expand(instance)) if not is_contradictory(part)]
            return parts if len(parts) < 2 else [state]
    return [state]


def _followed(definition: Definition, to: Collection[Definition]) -> set[int]:
    return {
        field.offset
        for case in definition.cases
        for inner in case.instances
        for field, value in case.cells[0].fields
        if inner.definition in to and inner.root == value
    }


def _inherited(definition: Definition) -> list[int]:
    """The integer parameters that are no field of the root's cell."""
    held = {value.sym for cell in definition.roots for _, value in cell.fields}
    return [i for i, p in enumerate(definition.params) if not p.scalar.pointer and p.name not in held]


def anonymous(state: State, ref: Ref) -> Term:
    """A new pointer, of which the state knows only what it knew of the target as a `ref`, and whether it is set."""
    found = Term(state.fresh())
    if instances.refers(state, ref):
        state.refs += (Ref(ref.layout, found),)
        if state.proves(differ(ref.target, NULL)):
            state.facts[differ(found, NULL)] = None
    return found


def starts(state: State) -> dict[Resource, Term]:
    """The parts of the heap, each with where it starts."""
    found: dict[Resource, Term] = {
        sym: Term(sym, block.start)
        for sym, block in state.blocks.items()
        if block.kind in (Kind.HEAP, Kind.LENT)
    }
    found.update((index, segment.start) for index, segment in enumerate(state.segments))
    found.update((Held(index), instance.root) for index, instance in enumerate(state.instances))
    return found


class Folder:
    """It changes the state, and only so that it says less. The checker tests that like any guess."""

    def __init__(
        self, state: State, roles: Roles, mode: Mode, deadline: Deadline, ghosts: Sequence[str] | None
    ) -> None:
        """A bound that nothing determines becomes one of these logical variables, or else as tight as it can be.

        With None it becomes as wide as a type.
        """
        self.ghosts = ghosts
        self.state, self.roles, self.mode, self.deadline = state, roles, mode, deadline
        self.cuts: set[str] = set()
        """No predicate runs through these symbols."""
        self.kept: set[str] = set()
        """These stay cells."""

    def fold(self, named: Sequence[Term], others: Sequence[Term], whole: bool) -> None:
        """The `others` are pointers that may end up inside a predicate. With `whole`, lone cells do too."""
        self._remember([*named, *others])
        self._place_cuts(named)
        definitions = self.roles.library.definitions
        for least in (2, 1):
            for definition in definitions:
                order = self.roles.reached(self.state, (*named, *others, *starts(self.state).values()))
                for sym in order:
                    is_alone = least == 1 and sym in self.state.blocks
                    if not is_alone or self._may_be_alone(sym, whole):
                        self._fold_from(definition, sym, least)
        for instance in list(self.state.instances):
            self._widen(instance)

    def _widen(self, instance: Instance) -> None:
        """A whole structure gets the bounds that a fold would give it."""
        definition, args, hole = instance
        free = _inherited(definition)
        if hole or not free or len(free) > 2 or self._handed(definition, instance.root):
            return
        widest = (
            tuple(constant(numbers[free.index(i)]) if i in free else arg for i, arg in enumerate(args))
            for pair in (EXTREMES[:2], EXTREMES[2:4])
            for numbers in product(pair, repeat=len(free))
        )
        for wider in widest if self.ghosts is None else self._promised(definition, args):
            if induction.implies(
                Search(), self.state, instance, Instance(definition, wider), self.state.referred
            ):
                self.state.instances[self.state.instances.index(instance)] = Instance(definition, wider)
                return

    def _promised(self, definition: Definition, args: Sequence[Term]) -> Iterator[tuple[Term, ...]]:
        """These arguments with the bounds of each structure in the precondition."""
        free, ghosts = _inherited(definition), self.ghosts or ()
        columns = ([g for g in ghosts if g.endswith("_" + definition.names[i])] for i in free)
        is_written = self.roles.library.is_written
        for row in (
            permutations(ghosts, len(free)) if is_written and len(ghosts) < 5 else zip(*columns, strict=False)
        ):
            yield tuple(
                self.state.env[row[free.index(i)]] if i in free else arg for i, arg in enumerate(args)
            )

    def _may_be_alone(self, sym: str, whole: bool) -> bool:
        return (whole or sym not in self.cuts) and self.state.blocks[sym].layout not in self.roles.ambiguous

    def _remember(self, pointers: Sequence[Term]) -> None:
        """What the cells show of the pointers to them, before they are folded away."""
        state, roles = self.state, self.roles
        for sym, block in state.blocks.items():
            state.blocks[sym] = memory.spelled(block) if block.kind is Kind.HEAP else block
        cells = [Term(sym, block.start) for sym, block in state.blocks.items() if block.kind is Kind.HEAP]
        held = [cell for cell in cells if any(pointer.sym == cell.sym for pointer in pointers)]
        state.facts.update(
            (differ(a, b), None) for a, b in (*combinations(held, 2), *((c, NULL) for c in cells))
        )
        for layout in sorted(roles.referred, key=lambda layout: layout.name):
            refs = (Ref(layout, start) for start in starts(state).values())
            state.refs += tuple(ref for ref in refs if instances.refers(state, ref))
        for sym, block in state.blocks.items():
            for offset, slot in block.slots.items():
                if (kind := roles.refs.get((block.layout, offset))) and slot.scalar.pointer:
                    value = anonymous(state, Ref(kind, slot.value))
                    state.blocks[sym] = memory.written(state.blocks[sym], offset, slot.scalar, value)

    def _place_cuts(self, named: Sequence[Term]) -> None:
        state, roles = self.state, self.roles
        heap = {sym: block for sym, block in state.blocks.items() if block.kind in (Kind.HEAP, Kind.LENT)}
        headers = [sym for sym, block in heap.items() if block.layout not in roles.layouts]
        pointers = [*named, *(value for sym in headers for value in roles.owned(state, sym))]
        if self.mode is Mode.LOOSE:
            inner = self._linked(starts(state).keys() - set(headers)) & {ref.target.sym for ref in state.refs}
            inner -= {state.env[name].sym for name in roles.library.tails if name in state.env}
            loose = [pointer for pointer in pointers if pointer.sym in inner]
            pointers = [pointer for pointer in pointers if pointer.sym not in inner]
            for pointer in loose:  # A ring needs a name.
                pointers += [pointer] * (pointer.sym not in roles.reached(state, pointers))
        self.cuts = {pointer.sym for pointer in pointers} - {""}
        entries = {(cell.layout, -cell.address.off) for d in roles.library.definitions for cell in d.roots}
        for sym, off in (pointer for pointer in pointers if pointer.sym in heap):
            block = heap[sym]
            is_inside = off != block.start and (block.layout, off - block.start) not in entries
            self.kept.update([sym] * (self.mode is Mode.APART or is_inside))
        for layout, field, tag in roles.library.landmarks:
            slots = (
                (sym, block.slots.get(field.offset)) for sym, block in heap.items() if block.layout == layout
            )
            self.kept.update(sym for sym, slot in slots if slot and slot.value == ("", tag))
        self.cuts |= self.kept

    def _linked(self, parts: Collection[Resource]) -> set[str]:
        """The symbols that these parts lead on to."""
        state = self.state
        found = {value.sym for sym in parts if isinstance(sym, str) for value in self.roles.owned(state, sym)}
        found.update(s.end.sym for index, s in enumerate(state.segments) if index in parts)
        found.update(
            i.hole[0].sym for index, i in enumerate(state.instances) if i.hole and Held(index) in parts
        )
        return found - {""}

    def _fold_from(self, definition: Definition, sym: str, least: int) -> None:
        state, parts = self.state, starts(self.state)
        first = next((part for part, start in parts.items() if start.sym == sym), None)
        if first is None or sym in self.kept or not self._fits(definition, first, least):
            return
        root = parts[first].plus(-definition.roots[0].address.off) if isinstance(first, str) else parts[first]
        barred = {part for part, start in parts.items() if start.sym in self.cuts and part != first}
        for index, (known, _, hole) in enumerate(state.instances):
            barred.update(Held(index) for i in known.backs if hole and hole[i].sym in self.cuts)
        while first not in barred and (found := self._longest(definition, root, frozenset(barred))):
            instance, used = found
            outside = self._linked(parts.keys() - used) - {term.sym for term in instance.hole[1:]}
            if shared := {part for part in used if part != first and parts[part].sym in outside}:
                barred |= shared
                continue
            given = (state.instances[part.number].definition for part in used if isinstance(part, Held))
            order = self.roles.library.definitions
            stronger = set(order[: order.index(definition)]).difference(definition.closure)
            weakens = isinstance(first, str) and sym in self.cuts and not stronger.isdisjoint(given)
            if len(used) >= least and not weakens and instance.hole[:1] != (root,):
                self._replace(used, instance)
            return

    def _fits(self, definition: Definition, first: Resource, least: int) -> bool:
        """A quick test by type. An instance of the library's is not folded on its own again."""
        if isinstance(first, str):
            block = self.state.blocks[first]
            layouts = [cell.layout for cell in definition.roots]
            return block.layout in layouts or (not block.layout.is_typed and any(x.is_bytes for x in layouts))
        if isinstance(first, Held):
            given = self.state.instances[first.number]
            is_foreign = given.definition not in self.roles.library.definitions
            is_foreign |= given.definition is definition and given.hole[:1] == (NULL,)
            is_alike = [c.layout for c in given.definition.roots[:1]] == [
                c.layout for c in definition.roots[:1]
            ]
            return is_alike and (bool(given.hole) if least > 1 else is_foreign)
        return isinstance(first, int) and self.state.segments[first].shape.layout in definition.layouts

    def _longest(
        self, definition: Definition, root: Term, barred: frozenset[Resource]
    ) -> tuple[Instance, set[Resource]] | None:
        """A whole instance at the root, or else one with a hole that fits what lies there."""
        anything, hole = (tuple(Term(f"!{kind}{name}") for name in definition.names) for kind in "ah")
        free = (root, *anything[1:])
        if definition.names[-1] == NIL and not self.roles.library.is_written:
            free = (*free[:-1], self._sentinel() or free[-1])
        options = dict.fromkeys(
            filter(None, (self._handed(definition, root), *self._promised(definition, free), free))
        )
        for args in options:
            if found := self._match(Instance(definition, args), barred):
                return found
        for args in options if _followed(definition, [definition]) else ():
            if (found := self._match(Instance(definition, args, hole), barred)) and found[1]:
                there = self._arguments_at(definition, found[0].hole[0], hole)
                return (
                    there[1:] != hole[1:] and self._match(Instance(definition, args, there), barred)
                ) or found
        return None

    def _sentinel(self) -> Term | None:
        """The one that an instance has, or what two links of one cell lead to."""
        state = self.state
        known = (part.args[-1] for part in state.instances if part.definition.names[-1] == NIL)
        rows = (
            [*self.roles.owned(state, sym)] for sym, block in state.blocks.items() if block.kind is Kind.HEAP
        )
        return next(chain(known, (value for row in rows for value in row if row.count(value) > 1)), None)

    def _arguments_at(
        self, definition: Definition, root: Term, unknown: tuple[Term, ...]
    ) -> tuple[Term, ...]:
        """Those numbers that the cell or the instance there holds."""
        state, known = self.state, dict[str, Term]()
        cell, held = definition.roots[0], dict[str, Field]()
        held.update(
            (value.sym, field) for cell in definition.roots for field, value in cell.fields if not value.off
        )
        if (block := state.blocks.get(root.sym)) and block.layout == cell.layout:
            known = {
                name: memory.read(state, root.sym, field.offset, field.scalar) for name, field in held.items()
            }
        for given in (instance for instance in state.instances if instance.root == root):
            known = {
                name: arg
                for name, arg in zip(given.definition.names, given.args, strict=True)
                if name in held
            }
        numbers = zip(definition.params[1:], unknown[1:], strict=True)
        return root, *(
            free if param.scalar.pointer else known.get(param.name, free) for param, free in numbers
        )

    def _handed(
        self, definition: Definition, root: Term, depth: int = MAX_ANCESTORS
    ) -> tuple[Term, ...] | None:
        """The arguments that the cells above would pass to the root, if the predicate has numbers that they do."""
        state = self.state
        if not depth or not _inherited(definition):
            return None
        for given in state.instances:
            if given.definition is definition and given.hole[:1] == (root,):
                return given.hole
        for sym, block in state.blocks.items():
            if block.layout == definition.roots[0].layout and root in self.roles.owned(state, sym):
                parent = Term(sym, block.start - definition.roots[0].address.off)
                anything, hole = (
                    tuple(Term(f"!{kind}{name}") for name in definition.names[1:]) for kind in "ah"
                )
                args = self._handed(definition, parent, depth - 1) or (parent, *anything)
                found = self._match(Instance(definition, args, (root, *hole)), frozenset())
                return found[0].hole if found else None
        return None

    def _match(self, wanted: Instance, barred: frozenset[Resource]) -> tuple[Instance, set[Resource]] | None:
        state, case = self.state, Case(instances=(wanted,))
        matcher = Matcher(state, Search(), framing=True)
        matcher.extremes = EXTREMES if self.ghosts is None else ()
        goal = matcher.match(case, case, barred)
        self.deadline.check(1 + matcher.goals // 2)
        if goal is None:
            return None
        found = wanted.substitute(goal.values)
        for param, term in found.typed():
            if term.sym[:1] == "!":
                free = Term(state.fresh()) if param.scalar.pointer else state.between(*ANY)
                found = found.substitute({term.sym: free})
        return found, set(goal.used - barred)

    def _replace(self, used: Collection[Resource], instance: Instance) -> None:
        state = self.state
        state.blocks = {sym: block for sym, block in state.blocks.items() if sym not in used}
        state.segments = [segment for index, segment in enumerate(state.segments) if index not in used]
        state.instances = [part for index, part in enumerate(state.instances) if Held(index) not in used]
        state.instances.append(instance)
