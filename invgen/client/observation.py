"""The heaps that a client's calls leave, and those that functions are entered with, as snapshots."""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from functools import cached_property, partial

from invgen.c.types import Record
from invgen.client.entries import Entries, on_entry
from invgen.client.exploration import LARGE
from invgen.client.holdings import Misuse, Variable
from invgen.client.interface import is_state
from invgen.client.parameters import Kind
from invgen.client.sequence import Call, Calls, Held
from invgen.client.session import Session
from invgen.client.study import Study
from invgen.heap.snapshot import Snapshot
from invgen.ir.points import ENTRY, GLOBAL, Name, Site, site
from invgen.layout import Field, Layout
from invgen.run import snapshots
from invgen.run.machine import Frame, Machine, Registers
from invgen.run.memory import Block, Value

THIS = "this'"
"""The name of the handle in the snapshots of a type."""
MAX_BLOCKS = 14
MAX_SNAPSHOTS = 80
"""Of one type or function."""
MAX_ENTRIES = 16
Subject = Record | str | None
"""A type between calls, a function on entry, or the globals between calls."""


class Observations:
    def __init__(self, study: Study) -> None:
        library = self.library = study.library
        self.program, self._broken = library.program, study.judgement.findings
        self.small: dict[Subject, dict[Hashable, Snapshot]] = defaultdict(dict)
        self.large: dict[Subject, list[Snapshot]] = defaultdict(list)
        """From the ends of the sessions that build large structures."""
        self._looks: Counter[Subject] = Counter()
        self._sites: dict[Subject, Site] = {}
        self._session, self._is_large, self._is_looking = Session(library), False, True
        compiler, interface, protocol = library.interpreter.compiler, library.interface, library.protocol
        plain = {
            op.function.name
            for op in interface.operations
            if protocol.passed[op] and op not in protocol.nested
        }
        names = [name for name in interface.unit.defined if name in compiler.compiled]
        self._watched = {name for name in names if name not in plain and self._is_given_structure(name)}
        self.entries = Entries(interface.unit, MAX_ENTRIES)
        """The calls that passed: the client's, and those that the file's own functions made for it."""
        firsts = [(body, compiler.code(body)[0]) for body in map(self.program.functions.__getitem__, names)]
        for body, first in firsts:
            compiler.code(body)[0] = on_entry(first, partial(self._entered, body.name))
        for self._is_large, sequences in ((False, study.sequences), (True, study.grown)):
            for calls in sequences:
                with suppress(Misuse):
                    self._run(calls)
                self.entries.settle(keeps=False)
        for body, first in firsts:
            compiler.code(body)[0] = first

    @cached_property
    def between_calls(self) -> list[Snapshot]:
        """The small heaps and then the large ones."""
        small = (heaps.values() for subject, heaps in self.small.items() if not isinstance(subject, str))
        large = (heaps for subject, heaps in self.large.items() if not isinstance(subject, str))
        return [heap for heaps in (*small, *large) for heap in heaps]

    def _is_given_structure(self, name: str) -> bool:
        function = self.program.functions[name]
        targets = (self.program.layouts.get(function.variables[key].value.target) for key in function.params)
        return any(layout and (layout.pointers or layout.arrays) for layout in targets) or bool(
            self.library.interface.globals_of(name)
        )

    def _run(self, calls: Calls) -> None:
        """A sequence counts up to its first call of a function with a bug, and without the amounts taken on trust."""
        session = self._session = Session(self.library)
        protocol = self.library.protocol
        self._is_looking = not self._is_large
        self._note_globals()
        for number, call in enumerate(calls, 1):
            op = call.operation
            self._is_looking |= number >= LARGE
            if op.shifts:
                continue
            is_mixed = any(protocol.is_ambiguous((op, at), p.record) for at, p in enumerate(op.parameters))
            if is_mixed or op.function.name in self._broken or session.perform(call):
                return
            self.entries.settle(keeps=self._is_typical(call))
            made = (variable for name, variable in session.holdings.usable if name[0] == call.number)
            changed = (
                root for _, variable in session.passed for root in variable.family if session.changes[-1]
            )
            for variable in dict.fromkeys((*changed, *made)):
                if variable.usable and not variable.owner and variable.record:
                    self._note_variable(variable, variable.record)
            if op.uses_globals and session.holdings.globals.usable:
                self._note_globals()

    def _is_typical(self, call: Call) -> bool:
        """Each struct is one that the library built. Of cells whose links it can see, a caller may build any."""
        interface, pairs = self.library.interface, zip(call.operation.parameters, call.arguments, strict=True)
        return all(
            isinstance(given, Held) and not (interface.is_node(p.record) and interface.is_open(p.record))
            for p, given in pairs
            if p.record and (p.kind is not Kind.SLOT or isinstance(given, Held))
        )

    def _note_variable(self, variable: Variable, record: Record) -> None:
        if record.members is not None or record in self.library.interface.headed:
            self._note(record, {THIS: variable.pointer})

    def _note_globals(self) -> None:
        self._note(None, {})

    def _entered(self, name: str, registers: Registers) -> None:
        if name in self._watched:
            self._note(name, registers)
        if not self._session.zeroed:
            self.entries.note(self._session.machine, self._session.items.values())

    def _site(self, subject: Subject) -> Site:
        if subject not in self._sites:
            interface, program = self.library.interface, self.program
            whole = site(
                program, ((subject if isinstance(subject, str) else next(iter(program.functions)), ENTRY),)
            )
            state = [key for key, item in program.globals.items() if is_state(item) and subject is None]
            state += interface.globals_of(subject) if isinstance(subject, str) else ()
            names = {
                text: name
                for text, name in whole.names.items()
                if (
                    name.kind == "address" or name.key in state
                    if name.frame == GLOBAL
                    else isinstance(subject, str)
                )
            }
            if isinstance(subject, Record):
                field = Field(THIS, 0, program.model.pointer, interface.layout(subject).name)
                names[THIS] = Name(field, "register", 0, THIS, True)
            self._sites[subject] = Site(whole.point, whole.span, names)
        return self._sites[subject]

    def _note(self, subject: Subject, registers: Registers) -> None:
        """Later looks are rarer, so that they are spread over many sessions."""
        self._looks[subject] += self._is_looking
        looks, seen = self._looks[subject], self.small[subject]
        if self._is_large:
            taken = len(self.large[subject])
            period = 4 << taken // 2 if isinstance(subject, str) else 4
            is_due = self._is_looking and (taken < 3 or looks % period == 0)
        else:
            period = 1 + looks // (12 if isinstance(subject, str) else 40)
            is_due = len(seen) < MAX_SNAPSHOTS and looks % period == 0
        if is_due and not (isinstance(subject, str) and self._session.zeroed):
            where = self._site(subject)
            if machine := self._excerpt(where.names.values(), registers):
                snapshot = snapshots.take(machine, where, arrays=True)
                if self._is_large:
                    self.large[subject].append(snapshot)
                else:
                    seen.setdefault(outline(snapshot), snapshot)

    def _excerpt(self, names: Collection[Name], registers: Registers) -> Machine | None:
        """A machine with only what the names reach.

        A caller's variable or a table of functions is a lent block, and an item behind a `void *` is unknown.
        """
        session, layouts = self._session, self.program.layouts
        real, items = session.machine, set(session.items.values())
        machine = Machine(self.program.model, real.chooser, None)
        machine.globals = dict(real.globals)
        copies: dict[Block, Block] = {}
        work: list[Block] = []
        state = dict.fromkeys(name.key for name in names if name.kind == "memory")
        named = {real.globals[key][0] for key in state}

        def copied(value: Value, target: Layout | None = None) -> Value:
            if type(value) is not tuple or not value[0].alive:
                return value
            block = value[0]
            if block.kind == "global" and (block in named or not _is_table(block, target)):
                return value
            if block not in copies:
                layout = block.layout or target
                is_item = block in items and not (target and target.is_scalar and not target.pointers)
                if is_item or (block.kind == "local" and not (layout and layout.size == block.size)):
                    copies[block] = Block("opaque")
                else:
                    work.append(new := copy.copy(block))
                    is_lent = block.kind != "heap"
                    new.kind, new.layout = "heap", layout.lent() if is_lent and layout else block.layout
                    copies[block], machine.memory.heap[new] = new, None
            return copies[block], value[1]

        own = {
            n.key: copied(registers[n.key], layouts.get(n.field.target))
            for n in names
            if n.kind == "register"
        }
        for key in state:
            work.append(block := copy.copy(real.globals[key][0]))
            machine.globals[key] = block, 0
        moved = {real.globals[key][0]: machine.globals[key][0] for key in state}
        for block in work:
            if len(machine.memory.heap) > MAX_BLOCKS and not self._is_large:
                return None
            targets = {f.offset: layouts.get(f.target) for f in block.layout.pointers} if block.layout else {}
            block.cells = {
                at: (scalar, _moved(copied(v, None if _is_local(v) else targets.get(at)), moved))
                for at, (scalar, v) in block.cells.items()
            }
        function = self.library.interface.operations[0].function
        machine.frames.append(Frame(function, (), {key: _moved(v, moved) for key, v in own.items()}, None))
        return machine


def _is_local(value: Value) -> bool:
    return type(value) is tuple and value[0].kind == "local"


def _is_table(block: Block, layout: Layout | None) -> bool:
    """It is a struct of functions, for which a caller may give another."""
    held = [value[0] for _, value in block.cells.values() if type(value) is tuple]
    is_whole = layout is not None and layout.size == block.size and not layout.is_linked
    return is_whole and any(other.kind == "function" for other in held)


def _moved(value: Value, moved: Mapping[Block, Block]) -> Value:
    return (moved[value[0]], value[1]) if type(value) is tuple and value[0] in moved else value


def outline(snapshot: Snapshot) -> Hashable:
    """Without the numbers inside linked cells and arrays, which are mostly keys."""
    parts: list[Hashable] = [*snapshot.values.values()]
    for number, block in enumerate(snapshot.blocks.values()):
        is_header = not number or not (block.layout.is_linked or block.layout.item)
        parts += (
            block.layout.name,
            block.size,
            *(value for value in block.fields.values() if value.sym or is_header),
            *(at for at, value in block.cells.items() if value.sym[:1] == "@"),
        )
    return tuple(part if not getattr(part, "sym", "").startswith("?") else "?" for part in parts)
