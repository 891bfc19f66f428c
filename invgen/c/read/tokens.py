"""Cuts a declaration into the tokens that pycparser reads, translating GNU C and setting attributes aside."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pycparser.c_lexer import Token

from invgen.c.read import attributes
from invgen.c.read.source import QUOTED, Chunk, marker
from invgen.errors import InputError

UNSUPPORTED = "__invgen_unsupported"
"""A call of this, with a string, stands for a construct that is not modelled."""
OMITTED = "__invgen_omitted"
"""The middle operand of GNU's `a ?: b`."""
RANGE = "..."
"""The operator of a `BinaryOp` that stands for GNU's `case a ... b`. It is parsed like `||`."""
MAX_NESTING = 256
"""Of brackets, and of array dimensions or subscripts in a row."""
MAX_CHARACTERS = 1_000_000
"""In one function or declaration."""

_TOKEN = re.compile(
    rf"(\n)|((?:u8|[LuU])?(?:{QUOTED}))|([A-Za-z_$\x80-\xff\\][\w$\x80-\xff\\]*)"
    r"|(\.?\d(?:[eEpP][-+]|'\w|[\w.])*)|(#.*)"
    r"|(\.\.\.|<<=?|>>=?|\+\+|--|->|&&|\|\||<[:%]|[:%]>|[-+*/%&|^<>=!]=|[^ \t\r\f\v])"
)
_NEWLINE, _QUOTED, _WORD, _NUMBER, _DIRECTIVE, _OTHER = range(1, 7)
_OPERATORS = """... ELLIPSIS <<= LSHIFTEQUAL >>= RSHIFTEQUAL ++ PLUSPLUS -- MINUSMINUS -> ARROW && LAND
    || LOR << LSHIFT >> RSHIFT <= LE >= GE == EQ != NE *= TIMESEQUAL /= DIVEQUAL %= MODEQUAL
    += PLUSEQUAL -= MINUSEQUAL &= ANDEQUAL |= OREQUAL ^= XOREQUAL = EQUALS + PLUS - MINUS
    * TIMES / DIVIDE % MOD | OR & AND ~ NOT ^ XOR ! LNOT < LT > GT ? CONDOP ( LPAREN ) RPAREN
    [ LBRACKET ] RBRACKET { LBRACE } RBRACE , COMMA . PERIOD ; SEMI : COLON <: LBRACKET :> RBRACKET
    <% LBRACE %> RBRACE"""
_PUNCTUATION = dict(re.findall(r"(\S+) (\S+)", _OPERATORS))
_BRACKETS = {"LPAREN": 1, "LBRACE": 1, "LBRACKET": 1, "RPAREN": -1, "RBRACE": -1, "RBRACKET": -1}
_ALWAYS = """auto break case char const continue default do double else enum extern float for goto if int long
    register return short signed sizeof static struct switch typedef union unsigned void volatile while
    __builtin_va_arg __int128 _Bool _Complex _Generic _Noreturn _Thread_local _Static_assert _Atomic _Alignof
    _Alignas _BitInt"""
_UNDERSCORED = (
    "const",
    "inline",
    "restrict",
    "signed",
    "volatile",
    "typeof",
    "typeof_unqual",
    "asm",
    "attribute",
)
_C23 = {"bool": "_Bool", "static_assert": "_Static_assert", "alignas": "_Alignas", "alignof": "_Alignof"}
_IDLE = re.compile(
    r"""(?:volatile[ ])? \([ ]
        (?:"(?:\s|;|\\[nt]|\b(?:rep\W*nop|nop|pause|yield|[lms]fence|isb|d[ms]b(?:[ ](?:sy|ish|ishld|ishst))?)\b)*"[ ])+
        (?::[ ]){0,3} (?:"(?:memory|cc)"[ ](?:,[ ])?)* \)""",
    re.VERBOSE,
)
"""Assembly with no operands that only waits, or orders accesses. It is left out."""
_IGNORED = ("__extension__", "_Nullable", "_Nonnull", "_Null_unspecified", "_Nullable_result")

Keywords = Mapping[str, tuple[str, str]]
"""The type and the plain spelling of each."""


class Dialect(NamedTuple):
    gnu: bool = True
    c99: bool = True
    c23: bool = False


def keywords(dialect: Dialect) -> Keywords:
    plain = _ALWAYS.split() + ["asm", "typeof", "inline"] * dialect.gnu + ["inline", "restrict"] * dialect.c99
    plain += ["typeof", "typeof_unqual", "constexpr", "nullptr"] * dialect.c23
    spellings = {word: word for word in plain} | {"__thread": "_Thread_local", "__complex__": "_Complex"}
    spellings |= {f"__{word}{tail}": word for word in _UNDERSCORED for tail in ("", "__")}
    spellings |= _C23 | {"thread_local": "_Thread_local"} if dialect.c23 else {}
    found = {word: (text.upper(), text) for word, text in spellings.items()}
    found |= {word: ("BOOL_CONST", word) for word in ("true", "false") if dialect.c23}
    found |= dict.fromkeys(("__alignof__", "__alignof"), ("SIZEOF", "__alignof__"))
    found |= {"__builtin_offsetof": ("OFFSETOF", "__builtin_offsetof")}
    return found | dict.fromkeys(_IGNORED, ("", ""))


class Written(NamedTuple):
    """An attribute whose arguments are still tokens."""

    name: str
    args: list[list[Token]]


def scan(chunk: Chunk, words: Keywords) -> list[Token]:
    """A token's column is its offset in the whole text."""
    tokens: list[Token] = []
    file, line = chunk.start
    if len(chunk.text) > MAX_CHARACTERS:
        raise InputError(f"{file}:{line}: a declaration has more than {MAX_CHARACTERS:,} characters")
    depth = in_a_row = 0
    for match in _TOKEN.finditer(chunk.text):
        group, text = match.lastindex, match[0]
        if group == _WORD:
            kind, text = words.get(text) or ("ID", text)
            if not kind:
                continue
        elif group == _OTHER:
            kind = _PUNCTUATION.get(text, "STRAY")
            depth += _BRACKETS.get(kind, 0)
            if kind == "LBRACKET":
                in_a_row = in_a_row + 1 if tokens and tokens[-1].type == "RBRACKET" else 0
            if max(depth, in_a_row) > MAX_NESTING:
                raise InputError(f"{file}:{line}: brackets are nested more than {MAX_NESTING} deep")
        elif group == _NEWLINE:
            line += 1
            continue
        elif group == _DIRECTIVE:
            if found := marker(text, file):
                file, line = found[0].file, found[0].line - 1
            continue
        else:
            kind = "STRING_LITERAL" if text.endswith('"') else "CHAR_CONST"  # `literals` reads numbers
        tokens.append(Token(kind, text, line, chunk.offset + match.start(), file))
    return tokens


def translate(tokens: Sequence[Token], in_body: int | None) -> tuple[list[Token], dict[int, list[Written]]]:
    """The tokens without attributes, and by the index of the token after them, those that are not harmless.

    A function's body starts at the offset `in_body`. The label that `asm` gives a name counts as an attribute.
    """
    out: list[Token] = []
    found: dict[int, list[Written]] = {}
    index = 0

    def insert(*parts: tuple[str, str]) -> None:
        out.extend(Token(kind, text, token.lineno, token.column, token.filename) for kind, text in parts)

    while index < len(tokens):
        token = tokens[index]
        kind, start = token.type, index
        index += 1
        if kind == "ATTRIBUTE" or (kind == "LBRACKET" and index < len(tokens) and tokens[index].type == kind):
            index = _after_group(tokens, start)
            if written := list(_attributes(tokens[start + 2 + (kind == "ATTRIBUTE") : index - 2])):
                found.setdefault(len(out), []).extend(written)
        elif kind == "ASM":
            index = _after_group(tokens, start)
            is_statement = not out or out[-1].type != "ID"
            if in_body is not None and token.column > in_body and is_statement:
                if _IDLE.fullmatch(" ".join(part.value for part in tokens[start + 1 : index])):
                    continue
                insert(
                    ("ID", UNSUPPORTED),
                    ("LPAREN", "("),
                    ("STRING_LITERAL", '"inline assembly"'),
                    ("RPAREN", ")"),
                )
            else:
                found.setdefault(len(out), []).append(Written("asm", [list(tokens[start + 2 : index - 1])]))
        else:
            if kind == "COLON" and out and out[-1].type == "CONDOP":
                insert(("ID", OMITTED))
            elif kind == "ELLIPSIS" and out and out[-1].type not in ("COMMA", "LPAREN"):
                token.type = "LOR"
            out.append(token)
    return out, found


def _after_group(tokens: Sequence[Token], index: int) -> int:
    """The place after the next bracketed group."""
    depth = 0
    for place in range(index, len(tokens)):
        step = _BRACKETS.get(tokens[place].type, 0)
        depth += step
        if depth == 0 and step:
            return place + 1
    return len(tokens)


def _listed(tokens: Sequence[Token]) -> list[list[Token]]:
    """Cut at the commas outside brackets."""
    items: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += _BRACKETS.get(token.type, 0)
        if token.type == "COMMA" and not depth:
            items.append([])
        else:
            items[-1].append(token)
    return [item for item in items if item]


def _attributes(tokens: Sequence[Token]) -> Iterator[Written]:
    for item in _listed(tokens):
        item = item[3:] if len(item) > 3 and item[1].type == "COLON" else item  # as in `gnu::packed`
        if (name := attributes.plain(item[0].value)) not in attributes.HARMLESS:
            yield Written(name, _listed(item[2:-1]))
