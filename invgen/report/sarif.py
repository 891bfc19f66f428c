"""The report for code-scanning tools: SARIF 2.1.0."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from invgen import __version__
from invgen.errors import Span
from invgen.report import groups, words
from invgen.results import Bug, Change, Comparison, Result

Json = dict[str, Any]


class Rule(NamedTuple):
    summary: str
    description: str
    help: str


_RUN = "The code flow is a run that fails. `--emit driver` writes a C program that repeats it."
RULES = {
    "deref": Rule(
        "Invalid memory is read or written",
        "A run reads or writes through a pointer that is NULL, uninitialised, freed or outside its object.",
        f"Test the pointer or the index first, or use it before its memory is freed. {_RUN}",
    ),
    "free": Rule(
        "Something other than a live heap block is freed",
        "A run frees a block twice, or frees a pointer that no allocation returned.",
        f"Give each block one owner, and free the pointer that the allocation returned. {_RUN}",
    ),
    "leak": Rule(
        "A heap block is lost",
        "A run drops the last pointer to a block that was never freed.",
        f"Free the block, or keep a pointer to it, on this path. {_RUN}",
    ),
    "assert": Rule(
        "An assertion fails",
        "A run reaches an assertion that is false, or a call of `reach_error`.",
        f"Mend the code or the assertion. `--property memory` leaves assertions aside. {_RUN}",
    ),
    "arithmetic": Rule(
        "A number is divided by zero",
        "A run computes a quotient or a remainder whose divisor is zero.",
        f"Test the divisor first. {_RUN}",
    ),
    "unknown": Rule(
        "Safety was neither proved nor refuted",
        "No run of the function failed, and no proof was found. The property `cause` says what stood in the way.",
        "This need not be a bug. `invgen infer FILE --function NAME` explains it and says what to try.",
    ),
    "admits-less": Rule(
        "A precondition admits less than in the baseline",
        "The function is safe only under a precondition that may leave out inputs that the baseline's admitted.",
        "Handle those inputs again, or write a new baseline if no caller passes them.",
    ),
}
_ROOT = "SRCROOT"
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def render(results: Sequence[Result], comparison: Comparison | None = None) -> str:
    """Findings are the faulty lines and the undecided entry points. Proofs are in the run's properties."""
    errors = [result for result in results if result.verdict == "error"]
    rules = [
        {
            "id": name,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.description},
            "help": {"text": rule.help},
        }
        for name, rule in RULES.items()
    ]
    log = _Log(comparison)
    notifications = [
        {
            "level": "error",
            "message": _message(e.reason or "error"),
            "locations": [log.location(Span(e.file, 0))],
        }
        for e in errors
    ]
    narrowed = [
        change for change in (comparison.changes if comparison else ()) if change.kind == "admits-less"
    ]
    run = {
        "tool": {"driver": {"name": "invgen", "version": __version__, "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": Path.cwd().as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": notifications}],
        "results": [
            *map(log.bug, groups.findings(results)),
            *map(log.narrowed, narrowed),
            *(log.undecided(result) for result in results if result.verdict == "unknown"),
        ],
        "properties": {
            "proved": [
                {"file": result.file, **_properties(result), "basis": words.basis(result)}
                for result in results
                if result.verdict == "safe"
            ]
        },
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _message(text: str) -> Json:
    """SARIF reads brackets as links and braces as placeholders, so the user's own are escaped."""
    return {"text": text.translate(_ESCAPES)}


def _properties(result: Result) -> Json:
    return {"entry": result.entry, "build": result.build, "assumptions": result.assumptions}


def _artifact(file: str) -> Json:
    path = Path(os.path.realpath(file))
    if path.is_relative_to(Path.cwd()):
        return {"uri": quote(os.fsencode(path.relative_to(Path.cwd()))), "uriBaseId": _ROOT}
    return {"uri": path.as_uri()}


class _Log:
    def __init__(self, comparison: Comparison | None) -> None:
        self.sources, self.artifact = words.Sources(), cache(_artifact)
        self.changed = {id(change.result) for change in comparison.changes} if comparison else None
        self.seen: Counter[str] = Counter()

    def location(self, span: Span) -> Json:
        """The columns are those of the line's text, without its indentation."""
        place: Json = {"artifactLocation": self.artifact(span.file)}
        if span.line > 0:
            place["region"] = {"startLine": span.line}
            if text := "".join(self.sources.lines(span.file)[span.line - 1 : span.line]).rstrip():
                place["region"] |= {
                    "startColumn": len(text) - len(text.lstrip()) + 1,
                    "endColumn": len(text) + 1,
                }
        return {"physicalLocation": place}

    def _finding(
        self, rule: str, span: Span, message: str, results: Sequence[Result], *identity: object
    ) -> Json:
        """`identity` tells it from the other findings of its rule, and holds no line number."""
        digest = hashlib.sha256(ascii((rule, *identity)).encode()).hexdigest()[:32]
        self.seen[digest] += 1
        finding = {
            "ruleId": rule,
            "ruleIndex": list(RULES).index(rule),
            "level": "error" if results[0].bug else "warning",
            "message": _message(message),
            "locations": [self.location(span)],
            "partialFingerprints": {"invgen/v1": f"{digest}:{self.seen[digest]}"},
            "properties": _properties(results[0]),
        }
        if self.changed is not None:
            finding["baselineState"] = "unchanged" if self.changed.isdisjoint(map(id, results)) else "new"
        return finding

    def _about(self, rule: str, span: Span, message: str, result: Result) -> Json:
        return self._finding(
            rule, span, message, [result], self.artifact(result.file), result.build, result.entry
        )

    def undecided(self, result: Result) -> Json:
        assert result.cause
        message = f"{words.Names([result])(result)} is undecided: {result.reason}"
        finding = self._about("unknown", result.reason_span or Span(result.file, 1), message, result)
        finding["properties"] |= {"cause": result.cause.code, "cause_subject": result.cause.subject}
        return finding

    def narrowed(self, change: Change) -> Json:
        result = change.result
        assert result
        contract = result.contract
        message = f"{words.Names([result])(result)} admits less: {change.reason}"
        span = contract.span if contract else result.reason_span or Span(result.file, 1)
        finding = self._about("admits-less", span, message, result)
        finding["properties"] |= {"required": change.required, "requires": contract and contract.requires}
        return finding

    def bug(self, found: groups.Finding) -> Json:
        bug, results = found
        message = " ".join([bug.message + ". The calls:", *bug.calls]) if bug.calls else bug.message
        identity = self.artifact(bug.span.file), bug.function
        finding = self._finding(bug.kind, bug.span, message, results, *identity)
        finding["properties"] |= {
            **asdict(bug.replay),
            "stdin": bug.stdin,
            "environment": dict(bug.environment),
            "files": [file._asdict() for file in bug.files],
            "arguments": bug.arguments,
            "heap": bug.heap,
            "calls": bug.calls,
            "entries": [{"file": r.file, "build": r.build, "entry": r.entry} for r in results],
        }
        finding["relatedLocations"] = [
            {"id": number, **self.location(place), "message": _message(text)}
            for number, (place, text) in enumerate(bug.notes)
        ]
        finding["codeFlows"] = [{"threadFlows": [{"locations": _steps(bug, self.location)}]}]
        return finding


def _steps(bug: Bug, location: Callable[[Span], Json]) -> list[Json]:
    """The run's lines, ending at the failure. A note goes with the last visit to its line."""
    lines = list(bug.trace[:-1] if bug.trace[-1:] == (bug.span,) else bug.trace)
    lines[:0] = [span for span in dict(bug.notes) if span not in lines]
    last_visit = {span: index for index, span in enumerate(lines)}
    texts: dict[int, list[str]] = {len(lines): [bug.message]}
    for span, text in bug.notes:
        texts.setdefault(last_visit[span], []).append(text)
    return [
        {
            "location": {**location(span), "message": _message("; ".join(texts[index]))},
            "importance": "essential",
        }
        if index in texts
        else {"location": location(span), "importance": "unimportant"}
        for index, span in enumerate([*lines, bug.span])
    ]
