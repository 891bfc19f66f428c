"""Random programs on lists, rings and trees, their mutants, and probes of integer and byte operations.

A program's own functions are named `f_...`, so that many can be renamed into one file. It has one statement
on each line, and a mutant keeps the lines in place. A function on its own is named `f_entry`.
"""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.c_generator.expressions import Expressions

PRELUDE = """typedef unsigned long size_t;
void *malloc(size_t); void *calloc(size_t, size_t); void free(void *); void exit(int); void reach_error(void);
void *realloc(void *, size_t);
void *memmove(void *, const void *, size_t); void *memset(void *, int, size_t); size_t strlen(const char *);
void *memcpy(void *, const void *, size_t); char *strcpy(char *, const char *); char *strdup(const char *);
struct _IO_FILE *tmpfile(void); int fclose(struct _IO_FILE *); void clearerr(struct _IO_FILE *);
int __VERIFIER_nondet_int(void); long __VERIFIER_nondet_long(void); unsigned char __VERIFIER_nondet_uchar(void);
struct list { struct list *next; int key; };
struct dll { struct dll *next, *prev; int key; };
struct tree { struct tree *left, *right; int key; };
struct nest { struct nest *next, *down; int key; };
struct list_box { int uses; struct list *head; }; struct dll_box { struct dll *head; int uses; };
struct tree_box { struct tree *head; int uses; }; struct nest_box { int uses; struct nest *head; };
"""
GLOBALS = "void *kept; int ticks;\n"
EXTERNS = "extern void *kept; extern int ticks;\n"
FORMS = ("one file", "failing allocation", "two files", "function", "function")
"""Seeds take these in turn. Allocation may also fail in half of the last three."""
MAGIC = 12345
ANY = "__VERIFIER_nondet_int()"


class Program(NamedTuple):
    texts: tuple[str, ...]
    """One for each file, without `PRELUDE` and `GLOBALS`."""
    entry: str = "main"
    may_fail: bool = False
    """Whether allocation may fail."""

    def sources(self) -> list[str]:
        first, *others = self.texts
        return [PRELUDE + GLOBALS + first, *(PRELUDE + EXTERNS + text for text in others)]


class Kind(NamedTuple):
    """Steps over `T *x, *y, *p, *q`. Between two steps `x` holds the structure."""

    struct: str
    builds: tuple[str, ...]
    changes: tuple[str, ...]
    ends: tuple[str, ...]
    sign: str = ""
    """A step without which a function on its own could be meant for another kind."""


_PUSH = "while (ANY) { p = NEW; p->next = x; p->key = 0; x = p; }"
_DROP = "while (x) { p = x; x = x->next; free(p); }"
_WALK = "p = x; while (p) { p->key = 1; p = p->next; }"
_ROUND = "p = x->next; while (p != x) { p->key = 1; p = p->next; }"
KINDS = (
    Kind(
        "list",
        (
            _PUSH,
            "while (ANY) { p = NEW; p->next = 0; if (x) { q->next = p; } else { x = p; } q = p; }",
            "x = f_make();",
        ),
        (
            _WALK,
            "y = 0; while (x) { p = x->next; x->next = y; y = x; x = p; } x = y;",
            "if (x) { p = x; while (p->next && ANY) { p = p->next; } q = NEW; q->next = p->next;"
            " p->next = q; }",
            "q = 0; p = x; while (p && ANY) { q = p; p = p->next; }"
            " if (p) { if (q) { q->next = p->next; } else { x = p->next; } free(p); }",
            "y = 0; while (ANY) { p = NEW; p->next = y; y = p; }"
            " if (x) { p = x; while (p->next) { p = p->next; } p->next = y; } else { x = y; }",
            "link = &x; while (*link) { p = *link; if (ANY) { *link = p->next; free(p); }"
            " else { link = &p->next; } }",
            "if (x) { p = x; q = x; while (q && q->next) { p = p->next; q = q->next->next; } }",
            _WALK + " p = x; while (p) { if (p->key != 1) { reach_error(); } p = p->next; }",
            "x = f_reverse(x, 0);",
            "y = f_copy(x); f_drop(y);",
            "kept = x; x = 0; while (ANY) { p = NEW; p->next = kept; kept = p; } x = kept; kept = 0;",
        ),
        (_DROP, _DROP, "f_drop(x);", "kept = x;"),
    ),
    Kind(
        "list",
        ("x = NEW; x->next = x; while (ANY) { p = NEW; p->next = x->next; x->next = p; }",),
        (
            "while (ANY) { x = x->next; }",
            _ROUND,
            "while (x->next != x && ANY) { p = x->next; x->next = p->next; free(p); }",
        ),
        (
            "p = x->next; while (p != x) { q = p->next; free(p); p = q; } free(x);",
            "p = x->next; x->next = 0; x = p; " + _DROP,
        ),
        _ROUND,
    ),
    Kind(
        "dll",
        ("while (ANY) { p = NEW; p->next = x; p->prev = 0; if (x) { x->prev = p; } x = p; }",),
        (
            "p = x; while (p && ANY) { p = p->next; } if (p) { if (p->prev) { p->prev->next = p->next; }"
            " else { x = p->next; } if (p->next) { p->next->prev = p->prev; } free(p); }",
            "if (x) { p = x; while (p->next && ANY) { p = p->next; } q = NEW; q->next = p->next; q->prev = p;"
            " if (p->next) { p->next->prev = q; } p->next = q; }",
            "if (x) { while (x->next) { x = x->next; } while (x->prev) { x = x->prev; } }",
        ),
        (
            _DROP,
            "if (x) { while (x->next) { x = x->next; } while (x) { p = x; x = x->prev; free(p); } }",
        ),
    ),
    Kind(
        "tree",
        (
            "x = f_grow();",
            "while (ANY) { p = NEW; p->left = 0; p->right = 0;"
            " if (ANY) { p->left = x; } else { p->right = x; } x = p; }",
        ),
        (
            "p = x; while (p) { p->key = 1; if (ANY) { p = p->left; } else { p = p->right; } }",
            "if (x && x->left) { p = x->left; x->left = p->right; p->right = x; x = p; }",
            "f_mirror(x);",
        ),
        (
            "f_fell(x);",
            "while (x) { p = x->left; if (p) { x->left = p->right; p->right = x; x = p; }"
            " else { p = x; x = x->right; free(p); } }",
        ),
    ),
    Kind(
        "nest",
        (
            "while (ANY) { p = NEW; p->next = x; p->down = 0; x = p;"
            " while (ANY) { q = NEW; q->down = p->down; p->down = q; } }",
        ),
        (_WALK, "if (x && x->down) { p = x->down; x->down = p->down; free(p); }"),
        (
            "while (x) { p = x->down; while (p) { q = p->down; free(p); p = q; }"
            " y = x; x = x->next; free(y); }",
        ),
    ),
)
FUNCTIONS = {
    "T *f_make(void)": "if (!ANY) { return 0; } p = NEW; p->next = f_make(); return p;",
    "void f_drop(T *x)": "if (x) { f_drop(x->next); free(x); }",
    "T *f_reverse(T *x, T *y)": "if (!x) { return y; } p = x->next; x->next = y; return f_reverse(p, x);",
    "T *f_copy(T *x)": "if (!x) { return 0; } p = NEW; p->next = f_copy(x->next); return p;",
    "T *f_grow(void)": "if (!ANY) { return 0; } p = NEW; p->left = f_grow(); p->right = f_grow(); return p;",
    "void f_mirror(T *x)": "if (x) { p = x->left; x->left = x->right; x->right = p; f_mirror(x->left);"
    " f_mirror(x->right); }",
    "void f_fell(T *x)": "if (x) { f_fell(x->left); f_fell(x->right); free(x); }",
}
_SCRATCH = (
    "p = malloc(SIZE); if (p) { q = calloc(1, SIZE); if (!q) { free(p); }"
    " else { p->key = q->key; free(q); free(p); } }",
    "p = malloc(SIZE); if (p) { q = realloc(p, 2 * SIZE); if (q) { p = q; } p->key = 0; free(p); }",
    "p = malloc(SIZE); q = malloc(SIZE); if (p && q) { p->key = 0; q->key = 0; } free(q); free(p);",
)
"""Steps that look after their own failed allocations."""
_ENTRIES = {
    "T *f_entry(T *x)": "CHANGE return x;",
    "void f_entry(T *x)": "CHANGE END",
    "void f_entry(T **h)": "x = *h; CHANGE *h = x;",
    "void f_entry(T **h, T *z)": "x = *h; CHANGE *h = x; x = z; END",
    "void f_entry(BOX *h)": "x = h->head; CHANGE h->head = x; h->uses++;",
    "void f_entry(BOX *h, int *out)": "x = h->head; *out = h->uses; CHANGE END h->head = 0;",
    "T *f_entry(T *x, int *out)": "if (!x) { return 0; } *out = x->key; CHANGE return x;",
    "void f_entry(T *x, void (*release)(void *))": "END",
}
_LINKS = {"list": ["next"], "dll": ["next", "prev"], "tree": ["left", "right"], "nest": ["next", "down"]}
_VARIABLE = r"\b[xypq]\b"
_NEXT_FILE = "NEXT_FILE"


def _function(header: str, body: str) -> list[str]:
    names = [f"*{name} = 0" for name in "xypq" if f"*{name}" not in header] + ["**link"] * ("link" in body)
    return [f"{header} {{ T {', '.join(names)};", *re.findall(r"[^;{}\s][^;{}]*[;{]|}", body), "}"]


class _Writer:
    """Writes the lines of one correct program."""

    def __init__(self, seed: int) -> None:
        self.rng = rng = random.Random(seed)
        self.form, self.kind = FORMS[seed % len(FORMS)], rng.choice((KINDS[0], KINDS[0], *KINDS))
        self.may_fail = self.form == "failing allocation" or (self.form != "one file" and rng.random() < 0.5)
        self.labels = 0

    def checked(self, step: str, ways_out: Sequence[str] = ()) -> str:
        """With an error path after each allocation that may fail."""
        if not self.may_fail or "NEW" not in step:
            return step
        self.labels += 1
        label = f"after{self.labels}"

        def handled(found: re.Match[str]) -> str:
            if found[2] == "x":  # There is no ring without its first cell.
                return f"{found[0]} if (!x) {{ return 0; }}"
            ways = ["break;" if found[1] else f"goto {label};", *ways_out]
            return f"{found[0]} if (!{found[2]}) {{ {self.rng.choice(ways)} }}"

        return re.sub(r"(while \(ANY\) { )?(\w) = NEW;", handled, step) + f" {label}: ;"

    def changes(self, least: int, most: int, ways_out: Sequence[str] = ()) -> str:
        options = (*self.kind.changes, *_SCRATCH * self.may_fail)
        steps = self.rng.sample(options, self.rng.randint(least, most))
        return " ".join(self.checked(step, ways_out) for step in steps)

    def helpers(self, body: str, storage: str = "") -> list[str]:
        check = "p = NEW; if (!p) { return 0; }" if self.may_fail else "p = NEW;"
        used = (item for item in FUNCTIONS.items() if re.findall(r"f_\w+", item[0])[0] in body)
        return [
            line
            for header, text in used
            for line in _function(storage + header, text.replace("p = NEW;", check))
        ]

    def one_file(self) -> list[str]:
        rng, kind = self.rng, self.kind
        build = self.checked(rng.choice(kind.builds), ["exit(1);", f"{rng.choice(kind.ends)} return 1;"])
        body = f"{build} {self.changes(0, 2, ['exit(1);'])} {rng.choice(kind.ends)}"
        return [*self.helpers(body), *_function("int main(void)", body)]

    def two_files(self) -> list[str]:
        """Each file has a `static` function and variable of one name. Taking one for the other is a fault."""
        rng, kind, own = self.rng, self.kind, "static T *f_own(T *x)"
        here, there = (self.changes(count, count) + " return x;" for count in rng.sample((0, 1), 2))
        build, end = self.checked(rng.choice(kind.builds)) + " return x;", rng.choice(kind.ends)
        main = "x = f_build(); if (!x) { return 0; } f_held = f_own(x); x = 0; f_clear();"
        return [
            "static T *f_held; T *f_build(void); void f_clear(void); void f_end(T *);",
            *self.helpers(here, "static "),
            *_function(own, here),
            *_function("int main(void)", main + " x = f_held; f_held = 0; f_end(x);"),
            _NEXT_FILE,
            "static T *f_held; void f_clear(void) { f_held = 0; }",
            *self.helpers(there + build + end, "static "),
            *_function(own, there),
            *_function("T *f_build(void)", build),
            *_function("void f_end(T *x)", f"x = f_own(x); {end}"),
        ]

    def function(self) -> list[str]:
        header, body = self.rng.choice(list(_ENTRIES.items()))
        change = self.changes(1, 1 if "END" in body else 2, ["exit(1);"])
        body = body.replace("CHANGE", f"{self.kind.sign} {change}").replace(
            "END", self.rng.choice(self.kind.ends)
        )
        body = body.replace("free(", "release(") if "release" in header else body
        return [*self.helpers(body), *_function(header, body)]


def structure(seed: int, mutant: int) -> Program:
    """Mutant 0 is the correct program."""
    writer, rng = _Writer(seed), random.Random(f"{seed} {mutant}")
    lines = {"two files": writer.two_files, "function": writer.function}.get(writer.form, writer.one_file)()
    struct = f"struct {writer.kind.struct}"
    if mutant and writer.form == "two files" and rng.random() < 0.05:
        lines = _with_one_variable(lines)
    elif mutant:
        _mutate(lines, _place(lines, writer.may_fail, rng), _LINKS[writer.kind.struct], rng)
    words = {"T": struct, "BOX": f"{struct}_box", "SIZE": f"sizeof({struct})", "ANY": ANY}
    text = "\n".join(lines).replace("NEW", "malloc(SIZE)") + "\n"
    text = re.sub(r"\b(T|BOX|SIZE|ANY)\b", lambda word: words[word[0]], text)
    entry = "f_entry" if writer.form == "function" else "main"
    return Program(tuple(text.split(_NEXT_FILE)), entry, writer.may_fail)


def _with_one_variable(lines: list[str]) -> list[str]:
    storage = iter(("", "extern "))
    return [re.sub(r"static (?=T \*f_held)", lambda _: next(storage), line) for line in lines]


def _place(lines: list[str], may_fail: bool, rng: random.Random) -> int:
    """The line to change: more often than not on an error path, if there is one."""
    pattern = rf"{_VARIABLE}|h->|break|goto"
    places = [i for i, line in enumerate(lines) if re.search(pattern, line) and not re.search(r"\bT\b", line)]
    near = [i for i in places if re.search("NEW|alloc", "".join(lines[max(i - 4, 0) : i]))]
    return rng.choice(near if may_fail and near and rng.random() < 0.6 else places)


def _mutate(lines: list[str], index: int, links: list[str], rng: random.Random) -> None:
    """Changes one statement or condition, often only in runs that are rare."""
    old, link = lines[index], rng.choice(links)
    edits = [
        (_VARIABLE, rng.choice("xypq")),
        (r"(?<!&)\b([xypq])\b", rf"\1->{link}"),
        (rf"(?<=->){link}", rng.choice(links)),
        (rf"(?<=[xypq])->{link}", ""),
        (r"(?<= = ).*;", "0;"),
        (r"&&|!=", lambda found: {"&&": "||", "!=": "=="}[found[0]]),
        (r"(?<=\()[^&]*&& ", ""),
    ]
    options = [
        old[: found.start()] + (found.expand(by) if isinstance(by, str) else by(found)) + old[found.end() :]
        for pattern, by in edits
        for found in re.finditer(pattern, old)
    ]
    if old.endswith("{"):
        lines[index] = rng.choice([new for new in options if new != old])
        return
    freed = rng.choice(["h", "x"] if re.search(r"\bh\b", old) else "xypq")
    options += [";" if "return" not in old else old, f"{old} {old}", f"free({freed}); {old}"]
    new = rng.choice([new for new in options if new != old])
    root = rng.choice("xp")
    deep = " && ".join(root + f"->{link}" * depth for depth in range(rng.randint(3, 9)))
    trigger = rng.choice([None, None, f"ANY == {MAGIC}", f"++ticks == {rng.choice([3, 17, 40])}", deep])
    lines[index] = f"if ({trigger}) {{ {new} }} else {{ {old} }}" if trigger else new


class Probe(Expressions):
    """Straight code on two inputs and a few blocks, which ends by computing `r`."""

    INPUTS = (0, 1, 2, 3, 7, 8, -1, -2, 127, 128, 255, 256, 2**31 - 1, -(2**31), 2**32, 2**63 - 1, -(2**63))
    WIDTHS = {"char": 1, "unsigned char": 1, "short": 2, "int": 4, "unsigned": 4, "long": 8, "size_t": 8}

    def value(self, depth: int) -> str:
        """An expression without floats, of which the checker knows nothing."""
        text = self.expression(depth)
        return self.value(depth) if re.search("float|double", text) else text

    def at(self, size: int) -> str:
        """A pointer to `size` of the 16 bytes of a block."""
        rng = self.rng
        offset = rng.choice([*range(0, 17 - size, max(size, 1)), rng.randint(0, 16 - size)])
        return f"({rng.choice('abc')} + {offset if rng.random() < 0.85 else f'(u & {16 - size})'})"

    def item(self) -> str:
        kind, size = self.rng.choice(list(self.WIDTHS.items()))
        return f"*({kind} *){self.at(size)}"

    def step(self) -> str:
        rng, size, value = self.rng, self.rng.randint(0, 16), self.value(self.rng.randint(0, 2))
        length = rng.choice([size, size, f"u & {size}"])
        return rng.choice(
            [
                *[f"{self.item()} = {rng.choice([value, '0', 'v'])};"] * 3,
                f"r ^= {self.item()};",
                f"r = {value};",
                f"memset({self.at(size)}, {rng.choice(['0', '0', '1', 'u'])}, {length});",
                f"memmove({self.at(size)}, {self.at(size)}, {length});",
                f"if ({self.value(1)}) {self.item()} = {value};",
                f"a[15] = 0; r += strlen({rng.choice(['a', 'a + 2'])});",
                f"r += {self.at(1)} == {self.at(1)}; r += b + (u & 7) < b + (v & 3);",
            ]
        )

    def text(self) -> tuple[str, tuple[int, int]]:
        """A program with `CHECK` as its last statement, and inputs for it."""
        rng, self.places = self.rng, ["u", "v", "r"]
        inputs = rng.choice(self.INPUTS), rng.choice(self.INPUTS)
        lines = ["int main(void) { long i = __VERIFIER_nondet_long(), j = __VERIFIER_nondet_long(), r = 0;"]
        lines += [f"{self.integer_type()} u = i; {self.integer_type()} v = j;"]
        lines += ['char *a = calloc(16, 1), *b = calloc(2, 8), c[16] = "abc";']
        if rng.random() < 0.5:
            lines += [*(self.step() for _ in range(rng.randint(1, 6))), f"r += {self.item()};"]
        else:
            lines += [f"r = {self.value(2)};", f"r {rng.choice('+-')}= {rng.choice('uv')};"]
        lines += ["free(a); free(b);", "CHECK", "}", ""]
        return "\n".join(lines), inputs
