"""What the tests of `--emit` share."""

import json
from pathlib import Path

from click.testing import CliRunner

from invgen.cli import main

PROGRAMS = Path(__file__).parents[1] / "programs"
HEAD = """#include <stdlib.h>
struct node { struct node *next; int key; };
int __VERIFIER_nondet_int(void);
static struct node *push(struct node *rest) {
    struct node *cell = malloc(sizeof *cell);
    if (!cell) abort();
    cell->next = rest;
    return cell;
}
"""
DISPOSE = """void dispose(struct node *p) {
    while (p) { struct node *next = p->next; free(p); p = next; }
}
"""


def invgen(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def results(*arguments):
    return json.loads(invgen(*arguments, "--format", "json").stdout)["results"]


def written(folder, text, name="a.c"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name
