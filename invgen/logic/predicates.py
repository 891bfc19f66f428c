"""Predicates from their text: `name(struct node *x, int low) := FORMULA`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from invgen.errors import InputError
from invgen.layout import LONG, POINTER, Field, Layouts
from invgen.logic.defaults import BUILT_IN, RESERVED
from invgen.logic.definitions import solved
from invgen.logic.formula import Case, Cell, Definition
from invgen.logic.parser import parse
from invgen.logic.scope import Scope
from invgen.logic.validate import validate_definition

_WORD = r"[A-Za-z_$][\w$]*"
_HEAD = re.compile(rf"\s*({_WORD})\s*\(([^()]*)\)\s*:=(.*)", re.S)
_PARAMETER = re.compile(rf"\s*(?:const\s+)?(`[^`]+`|[\w$' ]+?)(\s[\s*]*|\*[\s*]*)({_WORD})\s*")
_INTEGER = re.compile(r"((un)?signed|char|short|int|long|bool|_Bool|\w+_t|enum \w+| )+")


class _Text(NamedTuple):
    place: str
    definition: Definition
    body: str


def defined(texts: Iterable[tuple[str, str]], layouts: Layouts) -> dict[str, Definition]:
    """Each text comes with its place. One is left out if it needs a struct that this program lacks."""
    found: dict[str, _Text] = {}
    absent: set[str] = set()
    for place, text in texts:
        with _blaming(place):
            name, params, body = _head(text, layouts)
            if name in found and (found[name].definition.params, found[name].body) != (params, body):
                raise InputError(f"`{name}` is defined differently at {found[name].place}")
        found[name] = _Text(place, Definition(name, params), body)
        targets = (param.target or "" for param in params)
        absent.update(name for target in targets if target.startswith("struct ") and not layouts.get(target))
    below = {name: _reached(name, found) for name in found}
    known = {n: text.definition for n, text in found.items() if absent.isdisjoint((n, *below[n]))}
    for name, definition in known.items():
        definition.is_abbreviation = name not in below[name]
    # An abbreviation is written out where it is used, so it is read before its users.
    for name in sorted(known, key=lambda name: (not known[name].is_abbreviation, len(below[name]))):
        place, definition, body = found[name]
        with _blaming(place, name):
            cases = parse(body, Scope({p.name: p for p in definition.params}, layouts, predicates=known))
        definition.cases = tuple(_root_first(solved(case), definition.names[0]) for case in cases)
    for name, definition in known.items():
        if not definition.is_abbreviation:
            with _blaming(found[name].place, name):
                validate_definition(definition)
    return known


def reported(lines: Iterable[str]) -> dict[str, str]:
    """By name, those of a report's definitions that can follow `predicate`. The built-in ones have no types."""
    heads = filter(None, map(_HEAD.fullmatch, lines))
    return {head[1]: head[0] for head in heads if all(map(_PARAMETER.fullmatch, head[2].split(",")))}


@contextmanager
def _blaming(place: str, name: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as problem:
        raise InputError(f"{place}: " + f"in the predicate `{name}`, " * bool(name) + str(problem)) from None


def _head(text: str, layouts: Layouts) -> tuple[str, tuple[Field, ...], str]:
    head = _HEAD.fullmatch(text)
    if head is None:
        raise InputError("write a predicate as in `predicate sorted(struct node *x, int low) := ...`")
    if head[1] in (*BUILT_IN, *RESERVED):
        raise InputError(f"`{head[1]}` is built in; give the predicate another name")
    params = tuple(_parameter(part, layouts) for part in head[2].split(","))
    if len({param.name for param in params}) < len(params):
        raise InputError(f"`{head[1]}` has two parameters of one name")
    return head[1], params, head[3].strip()


def _parameter(text: str, layouts: Layouts) -> Field:
    found = _PARAMETER.fullmatch(text)
    if found is None:
        raise InputError(f"a parameter needs a type and a name, as in `struct node *x`, not `{text.strip()}`")
    kind, stars, name = " ".join(found[1].strip("`").split()), found[2].count("*"), found[3]
    if name in RESERVED:
        raise InputError(f"`{name}` is a reserved word")
    if not stars:
        if not _INTEGER.fullmatch(kind):
            raise InputError(f"`{name}` must be an integer, such as `int`, or a pointer with its `*`")
        return Field(name, 0, LONG)
    kind = "struct " + kind if not layouts.get(kind) and layouts.get("struct " + kind) else kind
    target = kind + " *" * (stars > 1) + "*" * (stars - 2)
    return Field(name, 0, POINTER, None if target == "void" else target)


def _reached(name: str, found: dict[str, _Text]) -> list[str]:
    """The predicates that it uses, at any depth."""
    reached, pending = list[str](), [name]
    for user in pending:
        for word in re.findall(rf"({_WORD})\s*\(", found[user].body):
            if word in found and word not in reached:
                reached.append(word)
                pending.append(word)
    return reached


def _root_first(case: Case, root: str) -> Case:
    atoms = sorted(case.atoms, key=lambda atom: not (isinstance(atom, Cell) and atom.address.sym == root))
    return case._replace(atoms=tuple(atoms))
