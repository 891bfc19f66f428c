"""Has the compiler confirm what the front end worked out: sizes, offsets, enumerators and constants.

Each claim is written into the preprocessed text as a `_Static_assert`, in the scope that it is about. If one
fails, the file is read again, and what the claim was for is not modelled.
"""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from invgen.c.read.compiler import Compiler, Preprocessed
from invgen.c.read.source import Directive, without_directives
from invgen.c.read.syntax import Extent

_MARKER = re.compile(r"^[ \t]*#[ \t]*(?:line[ \t]+)?\d.*", re.M)


class Claim(NamedTuple):
    condition: str
    start: int
    end: int | None = None
    """If given, the claim is about the expression that lies between the two. If not, it stands at `start`."""


class Claims:
    """Those of one translation unit. They outlast a reading of it."""

    def __init__(self, compiler: Compiler, source: Preprocessed) -> None:
        self._compiler, self._source = compiler, source
        self._answers: dict[Claim, bool] = {}
        self._pending: dict[Claim, None] = {}
        self._tags: dict[int, str] = {}
        self._doubted: list[Directive] = []
        self._asked = False
        self.errors: dict[int, str] = {}
        """What the compiler has against the program's own text, by offset."""
        self._ignored: set[Directive] | None = None

    def text(self, extent: Extent) -> str:
        return without_directives(self._source.text[slice(*extent)]).replace("\n", " ")

    def holds(self, claim: Claim) -> bool:
        """True until the compiler has said otherwise."""
        if claim not in self._answers:
            self._pending[claim] = None
        return self._answers.get(claim, True)

    def tag(self, brace: int) -> str:
        """A tag for the struct, union or enum that has none and whose body starts here."""
        return self._tags.setdefault(brace, f"__invgen_{brace}")

    def heeded(self, pragmas: Sequence[Directive]) -> list[Directive]:
        """The directives among these that the compiler is known to act on."""
        if self._ignored is None:
            self._doubted = [item for item in pragmas if re.match(r"#\s*pragma", item.text)]
            self._ignored = set(self._doubted)
        return [item for item in pragmas if item not in self._ignored]

    def confirm(self) -> bool:
        """Asks about the claims that are new. False if the file must be read again."""
        if self._asked and not self._pending:
            return True
        refused, errors, warned = self._ask(self._pending)
        heeded = [item for item in self._doubted if self._line_start(item.offset) not in warned]
        agreed = not refused and not heeded and errors.keys() <= self.errors.keys()
        self._answers.update((claim, claim not in refused) for claim in self._pending)
        self.errors |= {} if refused else errors  # A claim that does not even parse upsets what follows it.
        self._ignored = (self._ignored or set()).difference(heeded)
        self._pending, self._doubted, self._asked = {}, [], not (refused and errors)
        return agreed

    @cached_property
    def plain_errors(self) -> dict[int, str]:
        """Those of the text with no claim in it."""
        return self._ask(())[1]

    def _ask(self, claims: Iterable[Claim]) -> tuple[set[Claim], dict[int, str], set[int]]:
        """The claims that fail, and by the offset of their lines, the other errors and the ignored pragmas."""
        text, starts, owners = self._written(claims)
        found = self._compiler.diagnose(text, self._source.target, bool(self._doubted))
        lines = [0, *(match.end() for match in re.finditer("\n", text))] if found else []
        refused, errors, warned = set(), dict[int, str](), set()
        for line, is_error, message in found:
            at = lines[min(line, len(lines)) - 1]
            piece = bisect.bisect(starts, at) - 1
            if isinstance(owner := owners[piece], Claim):
                refused.add(owner)
            elif "too many arguments to function" in message:
                pass  # They are evaluated and dropped, as in a call with no prototype.
            elif is_error:
                errors.setdefault(owner + at - starts[piece], re.sub(r"__invgen_\d+", "<anonymous>", message))
            else:
                warned.add(owner + at - starts[piece])
        return refused, errors, warned

    def _line_start(self, offset: int) -> int:
        return self._source.text.rfind("\n", 0, offset) + 1

    def _written(self, claims: Iterable[Claim]) -> tuple[str, list[int], list[Claim | int]]:
        """The text with the claims. For each piece of it: its start, and its claim or its old offset."""
        insertions: list[tuple[tuple[int, ...], str, Claim | None]] = [
            ((at, 3), f" {tag} ", None) for at, tag in self._tags.items()
        ]
        for claim in claims:
            check = f'\n_Static_assert({claim.condition}, "");\n'
            if claim.end is None:
                insertions.append(((claim.start, 1), check, claim))
            else:
                opening = f" __builtin_choose_expr(sizeof(struct {{ char c;{check}}}), "
                insertions += ((claim.start, 2, -claim.end), opening, claim), ((claim.end, 0), ", 0)", None)
        source = _MARKER.sub(lambda match: " " * len(match[0]), self._source.text)
        pieces: list[tuple[str, Claim | int]] = []
        done = 0
        for (at, *_), text, owner in sorted(insertions, key=lambda item: item[0]):
            before, newline, after = text.rpartition("\n")
            pieces += (source[done:at], done), (before + newline, owner or at), (after, at)
            done = at
        pieces = [piece for piece in (*pieces, (source[done:], done)) if piece[0]] or [("", 0)]
        starts = [0]
        for text, _ in pieces[:-1]:
            starts.append(starts[-1] + len(text))
        return "".join(text for text, _ in pieces), starts, [owner for _, owner in pieces]


def literal(value: int) -> str:
    """A constant with this value, on any target."""
    return f"{value}ULL" if value >= 1 << 63 else f"({value + 1}LL - 1)" if value < 0 else f"{value}LL"
