"""A disjunction for a growing set of snapshots: one case where one will do, more where it will not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Iterator, Sequence
from functools import partial
from math import inf

from msgspec import Struct, field

from invgen.errors import Deadline
from invgen.heap.evaluate import witness
from invgen.heap.snapshot import Snapshot, is_junk
from invgen.layout import LITERAL, Field
from invgen.learn import contents, decode, numbers, trees
from invgen.learn.arrays import Holdings, Kinds
from invgen.learn.assemble import Assembly
from invgen.learn.bounds import Context
from invgen.learn.detail import Detail, Split
from invgen.learn.draft import Draft
from invgen.learn.graph import forests, is_tail
from invgen.learn.masking import Mask
from invgen.learn.roles import Roles
from invgen.learn.runtime import Model
from invgen.learn.table import Table
from invgen.logic.formula import Case, Formula, Segment
from invgen.logic.terms import NULL, Fact, Term, differ

EXAMPLES = 12
"""How many snapshots the network is shown at first. The others test its answer."""
_WIDE_UNSIGNED = ((4, False), (8, False))
ROUNDS = 6
"""How often the snapshots that an answer missed are added before the group is split."""


class Learner(Struct):
    """What all the predictions for one program share."""

    model: Model | None
    roles: Roles
    detail: Detail = field(default_factory=Detail)
    deadline: Deadline = field(default_factory=Deadline)
    search: bool = True
    """False takes the network's first choice and tests nothing."""
    max_cases: int = 400
    """In one formula."""
    kinds: Kinds = field(default_factory=Kinds)
    functions: Container[str] = ()
    """The addresses that are worth a case."""
    predictions: int = 0
    limit: float = inf
    """On the number of predictions."""


class Group(Struct):
    members: list[Snapshot]
    examples: list[Snapshot]
    case: Case


class Unexplained(Exception):
    """The network found no formula for some snapshot."""


class TooLarge(Unexplained):
    """The formula needs too many cases, or keeps growing."""


class Cover:
    """`names` are to be described. `outer` symbols have values in the snapshots and may be referred to.

    The integers in `counters` are never split into a case for each value.
    """

    def __init__(
        self,
        learner: Learner,
        names: Sequence[Field],
        outer: Sequence[str] = (),
        depth: int = 0,
        counters: Collection[str] = (),
        context: Context | None = None,
    ) -> None:
        self.context = context or Context()
        self._holdings: dict[int, Holdings] = {}
        self.learner, self.outer, self.depth, self.counters = learner, outer, depth, counters
        self.detail = learner.detail
        self.names = [
            name for name in names if name.scalar.pointer or self.detail.integers or self.detail.keys
        ]
        self.pointers = [name.name for name in self.names if name.scalar.pointer]
        self.groups: dict[Hashable, list[Group]] = defaultdict(list)
        self.flags: dict[str, frozenset[int]] | None = None

    @property
    def formula(self) -> Formula:
        return tuple(dict.fromkeys(group.case for groups in self.groups.values() for group in groups))

    def add(self, snapshots: Iterable[Snapshot], tolerant: bool = False) -> bool:
        """Widen the formula to hold of these too. False if it already did.

        If `tolerant`, a snapshot that no formula is found for is left out.
        """
        if self.detail.arrays and not self.depth:
            snapshots = self.learner.kinds.uniform(list(snapshots))
        if self.learner.roles.sentinels.links and not self.depth:
            snapshots = trees.generalised(snapshots, self.names, self.learner.roles, self.detail)
        distinct = list({self._fingerprint(snapshot): snapshot for snapshot in snapshots}.values())
        self.learner.deadline.check(_size(distinct) // 4)
        distinct.sort(key=lambda snapshot: len(snapshot.blocks))
        if self.flags is None:
            self.flags = {
                name.name: numbers.flag_values(
                    {value.off for s in distinct if not (value := s.values[name.name]).sym},
                    self.detail.constants,
                )
                for name in self.names
                if not name.scalar.pointer and self.detail.integers and name.name not in self.counters
            }
            if self.detail.arrays and self.detail.explicit:
                # A character that was read may be the terminator.
                self.flags |= {name.name: frozenset({0}) for name in self.names if name.scalar.size == 1}
        if self.detail.arrays and not self.depth:
            groups = [group for groups in self.groups.values() for group in groups]
            distinct = [s for s in distinct if not any(_holds(s, group.case) for group in groups)]
        classes = _partition(distinct, partial(self._key, split=self.detail.split))
        changed = [self._add(self.groups[key], members, tolerant) for key, members in classes.items()]
        return any(changed)

    def refute(self, group: Group, facts: Iterable[Fact]) -> None:
        """Predict the group's case again, and never more with these bounds."""
        self.context.refuted.update(facts)
        if (again := self._fit(group.members, group.examples, len(group.members))) is not None:
            group.examples, group.case = again.examples, again.case

    def _add(self, groups: list[Group], snapshots: list[Snapshot], tolerant: bool) -> bool:
        snapshots = _uncovered(groups, snapshots)
        if not snapshots:
            return False
        pending = [(snapshots, self.detail.split)]
        while pending:
            members, split = pending.pop()
            members = _uncovered(groups, members)
            if not members or self._merge(groups, members):
                continue
            if (group := self._fit(members, [])) is not None:
                groups.append(group)
            elif len(members) > 1 and self.learner.search:
                pending += self._divide(members, split)
            elif not tolerant:
                raise Unexplained("the network found no formula for a heap")
            if sum(map(len, self.groups.values())) > self.learner.max_cases + 2 * len(self.pointers):
                raise TooLarge("the invariant would need too many cases")
        return True

    def _merge(self, groups: Sequence[Group], members: list[Snapshot]) -> bool:
        for group in groups:
            if self.learner.search and (case := _without_refuted(group.case, members)) is not None:
                group.members, group.case = group.members + members, case
                return True
            if (wider := self._fit(group.members + members, group.examples, len(group.members))) is not None:
                group.members, group.examples, group.case = wider.members, wider.examples, wider.case
                return True
        return False

    def _divide(self, members: list[Snapshot], split: Split) -> list[tuple[list[Snapshot], Split]]:
        """The next finer classes, the richest last: it shapes the formula that the others may then share."""
        while split < Split.NEIGHBOURS:
            split = Split(split + 1)
            classes = list(_partition(members, partial(self._key, split=split)).values())
            if len(classes) > 1:
                break
        else:
            classes = [members[: len(members) // 2], members[len(members) // 2 :]]
        classes.sort(
            key=lambda part: max(
                len({s.values[n].sym for n in self.pointers} & s.blocks.keys()) for s in part
            )
        )
        return [(part, split) for part in classes]

    def _fit(self, members: list[Snapshot], examples: list[Snapshot], known: int = 0) -> Group | None:
        """One case for all members. The first `known` of them are those that `examples` stand for."""
        new = members[known:]
        examples = examples + (
            new[:: -(len(new) // EXAMPLES + 1)] if self.learner.search and not self.detail.cautious else new
        )
        for _ in range(ROUNDS):
            self.learner.deadline.check(10 + len(self.pointers) * len(examples) // 2 + _size(examples) // 4)
            case = self._predict(examples)
            if case is None:
                return None
            shown = set(map(id, examples))
            missed = [s for s in members if id(s) not in shown and not _holds(s, case)]
            if not missed:
                return Group(members, examples, case)
            examples += missed[:: len(missed) // 4 + 1]
        return None

    def _predict(self, rows: Sequence[Snapshot]) -> Case | None:
        learner, detail = self.learner, self.detail
        learner.deadline.check()
        learner.predictions += not (self.depth and detail.arrays)
        if learner.predictions > learner.limit:
            raise TooLarge("the candidate invariants did not settle")
        view, pointers = None, self.pointers
        if detail.arrays:
            view = contents.View.of(rows, list(map(self._held, rows)), self.names, f"%{self.depth}/")
            if view is None:
                return None
            rows, pointers = view.shown, [name.name for name in view.names if name.scalar.pointer]
        mask = Mask(rows, learner.roles.sentinels)
        rows, table = mask.shown, Table(len(rows))
        for sym in self.outer:
            table.add(sym, tuple(row.values[sym] for row in rows))
        # Of the names for one cell, one that points to its start stands for the others.
        for sym in sorted(pointers, key=lambda sym: any(row.values[sym].off for row in rows)):
            if table.find(column := tuple(row.values[sym] for row in rows)) is None:
                table.add(sym, column)
        names = [sym for sym in pointers if sym in table.columns]
        found = forests(rows, learner.roles, pointers, detail.tails)
        tails = [
            sym
            for sym in (names if detail.tails else ())
            if is_tail(zip(found, (value.sym for value in table.columns[sym]), strict=True))
        ]
        for hidden in (tails, []) if tails else ([],):
            shown = [sym for sym in names if sym not in hidden]
            start = Draft.start(rows, found, learner.roles, table, shown, f"%{self.depth}/")
            explicit = frozenset(shown if detail.explicit and not self.depth else ())
            drafts = (
                decode.search(start, learner.model, explicit)
                if learner.search
                else decode.first_choice(start, learner.model)
            )
            for draft in map(mask.lifted, drafts):
                case = (
                    contents.ArrayAssembly(draft, view, self.context, detail, self._body)
                    if view
                    else Assembly(draft, self.names, detail, self._body)
                ).case()
                if case and {a.last.sym for a in case.atoms if isinstance(a, Segment) and a.last}.issuperset(
                    hidden
                ):
                    return case
        return None

    def _held(self, snapshot: Snapshot) -> Holdings:
        if id(snapshot) not in self._holdings:
            self._holdings[id(snapshot)] = Holdings(
                snapshot, self.pointers, self.detail.explicit, self.learner.kinds.cursors
            )
        return self._holdings[id(snapshot)]

    def _body(
        self, cells: Sequence[Snapshot], fields: Sequence[Field], outer: Sequence[str], context: Context
    ) -> Formula | None:
        if self.depth > len(self.learner.roles.spines) + self.detail.arrays:
            raise TooLarge("a type is linked through different fields at different times")
        counters = {f.name for f in fields if (f.offset, f.scalar.size) in self.detail.counts or f.offset < 0}
        cover = Cover(self.learner, fields, outer, self.depth + 1, counters, context)
        cover.detail = self.detail._replace(
            split=Split.NULLS if self.detail.split > Split.NULLS else Split.FIT, lengths=False, keys=False
        )
        try:
            cover.add(cells)
        except TooLarge:
            raise
        except Unexplained:
            return None
        formula = cover.formula
        owning = {atom.terms()[0].sym for case in formula for atom in case.atoms} & {f.name for f in fields}
        if not self.detail.integers and any(not owning <= {*case.symbols()} for case in formula):
            return None  # Some cells own what others have lost, and nothing tells which.
        return (
            (Case(),)
            if Case() in formula
            else tuple(sorted(formula, key=lambda case: (len(case.atoms), case.facts)))
        )

    def _hooks(self, snapshot: Snapshot) -> Hashable:
        """The functions that names and named cells hold. One case could not say that each is that or else NULL."""
        held = [(name.name, snapshot.values[name.name]) for name in self.names if not name.target]
        for name in self.pointers:
            if (block := snapshot.blocks.get(snapshot.values[name].sym)) and not block.layout.is_linked:
                held += ((f.name, block.fields[f.offset]) for f in block.layout.pointers if not f.target)
        return frozenset(item for item in held if item[1].sym in self.learner.functions)

    def _key(self, snapshot: Snapshot, split: Split) -> Hashable:
        values, blocks = snapshot.values, snapshot.blocks
        first: dict[str, int] = {}
        leaves = self.learner.roles.sentinels.of(snapshot)

        def pointer(value: Term) -> Hashable:
            if value in leaves:
                return "leaf"
            if self.detail.arrays and (kind := contents.kind(snapshot, value)):
                return kind, first.get(value.sym), value.sym in blocks and not blocks[value.sym].size
            if value.sym not in blocks:
                return value if value.sym[:1] in ("", "&") else "?"
            layout = blocks[value.sym].layout
            return layout.name if layout.pointers else "", value.off, first.get(value.sym)

        if split >= Split.ALIASES:
            for index, sym in enumerate(self.pointers):
                first.setdefault(values[sym].sym, index)
        key = [pointer(values[sym]) for sym in self.pointers] if split else []
        key += [
            values[sym] if values[sym].off in flag and not values[sym].sym else None
            for sym, flag in (self.flags or {}).items()
        ]
        key += () if self.depth else (self._hooks(snapshot),)
        key += [item.array for item in self._held(snapshot).focus] if self.detail.arrays else []
        if self.detail.arrays:  # The largest number of an unsigned type stands for "none".
            key += [
                values[n.name] == Term("", n.scalar.high)
                for n in self.names
                if n.scalar[:2] in _WIDE_UNSIGNED
            ]
        key += () if self.depth else trees.key(snapshot, self.names, self.learner.roles, self.detail)
        tags = {0, 1, *self.detail.constants}
        for block in filter(None, (blocks.get(values[sym].sym) for sym in self.pointers if split)):
            for item in self.detail.described(block.layout):
                value = block.fields[item.offset]
                if item.scalar.pointer:
                    is_header = block.layout.is_lent or (self.detail.lengths and not block.layout.is_linked)
                    key += [pointer(value)] if split >= Split.NEIGHBOURS or is_header else []
                elif (item.offset, item.scalar.size) not in self.detail.counts:
                    key.append(value if not value.sym and value.off in tags else None)
        return tuple(key)

    def _fingerprint(self, snapshot: Snapshot) -> Hashable:
        """The snapshot as far as these names see it, with its symbols numbered as they are met."""
        seen: dict[str, int] = {}
        order = [sym for sym, block in snapshot.statics.items() if block.layout != LITERAL]

        def number(value: Term) -> Hashable:
            if value.sym[:1] in ("", "&"):
                return value
            if value.sym not in seen:
                seen[value.sym] = len(order)
                order.append(value.sym)
            return seen[value.sym], value.off, is_junk(value)

        def parts() -> Iterator[Hashable]:
            yield from (number(snapshot.values[name.name]) for name in self.names)
            for sym in order:
                if block := snapshot.block(sym):
                    yield block.layout.name, block.size, block.zeros
                    fields = block.layout.fields if self.detail.keys else self.detail.described(block.layout)
                    yield from (number(block.fields[item.offset]) for item in fields)
                    counted = any(
                        not a.is_text and self.detail.described(a.item, True) != a.item.pointers
                        for a in block.layout.arrays
                    )
                    yield from ((at, number(v)) for at, v in block.cells.items() if v.sym or counted)
            yield len(snapshot.blocks)
            yield from (snapshot.values[sym] for sym in self.context.outer)
            for sym in self.outer:
                value = snapshot.values[sym]
                yield (
                    (seen[value.sym], value.off)
                    if value.sym in seen
                    else value
                    if value.sym[:1] in ("", "&")
                    else None
                )

        return tuple(parts())


def _partition(
    snapshots: Iterable[Snapshot], key: Callable[[Snapshot], Hashable]
) -> dict[Hashable, list[Snapshot]]:
    classes = defaultdict(list)
    for snapshot in snapshots:
        classes[key(snapshot)].append(snapshot)
    return classes


def _size(snapshots: Iterable[Snapshot]) -> int:
    return sum(4 + len(snapshot.blocks) for snapshot in snapshots)


def _holds(snapshot: Snapshot, case: Case) -> bool:
    return witness(snapshot, case, junk_is_any=True) is not None


def _without_refuted(case: Case, snapshots: Sequence[Snapshot]) -> Case | None:
    """The case less its disequalities that fail in these snapshots, if nothing else of it does."""
    apart = {fact for fact in case.facts if fact.op == "!="}
    rest = case._replace(facts=tuple(fact for fact in case.facts if fact not in apart))
    refuted: set[Fact] = set()
    for snapshot in snapshots:
        if not apart or (values := witness(snapshot, rest, junk_is_any=True)) is None:
            return None
        refuted.update(fact for fact in apart if fact.substitute(values) == differ(NULL, NULL))
    weaker = case._replace(facts=tuple(fact for fact in case.facts if fact not in refuted))
    return weaker if all(_holds(snapshot, weaker) for snapshot in snapshots) else None


def _uncovered(groups: Sequence[Group], snapshots: Iterable[Snapshot]) -> list[Snapshot]:
    """The snapshots that no group's case holds of. The others join their group."""
    rest: list[Snapshot] = []
    for snapshot in snapshots:
        group = next((group for group in groups if _holds(snapshot, group.case)), None)
        (rest if group is None else group.members).append(snapshot)
    return rest
