"""Pairs of programs that differ in one place: the checker must prove one and not the other.

A file in `twins/` holds many. Each starts at `## name: verdict`, the verdict of the faulty twin, and marks
the difference as `[[faulty ~~ safe]]`. A program with no `main` is the body of one.
"""

import re
from pathlib import Path
from typing import NamedTuple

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
SHORT |= {"NEW": "calloc(1, sizeof(struct node))", "Node": "struct node"}
SHORT["FORKS"] = "if (__VERIFIER_nondet_int()) {} else {} " * 40  # so many that paths are merged and blurred
SHORT["PUSHES"] = "if (__VERIFIER_nondet_int()) { n = calloc(1, sizeof *n); n->next = l; l = n; } " * 30
SHORT["COUNTS"] = "if (__VERIFIER_nondet_int()) i++; " * 40
DIFFERENCE = re.compile(r"\[\[(.*?)~~(.*?)\]\](?!\])", re.S)


class Twins(NamedTuple):
    verdict: str
    faulty: str
    safe: str


def read():
    found = {}
    for path in sorted(Path(__file__).with_name("twins").iterdir()):
        for name, verdict, text in re.findall(r"## (\S+): (\w+)\n([^#]*)", path.read_text()):
            found[name] = Twins(verdict, DIFFERENCE.sub(r"\1", text), DIFFERENCE.sub(r"\2", text))
    return found


TWINS = read()


def source(text):
    text = text if "main(" in text else f"int main(void) {{\n{text}\nreturn 0;\n}}\n"
    return HEADER + re.sub(rf"\b({'|'.join(SHORT)})\b", lambda word: SHORT[word[0]], text)


def verdict(folder, text):
    """What `invgen check` says. It runs the program only after the checker has failed."""
    path = folder / "program.i"
    path.write_text(source(text))
    settings = Settings(malloc_never_fails=True, timeout=20)
    try:
        return check_entry(frontend.load(str(path), settings), str(path), "main", settings).verdict
    except InputError:
        return "error"
