"""Finds the invariants and contracts in a C file's comments. Their formulas stay text here."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, field

from invgen.errors import InputError, Span
from invgen.storage import read_text

if TYPE_CHECKING:
    from invgen.c.read.outline import Loop, Outline, Token


class Clause(NamedTuple):
    text: str
    span: Span


class CallSite(NamedTuple):
    """A call that `function` makes. A real one is known both ways, and an annotation names it in one.

    By its line: `function:line`, or `function:line#nth` for one of several calls on that line.
    By its callee: `function > callee`, or `function > callee#order` for one of several calls of it.
    """

    function: str
    line: int
    nth: int | None = None
    callee: str = ""
    """With a `*` in front if it is called through a pointer."""
    order: int | None = None

    def covers(self, call: CallSite) -> bool:
        if self.callee:
            same = (self.function, self.callee) == (call.function, call.callee)
            return same and self.order in (None, call.order or 1)
        return self[:2] == call[:2] and self.nth in (None, call.nth or 1)


class LoopAnnotation(Struct, frozen=True):
    span: Span
    context: tuple[CallSite, ...]
    """The innermost calls that must lead to the loop, outermost first. Empty for any caller."""
    invariant: str | None
    """None for `unroll`."""
    entry: str | None = None
    """The only entry point whose proof uses it."""


class ContractAnnotation(NamedTuple):
    requires: Clause | None = None
    ensures: Clause | None = None
    unroll: Clause | None = None
    """Each call runs the body, even a recursive one."""


NamedLoop = tuple[str, int]
"""A function, and the loop's place among its loops, from 1."""


class Placed(NamedTuple):
    """A clause, with where its text stands."""

    keyword: str
    span: Span
    pieces: tuple[tuple[int, int], ...]
    """The offsets at which it starts and stops on each of its lines."""
    subject: Loop | NamedLoop | str | None
    """Its loop or function. None if it stands next to none."""
    entry: str | None
    context: tuple[CallSite, ...]


class Annotations(Struct, frozen=True):
    loops: Mapping[Loop | NamedLoop, tuple[LoopAnnotation, ...]] = field(default_factory=dict)
    contracts: Mapping[str | tuple[str, str], ContractAnnotation] = field(default_factory=dict)
    """By function, or by function and the only entry point whose proof uses it."""
    foreign: bool = False
    """The file is annotated for another verifier, so only comments that start with `MARK` were read."""
    clauses: tuple[Placed, ...] = ()
    predicates: tuple[Clause, ...] = ()

    def at(self, span: Span, ordinal: int, calls: Sequence[CallSite] = ()) -> LoopAnnotation | None:
        return best(self.loops.get((span, ordinal), ()), calls, None)


def best(
    items: Sequence[LoopAnnotation], calls: Sequence[CallSite], entry: str | None
) -> LoopAnnotation | None:
    """The most specific annotation for a loop that `calls`, outermost first, lead to."""
    fitting = [
        item
        for item in items
        if item.entry in (None, entry)
        and len(item.context) <= len(calls)
        and all(map(CallSite.covers, reversed(item.context), reversed(calls)))
    ]
    return max(fitting, key=_specificity, default=None)


def _specificity(item: LoopAnnotation) -> tuple[bool, int, int]:
    details = (detail for call in item.context for detail in (call.line, call.nth, call.order))
    return item.entry is not None, len(item.context), sum(map(bool, details))


_KEYWORDS = ("invariant", "unroll", "requires", "ensures")
_DEFINES = r"\s+[\w$]+\s*\([^()]*\)[\s@/]*:="
"""What follows the word `predicate`. Other verifiers write `=`."""
DEFINES = re.compile("predicate" + _DEFINES)
_KEYWORD = rf"((?:{'|'.join(_KEYWORDS)})\b|predicate(?=\s+[\w$]+\s*\())"
MARK = "invgen:"
_MARKED = rf"/[*/]@\s*{MARK}"
_FOREIGN = (
    r"&\*&|(?:[(,]|\|->)\s*\?\w|\\(?:valid|result|nothing|forall|old)\b"
    rf"|[@;]\s*predicate(?!{_DEFINES})\s"
    r"|[@;]\s*(?:(?:assigns|decreases|lemma|fixpoint|inductive)\s|(?:requires|ensures)\s+true\s*;)"
)
"""What only VeriFast or ACSL would write."""
_OURS = re.compile(r"\b(ls|dll|p?tree)\s*[(\[]|\|->\s*(?:lent\b|string\b|bytes\(|[\w\s*]*\{)")
"""What only invgen would read, unless the file defines a predicate of that name for another verifier."""
_NUMBER = "[1-9][0-9]{0,8}"
CALL = re.compile(rf"([\w$]+):([0-9]{{1,9}})(?:#({_NUMBER}))?")
"""No part of a formula looks like this."""
_QUALIFIERS = rf"""(?x)(?:\s+at\s+(?P<function>[\w$]+)(?:\#(?P<loop>{_NUMBER}))?)?
         (?:\s+for\s+(?P<entry>[\w$]+))?
         (?:\s+in\s+(?:(?P<calls>[\w$]+:[0-9]+(?:\#[0-9]+)?(?:\s*>\s*[\w$]+:[0-9]+(?:\#[0-9]+)?)*)
                     |(?P<route>[\w$]+(?:\s*>\s*\*?[\w$]+(?:\#{_NUMBER})?)+)))?"""


class _Qualifiers(NamedTuple):
    """What stands between a clause's keyword and its formula: `at f#2 for g in g > h#2 > f:`."""

    function: str | None
    loop: int | None
    entry: str | None
    context: tuple[CallSite, ...]


_DRAFTS: ContextVar[Mapping[str, str] | None] = ContextVar("drafts", default=None)


@contextmanager
def drafted(path: str, text: str) -> Iterator[None]:
    """Meanwhile the file's annotations are read from this text, which has the same code on the same lines."""
    token = _DRAFTS.set({path: text})
    try:
        yield
    finally:
        _DRAFTS.reset(token)


def read(path: str) -> Annotations:
    return parse((_DRAFTS.get() or {}).get(path) or read_text(path), path)


@lru_cache(maxsize=8)  # Each entry point of a file asks again.
def parse(source: str, file: str, lenient: bool = False) -> Annotations:
    """With `lenient`, a clause that has lost its loop or function is listed, and is no error."""
    if "/*@" not in source and "//@" not in source:
        return Annotations()
    from invgen.c.read.outline import Outline, scan

    tokens, comments = scan(source, file)
    found = _Collector(Outline(tokens))
    foreign = any(re.search(_FOREIGN, comment.text) for group in comments.values() for comment in group)
    if foreign:
        _refuse_mixture([comment for group in comments.values() for comment in group])
    placed, predicates = [], []
    for position, group in comments.items():
        group = [
            comment._replace(text=comment.text.replace(MARK, " " * len(MARK), 1))
            for comment in group
            if not foreign or re.match(_MARKED, comment.text)
        ]
        for keyword, written, pieces in _clauses(group):
            if keyword == "predicate":
                predicates.append(written._replace(text=" ".join(written.text.split())))
                continue
            qualifiers, clause = _qualified(keyword, written)
            try:
                subject = found.add(position, keyword, qualifiers, clause)
            except InputError:
                if not lenient:
                    raise
                subject = None
            placed.append(Placed(keyword, clause.span, pieces, subject, qualifiers.entry, qualifiers.context))
    return Annotations(found.loops, found.contracts, foreign, tuple(placed), tuple(predicates))


class _Collector:
    def __init__(self, code: Outline) -> None:
        self.code = code
        self.loops: dict[Loop | NamedLoop, tuple[LoopAnnotation, ...]] = {}
        self.contracts: dict[str | tuple[str, str], ContractAnnotation] = {}

    def add(
        self, position: int, keyword: str, qualifiers: _Qualifiers, clause: Clause
    ) -> Loop | NamedLoop | str:
        """Gives what the clause before the token at `position` belongs to."""
        (function, number, entry, context), code = qualifiers, self.code
        in_body = position < len(code.tokens) and code.depth[position] > 0
        if keyword == "invariant" or (keyword == "unroll" and (number if function else in_body)):
            loop = (function, number or 1) if function else code.loop_at(position, clause.span)
            if any((other.context, other.entry) == (context, entry) for other in self.loops.get(loop, ())):
                raise InputError(f"{clause.span}: the loop already has an annotation; join the two in one")
            item = LoopAnnotation(clause.span, context, clause.text or None, entry)
            self.loops[loop] = (*self.loops.get(loop, ()), item)
            return loop
        if context or number:
            raise InputError(f"{clause.span}: only the annotation of a loop takes `in` or `#`")
        name = function or code.function_at(position, clause.span)
        key = (name, entry) if entry else name
        contract = self.contracts.get(key, ContractAnnotation())
        earlier = getattr(contract, keyword)
        if earlier and earlier.text != clause.text:
            raise InputError(f"{clause.span}: `{name}` has a different `{keyword}` at {earlier.span}")
        self.contracts[key] = contract._replace(**{keyword: clause})
        return name


def _refuse_mixture(comments: list[Token]) -> None:
    """A clause for invgen must not be dropped because another comment seems to be for another verifier."""
    other = next(comment for comment in comments if re.search(_FOREIGN, comment.text))
    theirs = re.findall(
        rf"(?:predicate(?!{_DEFINES})|fixpoint|inductive|logic)\s[^(;]*?(\w+)\s*[({{]",
        " ".join(c.text for c in comments),
    )
    for text, span, _ in comments:
        ours = any(found[1] not in theirs for found in _OURS.finditer(text))
        if ours and re.search(_KEYWORD, text) and not re.match(_MARKED, text):
            raise InputError(
                f"{other.span}: invgen does not know this clause, and would skip the annotation at line {span.line}"
                f" with it; remove the clause, or start invgen's comments with `{MARK}`"
            )


def _clauses(comments: list[Token]) -> Iterator[tuple[str, Clause, tuple[tuple[int, int], ...]]]:
    """Split neighbouring comments into clauses. Those of other tools, such as `/*@null@*/`, are skipped."""
    clauses: list[tuple[str, Span, list[str], list[tuple[int, int]]]] = []
    unfinished = False
    for text, (file, first_line), offset in comments:
        lines = [line.strip(" \t@\\") for line in text[3:].removesuffix("*/").split("\n")]
        opening = " ".join(lines).lstrip()
        if not re.match(_KEYWORD, opening) and not (unfinished and text.startswith("//")):
            from difflib import get_close_matches

            known = (*_KEYWORDS, *["predicate"] * (":=" in opening))
            if close := get_close_matches(opening.partition(" ")[0], known, 1, 0.8):
                raise InputError(f"{file}:{first_line}: unknown annotation; did you mean `{close[0]}`?")
            if _OURS.search(opening) and re.search(_KEYWORD, opening):
                raise InputError(
                    f"{file}:{first_line}: a clause must start with one of {', '.join(_KEYWORDS)}"
                )
            continue
        seen = 3
        for number, line in enumerate(lines, first_line):
            for index, piece in enumerate(part.strip() for part in line.split(";")):
                unfinished = unfinished and index == 0
                start = text.index(piece, seen)
                seen = start + len(piece)
                if piece and (end := re.compile(r"[ \t]*;").match(text, seen)):
                    seen = end.end()
                if keyword := re.match(_KEYWORD, piece):
                    clauses.append((keyword[0], Span(file, number), [piece[keyword.end() :]], []))
                    unfinished = True
                elif unfinished:
                    clauses[-1][2].append(piece)
                elif piece:
                    raise InputError(
                        f"{file}:{number}: a clause must start with one of {', '.join(_KEYWORDS)}"
                    )
                if piece:
                    clauses[-1][3].append((offset + start, offset + seen))
    return ((word, Clause(" ".join(parts), span), tuple(pieces)) for word, span, parts, pieces in clauses)


def _qualified(keyword: str, clause: Clause) -> tuple[_Qualifiers, Clause]:
    """The qualifiers, and the formula after them."""
    text, span = clause
    found = re.match(_QUALIFIERS, text)
    assert found
    text = " ".join(text[found.end() :].split())
    if found[0] and not text.startswith(":") and (text or keyword != "unroll"):
        raise InputError(f"{span}: write the context as in `{keyword} in main > helper#2 > walk: ...`")
    text = text[1:].strip() if found[0] else text
    if bool(text) == (keyword == "unroll"):
        raise InputError(f"{span}: `{keyword}` {'takes no' if text else 'needs a'} formula")
    calls = tuple(
        CallSite(function, int(line), int(nth) if nth else None)
        for function, line, nth in CALL.findall(found["calls"] or "")
    )
    steps = re.findall(r"(\*?[\w$]+)#?([0-9]*)", found["route"] or "")
    calls += tuple(
        CallSite(caller.lstrip("*"), 0, None, callee, int(order) if order else None)
        for (caller, _), (callee, order) in pairwise(steps)
    )
    loop = int(found["loop"]) if found["loop"] else None
    return _Qualifiers(found["function"], loop, found["entry"], calls), Clause(text, span)
