"""`--emit witness`: a bug or a proof as a witness in SV-COMP's format 2.0."""

from __future__ import annotations

import hashlib
import math
import os
import re
import sys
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
from invgen.export import Inexpressible, conditions, statements
from invgen.ir import floats
from invgen.ir.points import Point, function_of, place_of, site
from invgen.kernel.replay import Proved
from invgen.report.rerun import Input, Rerun
from invgen.results import Bug, Result
from invgen.run.machine import Location
from invgen.settings import Settings
from invgen.storage import read_text

PROPERTIES = {
    "free": "G valid-free",
    "deref": "G valid-deref",
    "leak": "G valid-memtrack",
}
_CLEANUP = "G valid-memcleanup"
_FLOATS = {"__VERIFIER_nondet_float": 4, "__VERIFIER_nondet_double": 8}
_REACHED = re.compile(r"`(reach_error|__VERIFIER_error)` is reached")


def emit(unit: Unit, path: str, result: Result, settings: Settings, proof: Proved | None = None) -> str:
    bug = result.bug
    assert result.entry
    if result.entry != "main" or result.contract or (bug and bug.heap is not None):
        raise Inexpressible(f"a witness starts at `main`, and this is about `{result.entry}` on its own")
    if bug is None:
        kind, properties = "invariant_set", _proved(settings)
        content = list(_invariants(unit.program("main"), path, result, proof)) if proof else []
    else:
        kind, properties = "violation_sequence", [_violated(bug, settings)]
        content = [{"segment": [{"waypoint": point}]} for point in _waypoints(unit, path, bug, settings)]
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
            "specification": "\n".join(f"CHECK( init(main()), LTL({formula}) )" for formula in properties),
            "data_model": unit.target.model.name,
            "language": "C",
        },
    }
    return yaml.safe_dump([{"entry_type": kind, "metadata": metadata, "content": content}], sort_keys=False)


def _proved(settings: Settings) -> list[str]:
    """The one property of the competition that these options stand for."""
    if settings.leaks == "unfreed":
        return [_CLEANUP]
    if settings.leaks == "lost":
        return list(PROPERTIES.values())
    return (
        ["G ! call(reach_error())"]
        if settings.property == "all"
        else [PROPERTIES["free"], PROPERTIES["deref"]]
    )


def _invariants(program: ir.Program, path: str, result: Result, proof: Proved) -> Iterator[dict[str, Any]]:
    """One for each `while` or `for` that has a line of its own, and of which C can say something."""
    text, loops = read_text(path), defaultdict[Span, list[Point]](list)
    for point in proof.invariants:
        loops[program.functions[function_of(point)].spans[place_of(point)]].append(point)
    keywords = defaultdict(list)
    for token in (token for token in scan(text, path)[0] if token.text in ("while", "for", "do")):
        keywords[token.span].append(token)
    for span, points in sorted(loops.items()):
        (function, _), *others = {point[-1] for point in points}
        is_plain = not others and len(keywords[span]) == 1 and keywords[span][0].text != "do"
        if is_plain and (function, span) not in result.unrolled:
            value = conditions.implied((site(program, point), proof.invariants[point]) for point in points)
            location = {"file_name": path, **_place(text, keywords[span][0].offset), "function": function}
            invariant = {
                "type": "loop_invariant",
                "location": location,
                "value": value,
                "format": "c_expression",
            }
            yield from [{"invariant": invariant}] if value else []


def _violated(bug: Bug, settings: Settings) -> str:
    if bug.replay.failed_allocations:
        raise Inexpressible(
            "in SV-COMP allocation never fails, and this bug needs it to: add --malloc-never-fails"
        )
    if reached := _REACHED.fullmatch(bug.message):
        return f"G ! call({reached[1]}())"
    if bug.kind not in PROPERTIES:
        raise Inexpressible(f"no property of SV-COMP is about this bug: {bug.message}")
    return _CLEANUP if (bug.kind, settings.leaks) == ("leak", "unfreed") else PROPERTIES[bug.kind]


def _waypoints(unit: Unit, path: str, bug: Bug, settings: Settings) -> Iterator[dict[str, Any]]:
    rerun = Rerun(unit.program("main"), bug, settings)
    inputs: Sequence[Input] = ()
    if rerun.is_faithful:  # A run goes on after a leak, but the witness ends there.
        inputs = rerun.inputs[: len(next(rerun.last_steps(0)).inputs)]
    yield from _command_line(rerun.program, path, bug)
    calls = dict(_calls(rerun.program, path))
    for at, value in (item for item in inputs if item.at in calls):
        callee, place = calls[at]
        yield {
            "type": "function_return",
            "action": "follow",
            "constraint": {"value": _returned(callee, value), "format": "acsl_expression"},
            "location": {"file_name": path, **place, "function": at[0]},
        }
    yield {"type": "target", "action": "follow", "location": _target(path, bug, settings)}


def _command_line(program: ir.Program, path: str, bug: Bug) -> Iterator[dict[str, Any]]:
    """An assumption at the first statement of `main`."""
    main, text = program.functions["main"], read_text(path)
    code = Outline(scan(text, path)[0])
    name = next(
        (i for i, token in enumerate(code.tokens) if (token.text, token.span) == ("main", main.span)), None
    )
    if not program.command_line or name is None:
        return
    count, *vector = (main.variables[key].name for key in program.command_line)
    parts = [f"{count} == {len(bug.arguments) + 1}"]
    for number, argument in enumerate(bug.arguments, 1) if vector else ():
        codes = enumerate(os.fsencode(argument) + b"\0")
        parts += (f"{vector[0]}[{number}][{index}] == '\\{byte:o}'" for index, byte in codes)
    first = next(index for index in statements.starts(code) if index > name)
    yield {
        "type": "assumption",
        "action": "follow",
        "constraint": {"value": " && ".join(parts), "format": "c_expression"},
        "location": {"file_name": path, **_place(text, code.tokens[first].offset), "function": "main"},
    }


def _returned(callee: str, value: int) -> str:
    """A run holds a float as its bits."""
    if callee not in _FLOATS:
        return f"\\result == {value}"
    real = floats.from_bits(value, _FLOATS[callee])
    if math.isnan(real):
        return "\\result != \\result"
    if math.isinf(real):
        return f"\\result {'> ' if real > 0 else '< -'}{sys.float_info.max!r}"
    return f"\\result == {real!r}"


def _target(path: str, bug: Bug, settings: Settings) -> dict[str, Any]:
    """The places in a preprocessed file are those of its own lines, not those of its line markers."""
    for file in filter(os.path.isfile, dict.fromkeys((path, bug.span.file))):
        text = read_text(file)
        if (offset := statements.failing(text, file, bug, settings, file == path)) is not None:
            return {"file_name": file, **_place(text, offset), "function": bug.function}
    return {"file_name": bug.span.file, "line": bug.span.line}


def _place(text: str, offset: int) -> dict[str, Any]:
    return {"line": text.count("\n", 0, offset) + 1, "column": offset - text.rfind("\n", 0, offset)}


def _calls(program: ir.Program, path: str) -> Iterator[tuple[Location, tuple[str, dict[str, Any]]]]:
    """The callee and the closing parenthesis of each input's call. A call that a macro hides gets no waypoint."""
    text = read_text(path)
    outline = Outline(scan(text, path)[0])
    written: dict[Span, list[tuple[str, int]]] = defaultdict(list)
    for index, token in enumerate(outline.tokens):
        is_input = token.text.startswith("__VERIFIER_nondet_") or token.text in ("rand", "random", "getchar")
        if is_input and outline.depth[index] and (end := outline.end_of_arguments(index)):
            written[token.span].append((token.text, outline.tokens[end].offset))
    lowered: dict[Span, list[Location]] = defaultdict(list)
    for name, function in program.functions.items():
        for place, instruction in enumerate(function.code):
            if isinstance(instruction, ir.Input):
                lowered[function.spans[place]].append((name, place))
    for span, places in lowered.items():
        if len(places) == len(written[span]):
            for at, (callee, offset) in zip(places, written[span], strict=True):
                yield at, (callee, _place(text, offset))
