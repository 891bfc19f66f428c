"""The report for scripts. docs/cli.md lists its keys."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from invgen.errors import Span
from invgen.results import REGRESSIONS, Bug, Change, Comparison, Result

SCHEMA = 1


def render(results: Sequence[Result], comparison: Comparison | None = None) -> str:
    content: dict[str, Any] = {"results": [_result(result) for result in results]}
    if comparison:
        content["baseline"] = {"file": comparison.baseline, "changes": list(map(_change, comparison.changes))}
    return document(**content)


def document(**content: Any) -> str:
    return json.dumps({"schema": SCHEMA, **content}, indent=2) + "\n"


def _place(span: Span) -> dict[str, Any]:
    return {"file": span.file, "line": span.line}


def _result(result: Result) -> dict[str, Any]:
    return {
        "file": result.file,
        "build": result.build,
        "entry": result.entry,
        "verdict": result.verdict,
        "cause": result.cause and result.cause.code,
        "cause_subject": result.cause and result.cause.subject,
        "reason": result.reason,
        "reason_at": result.reason_span and _place(result.reason_span),
        "fault": result.fault,
        "counterexample": result.counterexample,
        "notes": result.notes,
        "assumptions": result.assumptions,
        "bug": result.bug and _bug(result.bug),
        "optional": result.optional,
        "invariants": [
            {
                "function": item.function,
                **_place(item.span),
                "proved": item.proved,
                "formula": item.formula,
                "disjuncts": item.disjuncts,
                "context": item.context,
            }
            for item in result.invariants
        ],
        "contracts": [
            {
                "function": item.function,
                **_place(item.span),
                "proved": item.proved,
                "basis": item.basis,
                "parameters": item.parameters,
                "requires": item.requires,
                "ensures": item.ensures,
            }
            for item in result.contracts
        ],
        "unrolled": [{"function": function, **_place(span)} for function, span in result.unrolled],
        "unrolled_calls": result.unrolled_calls,
        "definitions": result.definitions,
        "stats": result.stats,
    }


def _change(change: Change) -> dict[str, Any]:
    return {
        "kind": change.kind,
        "regression": change.kind in REGRESSIONS,
        "file": change.file,
        "build": change.build,
        "entry": change.entry,
        "before": change.before,
        "after": change.result and change.result.verdict,
        "required": change.required,
        "reason": change.reason,
        "counterexample": change.counterexample,
    }


def _bug(bug: Bug) -> dict[str, Any]:
    return {
        "kind": bug.kind,
        **_place(bug.span),
        "function": bug.function,
        "message": bug.message,
        "inputs": bug.replay.inputs,
        "failed_allocations": bug.replay.failed_allocations,
        "garbage": bug.replay.garbage,
        "stdin": bug.stdin,
        "environment": dict(bug.environment),
        "files": [file._asdict() for file in bug.files],
        "arguments": bug.arguments,
        "heap": bug.heap,
        "calls": bug.calls,
        "notes": [{**_place(span), "message": message} for span, message in bug.notes],
        "trace": [_place(span) for span in bug.trace],
    }
