"""The report for code-scanning tools: SARIF 2.1.0."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from invgen import __version__
from invgen.errors import Span
from invgen.results import Bug, Result

Json = dict[str, Any]

RULES = {
    "deref": "Invalid memory is read or written",
    "free": "Something other than a live heap block is freed",
    "leak": "A heap block is lost",
    "assert": "An assertion fails",
    "arithmetic": "A number is divided by zero",
    "unknown": "Safety was neither proved nor refuted",
}
_ROOT = "SRCROOT"


def render(results: Sequence[Result]) -> str:
    """Findings are the bugs and the undecided entry points. Proofs are in the run's properties."""
    errors = [result for result in results if result.verdict == "error"]
    rules = [{"id": name, "shortDescription": {"text": text}} for name, text in RULES.items()]
    notifications = [
        {"level": "error", "message": _message(error.reason or "error"), "locations": [_location(error.file)]}
        for error in errors
    ]
    run = {
        "tool": {"driver": {"name": "invgen", "version": __version__, "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": Path.cwd().as_uri().removesuffix("/") + "/"}},
        "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": notifications}],
        "results": [_finding(result) for result in results if result.verdict in ("unsafe", "unknown")],
        "properties": {
            "proved": [
                {"file": result.file, "entry": result.entry, "assumptions": result.assumptions}
                for result in results
                if result.verdict == "safe"
            ]
        },
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _message(text: str) -> Json:
    """SARIF reads brackets as links, so the user's own are escaped."""
    return {"text": text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")}


def _location(file: str, line: int = 0) -> Json:
    path = Path(os.path.abspath(file))
    if path.is_relative_to(Path.cwd()):
        artifact = {"uri": quote(os.fsencode(path.relative_to(Path.cwd()))), "uriBaseId": _ROOT}
    else:
        artifact = {"uri": path.as_uri()}
    return {
        "physicalLocation": {"artifactLocation": artifact}
        | ({"region": {"startLine": line}} if line > 0 else {})
    }


def _finding(result: Result) -> Json:
    bug = result.bug
    span = bug.span if bug else result.reason_span or Span(result.file, 1)
    rule = bug.kind if bug else "unknown"
    finding = {
        "ruleId": rule,
        "ruleIndex": list(RULES).index(rule),
        "level": "error" if bug else "warning",
        "message": _message(bug.message if bug else f"{result.entry} is undecided: {result.reason}"),
        "locations": [_location(*span)],
        "properties": {"entry": result.entry, "assumptions": result.assumptions}
        | ({**asdict(bug.replay), "heap": bug.heap} if bug else {}),
    }
    if bug:
        finding["relatedLocations"] = [
            {"id": number, **_location(*place), "message": _message(text)}
            for number, (place, text) in enumerate(bug.notes)
        ]
        finding["codeFlows"] = [{"threadFlows": [{"locations": _steps(bug)}]}]
    return finding


def _steps(bug: Bug) -> list[Json]:
    """The run's lines, ending at the failure. A note goes with the last visit to its line."""
    lines = list(bug.trace[:-1] if bug.trace[-1:] == (bug.span,) else bug.trace)
    lines[:0] = [span for span in dict(bug.notes) if span not in lines]
    last_visit = {span: index for index, span in enumerate(lines)}
    texts: dict[int, list[str]] = {len(lines): [bug.message]}
    for span, text in bug.notes:
        texts.setdefault(last_visit[span], []).append(text)
    return [
        {
            "location": {**_location(*span), "message": _message("; ".join(texts[index]))},
            "importance": "essential",
        }
        if index in texts
        else {"location": _location(*span), "importance": "unimportant"}
        for index, span in enumerate([*lines, bug.span])
    ]
