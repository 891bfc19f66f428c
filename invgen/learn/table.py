"""Terms as columns of values, one row for each snapshot. Two terms are equal if their columns are."""

from __future__ import annotations

from collections.abc import Sequence

from invgen.logic.terms import Term

Column = tuple[Term, ...]


def shape_of(column: Column) -> tuple[tuple[str, int], ...]:
    """The column up to a constant offset."""
    base = column[0].off
    return tuple((sym, off - base) for sym, off in column) if base else column


def shifted(column: Column, amount: int) -> Column:
    return tuple(value.plus(amount) for value in column) if amount else column


class Table:
    """Symbols with distinct columns."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.columns: dict[str, Column] = {}
        self._by_shape: dict[tuple[tuple[str, int], ...], str] = {}

    def copy(self) -> Table:
        twin = Table(self.rows)
        twin.columns, twin._by_shape = dict(self.columns), dict(self._by_shape)
        return twin

    def add(self, sym: str, column: Column) -> Term:
        self.columns[sym] = column
        self._by_shape.setdefault(shape_of(column), sym)
        return Term(sym)

    def column(self, term: Term) -> Column:
        return shifted(self.columns[term.sym], term.off) if term.sym in self.columns else (term,) * self.rows

    def find(self, column: Column) -> Term | None:
        """A term with this column: a constant or a variable's address if possible."""
        first = column[0]
        if first.sym[:1] in ("", "&") and column.count(first) == len(column):
            return first
        sym = self._by_shape.get(shape_of(column))
        return None if sym is None else Term(sym, first.off - self.columns[sym][0].off)

    def find_in_rows(self, column: Column, rows: Sequence[int]) -> Term | None:
        """A term that agrees with the column in these rows at least."""
        part = Table(len(rows))
        for sym, values in self.columns.items():
            part.add(sym, tuple(values[row] for row in rows))
        return part.find(tuple(column[row] for row in rows))
