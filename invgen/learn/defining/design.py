"""The cases of a predicate for one type: what holds between each of its cells and that cell's children.

A parameter is a field of the root's cell, a bound of a search tree, the tag of the cell above, or a sentinel.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from enum import Enum
from itertools import permutations
from math import inf
from typing import NamedTuple

from invgen.layout import BYTES, POINTER, Field, Layout
from invgen.learn.defining import values
from invgen.learn.defining.ownership import SENTINEL, Seen, Slot
from invgen.learn.defining.values import SUPPORT, Landmark, Scale, Strength, Usages
from invgen.logic.formula import Case, Cell, Ref
from invgen.logic.terms import NULL, Fact, Term, at_most, constant, differ, equal

ROOT, LOW, HIGH, ABOVE, NIL = "x", "low", "high", "above", "nil"


Outline = tuple[frozenset[Hashable], ...]
"""The links, back links, orders and `ref`s of some cells. Those that differ in these get separate predicates."""


class Use(NamedTuple):
    """Of the predicate for a type. Arguments that are left out may be any."""

    layout: Layout
    args: tuple[Term, ...]


class Design(NamedTuple):
    layout: Layout
    params: tuple[Field, ...]
    cases: tuple[tuple[Case, tuple[Use, ...]], ...]
    outline: Outline
    is_new: bool
    """It says something that no built-in predicate does."""


class Holds(Enum):
    NULL = "null"
    CELL = "cell"
    JUNK = "junk"


def _symbol(field: Field) -> str:
    word = re.sub(r"\W+", "_", field.name).strip("_")
    return (
        word
        if re.match(r"[a-z]\w", word) and word not in (LOW, HIGH, ABOVE, NIL)
        else f"f{field.offset}_{word}"
    )


class Designer:
    def __init__(
        self,
        cells: Sequence[Seen],
        owning: Collection[Slot],
        usages: Usages,
        strength: Strength,
        marks: Sequence[Landmark],
    ) -> None:
        self.cells, self.strength, self.layout = cells, strength, cells[0].block.layout
        layout = self.layout
        self.marks = [mark for mark in marks if mark.layout == layout]
        self.owned = [field for field in layout.pointers if (layout, field) in owning]
        self.links = [field for field in self.owned if any(values.child(cell, field) for cell in cells)]
        entries = (c.block.fields[f.offset].off for f in self.links for c in cells if values.child(c, f))
        self.entry = next(iter(Counter(entries).most_common(1)), (0,))[0]
        is_masked = any(cell.block.fields[link.offset] == SENTINEL for cell in cells for link in self.links)
        self.leaf = Term(NIL) if is_masked else NULL
        self.passed = dict(self._passed())
        """The pointers that a cell's parent determines, each with the term that it passes."""
        self.scales = list(values.scales(layout, [cell.block for cell in cells], usages))
        self.steps = {
            (scale, link): limits
            for scale in self.scales
            for link in self.links
            if (limits := values.steps(cells, link, scale, strength, len(self.links) > 1)) != (-inf, inf)
        }
        self.margins = dict(self._margins())
        self.key = next(filter(self._is_key, self.scales), None)
        self.tag, self.variants = self._by_tag()
        self.above = self._tag_above()

    def _passed(self) -> Iterator[tuple[Field, Term]]:
        inner = [cell for cell in self.cells if cell.parent]
        for field in self.layout.pointers if inner else ():
            held = [(cell, cell.block.fields[field.offset]) for cell in inner]
            if field in self.owned or not all(value.sym for _, value in held):
                continue
            if all(value == (cell.parent, held[0][1].off) for cell, value in held):
                yield field, Term(ROOT, held[0][1].off - self.entry)
            elif all(
                value == cell.heap.blocks[cell.parent or ""].fields[field.offset] for cell, value in held
            ):
                yield field, Term(_symbol(field))

    def _margins(self) -> Iterator[tuple[tuple[Scale, Scale, Field | None], int]]:
        """Between two fields of one cell, and from one of a cell to another of its child."""
        for lesser, greater in permutations(self.scales, 2):
            for link in (None, *self.links):
                pairs = ((c.block, values.child(c, link) if link else c.block) for c in self.cells)
                if (margin := values.margin(pairs, lesser, greater, self.strength)) is not None:
                    yield (lesser, greater, link), margin

    def _below_it(self, scale: Scale, link: Field | None, term: Term) -> list[Fact]:
        lesser = (
            (own, gap) for (own, other, way), gap in self.margins.items() if (other, way) == (scale, link)
        )
        return [at_most(Term(_symbol(own.field), gap), term) for own, gap in lesser]

    def _is_key(self, scale: Scale) -> bool:
        if len(self.links) != 2:
            return False
        lesser, greater = sorted(self.links, key=lambda link: self.steps.get((scale, link), (0, 0)))
        limits = [self.steps.get((scale, link), (-inf, inf)) for link in (lesser, greater)]
        return limits[0][1] <= 0 <= limits[1][0] and values.is_search_tree(self.cells, scale, lesser, greater)

    def _holds(self, cells: Sequence[Seen], field: Field) -> frozenset[Holds]:
        def kind(cell: Seen) -> Holds:
            value = cell.block.fields[field.offset]
            if value == SENTINEL:
                return Holds.NULL if field in self.links else Holds.JUNK
            is_cell = value.sym in cell.heap.blocks or (value.sym[:1] == "&" and field in self.links)
            return Holds.CELL if is_cell else Holds.NULL if value == NULL else Holds.JUNK

        return frozenset(map(kind, cells))

    def _targets(self, cells: Sequence[Seen], field: Field) -> set[tuple[Layout, int]]:
        held = ((cell.heap.blocks, cell.block.fields[field.offset]) for cell in cells)
        return {(blocks[value.sym].layout, value.off) for blocks, value in held if value.sym in blocks}

    def _below(self, cells: Sequence[Seen], link: Field, scale: Scale) -> list[int]:
        """The children's tags, where they say more than the step from a cell to its child."""
        low, high = self.steps.get((scale, link), (-inf, inf))
        if not self.strength or low == high != 0 or not (scale.is_enum or scale.usage.counts):
            return []
        blocks = (block for cell in cells if (block := values.child(cell, link)))
        return [scale.of(block) for block in blocks if not block.fields[scale.field.offset].sym]

    def _by_tag(self) -> tuple[Scale | None, list[list[Seen]]]:
        """The field that tells most about the pointers, and the cells of each of its cases."""
        options = [
            (scale, self._classes(scale)) for scale in self.scales if scale.usage.tested or scale.is_enum
        ]
        options = [option for option in options if len(option[1]) > 1]
        best = min(options, key=lambda o: (sum(map(self._doubts, o[1])), -len(o[1])), default=None)
        return best or (None, [list(self.cells)])

    def _classes(self, scale: Scale) -> list[list[Seen]]:
        """Neighbouring classes are one case if their pointers and their children's tags are alike."""
        classes = defaultdict(list)
        for cell in self.cells:
            classes[scale.interval(scale.of(cell.block))].append(cell)

        def traits(cells: Sequence[Seen]) -> list[frozenset[Hashable]]:
            found: list[frozenset[Hashable]] = [self._holds(cells, field) for field in self.owned]
            found += [frozenset(self._targets(cells, field)) for field in self.owned]
            return found + [frozenset(map(scale.interval, self._below(cells, f, scale))) for f in self.links]

        merged: list[list[Seen]] = []
        for _, cells in sorted(classes.items()):
            few, many = sorted((cells, merged[-1] if merged else cells), key=len)
            is_part = len(few) < SUPPORT and all(
                a <= b for a, b in zip(traits(few), traits(many), strict=True)
            )
            if merged and (is_part or traits(few) == traits(many)):
                merged[-1] += cells
            else:
                merged.append(cells)
        return merged

    def _doubts(self, cells: Sequence[Seen]) -> int:
        """How many fields own something in some of these cells, and hold junk in others."""
        return sum(self._holds(cells, field) >= {Holds.CELL, Holds.JUNK} for field in self.owned)

    def _tag_above(self) -> Scale | None:
        """A tag of the parent that settles what a cell's own tag does not."""
        doubts = sum(map(self._doubts, self.variants))
        for scale in self.scales if doubts else ():
            parts = [part for cells in self.variants for part in _by_parent(cells, scale).values()]
            if scale.is_enum and parts and not any(map(self._doubts, parts)):
                return scale
        return None

    def design(self) -> Design:
        carried = [scale for scale in self.scales if scale != self.key and self._is_carried(scale)]
        params = [Field(ROOT, 0, POINTER, self.links[0].target if self.entry else self._target())]
        params += [
            field._replace(name=_symbol(field)) for field in (*self.passed, *(s.field for s in carried))
        ]
        params += [self.key.field._replace(name=name) for name in (LOW, HIGH)] if self.key else []
        params += [self.above.field._replace(name=ABOVE)] if self.above else []
        params += [params[0]._replace(name=NIL)] if self.leaf.sym else []
        cases = []
        for cells in self.variants:
            parts = _by_parent(cells, self.above) if self.above else {0: cells}
            for tag, part in parts.items():
                case, uses = self._case(part, cells, carried)
                facts = [equal(Term(ABOVE), constant(tag))] if self.above else []
                cases.append((_tidied(case._replace(facts=(*facts, *case.facts)), uses, params), uses))
        cases.sort(key=lambda item: -len(item[1]))
        refs = frozenset[Hashable](
            (ref, is_set)
            for case, _ in cases
            for ref in case.refs
            for is_set in (False, differ(ref.target, NULL) in case.facts)
        )
        signs = ((s.field, link, a >= 0) for (s, link), (a, b) in self.steps.items() if (a, b) != (0, 0))
        orders = frozenset[Hashable](signs)
        outline = frozenset[Hashable](self.links), frozenset[Hashable](self.passed), orders, refs
        is_new = bool(refs or carried or self.margins or self.key or self.above or (self.tag and self.owned))
        return Design(
            self.layout,
            tuple(params),
            ((Case(facts=(equal(Term(ROOT), self.leaf),)), ()), *cases),
            outline,
            is_new,
        )

    def _target(self) -> str | None:
        return self.layout.name if self.layout.is_typed and not self.layout.is_many else None

    def _is_carried(self, scale: Scale) -> bool:
        facts = (
            self._child_facts(cells, link, scale, Term(ROOT))
            for cells in self.variants
            for link in self.links
        )
        return any(facts)

    def _child_facts(self, cells: Sequence[Seen], link: Field, scale: Scale, below: Term) -> list[Fact]:
        own, (low, high) = Term(_symbol(scale.field)), self.steps.get((scale, link), (-inf, inf))
        if low == high:
            return [equal(below, own.plus(int(low)))]
        facts = [at_most(own.plus(int(low)), below)] if low > -inf else []
        facts += [at_most(below, own.plus(int(high)))] if high < inf else []
        facts += self._below_it(scale, link, below)
        tags = self._below(cells, link, scale) if scale == self.tag else []
        everywhere = self._below(self.cells, link, scale) + [scale.of(cell.block) for cell in self.cells]
        if len(tags) >= SUPPORT and set(map(scale.interval, tags)) != set(map(scale.interval, everywhere)):
            facts += scale.facts(below, tags, set(everywhere) - set(tags), self.strength)
        return facts

    def _case(
        self, cells: Sequence[Seen], variant: Sequence[Seen], carried: Sequence[Scale]
    ) -> tuple[Case, tuple[Use, ...]]:
        fields: dict[Field, Term] = {}
        facts, uses, refs = [differ(Term(ROOT), self.leaf)] if self.leaf.sym else [], list[Use](), list[Ref]()
        for scale in self.scales:
            fields[scale.field] = own = Term(_symbol(scale.field))
            facts += self._below_it(scale, None, own)
            if scale == self.key:
                facts += [at_most(Term(LOW), own), at_most(own, Term(HIGH))]
            marked = {mark.tag for mark in self.marks if mark.field == scale.field}
            if (scale.usage.tested or scale.is_enum) and (scale == self.tag or self.strength or marked):
                mine = {scale.of(cell.block) for cell in (variant if scale == self.tag else self.cells)}
                rest = ({scale.of(cell.block) for cell in self.cells} | marked) - mine
                facts += scale.facts(own, mine, rest, self.strength)
        for field in self.layout.pointers:
            value, holds, targets = (
                Term(_symbol(field)),
                self._holds(cells, field),
                self._targets(cells, field),
            )
            nothing = self.leaf if field in self.links else NULL
            is_sure = self.tag or (self.strength and field not in self.links)
            if field in self.passed:
                fields[field] = value
            elif holds == {Holds.NULL} and (field not in self.links or (is_sure and len(cells) >= SUPPORT)):
                fields[field] = nothing
            elif Holds.JUNK in holds:
                continue
            elif field in self.links and (not targets or any(values.child(cell, field) for cell in cells)):
                fields[field] = value
                uses.append(self._link(variant, field, carried, facts))
            elif len(targets) == 1 and field in self.owned:
                fields[field] = value
                uses.append(Use(targets.pop()[0], (value,)))
            elif len(targets) == 1 and not (target := targets.pop())[1] and target[0].size:
                fields[field] = value
                refs.append(Ref(target[0], value))
            if fields.get(field) == value and holds == {Holds.CELL} and is_sure and field not in self.passed:
                facts.append(differ(value, nothing))
        return Case((), tuple(facts), (self._cell(fields),), refs=tuple(refs)), tuple(uses)

    def _link(self, cells: Sequence[Seen], link: Field, carried: Sequence[Scale], facts: list[Fact]) -> Use:
        args = [Term(_symbol(link)), *self.passed.values()]
        for scale in carried:
            args.append(Term(f"{_symbol(link)}.{_symbol(scale.field)}"))
            facts += self._child_facts(cells, link, scale, args[-1])
        if self.key:
            own, (low, high) = Term(_symbol(self.key.field)), self.steps[self.key, link]
            args += [own.plus(low > 0), Term(HIGH)] if low >= 0 else [Term(LOW), own.plus(-(high < 0))]
        args += [Term(_symbol(self.above.field))] if self.above else []
        return Use(self.layout, (*args, self.leaf) if self.leaf.sym else tuple(args))

    def _cell(self, fields: dict[Field, Term]) -> Cell:
        layout, sizes = self.layout, {cell.block.size for cell in self.cells}
        if layout.is_many or (layout.is_string and not self.strength):
            layout = BYTES
        is_fixed = sizes == {layout.size} or (len(sizes) == 1 and layout == BYTES and self.strength)
        listed = tuple(sorted(fields.items(), key=lambda item: item[0].offset))
        return Cell(
            Term(ROOT, -self.entry), layout, constant(min(sizes)) if is_fixed else Term("%size"), listed
        )


def _by_parent(cells: Sequence[Seen], scale: Scale) -> dict[int, list[Seen]]:
    found = defaultdict(list)
    for cell in cells:
        if cell.parent:
            found[scale.of(cell.heap.blocks[cell.parent])].append(cell)
    return dict(sorted(found.items()))


def _tidied(case: Case, uses: Sequence[Use], params: Sequence[Field]) -> Case:
    """With its other symbols bound, and without the integer fields of which it says nothing."""
    names, passed = [param.name for param in params], [arg.sym for use in uses for arg in use.args]
    said = {*names, *passed, *(sym for fact in case.facts for sym, _ in fact.terms)}
    (cell,) = case.cells
    fields = tuple(item for item in cell.fields if item[0].scalar.pointer or item[1].sym in said)
    case = case._replace(atoms=(cell._replace(fields=fields),))
    return case._replace(
        exists=tuple(s for s in dict.fromkeys((*case.symbols(), *passed)) if s and s not in names)
    )
