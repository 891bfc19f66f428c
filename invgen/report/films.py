"""Pictures of a failing run, step by step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from invgen import ir
from invgen.c.frontend import Unit
from invgen.client.caller import Library
from invgen.client.holdings import Misuse
from invgen.client.sequence import Name
from invgen.client.session import CALL_STEPS, Session
from invgen.client.shrinking import run
from invgen.client.spelling import spelled
from invgen.errors import Span
from invgen.ir.points import EXIT, GLOBAL, site
from invgen.layout import Field
from invgen.logic.terms import Term
from invgen.report.rerun import Rerun
from invgen.report.rows import TERMINATOR, UNKNOWN, cropped, rows, title
from invgen.results import Box, Picture, Result
from invgen.run import snapshots
from invgen.run.interpreter import burst
from invgen.run.machine import Machine
from invgen.run.memory import Block, Value
from invgen.settings import Settings

MAX_LINES = 80
_STEPS_PER_LINE = 25
Film = tuple[tuple[Span, Picture], ...]


def of_run(rerun: Rerun) -> Film:
    """The heap after each line. The last one is at the failure."""
    if not rerun.is_faithful:
        return ()
    steps = MAX_LINES * _STEPS_PER_LINE
    spans = [_line(machine) for machine in rerun.last_steps(steps)]
    ends = [index for index in range(1, len(spans) - 1) if spans[index] != spans[index - 1]]
    wanted = {*ends[1 - MAX_LINES :], len(spans) - 1}
    return tuple(
        (spans[index - 1] or rerun.bug.span, _photograph(machine, _variables(rerun.program, machine)))
        for index, machine in enumerate(rerun.last_steps(steps))
        if index in wanted
    )


def of_calls(unit: Unit, result: Result, settings: Settings) -> Film:
    """The heap after each call of a library's client, and after each line of the last call."""
    from invgen.inference.library import evidence

    study = evidence.of(unit, result.file, settings).study
    finding = study.judgement.findings.get(result.entry or "")
    if finding is None or result.bug is None:
        return ()
    try:
        first = _Filmed(study.library, len(finding.calls))
        if run(first, finding.calls) is None:
            return ()
        lines, names = spelled(first)
        session, film = _Filmed(study.library, len(finding.calls), names, first.lines - MAX_LINES), []
        for call, line in zip(first.calls, lines, strict=True):
            failure = session.perform(call)
            film += [(span, heap._replace(caption=f"in {line}")) for span, heap in session.film]
            heap = session.photograph(failure.lost if failure else ())
            span = result.bug.span if failure else call.operation.function.span
            film.append((span, heap._replace(caption=f"{'in' if failure else 'after'} {line}")))
    except Misuse:
        return ()
    return tuple(film[-MAX_LINES:])


class _Filmed(Session):
    """Runs its last call one instruction at a time. It takes pictures once it has passed `unseen` lines."""

    def __init__(
        self, library: Library, length: int, names: Mapping[Name, str] | None = None, unseen: int = CALL_STEPS
    ) -> None:
        super().__init__(library)
        self.length, self.names, self.unseen, self.lines = length, names or {}, unseen, 0
        self.film: list[tuple[Span, Picture]] = []

    def execute(self) -> tuple[int, Exception | None]:
        if len(self.calls) < self.length:
            return super().execute()
        for count in range(1, CALL_STEPS):
            before = _line(self.machine)
            if (cause := burst(self.machine, 1)[1]) or not self.machine.frames:
                return count, cause
            if before and before != _line(self.machine):
                self.lines += 1
                self.film += [(before, self.photograph())] if self.lines > self.unseen else []
        return CALL_STEPS, None

    def photograph(self, lost: Iterable[Block] = ()) -> Picture:
        machine, program = self.machine, self.library.program
        held = [(self.names[key], item) for key, item in self.holdings.variables.items() if key in self.names]
        named = [(Field(name, 0, program.model.pointer), item.pointer) for name, item in held]
        own = [item.homes[0] for _, item in held if item.is_struct]
        return _photograph(
            machine, [*named, *(_variables(program, machine) if machine.frames else ())], own, lost
        )


def _line(machine: Machine) -> Span | None:
    return machine.innermost.span if machine.frames else None


def _variables(program: ir.Program, machine: Machine) -> Iterator[tuple[Field, Value]]:
    """Those of the innermost calls, and the globals. After the entry has returned, what its caller keeps."""
    frames = machine.frames[-3:]
    point = tuple((frame.function.name, frame.pc) for frame in frames) or ((program.entry, EXIT),)
    for text, name in site(program, point, ()).names.items():
        if "$" in text or name.kind == "address" or (name.kind == "old" and frames):
            continue
        if name.kind in ("old", "result"):
            if machine.has_caller:
                yield name.field, machine.result if name.kind == "result" else machine.arguments.get(name.key)
            continue
        held = (machine.globals if name.frame == GLOBAL else frames[name.frame].registers).get(name.key)
        yield name.field, held if name.kind == "register" or held is None else _contents(held[0], name.field)


def _contents(block: Block, field: Field) -> Value:
    cell = block.remains.get(field.offset)
    return cell[1] if cell else 0 if block.fill == 0 else None


def _photograph(
    machine: Machine,
    named: Iterable[tuple[Field, Value]],
    own: Sequence[Block] = (),
    gone: Iterable[Block] = (),
) -> Picture:
    """The live heap, the freed blocks that something still points to, and a client's `own` structs."""
    lost = {*machine.lost(), *gone}
    blocks = list(dict.fromkeys((*own, *machine.memory.heap)))
    ids = {block: f"@-{number}" for number, block in enumerate(own, 1) if block.kind != "heap"}
    known = set(blocks)

    def entry(field: Field, value: Value) -> tuple[str, str, str]:
        if value is None or isinstance(value, int):
            text = "unset" if value is None else "NULL" if field.scalar.pointer and not value else str(value)
            return field.name, text, ""
        block, offset = value
        if block.kind != "heap" and block not in ids:
            texts: Mapping[str, str] = {"uninitialised": "unset", "opaque": "any"}
            return field.name, texts.get(block.kind, "text" if "$" in block.name else f"&{block.name}"), ""
        if block not in known:
            known.add(block)
            blocks.append(block)
        return field.name, f"{offset:+}" if offset else "", ids.get(block) or f"@{block.serial}"

    def row(block: Block, field: Field, value: Term) -> tuple[str, str, str]:
        if value in (UNKNOWN, TERMINATOR):
            return field.name, "…" if value == UNKNOWN else value.sym, ""
        is_pointer = value.sym == snapshots.HELD
        return entry(field, block.cells[value.off][1] if is_pointer else None if value.sym else value.off)

    variables = [entry(field, value) for field, value in named]
    boxes = []
    for block in blocks:
        shown = snapshots.outline(block)
        entries = tuple(row(block, field, value) for field, value in (rows(shown) if block.alive else ()))
        box = Box(
            ids.get(block) or f"@{block.serial}",
            title(shown) if block.layout else f"{block.size} bytes",
            entries,
        )
        boxes.append(box._replace(state="freed" if not block.alive else "lost" if block in lost else "live"))
    return cropped(variables, sorted(boxes, key=lambda box: int(box.id[1:])))
