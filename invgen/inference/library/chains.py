"""The cases of one linked structure, with the pointers that lie in it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from invgen.inference.library.cases import every, holding, joined, same
from invgen.inference.library.habits import Spine
from invgen.layout import Field
from invgen.logic.formula import THIS, Case, Cell, Formula, field_symbol, segment
from invgen.logic.terms import NULL, Term, constant, differ, linear


class Stop(NamedTuple):
    """A pointer to a cell of the structure."""

    at: Term
    before: Term | None = None
    """What has to point to the cell that links to it."""
    after: Term | None = None
    """What has to equal its first link."""
    vacant: tuple[Field, ...] = ()
    """Its links that hold anything."""


class _Walk(NamedTuple):
    """The structure as far as `at`."""

    case: Case
    at: Term | None
    """None after a cell with no link to follow."""
    prev: Term
    """The cell before, as a back link would point to it."""
    lengths: tuple[Term, ...] = ()


@dataclass
class Chain:
    spine: Spine
    body: Formula
    """Of each cell, over `THIS` and field symbols."""
    fresh: Callable[[], str]
    head: Term
    prev: Term = NULL
    """What the first cell's back link holds."""
    end: Term = NULL
    last: Term | None = None
    """Has to point to the last cell, or equal `prev` if there is none."""
    length: Term | None = None
    open_end: bool = False
    """The last cell's link holds anything."""
    vacant: tuple[Field, ...] = ()
    """The links of the first cell that hold anything."""

    def cases(self, stops: Sequence[Stop]) -> list[Case]:
        """With the stops in this order. Neighbours may be the same cell."""
        spine, found = self.spine, []
        start = _Walk(Case(), self.head, self.prev)
        if spine.closure == "ring" and self.end == NULL and not self.vacant:
            found = list(self._ring(stops))
        elif spine.tail and not self.vacant:
            last, first = self._new(), self._new()
            inner = Chain(spine._replace(tail=None), self.body, self.fresh, first, self.head, last=last)
            inner.length = self.length and self.length.plus(-1)
            found = every(
                self._cell(self.head, {spine.links[0]: first, spine.tail: last}), inner.cases(stops)
            )
        elif self.vacant:
            walks = self._through(start, Stop(self.head, vacant=self.vacant))
            found = [case for walk in walks for case in self._finish(walk, stops)]
        else:
            return list(self._finish(start, stops))
        empty = same((self.head, NULL), (self.last, NULL), (self.length, NULL))
        return found if stops else [empty, *found]

    def _new(self) -> Term:
        return Term(self.fresh())

    def _ring(self, stops: Sequence[Stop]) -> Iterator[Case]:
        spine = self.spine
        last = self.last or self._new()
        if self.last and not spine.back:
            ring = Chain(spine, self.body, self.fresh, self.head, NULL, self.head, last, self.length)
            for walk in ring._visit(_Walk(Case(), self.head, NULL), stops):
                yield from ring._final_cell(walk, last)
            return
        ring = Chain(
            spine, self.body, self.fresh, self.head, last, self.head, spine.back and last, self.length
        )
        first = stops[0] if stops and stops[0].at == self.head else Stop(self.head)
        for walk in ring._through(_Walk(Case(), self.head, last), first._replace(before=None)):
            yield from ring._finish(walk, [stop for stop in stops if stop is not first])

    def _cell(self, at: Term, fields: dict[Field, Term]) -> Iterator[Case]:
        layout, this = self.spine.layout, at.plus(-self.spine.entry)
        values = {field_symbol(leaf): fields.get(leaf) or self._new() for leaf in layout.fields}
        cell = Cell(
            this, layout, constant(layout.size), tuple(zip(layout.fields, values.values(), strict=True))
        )
        for case in self.body:
            yield joined(holding(cell), case.instantiate(values | {THIS: this}, self.fresh))

    def _span(self, walk: _Walk, end: Term, whole: bool = False) -> _Walk:
        """A segment from the walk's place to `end`."""
        spine = self.spine
        assert walk.at
        last, length = self._new(), self._new() if self.length else None
        bound = {sym: sym for sym in (THIS, *map(field_symbol, spine.layout.fields))}
        piece = segment(
            spine.layout,
            spine.links,
            walk.at,
            end,
            entry=spine.entry,
            back=spine.back,
            back_entry=spine.back_entry,
            prev=walk.prev if spine.back else None,
            last=last if spine.back and not (whole and spine.is_tree) else None,
            length=length,
            body=self.body,
            bound=bound,
        )
        return _Walk(
            joined(walk.case, holding(piece)), end, last, walk.lengths + ((length,) if length else ())
        )

    def _through(self, walk: _Walk, stop: Stop, link: Field | None = None) -> Iterator[_Walk]:
        """The cell at the walk's place. The walk goes on through `link`, or its first link that is not vacant."""
        spine, at = self.spine, stop.at
        fields = {leaf: self._new() for leaf in spine.links if leaf not in stop.vacant}
        link = link or next(iter(fields), None)
        below = at.plus(spine.back_entry - spine.entry)
        sides = [self._span(_Walk(Case(), v, below), NULL, True).case for f, v in fields.items() if f != link]
        back = {spine.back: walk.prev} if spine.back else {}
        for cell in self._cell(at, fields | back):
            case = joined(walk.case, cell, *sides, same((stop.after, fields.get(spine.links[0]))))
            yield _Walk(case, link and fields[link], below, (*walk.lengths, constant(1)))

    def _visit(self, walk: _Walk, stops: Sequence[Stop]) -> Iterator[_Walk]:
        if not stops:
            yield walk
            return
        stop = stops[0]
        for reached in self._reach(walk, stop) if walk.at else ():
            if stop.after or stop.vacant:
                walks = list(self._through(reached, stop))
            else:
                facts = () if stop.at == self.head == self.end else (differ(stop.at, self._beyond()),)
                walks = [reached._replace(case=joined(reached.case, Case((), facts)))]
            for longer in walks:
                yield from self._visit(longer, stops[1:])

    def _beyond(self) -> Term:
        """What no stop equals."""
        return NULL if self.end == self.head else self.end

    def _reach(self, walk: _Walk, stop: Stop) -> Iterator[_Walk]:
        if stop.before is None or self.spine.back:
            reached = self._span(walk, stop.at)
            yield reached._replace(case=joined(reached.case, same((stop.before, reached.prev))))
            return
        if walk.at == self.head:
            yield walk._replace(
                case=joined(walk.case, same((stop.at, walk.at), (stop.before, NULL))), at=stop.at
            )
        for link in self.spine.links:
            for passed in self._through(self._span(walk, stop.before), Stop(stop.before), link):
                yield passed._replace(case=joined(passed.case, same((passed.at, stop.at))), at=stop.at)

    def _finish(self, start: _Walk, stops: Sequence[Stop]) -> Iterator[Case]:
        for walk in self._visit(start, stops):
            if walk.at is None:
                yield self._counted(walk, same((self.last, walk.prev)))
            elif self.last is None or self.spine.back:
                whole = self._span(walk, self.end, whole=True)
                yield self._counted(whole, same((self.last, whole.prev)))
            else:
                if not stops or stops[-1].after:
                    yield self._counted(walk, same((walk.at, self.end), (self.last, walk.prev)))
                yield from self._final_cell(walk, self.last)

    def _final_cell(self, walk: _Walk, last: Term) -> Iterator[Case]:
        for passed in self._through(self._span(walk, last), Stop(last)):
            yield self._counted(passed, Case() if self.open_end else same((passed.at, self.end)))

    def _counted(self, walk: _Walk, more: Case) -> Case:
        if self.length is None:
            return joined(walk.case, more)
        total = linear("==", [(self.length, -1), *((part, 1) for part in walk.lengths)])
        return joined(walk.case, more, Case((), (total,)))
