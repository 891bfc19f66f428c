"""What all containers share: cells with a payload and noise, a header, and the names of both.

Code is written with placeholders. `T` is the cell's type, `B` the header's and `b` the header. `f_` starts the
name of a function, and a field's role is in capitals.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

_SPELLINGS = {
    "NEXT": ("next", "next", "link", "succ", "fwd", "tl", "n"),
    "PREV": ("prev", "prev", "pred", "back", "before"),
    "LEFT": ("left", "lo", "l", "smaller"),
    "RIGHT": ("right", "hi", "r", "larger"),
    "UP": ("parent", "up", "father"),
    "KEY": ("key", "id", "value", "rank"),
    "HEAD": ("head", "first", "root", "top", "front"),
    "TAIL": ("tail", "last", "rear"),
    "COUNT": ("count", "size", "len", "used"),
    "LOAD": ("data", "payload", "item", "extra"),
}
_NOISE = (
    ("long stamp", "0"),
    ("unsigned flags", "0"),
    ("void *user", "NULL"),
    ("char mark", "'x'"),
    ("const char *label", '"none"'),
    ("short hits", "1"),
)


class Payload(NamedTuple):
    fields: tuple[str, ...] = ()
    make: str = ""
    drop: str = ""
    use: str = "n->KEY++;"


_PAYLOADS = (
    *[Payload()] * 6,
    Payload(
        ("int *LOAD",), "n->LOAD = malloc(sizeof(int)); *n->LOAD = key;", "free(n->LOAD);", "*n->LOAD = 0;"
    ),
    Payload(
        ("void *LOAD",),
        "n->LOAD = ANY ? malloc(24) : NULL;",
        "if (n->LOAD) free(n->LOAD);",
        "if (!n->LOAD) n->LOAD = malloc(24);",
    ),
    Payload(
        ("int kind", "long *LOAD"),
        "n->kind = ANY ? 1 : 2; if (n->kind == 1) n->LOAD = malloc(sizeof(long));",
        "if (n->kind == 1) free(n->LOAD);",
        "if (n->kind == 1) *n->LOAD = 7;",
    ),
    Payload(("char *LOAD",), 'n->LOAD = strdup("cell");', "free(n->LOAD);", "n->KEY = (int)strlen(n->LOAD);"),
    *[
        Payload(
            ("struct f_note *LOAD",),
            "n->LOAD = NULL;",
            "while (n->LOAD) { struct f_note *k = n->LOAD; n->LOAD = k->more; free(k); }",
            f"struct f_note *k = malloc(sizeof *k); k->more = NULL; {how}",
        )
        for how in (
            "k->more = n->LOAD; n->LOAD = k;",
            "struct f_note *e = n->LOAD; while (e && e->more) e = e->more; if (e) e->more = k; else n->LOAD = k;",
        )
    ],
)


@dataclass
class Container:
    """One data structure. Each operation is the body of a function of `b` and `key`; the first adds a cell."""

    links: list[str]
    header: list[str]
    init: str
    destroy: str
    operations: dict[str, str]
    helpers: list[str] = field(default_factory=list)
    """Whole functions. Only those that are called are written."""


def when(condition: object, code: str) -> str:
    return code if condition else ""


def chosen(rng: Random, adds: dict[str, str], others: dict[str, str], count: int) -> dict[str, str]:
    """One way to add a cell, and `count` more operations. One with no body does not suit the container."""
    first = rng.choice([name for name, body in adds.items() if body])
    rest = [name for name, body in others.items() if body]
    return {first: adds[first]} | {name: others[name] for name in rng.sample(rest, min(count, len(rest)))}


def written(container: Container, prefix: str, rng: Random, linkage: str, is_global: bool) -> str:
    """Its types and functions. If `is_global`, the header's fields are global variables."""
    payload, noise = rng.choice(_PAYLOADS), rng.sample(_NOISE, rng.choice((0, 0, 1, 2, 3)))
    has_owner = not is_global and rng.random() < 0.12
    fields = [
        *container.links,
        "int KEY",
        *payload.fields,
        *(text for text, _ in noise),
        *["B *owner"] * has_owner,
    ]
    header = [*container.header, *["int version"] * (rng.random() < 0.3)]
    rng.shuffle(fields)
    rng.shuffle(header)
    quiet = "".join(f" n->{re.split('[ *]', text)[-1]} = {value};" for text, value in noise)
    cleared = "".join(f" n->{text.split('*')[-1]} = NULL;" for text in container.links)
    allocation = rng.choice(("malloc(sizeof *n)", "malloc(sizeof(T))", "calloc(1, sizeof *n)"))
    helpers = [
        f"T *f_make(B *b, int key) {{ T *n = {allocation}; n->KEY = key;{cleared}{quiet}"
        f" {payload.make} {when(has_owner, 'n->owner = b;')} return n; }}",
        f"void f_drop(T *n) {{ {payload.drop} free(n); }}",
        f"void f_use(T *n) {{ {payload.use} }}",
        *container.helpers,
    ]
    public = [
        f"void f_init(B *b) {{ {container.init} }}",
        *(f"void f_{name}(B *b, int key) {{ {body} }}" for name, body in container.operations.items()),
        f"void f_destroy(B *b) {{ {container.destroy} }}",
    ]
    lines = [
        "struct f_note { int weight; struct f_note *more; }; B;",
        f"T {{ {'; '.join(fields)}; }};",
        "\n".join(
            "static " + re.sub(r"\b(HEAD|TAIL|COUNT|version)\b", r"f_\1", text) + ";" for text in header
        )
        if is_global
        else f"B {{ {'; '.join(header)}; }};",
        *("static " + text for text in _called(helpers, public)),
        *(linkage + text for text in public),
    ]
    return _spelled("\n".join(lines), prefix, rng, is_global)


def _called(helpers: Sequence[str], callers: Sequence[str]) -> list[str]:
    """A helper comes after those that it calls."""
    kept: list[str] = []
    for helper in reversed(helpers):
        name = re.findall(r"f_\w+\(", helper)[0]
        kept += [helper] * any(name in text for text in (*callers, *kept))
    return kept[::-1]


def _spelled(code: str, prefix: str, rng: Random, is_global: bool) -> str:
    if is_global:
        code = code.replace("(B *b)", "(void)").replace("(b)", "()").replace("b->", "f_")
        code = re.sub(r"\((B \*)?b, ", "(", code)
    words = {role: rng.choice(options) for role, options in _SPELLINGS.items()}
    words |= {"T": "struct f_cell", "B": "struct f_box"}
    code = re.sub(r"(?:\b|(?<=f_))[A-Z]+\b", lambda found: words.get(found[0], found[0]), code)
    return re.sub(r"\bf_", prefix + "_", code)
