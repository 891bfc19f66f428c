"""Writes a certificate as the JSON data that `kernel.stored` reads. Equal values share a row."""

from __future__ import annotations

from typing import Any

from invgen.kernel.certificate import Certificate
from invgen.kernel.stored import COLLECTIONS, VERSION, fields
from invgen.logic.formula import Definition


def as_data(certificate: Certificate) -> dict[str, Any]:
    rows: dict[tuple[Any, ...], tuple[int]] = {}
    met: dict[int, tuple[object, tuple[int]]] = {}

    def row(*parts: Any) -> tuple[int]:
        return rows.setdefault(parts, (len(rows),))

    def field(value: Any) -> Any:
        if value is None or isinstance(value, int | str):
            return value
        if id(value) in met:
            return met[id(value)][1]
        kind: type = type(value)
        if kind is Definition and value.weakens is None:
            met[id(value)] = value, row("Definition", len(rows), value.name, field(value.params))
            row("cases", field(value), field(value.cases))
        elif kind is Definition:
            met[id(value)] = value, row("without_refs", *map(field, value.weakens))
        elif kind is float:
            met[id(value)] = value, row("float", str(value))
        else:
            is_record = kind.__name__ not in COLLECTIONS
            parts = [getattr(value, name) for name in fields(kind)] if is_record else value
            met[id(value)] = value, row(kind.__name__, *map(field, value.items() if kind is dict else parts))
        return met[id(value)][1]

    field(certificate)
    return {
        "version": VERSION,
        "rows": [[list(p) if isinstance(p, tuple) else p for p in row] for row in rows],
    }
