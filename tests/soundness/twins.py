"""Pairs of programs that differ in one place: the checker must prove one and not the other.

A file in `twins/` holds many. Each starts at `## name: verdict`, the verdict of the faulty twin, and marks
the difference as `[[faulty ~~ safe]]`. A program with no `main` is the body of one. The compiler's flags may
follow the verdict, and may hold the difference. `NEWER` among them, or `CLANG`, names the compiler.
"""

import re
from pathlib import Path
from typing import NamedTuple

import compilers

from invgen.c import frontend
from invgen.errors import InputError
from invgen.inference.annotated import check_entry
from invgen.settings import Settings

HEADER = """typedef unsigned long size_t;
void *malloc(size_t); void *calloc(size_t, size_t); void *realloc(void *, size_t); void free(void *);
void *memcpy(void *, const void *, size_t); void *memset(void *, int, size_t); size_t strlen(const char *);
char *strcpy(char *, const char *); char *strdup(const char *); void exit(int); void reach_error(void);
int __VERIFIER_nondet_int(void); long __VERIFIER_nondet_long(void);
struct node { struct node *next; int key; };
"""
SHORT = {"ANY": "__VERIFIER_nondet_int()", "WIDE": "__VERIFIER_nondet_long()", "FAIL": "reach_error()"}
SHORT["SMALL"] = "(__VERIFIER_nondet_int() & 7)"
SHORT |= {"NEW": "calloc(1, sizeof(struct node))", "Node": "struct node"}
SHORT["FORKS"] = "if (__VERIFIER_nondet_int()) {} else {} " * 40  # so many that paths are merged and blurred
SHORT["PUSHES"] = "if (__VERIFIER_nondet_int()) { n = calloc(1, sizeof *n); n->next = l; l = n; } " * 30
SHORT["COUNTS"] = "if (__VERIFIER_nondet_int()) i++; " * 40
ENTRY = re.compile(r"^## (\S+): (\w+)(.*?)(?=^## |\Z)", re.S | re.M)
DIFFERENCE = re.compile(r"\[\[(.*?)~~(.*?)\]\](?!\])", re.S)


class Program(NamedTuple):
    flags: str
    text: str


class Twins(NamedTuple):
    verdict: str
    faulty: Program
    safe: Program


def read(paths):
    found = {}
    for path in paths:
        for name, verdict, text in ENTRY.findall(path.read_text()):
            sides = (Program(*DIFFERENCE.sub(side, text).split("\n", 1)) for side in (r"\1", r"\2"))
            assert name not in found
            found[name] = Twins(verdict, *sides)
    return found


TWINS = read(sorted(Path(__file__).with_name("twins").iterdir()))


def source(text):
    if "main(" not in text:
        includes, body = re.match(r"((?:#include.*\n)*)((?s:.*))", text).groups()
        text = f"{includes}int main(void) {{\n{body}\nreturn 0;\n}}\n"
    return HEADER + re.sub(rf"\b({'|'.join(SHORT)})\b", lambda word: SHORT[word[0]], text)


def verdict(folder, program):
    """What `invgen check` says. It runs the program only after the checker has failed."""
    path, text = folder / "program.c", source(program.text)
    path.write_text(text.replace("unsigned long size_t", "__SIZE_TYPE__ size_t"))
    cc, flags = compilers.named(program.flags)
    settings = Settings(flags, cc=cc, malloc_never_fails=True, timeout=20)
    try:
        return check_entry(frontend.load(str(path), settings), str(path), "main", settings).verdict
    except InputError:
        return "error"
