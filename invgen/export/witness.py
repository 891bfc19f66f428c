"""`--emit witness`: a bug as a violation witness in SV-COMP's format 2.0."""

from __future__ import annotations

import hashlib
import re
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from invgen import __version__, ir
from invgen.c.frontend import Unit
from invgen.c.read.outline import Outline, scan
from invgen.errors import Span
from invgen.export import Inexpressible
from invgen.report.rerun import Input, Rerun
from invgen.results import Result
from invgen.run.machine import Location
from invgen.settings import Settings
from invgen.storage import read_text

PROPERTIES = {
    "deref": "G valid-deref",
    "free": "G valid-free",
    "leak": "G valid-memtrack",
}
_REACHED = re.compile(r"`(reach_error|__VERIFIER_error)` is reached")


def emit(unit: Unit, path: str, result: Result, settings: Settings) -> str:
    bug = result.bug
    assert bug and result.entry
    if bug.heap is not None or result.entry != "main":
        raise Inexpressible(f"a witness starts at `main`, and this bug is in `{result.entry}` on its own")
    if bug.replay.failed_allocations:
        raise Inexpressible(
            "in SV-COMP allocation never fails, and this bug needs it to: add --malloc-never-fails"
        )
    reached = _REACHED.fullmatch(bug.message)
    if not reached and bug.kind not in PROPERTIES:
        raise Inexpressible(f"no property of SV-COMP is about this bug: {bug.message}")
    violated = f"G ! call({reached[1]}())" if reached else PROPERTIES[bug.kind]
    rerun = Rerun(unit.program("main"), bug, settings)
    inputs: Sequence[Input] = ()
    if rerun.is_faithful:  # A run goes on after a leak, but the witness ends there.
        inputs = rerun.inputs[: len(next(rerun.last_steps(0)).inputs)]
    calls = dict(_calls(rerun.program, path))
    waypoints = [
        {
            "type": "function_return",
            "action": "follow",
            "constraint": {"value": f"\\result == {value}", "format": "acsl_expression"},
            "location": {"file_name": path, **calls[at], "function": at[0]},
        }
        for at, value in inputs
        if at in calls
    ]
    # The places in a preprocessed file are those of its own lines, not those of its line markers.
    span = _physical(path).get(bug.span, bug.span)
    waypoints.append(
        {"type": "target", "action": "follow", "location": {"file_name": span.file, "line": span.line}}
    )
    files = list(dict.fromkeys((path, *settings.units)))
    metadata = {
        "format_version": "2.0",
        "uuid": str(uuid.uuid4()),
        "creation_time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "producer": {"name": "invgen", "version": __version__},
        "task": {
            "input_files": files,
            "input_file_hashes": {
                file: hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files
            },
            "specification": f"CHECK( init(main()), LTL({violated}) )",
            "data_model": rerun.program.model.name,
            "language": "C",
        },
    }
    content = [{"segment": [{"waypoint": waypoint}]} for waypoint in waypoints]
    entry = {"entry_type": "violation_sequence", "metadata": metadata, "content": content}
    return yaml.safe_dump([entry], sort_keys=False)


def _place(text: str, offset: int) -> dict[str, Any]:
    return {"line": text.count("\n", 0, offset) + 1, "column": offset - text.rfind("\n", 0, offset)}


def _physical(path: str) -> dict[Span, Span]:
    text, line, seen = read_text(path), 1, 0
    lines: dict[Span, Span] = {}
    for token in scan(text, path)[0]:
        line, seen = line + text.count("\n", seen, token.offset), token.offset
        lines.setdefault(token.span, Span(path, line))
    return lines


def _calls(program: ir.Program, path: str) -> Iterator[tuple[Location, dict[str, Any]]]:
    """The closing parenthesis of each input's call. A call that a macro hides gets no waypoint."""
    text = read_text(path)
    outline = Outline(scan(text, path)[0])
    written: dict[Span, list[int]] = defaultdict(list)
    for index, token in enumerate(outline.tokens):
        is_input = token.text.startswith("__VERIFIER_nondet_") or token.text in ("rand", "random", "getchar")
        if is_input and outline.depth[index] and (end := outline.end_of_arguments(index)):
            written[token.span].append(outline.tokens[end].offset)
    lowered: dict[Span, list[Location]] = defaultdict(list)
    for name, function in program.functions.items():
        for place, instruction in enumerate(function.code):
            if isinstance(instruction, ir.Input):
                lowered[function.spans[place]].append((name, place))
    for span, places in lowered.items():
        if len(places) == len(written[span]):
            yield from ((at, _place(text, offset)) for at, offset in zip(places, written[span], strict=True))
