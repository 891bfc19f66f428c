"""Adds checks that a descriptor is closed once, and not used afterwards, for as long as one local holds it.

A descriptor is followed from `open` until it is copied, stored, returned or passed to the program's own function.
It is also given up at the head of a loop that is reached both with it and without it, so no invariant mentions it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum

from invgen import ir
from invgen.c.lower.builder import Builder
from invgen.c.types import INT
from invgen.ir import facts, fold
from invgen.ir.flow import Line, Mark

_USES = ("close", "bytes", "write", "lseek", "is_open", "terminal", "fdopen", "open_size")
"""The operations whose first operand is a descriptor."""
ASSUMPTION = (
    "a descriptor that no single local holds for all its life is closed once, and not used afterwards"
)


class Status(IntEnum):
    """Of a variable. A negative number is no descriptor, whatever this says."""

    UNKNOWN = 0
    OPEN = 1
    CLOSED = 2


Statuses = frozenset[Status]
_UNKNOWN, _OPEN, _CLOSED = (frozenset({status}) for status in Status)


def add_checks(out: Builder) -> None:
    opened = {item.dst for item, *_ in out.lines if isinstance(item, ir.Input) and item.reads == "open"}
    if not opened:
        return
    copies = {
        item.dst for item, *_ in out.lines if isinstance(item, ir.Assign) and _is_in(item.value, opened)
    }
    results = {source for source in opened if source[0] == "$"}
    holders = {
        key for key in opened | copies if key[0] == "%" and out.variables[key].value.scalar == INT.scalar
    }
    code = (item for item, *_ in out.lines if not isinstance(item, Mark | ir.Branch))
    users = (item for item in code if facts.written(item) not in holders)
    if any(not results.isdisjoint(facts.registers(facts.operands(item))) for item in users):
        out.assumptions[ASSUMPTION] = None
    for key in sorted(holders):
        _Follower(out, key, results).rewrite()


def _is_in(value: ir.Expr, keys: set[str]) -> bool:
    return isinstance(value, ir.Reg) and value.var in keys


class _Follower:
    def __init__(self, out: Builder, key: str, results: set[str]) -> None:
        """`results` are the temporaries that `open` sets."""
        self._out, self._key, self._results, self._lines = out, key, results, out.lines
        self._flag = out.temporary(INT)
        """The status, where paths with different ones have met."""
        self._places = {item.label: pc for pc, (item, *_) in enumerate(self._lines) if isinstance(item, Mark)}

    def _operation(self, item: ir.Instruction | Mark) -> str | None:
        if not isinstance(item, ir.Input | ir.Ask) or item.args[:1] != (ir.Reg(self._key),):
            return None
        op = item.op if isinstance(item, ir.Ask) else item.reads
        return op if op in _USES else None

    def _after(self, item: ir.Instruction | Mark, before: Statuses) -> Statuses:
        if isinstance(item, Mark | ir.Branch | ir.Format):
            return before
        if facts.written(item) == self._key:
            is_new = isinstance(item, ir.Assign) and _is_in(item.value, self._results)
            return _OPEN if is_new or (isinstance(item, ir.Input) and item.reads == "open") else _UNKNOWN
        if self._operation(item) == "close":
            return _CLOSED if _UNKNOWN.isdisjoint(before) else _UNKNOWN
        return _UNKNOWN if before != _CLOSED and self._escapes(item) else before

    def _escapes(self, item: ir.Instruction | Mark) -> bool:
        if isinstance(item, Mark | ir.Branch | ir.Format) or self._operation(item) not in (None, "fdopen"):
            return False
        return self._key in facts.registers(facts.operands(item))

    def _following(self, pc: int) -> list[int]:
        item = self._lines[pc].instruction
        if isinstance(item, ir.Jump | ir.Branch):
            return [self._places[label] for label in facts.successors(item, pc) if label in self._places]
        return [later for later in facts.successors(item, pc) if later < len(self._lines)]

    def _statuses(self) -> Mapping[int, Statuses]:
        """Before each line that can be reached."""
        heads = {to for pc in range(len(self._lines)) for to in self._following(pc) if to <= pc}
        given_up: set[int] = set()
        while True:
            found, work = {0: _UNKNOWN}, [0]
            while work:
                after = self._after(self._lines[pc := work.pop()].instruction, found[pc])
                for to in self._following(pc):
                    new = _UNKNOWN if to in given_up or self._key not in self._lines[to].scope else after
                    if not new <= found.get(to, frozenset()):
                        found[to] = new | found.get(to, frozenset())
                        work.append(to)
            if not (mixed := {pc for pc in heads if len(found.get(pc, ())) > 1}):
                return found
            given_up.add(min(mixed))

    def _faults(self, pc: int, before: Statuses) -> Iterator[tuple[Status, ir.Fail]]:
        item, name = self._lines[pc].instruction, self._out.variables[self._key].name
        if op := self._operation(item):
            verb = "close" if op == "close" else "use"
            message = f"{verb} of the descriptor `{name}` after it was closed"
            yield Status.CLOSED, ir.Fail(message, "free" if op == "close" else "deref")
        if isinstance(item, Mark) or not self._out.linker.minds_leaks:
            return
        following = self._following(pc)
        leaves = len(following) == 1 and self._key not in self._lines[following[0]].scope
        is_kept = Status.OPEN in self._after(item, before)
        is_overwritten = facts.written(item) == self._key and self._key not in facts.registers(
            facts.operands(item)
        )
        if is_overwritten or (is_kept and (leaves or isinstance(item, ir.Return))):
            yield Status.OPEN, ir.Fail(f"the descriptor `{name}` is lost while it is open", "leak")

    def rewrite(self) -> None:
        out, statuses = self._out, self._statuses()
        out.lines = []
        for pc, line in enumerate(self._lines):
            before, out.span, out.alive = statuses.get(pc, _UNKNOWN), line.span, line.scope
            for status, fault in self._faults(pc, before) if before != _UNKNOWN else ():
                if status in before:
                    self._fail_if(status, len(before) > 1, fault)
            after = self._after(line.instruction, before)
            following: Sequence[int] = self._following(pc) if pc in statuses else ()
            later = (statuses[to] for to in following if self._key in self._lines[to].scope)
            if self._escapes(line.instruction) or not all(after <= found for found in later):
                out.assumptions[ASSUMPTION] = None
            meets = len(after) == 1 and any(len(statuses[to]) > 1 for to in following)
            setting = [Line(ir.Assign(self._flag, ir.Const(int(min(after)))), line.span, line.scope)] * meets
            is_jump = isinstance(line.instruction, ir.Jump | ir.Branch)
            out.lines += [*setting, line] if is_jump else [line, *setting]

    def _fail_if(self, status: Status, is_doubtful: bool, fault: ir.Fail) -> None:
        out, number = self._out, ir.Reg(self._key)
        holds = ir.Compare("==", INT.scalar, ir.Reg(self._flag), ir.Const(int(status)))
        is_valid = ir.Compare("<=", INT.scalar, fold.ZERO, number)
        with out.when(holds if is_doubtful else fold.ONE), out.when(is_valid):
            if status is Status.CLOSED:
                out.emit(fault)
            else:  # It may have been closed by its number.
                out.emit(ir.Ask(key := out.temporary(INT), -1, 0, "is_open", (number,)))
                out.stop_if(ir.Compare("==", INT.scalar, ir.Reg(key), fold.ZERO), fault)
