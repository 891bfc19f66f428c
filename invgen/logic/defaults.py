"""What a formula's text may leave out: the type of a cell and the fields that link it.

The parser fills these in, and the printer omits exactly what the parser would fill in. Both read a
case's atoms from left to right, so a bound name has the type of the position where it first appears.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from invgen.layout import LONG, POINTER, Field, Layout
from invgen.logic.scope import Scope
from invgen.logic.terms import Term

RESERVED = frozenset({"NULL", "emp", "exists", "this", "old", "false", "_"})
BUILT_IN = ("ls", "dll", "tree", "ptree", "each", "nul", "ref", "even", "odd", "container_of", "until")
NUMBER = Field("", 0, LONG)


def pointer_to(target: str | None) -> Field:
    return Field("", 0, POINTER, target)


class Roles(NamedTuple):
    links: tuple[Field, ...]
    back: Field | None

    @property
    def predicate(self) -> str:
        if len(self.links) > 1:
            return "ptree" if self.back else "tree"
        return "dll" if self.back else "ls"


def self_pointers(layout: Layout) -> list[Field]:
    return [field for field in layout.pointers if field.target == layout.bare]


def default_roles(predicate: str, layout: Layout) -> Roles | None:
    """The fields that `predicate` follows when it names none: the customary ones, or else by position."""
    free = self_pointers(layout)

    def take(name: str, index: int) -> Field:
        field = next((field for field in free if field.name == name), free[index])
        free.remove(field)
        return field

    if len(free) < {"ls": 1, "dll": 2, "tree": 2, "ptree": 3}[predicate]:
        return None
    if predicate in ("ls", "dll"):
        return Roles((take("next", 0),), take("prev", 0) if predicate == "dll" else None)
    back = take("parent", -1) if predicate == "ptree" else None
    children = [field for field in free if field.name in ("left", "right")]
    return Roles(tuple(children if len(children) == 2 else free), back)


def default_entry(layout: Layout, field: Field, link: Field) -> int:
    """Where in a cell `field` points, judging by its type. `link` is the cell's first link."""
    if field.target == layout.bare:
        return 0
    if field != link and field.target == f"{link.target} *":
        return link.offset
    starts = [offset for _, offset, name in layout.members if name == field.target and offset <= field.offset]
    return max(starts, default=0)


def payload(layout: Layout, roles: Roles) -> Field | None:
    """The field that `\\t.` binds: the one pointer that is no link, or else the one called `val`.

    Of a scalar item it is the value.
    """
    if layout.is_scalar and not roles.links:
        return layout.fields[0]
    rest = [field for field in layout.pointers if field not in roles.links and field != roles.back]
    return rest[0] if len(rest) == 1 else next((field for field in rest if field.name == "val"), None)


def link_type(layout: Layout, field: Field, entry: int) -> Field:
    """The type of a segment's argument that stands where `field` would."""
    return pointer_to(field.target if entry else layout.bare)


class Types:
    """The type of each program name, and of each other symbol that has been met."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.met: dict[str, Field] = {}
        self.arrays: dict[Term, Layout] = {}
        """The type of the items of each `array` that has been met, by its address."""

    def of(self, sym: str) -> Field | None:
        return self.scope.names.get(sym) or self.met.get(sym)

    def target(self, sym: str) -> Layout | None:
        field = self.of(sym)
        return self.scope.layouts.get(field.target) if field else None

    def meet(self, term: Term, position: Field) -> None:
        """Record that `term` stands where a value of the type `position` belongs."""
        known = self.met.get(term.sym)
        if term.sym and (known is None or known.target is None):
            self.met[term.sym] = position._replace(target=None) if term.off else position

    def cell(self, address: Term) -> Layout | None:
        """The type of the cell at `address`, where the text gives none."""
        return self.target(address.sym) or self._only_linked()

    def item(self, base: Term) -> Layout | None:
        """The type of the items at `base`, where the text gives none."""
        if base in self.arrays:
            return self.arrays[base]
        layout = self.target(base.sym)
        inside = [array.item for array in layout.arrays if array.offset == base.off] if layout else []
        if layout and layout.item and base.sym[:1] != "&":
            return None if base.off else layout  # It may point to the first of several rows.
        return inside[0] if inside else None if base.off else layout

    def segment(self, ends: Iterable[Term]) -> Layout | None:
        """The type of the cells between `ends`, where the text gives none."""
        targets = (self.target(term.sym) for term in ends)
        return next((layout for layout in targets if layout and layout.pointers), None) or self._only_linked()

    def _only_linked(self) -> Layout | None:
        linked = [layout for layout in self.scope.layouts.named.values() if self_pointers(layout)]
        return linked[0] if len(linked) == 1 else None
