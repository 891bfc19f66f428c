"""Parses top-level declarations one at a time, translating GNU C into what pycparser reads."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Any

from pycparser import c_ast, c_parser
from pycparser.c_lexer import Token

from invgen.c.read.source import QUOTED, Chunk, marker
from invgen.errors import InputError, Span

Node = Any
"""A pycparser node. None leaves this package."""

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
    rf"[ \t\r\f\v]*(?:(\n)|((?:u8|[LuU])?(?:{QUOTED}))|([A-Za-z_$\x80-\xff\\][\w$\x80-\xff\\]*)"
    r"|(\.?\d(?:[eEpP][-+]|[\w.])*)|(#.*)|(\.\.\.|<<=?|>>=?|\+\+|--|->|&&|\|\||[-+*/%&|^<>=!]=|\S))"
)
_OPERATORS = """... ELLIPSIS <<= LSHIFTEQUAL >>= RSHIFTEQUAL ++ PLUSPLUS -- MINUSMINUS -> ARROW && LAND
    || LOR << LSHIFT >> RSHIFT <= LE >= GE == EQ != NE *= TIMESEQUAL /= DIVEQUAL %= MODEQUAL
    += PLUSEQUAL -= MINUSEQUAL &= ANDEQUAL |= OREQUAL ^= XOREQUAL = EQUALS + PLUS - MINUS
    * TIMES / DIVIDE % MOD | OR & AND ~ NOT ^ XOR ! LNOT < LT > GT ? CONDOP ( LPAREN ) RPAREN
    [ LBRACKET ] RBRACKET { LBRACE } RBRACE , COMMA . PERIOD ; SEMI : COLON"""
_PUNCTUATION = dict(re.findall(r"(\S+) (\S+)", _OPERATORS))
_STANDARD = """auto break case char const continue default do double else enum extern float for goto if inline
    int long register restrict return short signed sizeof static struct switch typedef union unsigned void
    volatile while typeof __builtin_va_arg __int128 _Bool _Complex _Generic _Noreturn _Thread_local
    _Static_assert _Atomic _Alignof _Alignas"""
_KEYWORDS = {word: word.upper() for word in _STANDARD.split()} | {"__builtin_offsetof": "OFFSETOF"}
_SPELLINGS = {
    f"__{word}{tail}": word
    for word in ("const", "inline", "restrict", "signed", "volatile", "typeof", "asm")
    for tail in ("", "__")
} | {"__alignof__": "_Alignof", "__alignof": "_Alignof", "__thread": "_Thread_local"}
_SPELLINGS["__attribute"] = "__attribute__"
BUILTIN_TYPES = ("__builtin_va_list", "__int128_t", "__uint128_t", "__float128", "__auto_type") + tuple(
    f"_Float{width}" for width in ("16", "32", "64", "128", "32x", "64x")
)
_MEANINGFUL = frozenset(
    {"aligned", "packed", "cleanup", "constructor", "destructor", "mode", "vector_size", "alias", "weakref"}
    | {
        "ifunc",
        "transparent_union",
        "scalar_storage_order",
        "ms_struct",
        "section",
        "weak",
        "copy",
        "noreturn",
    }
)
_BRACKETS = {"LPAREN": 1, "LBRACE": 1, "LBRACKET": 1, "RPAREN": -1, "RBRACE": -1, "RBRACKET": -1}

Attributes = dict[str, str]
"""The attributes that change what a program does, each with the text of its argument."""


class _Feed:
    """Takes the place of pycparser's lexer."""

    def __init__(self, **_: object) -> None:
        self.tokens: Iterator[Token] = iter(())
        self.filename = ""
        self.line = 0

    def input(self, text: str, filename: str) -> None:
        self.filename = filename

    def token(self) -> Token | None:
        token = next(self.tokens, None)
        if token:
            self.line = token.lineno
        return token


class Parser:
    """A token's column is its serial number, by which attributes are found again."""

    def __init__(self) -> None:
        self._parser = c_parser.CParser(lexer=_Feed)
        self._serial = itertools.count(1)
        self._typedefs = set(BUILTIN_TYPES)
        self._attributes: dict[int, Attributes] = {}
        self.end = Span("", 0)
        """Where the last chunk ended."""

    def attributes(self, node: Node) -> Attributes:
        """Those of a struct, union or enum, or of the name in a `TypeDecl`."""
        return self._attributes.get(node.coord.column, {}) if node.coord else {}

    def parse(self, chunk: Chunk) -> list[Node]:
        tokens = self._translate(self._scan(chunk), chunk)
        # pycparser forgets type names between calls, so each chunk is preceded by those that it uses.
        names = self._typedefs.intersection(token.value for token in tokens)
        prefix = self._scan(chunk._replace(text=f"typedef int {','.join(names)};")) if names else []
        if tokens:
            self.end = Span(tokens[-1].filename, tokens[-1].lineno)
        feed = self._parser.clex
        feed.tokens = iter(prefix + tokens)
        try:
            nodes = self._parser.parse("", self.end.file).ext[len(names) :]
        except (c_parser.ParseError, ValueError, RecursionError) as error:
            cause = str(error).partition(": ")[2] or "it is too deeply nested"
            raise InputError(f"{self.end.file}:{feed.line}: cannot parse this C ({cause})") from error
        self._typedefs.update(node.name for node in nodes if isinstance(node, c_ast.Typedef))
        return list(nodes)

    def _scan(self, chunk: Chunk) -> list[Token]:
        tokens: list[Token] = []
        file, line = chunk.start
        if len(chunk.text) > MAX_CHARACTERS:
            raise InputError(f"{file}:{line}: a declaration has more than {MAX_CHARACTERS:,} characters")
        depth = in_a_row = 0
        for newline, quoted, word, number, directive, other in _TOKEN.findall(chunk.text):
            if newline:
                line += 1
                continue
            if word:
                if word == "__extension__":
                    continue
                text = _SPELLINGS.get(word, word)
                kind = _KEYWORDS.get(text, "ID")
            elif other:
                text, kind = other, _PUNCTUATION.get(other, "STRAY")
                depth += _BRACKETS.get(kind, 0)
                if text == "[":
                    in_a_row = in_a_row + 1 if tokens and tokens[-1].value == "]" else 0
                if max(depth, in_a_row) > MAX_NESTING:
                    raise InputError(f"{file}:{line}: brackets are nested more than {MAX_NESTING} deep")
            elif directive:
                if found := marker(directive, file):
                    file, line = found[0].file, found[0].line - 1
                continue
            else:
                text = quoted or number
                kind = "STRING_LITERAL" if text.endswith('"') else "CHAR_CONST"  # `literals` reads numbers
            tokens.append(Token(kind, text, line, next(self._serial), file))
        return tokens

    def _translate(self, tokens: list[Token], chunk: Chunk) -> list[Token]:
        out: list[Token] = []
        found: list[tuple[int, Attributes]] = []
        braces = index = 0

        def insert(text: str) -> None:
            out.extend(self._scan(chunk._replace(text=text, start=Span(token.filename, token.lineno))))

        while index < len(tokens):
            token = tokens[index]
            index += 1
            if token.value == "__attribute__":
                end = _after_group(tokens, index)
                if attributes := _meaningful(tokens[index + 2 : end - 2]):
                    found.append((len(out), attributes))
                index = end
            elif token.value == "asm":
                index = _after_group(tokens, index)
                if braces:
                    insert(f'{UNSUPPORTED}("inline assembly")')
                elif not chunk.system:
                    found.append((len(out), {"asm": ""}))
            else:
                braces += (token.type == "LBRACE") - (token.type == "RBRACE")
                if token.type == "COLON" and out and out[-1].type == "CONDOP":
                    insert(OMITTED)
                elif token.type == "ELLIPSIS" and braces and out[-1].type not in ("COMMA", "LPAREN"):
                    token.type, token.value = "LOR", RANGE
                if chunk.pack and token.type in ("STRUCT", "UNION"):
                    found.append((len(out) + 1, {"pack": str(chunk.pack)}))
                out.append(token)
        for place, attributes in found:
            for token in _owners(out, place):
                self._attributes.setdefault(token.column, {}).update(attributes)
        return out


def _after_group(tokens: list[Token], index: int) -> int:
    """The place after the next parenthesised group."""
    depth = 0
    for place in range(index, len(tokens)):
        depth += _BRACKETS.get(tokens[place].type, 0)
        if depth == 0 and tokens[place].type == "RPAREN":
            return place + 1
    return len(tokens)


def _meaningful(tokens: list[Token]) -> Attributes:
    attributes = {}
    index = 0
    while index < len(tokens):
        name = tokens[index].value.strip("_")
        index += 1
        end = _after_group(tokens, index) if index < len(tokens) and tokens[index].value == "(" else index
        if name in _MEANINGFUL:
            attributes[name] = " ".join(token.value for token in tokens[index + 1 : end - 1])
        index = end
    return attributes


def _owners(tokens: list[Token], place: int) -> list[Token]:
    """The tokens that an attribute before `tokens[place]` may belong to.

    That is the tag or `{` of a struct, union or enum if it stands next to one, and otherwise every name
    in the declaration around it. The second kind is never relied on, only refused, so too many is safe.
    """
    tagged = ("STRUCT", "UNION", "ENUM")
    before = tokens[place - 1].type if place else ""
    if before in tagged:
        return tokens[place : place + 1]
    if before == "RBRACE":
        depth, opening = -1, place - 1
        while depth and opening:
            opening -= 1
            depth += _BRACKETS.get(tokens[opening].type, 0)
        for owner in (opening, opening - 1):
            if owner > 0 and tokens[owner - 1].type in tagged:
                return [tokens[owner]]
    owners = []
    for token in reversed(tokens[:place]):
        if token.type in ("SEMI", "LBRACE", "RBRACE"):
            break
        owners.append(token)
    depth = 0
    for token in tokens[place:]:
        depth += (token.type == "LBRACE") - (token.type == "RBRACE")
        if depth < 0 or (depth == 0 and token.type == "SEMI"):
            break
        if depth == 0:
            owners.append(token)
    tags = {b.column for a, b in itertools.pairwise(tokens) if a.type in tagged}
    return [token for token in owners if token.type == "ID" and token.column not in tags]


def span_of(node: Node) -> Span | None:
    return Span(node.coord.file, node.coord.line) if node.coord else None
