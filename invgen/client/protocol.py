"""How each function is meant to be called, as far as the calls so far have shown it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from invgen.c.types import Record
from invgen.client.interface import Interface, Operation, record_of
from invgen.client.parameters import Kind

Port = tuple[Operation, int]
"""A parameter of a function. The globals are the one at `GLOBALS`."""
GLOBALS = -2
Place = tuple[object, int]
"""A struct or a global, and an offset in it."""


class Situation(NamedTuple):
    """What a caller can tell of the handles that it passes."""

    filled: frozenset[int]
    """The positions of those that hold more than when they were made."""
    members: frozenset[int]
    """The positions of those that lie inside another structure."""
    waiting: frozenset[int]
    """The positions of the views that have not just yielded something."""


class Written(NamedTuple):
    """What a call left in a struct that it made, by offset."""

    fields: frozenset[int] = frozenset()
    pointers: frozenset[int] = frozenset()
    """Those that are not NULL."""


class Protocol:
    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        self.reads: set[Port] = set()
        """The function reads the variable whose address it is given."""
        self.roomy: set[Port] = set()
        """It goes past the end of a string."""
        self.parsers: dict[Operation, bool] = {}
        """The functions that parse a text, each with whether it has been seen to take an empty one."""
        self.paths: set[Port] = set()
        """It opens the file of that name."""
        self.takes_text = False
        """Some function has freed a string of the client's."""
        self.resizes = False
        """Some function has put a callback's result in place of the block that it gave it."""
        self.refuses_null: set[Port] = set()
        self.optional: set[Port] = set()
        """It has changed a structure, given NULL for this place for a result; or the project passes NULL."""
        self.siblings: dict[Port, int] = {}
        """Those that are optional only because all their like are, with the number of those."""
        self.initialises: dict[Record, dict[Port, Written]] = defaultdict(dict)
        self.constructed: dict[Record, Written] = {}
        """The structs that a function has allocated, or has returned by value."""
        self.destructors: dict[Record, dict[Port, None]] = defaultdict(dict)
        self.adopts: set[Port] = set()
        """It links the argument into another."""
        self.nested: set[Operation] = set()
        """It has been given a part of a structure, or a structure with a view of it."""
        self.hands_out: set[Operation] = set()
        """It has left blocks that none of the structures which it was given holds."""
        self.changes_base: set[Port] = set()
        """It changes a structure through a view of it."""
        self.advancing: dict[Record | None, set[Operation]] = defaultdict(set)
        """The functions that have made a view yield something."""
        self.emptied: dict[Record | None, set[Operation]] = defaultdict(set)
        """The functions that have left nothing in a structure which held something."""
        self.frees: set[Port] = set()
        self.survives: set[Port] = set()
        """It has freed a part of the argument and left the rest in order, so it is no finaliser."""
        self.fills: set[Port] = set()
        """It has added a block to the argument, so it ends that only if an allocation fails."""
        self.finalisers: set[Port] = set()
        """It has taken from the argument what even an empty one needs."""
        self.leftovers: dict[Operation, set[tuple[Record, object, str]]] = defaultdict(set)
        """The blocks that it has left in a struct which it ended: that struct, their own type, and how to name them."""
        self.setters: dict[Place, set[Operation]] = defaultdict(set)
        """The functions that have changed a member of a struct that existed, to other than NULL."""
        self.first_counts: dict[Record | None, Counter[int]] = defaultdict(Counter)
        """How often each number of a struct, by offset, went from 0 to 1 as it was first changed."""
        self.passed: dict[Operation, set[Situation]] = defaultdict(set)
        self._allocated = {record_of(op.result) for op in interface.operations if op.allocates}

    @property
    def nesting(self) -> set[Record | None]:
        """The structs that a caller can pass from inside another of their kind, where they may look different."""
        taken = ([p.record for p in op.parameters if p.record] for op in self.nested)
        return {r for r, *rest in filter(None, taken) if not rest and r in self.interface.parts(r)}

    def omit(self, op: Operation, positions: Iterable[int]) -> None:
        """The project passes NULL there. Beside a number, that may only be meant for a size of 0."""
        kinds = [parameter.kind for parameter in op.parameters]
        self.optional.update(
            (op, at) for at in positions if kinds[at] is Kind.PLACE or Kind.NUMBER not in kinds
        )

    def note_initialiser(self, port: Port, record: Record, written: Written) -> None:
        old = self.initialises[record].get(port, Written())
        self.initialises[record][port] = Written(old.fields | written.fields, old.pointers | written.pointers)

    def is_initialiser(self, port: Port, record: Record) -> bool:
        """It writes much of the struct without reading it, and no other function is known to write more."""
        written = self.initialises[record].get(port)
        if written is None or port in self.reads:
            return False
        layout = self.interface.layout(record)
        share = 2 * len(written.fields) + any(leaf.offset in written.fields for leaf in layout.pointers)
        rivals = (other for at, other in self.initialises[record].items() if at not in self.reads)
        return (
            share > len(layout.fields)
            and self.constructed.get(record, Written()).pointers <= written.fields
            and not any(written.fields < other.fields for other in rivals)
        )

    def has_initialiser(self, record: Record) -> bool:
        return any(self.is_initialiser(port, record) for port in self.initialises[record])

    def starts_zeroed(self, record: Record) -> bool:
        """Nothing makes one, so a caller must declare it, and zeros are the best guess."""
        return (
            self.interface.is_open(record)
            and record not in self.constructed
            and record not in self._allocated
            and record not in self.interface.untyped
            and record not in self.interface.made_elsewhere
            and not self.has_initialiser(record)
        )

    def is_ambiguous(self, port: Port, record: Record | None) -> bool:
        """It changes a structure through a view that several functions advance, and may suit only one."""
        return port in self.changes_base and len(self.advancing[record]) > 1

    def counter(self, record: Record | None) -> int | None:
        """The member that counts what a structure holds."""
        votes = self.first_counts[record]
        return max(votes, key=votes.__getitem__) if votes and record else None

    def may_finalise(self, port: Port, record: Record | None) -> bool:
        """Whether the argument may be unusable afterwards, though its own block lives on."""
        if port not in self.frees or port in self.survives:
            return False
        if port in self.finalisers:
            return True
        is_only_on_heap = record in self.constructed and record and not self.has_initialiser(record)
        return not (is_only_on_heap and record and self.destructors[record])
