from invgen.c import frontend
from invgen.errors import Deadline
from invgen.results import Replay
from invgen.run.explore import explore
from invgen.run.interpreter import Interpreter
from invgen.settings import Settings

HEADER = """#include <assert.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int __VERIFIER_nondet_int(void);
#define ANY __VERIFIER_nondet_int()
struct node { struct node *next; int key; };
#line 1
"""
NEVER_FAILS = Settings(malloc_never_fails=True)


def load(folder, text, settings=NEVER_FAILS):
    path = folder / "program.c"
    path.write_text(HEADER + text)
    return frontend.load(str(path), settings)


def lowered(folder, text, entry="main"):
    return load(folder, text).program(entry)


def in_main(body, before=""):
    return f"{before} int main(void) {{ {body} return 0; }}"


def instructions(function, kind):
    return [instruction for instruction in function.code if isinstance(instruction, kind)]


def outcome(folder, text, *inputs):
    return Interpreter(lowered(folder, text), NEVER_FAILS).replay(Replay(inputs)).outcome


def explored(folder, text, settings=NEVER_FAILS, entry="main", **options):
    return explore(load(folder, text, settings).program(entry), settings, Deadline.after(120), **options)
