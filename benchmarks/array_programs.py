"""Random programs on arrays of pointers, strings in cells, cursors, copies, streams and `argv`, and their mutants.

They are named and laid out like those of `pointer_programs`. `A|B` in double braces is a choice.
What stands in `FAILS(...)` is there only if allocation may fail.
"""

from __future__ import annotations

import random
import re
from typing import NamedTuple

from benchmarks.pointer_programs import ANY, MAGIC, Program


class Family(NamedTuple):
    """`main` builds a structure, takes some of the steps, and ends."""

    top: str
    build: str
    steps: tuple[str, ...]
    end: str


_CHAIN = "struct f_cell { struct f_cell *next; int key; };"
_WORD = "k = BYTE % 8; word[k] = 0; while (k > 0) { k--; word[k] = 'a'; }"
_ITEM = "{{malloc(sizeof(int))|calloc(1, sizeof(int))}}"
FAMILIES = {
    "vector": Family(
        "",
        f"""int **a = 0, **b = 0, *p = 0;
        while (ANY) {{ if (n == room) {{ k = {{{{room * 2 + 1|room + 1|room + 3}}}}; b = realloc(a, k * sizeof *a);
        FAILS(if (!b) {{ break; }}) a = b; room = k; }}
        p = {_ITEM}; FAILS(if (!p) {{ break; }}) *p = 0; a[n] = p; n++; }}""",
        (
            "i = 0; while (i < n) { *a[i] = 1; i++; }",
            "if (n > 0) { n--; free(a[n]); }",
            "i = BYTE; if (i < n) { free(a[i]); n--; a[i] = a[n]; }",
            "i = BYTE; if (i < n) { free(a[i]); memmove(a + i, a + i + 1, (n - i - 1) * sizeof *a); n--; }",
            "i = BYTE; k = BYTE; if (i < n && k < n) { p = a[i]; a[i] = a[k]; a[k] = p; }",
            "if (n > 0) { b = malloc(n * sizeof *a); if (b) { memcpy(b, a, n * sizeof *a); free(a); a = b; } }",
            "if (n > 0) { b = realloc(a, n * sizeof *a); if (b) { a = b; } }",
        ),
        "{{i = 0; while (i < n) { free(a[i]); i++; }|while (n > 0) { n--; free(a[n]); } }} free(a);",
    ),
    "buckets": Family(
        _CHAIN,
        """struct f_cell **a = 0, *p = 0, *q = 0; n = {{5|70|BYTE % 9 + 1}};
        {{a = calloc(n, sizeof *a); FAILS(if (!a) { return 0; })|a = malloc(n * sizeof *a);
        FAILS(if (!a) { return 0; }) while (i < n) { a[i] = 0; i++; } }}
        while (ANY) { k = BYTE % n; p = malloc(sizeof *p); FAILS(if (!p) { break; }) p->key = 0; p->next = a[k];
        a[k] = p; }""",
        (
            "k = BYTE % n; p = a[k]; while (p) { p->key = 1; p = p->next; }",
            "k = BYTE % n; p = a[k]; if (p) { a[k] = p->next; free(p); }",
            "i = BYTE % n; k = BYTE % n; p = a[i]; if (p) { a[i] = p->next; p->next = a[k]; a[k] = p; }",
        ),
        "i = 0; while (i < n) { p = a[i]; while (p) { q = p->next; free(p); p = q; } i++; } free(a);",
    ),
    "slots": Family(
        "struct f_slot { long uses; char *key; };",
        f"""char word[8]; n = {{{{3|80}}}}; struct f_slot *a = calloc(n, sizeof *a), held;
        FAILS(if (!a) {{ return 0; }})
        while (ANY) {{ {_WORD} i = BYTE % n; if (!a[i].key) {{ a[i].key = strdup(word); }} a[i].uses++; }}""",
        (
            "i = BYTE % n; free(a[i].key); a[i].key = 0;",
            "i = BYTE % n; free(a[i].key); memset(a + i, 0, sizeof *a);",
            "i = BYTE % n; k = BYTE % n; held = a[i]; a[i] = a[k]; a[k] = held;",
            "i = 0; while (i < n) { if (a[i].key) { room += strlen(a[i].key); } i++; }",
        ),
        "i = 0; while (i < n) { free(a[i].key); i++; } free(a);",
    ),
    "names": Family(
        "struct f_cell { struct f_cell *next; char {{name[8]|name[]|*name}}; };",
        f"""struct f_cell *a = 0, *p = 0; char word[8], *s = 0;
        while (ANY) {{ {_WORD} n = strlen(word);
        p = malloc(sizeof *p {{{{|+ n + 1|}}}}); FAILS(if (!p) {{ break; }})
        {{{{||p->name = malloc(n + 1); FAILS(if (!p->name) {{ free(p); break; }})}}}}
        if (ANY) {{ strcpy(p->name, word); }} else {{ memcpy(p->name, word, n); p->name[n] = 0; }}
        p->next = a; a = p; }}""",
        (
            "p = a; while (p) { room += strlen(p->name); p = p->next; }",
            "if (a) { s = a->name; while (*s) { *s = 'b'; s++; } }",
            "if (a) { strcpy(word, a->name); room = strlen(word); }",
            "if (a) { n = strlen(a->name); if (n > 0) { a->name[n - 1] = 0; } }",
        ),
        "while (a) { p = a; a = a->next; room += strlen(p->name); {{||free(p->name);}} free(p); }",
    ),
    "cursors": Family(
        "",
        """n = BYTE; char *a = malloc(n + 1), *b = 0, *s = 0, *t = 0; FAILS(if (!a) { return 0; })
        memset(a, 'a', n); a[n] = 0;""",
        (
            "s = a; while (*s) { s++; } room = s - a;",
            "s = a; t = a + n; while (s < t) { *s = 'b'; s++; }",
            "t = a + strlen(a); while (t > a && ANY) { t--; } *t = 0;",
            "b = malloc(n + 1); if (b) { s = a; t = b; while (*s) { *t = *s; s++; t++; } *t = 0;"
            " room = strlen(b); free(b); }",
            "i = BYTE; if (i < n) { memmove(a, a + i, n - i + 1); }",
            "b = realloc(a, n + 2); if (b) { a = b; a[n] = 'c'; n++; a[n] = 0; }",
            "i = 0; while (a[i]) { i++; }",
        ),
        "room = strlen(a); free(a);",
    ),
    "arguments": Family(
        "",
        "char *a = 0, *s = 0;",
        (
            "i = 0; while (i < argc) { room += strlen(argv[i]); i++; }",
            "if (argc > 1) { s = argv[1]; while (*s) { s++; } }",
            "i = 0; while (argv[i]) { i++; }",
            "n = strlen(argv[argc - 1]); s = malloc(n + 1); if (s) { strcpy(s, argv[argc - 1]); free(s); }",
            "i = 1; while (i < argc) { free(a); a = strdup(argv[i]); i++; }",
        ),
        "if (a) { room = strlen(a); } free(a);",
    ),
    "halves": Family(
        """void f_halves(int *a, size_t n) { size_t i = 0, k = n / 2; if (n < 2) { return; }
        f_halves(a, k); f_halves(a + k, n - k); a[k] = a[n - 1]; }
        size_t f_length(const char *s) { size_t n = 0; if (!*s) { return 0; } return f_length(s + 1) + 1; }""",
        "n = BYTE % 20 + 1; int *a = calloc(n, sizeof *a); FAILS(if (!a) { return 0; }) char word[8];",
        (
            "f_halves(a, n);",
            "k = BYTE; if (k < n) { f_halves(a + k, n - k); }",
            f"{_WORD} room = f_length(word);",
        ),
        "room = a[n - 1]; free(a);",
    ),
    "streams": Family(
        "struct f_cell { struct f_cell *next; struct _IO_FILE *file; };",
        """struct f_cell *a = 0, *p = 0; struct _IO_FILE *f = 0, *all[4];
        while (ANY) { f = tmpfile(); if (!f) { break; } p = malloc(sizeof *p); FAILS(if (!p) { fclose(f); break; })
        p->file = f; p->next = a; a = p; }""",
        (
            "p = a; while (p) { clearerr(p->file); p = p->next; }",
            "if (a) { f = tmpfile(); if (f) { fclose(a->file); a->file = f; } }",
            "n = 0; while (n < 4 && a) { p = a; a = a->next; all[n] = p->file; n++; free(p); }"
            " while (n > 0) { n--; fclose(all[n]); }",
        ),
        "while (a) { p = a; a = a->next; fclose(p->file); free(p); }",
    ),
}
_EDITS = (
    (r" < ", " <= "),
    (r" > ", " >= "),
    (r" [-+] 1\b", ""),
    (r"(?<![-+.>\w])\b([ink])\b(?! =[^=]|\+\+|--)", r"(\1 + 1)"),
    (r"(?<![-+.>\w])\b([ink])\b(?! =[^=]|\+\+|--)", r"(\1 - 1)"),
    (r"\bi\b", "k"),
    (r"\bk\b", "i"),
    (r"(?<=\]) = 0;", " = 1;"),
    (r"\b[18]\b", "2"),
    (r"(?<=\()[^&(]*&& ", ""),
)
_DECLARATION = r"(?:struct \w+|char|int|void|size_t) \**\w"


def _chosen(text: str, rng: random.Random) -> str:
    """Choices of one length go together."""
    picks = {count: rng.randrange(count) for count in (2, 3)}
    return re.sub(
        r"\{\{(.*?)\}\}", lambda found: (ways := found[1].split("|"))[picks[len(ways)]], text, flags=re.S
    )


def _mutate(lines: list[str], rng: random.Random) -> None:
    """Moves a bound by one, or drops or repeats a statement, often only in runs that are rare."""
    options = []
    for index, old in enumerate(lines):
        if re.search(_DECLARATION, old) or old in ("}", "else {"):
            continue
        options += [
            (index, old[: found.start()] + found.expand(by) + old[found.end() :])
            for pattern, by in _EDITS
            for found in re.finditer(pattern, old)
        ]
        is_plain = old.endswith(";") and not old.startswith(("return", "break"))
        options += [(index, ";"), (index, ";"), (index, f"{old} {old}")] * is_plain
    index, new = rng.choice(options)
    trigger = rng.choice([None, None, f"ANY == {MAGIC}", f"++ticks == {rng.choice([3, 17, 40])}", "n == 37"])
    is_rare = trigger and new.endswith(";")
    lines[index] = f"if ({trigger}) {{ {new} }} else {{ {lines[index]} }}" if is_rare else new


def _lines(text: str) -> list[str]:
    return [" ".join(line.split()) for line in re.findall(r"struct \w+ \{.*?\};|[^;{}\s][^;{}]*[;{]|}", text)]


def with_arrays(seed: int, mutant: int) -> Program:
    """Mutant 0 is the correct program."""
    rng, family = random.Random(seed), list(FAMILIES.values())[seed % len(FAMILIES)]
    steps, may_fail = " ".join(rng.sample(family.steps, rng.randint(1, 2))), rng.random() < 0.5
    body = f"size_t i = 0, k = 0, n = 0, room = 0; {family.build} {steps} {family.end} return 0;"
    header = "int main(int argc, char **argv)" if "argv" in body else "int main(void)"
    text = _chosen(f"{family.top} {header} {{ {body} }}", rng)
    lines = _lines(re.sub(r"FAILS\((if .*?\})\)", r"\1" if may_fail else "", text, flags=re.S))
    if mutant:
        _mutate(lines, random.Random(f"{seed} {mutant}"))
    words = {"ANY": ANY, "BYTE": "__VERIFIER_nondet_uchar()"}
    text = re.sub(r"\b(ANY|BYTE)\b", lambda word: words[word[0]], "\n".join(lines))
    return Program((text + "\n",), "main", may_fail)
