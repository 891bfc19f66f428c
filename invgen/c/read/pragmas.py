"""What the pragmas of a file ask for. One that is not listed here counts unless the compiler ignores it."""

from __future__ import annotations

import bisect
import re
from collections.abc import Sequence

from invgen.c.read.source import Directive

_HARMLESS = re.compile(
    r"""\#\s*(?:$|ident|sccs|define|undef|pragma\s*(?:$|once|message|(?:end)?region|mark|(?:push|pop)_macro|warning
      | comment|STDC|(?:no)?unroll
      | GCC\s+(?:diagnostic|system_header|visibility|poison|warning|error|dependency|ivdep|unroll|novector|target
                |(?:push|pop|reset)_options)
      | clang\s+(?:diagnostic|system_header|assume_nonnull|loop|deprecated|final|restrict_expansion|optimize)))""",
    re.VERBOSE,
)
_OPTIMIZE = re.compile(r"#\s*pragma\s+GCC\s+optimize")
_PACK = re.compile(r"#\s*pragma\s+pack\s*\((.*)\)")
_RENAMES = re.compile(r"#\s*pragma\s+(weak|redefine_extname)\s+([\w$]+)\s*=?\s*([\w$]*)")


class Pragmas:
    def __init__(self, directives: Sequence[Directive], lenient: bool) -> None:
        """`lenient`: the flags define what C leaves undefined, which `optimize` could take back."""
        self.unlisted: list[Directive] = []
        self.problems: dict[str, str] = {}
        """Why a function or a variable is not modelled."""
        self.renamed: list[tuple[Directive, str]] = []
        """The names that a pragma makes stand for one another."""
        self._packs: list[tuple[int, int | None]] = [(-1, None)]
        stack: list[tuple[str, int | None]] = []
        for directive in directives:
            if pack := _PACK.match(directive.text):
                self._packs.append((directive.offset, _packed(self._packs[-1][1], stack, pack[1])))
            elif renames := _RENAMES.match(directive.text):
                self.problems[renames[2]] = f"`#pragma {renames[1]}` for `{renames[2]}`"
                self.renamed += [(directive, name) for name in renames.groups()[1:] if renames[3]]
            elif not _HARMLESS.match(directive.text) and (lenient or not _OPTIMIZE.match(directive.text)):
                self.unlisted.append(directive)

    def pack(self, offset: int) -> int | None:
        """The limit on alignment at this place in the text."""
        return self._packs[bisect.bisect(self._packs, offset, key=lambda item: item[0]) - 1][1]


def _packed(current: int | None, stack: list[tuple[str, int | None]], arguments: str) -> int | None:
    """A `pop` with a label goes back to before the last `push` with that label."""
    action, *words = re.findall(r"[A-Za-z_]\w*", arguments) or [""]
    label = "".join(words)
    if action == "push":
        stack.append((label, current))
    elif action == "pop" and stack:
        place = max((n for n, (name, _) in enumerate(stack) if label and name == label), default=-1)
        current = stack[place][1]
        del stack[place:]
    if number := re.search(r"\b\d{1,3}\b", arguments):
        return int(number[0]) or None
    return current if arguments.strip() else None
