"""Puts annotations into the text of a C file, and changes no other byte of it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from invgen import ir
from invgen.c.frontend import Unit
from invgen.c.read.annotations import CALL, MARK, Placed, parse
from invgen.c.read.outline import Outline, scan
from invgen.errors import InputError, Span
from invgen.inference.written import loop_number
from invgen.report.words import cases

WIDTH = 90
"""A longer clause is broken between its cases."""
_BOM = "\ufeff"
_BLANK = "\x1f"
"""White space to the reader of annotations, and nothing that a person writes in one."""


class Note(NamedTuple):
    """One clause, of a function or of the loop at `place` in it."""

    keyword: str
    function: ir.Function
    place: int | None = None
    formula: str = ""
    context: tuple[str, ...] = ()
    callers: tuple[Span, ...] = ()
    entry: str | None = None

    @property
    def subject(self) -> tuple[str, int | None]:
        return self.function.name, self.place

    def lines(self, named: bool) -> list[str]:
        """With `named`, the clause says what it belongs to, so that it can stand anywhere."""
        if self.keyword == "predicate":
            first, *others = cases(self.formula + ";")
            return [f"predicate {first}", *("  " + part for part in others)]
        number = "" if self.place is None else f"#{loop_number(self.function, self.place)}"
        words = [f"at {self.function.name}{number}"] if named else []
        words += [f"for {self.entry}"] if self.entry else []
        words += [f"in {' > '.join(self.context)}"] if self.context else []
        head = " ".join([self.keyword, *words]) + (":" if words and self.formula else "")
        if len(head + self.formula) < WIDTH or len(parts := cases(self.formula)) == 1:
            return [f"{head} {self.formula}".rstrip() + ";"]
        parts[-1] += ";"
        return [head, "     " + parts[0], *("  " + part for part in parts[1:])]


def _without_blanks(comment: str) -> str:
    """Empty if it has no other clause."""
    if not comment[3:].removesuffix("*/").replace(MARK, "", 1).strip(" \t\r\n@\\;" + _BLANK):
        return ""
    comment = re.sub(rf"{_BLANK}[\s@]*(?=\w)", "", re.sub(f"{_BLANK}+", _BLANK, comment))
    return re.sub(rf"(?<=[^\s@])[\s@]*{_BLANK}", "", comment).replace(_BLANK, "")


def _is_alone(before: str, after: str) -> bool:
    """Whether what stands between these has its lines to itself."""
    return before.rstrip(" \t")[-1:] in "\r\n" and after.lstrip(" \t")[:1] in "\r\n"


class Text:
    def __init__(self, path: str, without: Iterable[Placed] = ()) -> None:
        """The clauses `without` are blanked out, so that all else keeps its place until the text is `tidied`."""
        self.path = path
        text = Path(path).read_bytes().decode("utf-8", "surrogateescape")
        self.bom, self.text = _BOM * text.startswith(_BOM), text.removeprefix(_BOM)
        for start, stop in (piece for clause in without for piece in clause.pieces):
            self.text = self.text[:start] + _BLANK * (stop - start) + self.text[stop:]
        self.newline = found[0] if (found := re.search("\r\n?|\n", text)) else "\n"
        self.tokens = scan(self.scannable(self.text), path)[0]
        self.annotations = parse(self.scannable(self.text), path, lenient=True)
        self.opening = f"/*@ {MARK} " if self.annotations.foreign else "/*@ "
        self.outline = Outline(self.tokens)
        self.loops = {loop: index for index, loop in self.outline.loops.items()}
        self.loops_on = Counter(span for span, _ in self.loops)
        self.on_line: dict[Span, list[int]] = defaultdict(list)
        for index, token in enumerate(self.tokens):
            self.on_line[token.span].append(index)

    @staticmethod
    def scannable(text: str) -> str:
        """With plain line ends, and every token at the same offset."""
        return text.replace("\r\n", "\n ").replace("\r", "\n")

    def encode(self, text: str) -> bytes:
        return (self.bom + text).encode("utf-8", "surrogateescape")

    def tidied(self, text: str, keep_lines: bool = False) -> str:
        """Without the blanks, the comments that held nothing else, and the lines that held only those."""
        comments = scan(self.scannable(text), self.path)[1]
        for comment in reversed(
            [item for group in comments.values() for item in group if _BLANK in item.text]
        ):
            start, stop = comment.offset, comment.offset + len(comment.text)
            before, old, after = text[:start], text[start:stop], text[stop:]
            new = _without_blanks(old)
            if keep_lines:
                new = old.replace(_BLANK, "") if new else "".join(re.findall("\r\n?|\n", old))
            elif not new and _is_alone(before, after):
                before, after = before.rstrip(" \t"), re.sub(r"\A[ \t]*(\r\n?|\n)?", "", after)
            elif not new and re.match(r"[ \t]*[\r\n]", after):
                before = before.rstrip(" \t")
            elif not new and before[-1:].isspace():
                after = after.lstrip(" \t")
            text = before + (new or " " * (before[-1:].isalnum() and after[:1].isalnum())) + after
        return text

    def inline(self, notes: Sequence[Note]) -> str:
        """Every line keeps its number."""
        return self._with(notes, own_lines=False)

    def laid_out(self, notes: Sequence[Note], unit: Unit) -> str:
        """Comments get lines of their own where they can, and contexts follow the lines that they name."""
        text = self.tidied(self._with(notes, own_lines=True))
        tokens, comments = scan(self.scannable(text), self.path)
        moved = {old.span: new.span.line for old, new in zip(self.tokens, tokens, strict=True)}

        def follow(call: re.Match[str]) -> str:
            file = unit.symbols[call[1]].span.file if unit.has(call[1]) else ""
            line = moved.get(Span(file, int(call[2])), call[2])
            return f"{call[1]}:{line}" + (f"#{call[3]}" if call[3] else "")

        pieces, done = [], 0
        for comment in (comment for group in comments.values() for comment in group):
            end = comment.offset + len(comment.text)
            pieces += [text[done : comment.offset], CALL.sub(follow, text[comment.offset : end])]
            done = end
        return "".join(pieces) + text[done:]

    def _with(self, notes: Sequence[Note], own_lines: bool) -> str:
        groups: dict[int, list[str]] = defaultdict(list)
        for note in notes:
            beside = (
                self._function(note.function) if note.place is None else self._loop(note.function, note.place)
            )
            groups[self._near(note) if beside is None else beside] += note.lines(named=beside is None)
        pieces, done = [], 0
        for offset, lines in sorted(groups.items()):
            start = max(self.text.rfind(end, 0, offset) for end in "\r\n") + 1
            indent = self.text[start:offset]
            if offset == len(self.text):
                comment = self.newline * bool(indent) + self._block(lines, "") + self.newline
            elif own_lines and not indent.strip() and not self.text[:start].rstrip("\r\n").endswith("\\"):
                comment = self._block(lines, indent) + self.newline + indent
            else:
                comment = f"{self.opening}{' '.join(map(str.strip, lines))} */ "
            pieces += [self.text[done:offset], comment]
            done = offset
        return "".join(pieces) + self.text[done:]

    def _block(self, lines: Sequence[str], indent: str) -> str:
        return self.opening + f"{self.newline}{indent}    ".join(lines) + " */"

    def _function(self, function: ir.Function) -> int | None:
        """The offset at which a comment belongs to the function, if there is one."""
        for index in self.on_line.get(function.span, ()):
            start = self.outline.statement_start(index)
            with suppress(InputError):
                if (
                    self.outline.text(index)
                    == function.name
                    == self.outline.function_at(start, function.span)
                ):
                    return self.tokens[start].offset
        return None

    def _loop(self, function: ir.Function, place: int) -> int | None:
        """Likewise for a loop. A line with loops that the text does not show has none."""
        span, head = function.spans[place], function.code[place]
        assert isinstance(head, ir.Head)
        heads = sum(
            isinstance(i, ir.Head) and at == span for i, at in zip(function.code, function.spans, strict=True)
        )
        if heads != self.loops_on[span]:
            return None
        start = self.loops[span, head.ordinal]
        after_header = (end + 1 for end, loop in self.outline.headers.items() if loop == start)
        for index in (start, *after_header):
            if index < len(self.tokens) and self.outline.loop_at(index, self.tokens[index].span) == (
                span,
                head.ordinal,
            ):
                return self.tokens[index].offset
        return None

    def _near(self, note: Note) -> int:
        """The loop's line or the nearest call that leads to it, or else the end of the file."""
        own = note.function.span if note.place is None else note.function.spans[note.place]
        lines = (self.on_line[span] for span in (own, *reversed(note.callers)) if span in self.on_line)
        return next((self.tokens[line[0]].offset for line in lines), len(self.text))
