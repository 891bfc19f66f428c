"""Reuses the result of an entry point for as long as all that it reaches stays the same, on whatever lines."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from invgen import ir
from invgen.errors import Deadline, OutOfTime, Span
from invgen.inference.outcome import Analysis, certified, context
from invgen.inference.task import Task
from invgen.kernel import stored
from invgen.kernel.certificate import Rejected
from invgen.layout import Layout
from invgen.prove.storing import as_data
from invgen.results import Invariant, Result
from invgen.settings import Linkage

T = TypeVar("T")
CERTIFICATE = "certificate"
"""Ends the key of a proof. It lies apart from its result, which is read far more often."""


class Store(Protocol):
    @property
    def is_doubted(self) -> bool:
        """Whether a stored `safe` counts only once the kernel has checked its certificate."""

    def read(self, key: list[object], kind: type[T]) -> T | None: ...

    def write(self, key: list[object], content: object) -> None: ...


class _Outline(NamedTuple):
    """All of a value but its line numbers, and those in the order met."""

    digest: str
    spans: tuple[Span, ...]


class _Kept(NamedTuple):
    result: Result
    spans: tuple[Span, ...]


def reused(store: Store, task: Task, premises: object, analyse: Callable[[], Analysis]) -> Analysis:
    """`premises` is what the rest of the file contributes. A reused result comes without its proof."""
    program = task.naming.program
    files = {task.path, *(f.span.file for f in program.functions.values())}
    files.update(extern.span.file for extern in program.externs.values())
    comments = [(known.loops, known.contracts) for known in map(task.written.comments, sorted(files))]
    outline = _outline((program, comments, task.written.predicate_clauses, premises))
    key = [task.path, replace(task.settings, functions=(), linkage=Linkage()), outline.digest]
    if kept := store.read(key, _Kept):
        result = _Move(program, dict(zip(kept.spans, outline.spans, strict=True))).of(kept.result)
        if result.verdict != "safe" or not store.is_doubted:
            return Analysis(replace(result, stats={"cached": 1}))
        if _is_certified(task, result, store.read([*key, CERTIFICATE], dict)):
            return Analysis(replace(result, stats={"cached": 1, "rechecked": 1}))
    analysis = analyse()
    if analysis.proof:
        store.write([*key, CERTIFICATE], as_data(analysis.proof.certificate))
    if analysis.result.bug is None:  # A run passes lines, and is soon made again.
        store.write(key, _Kept(analysis.result, outline.spans))
    return analysis


def _is_certified(task: Task, result: Result, data: object) -> bool:
    """Whether the data is a proof of the formulas that the result shows, under no other assumptions."""
    try:
        again = certified(
            task.written, stored.read(data, task.naming.program), Deadline.after(task.settings.timeout)
        ).result
    except (Rejected, OutOfTime):
        return False
    return again.verdict == "safe" and _claims(again) <= _claims(result) <= _claims(again) | set(
        result.definitions
    )


def _claims(result: Result) -> set[object]:
    contracts = ((item.function, item.requires, item.ensures) for item in result.contracts)
    invariants = ((item.point, item.formula) for item in result.invariants)
    return {*contracts, *invariants, *result.assumptions, *result.definitions}


def _outline(root: object) -> _Outline:
    """Every attribute is followed, so that none which is added later can be forgotten."""
    words: list[object] = []
    spans: dict[Span, int] = {}

    def follow(value: Any) -> None:
        kind = type(value)
        if kind in (str, int, bool, float, bytes) or value is None or isinstance(value, Enum):
            words.append(value)
        elif kind is Span:
            words.append((value.file, spans.setdefault(value, len(spans))))
        elif kind in (ir.Function, Layout) and value is not root:
            inner = _shared(value, id(value))
            words.append((inner.digest, [spans.setdefault(span, len(spans)) for span in inner.spans]))
        elif isinstance(value, Set):
            words.append(sorted(map(ascii, value)))
        else:
            parts = _parts(value)
            words.append((kind.__name__, len(parts)))
            for part in parts:
                follow(part)

    follow(root)
    return _Outline(hashlib.sha256(ascii(words).encode()).hexdigest(), tuple(spans))


@lru_cache(maxsize=4096)
def _shared(value: ir.Function | Layout, identity: int) -> _Outline:
    """Layouts with one name and size count as equal, so each goes by its identity too."""
    return _outline(value)


def _parts(value: Any) -> list[object]:
    if isinstance(value, Struct):
        return list(astuple(value))
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, Mapping):
        return list(value.items())
    return list(value) if isinstance(value, Iterable) else [vars(value)]


class _Move:
    """Gives a result the lines that its code has now."""

    def __init__(self, program: ir.Program, moved: Mapping[Span, Span]) -> None:
        self._program, self._moved = program, moved
        self._texts = {str(old): str(new) for old, new in moved.items()}
        files = "|".join(sorted(map(re.escape, {span.file for span in moved})))
        self._place = re.compile(rf"(?:{files}):\d+")

    def of(self, value: Any) -> Any:
        if isinstance(value, Span):
            return self._moved.get(value, value)
        if isinstance(value, str):
            return self._place.sub(lambda found: self._texts.get(found[0], found[0]), value)
        if isinstance(value, Invariant):
            value = replace(value, context=context(self._program, value.point))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **{f.name: self.of(getattr(value, f.name)) for f in fields(value)})
        return tuple(map(self.of, value)) if type(value) is tuple else value
