"""The files of `--with` are run, and a precondition must admit the calls that they make."""

from library.samples import QUEUE

import invgen
from invgen.client.study import study
from invgen.project.planning import plan
from invgen.project.shelf import Shelf
from invgen.settings import Settings

RUNNER = """#include "queue.h"
int run_all(void *table);
static void *filled(void) { struct queue *q = queue_new(); queue_put(q, "a"); return q; }
static int with_fixture(void *q) { return queue_back(q) != 0; }
static int alone(void *unused) { queue_free(queue_new()); return 0; }
static struct queue *shared;
static int out_of_order(void *unused) { return queue_nth(shared, 0) != 0; }
static struct { int (*test)(void *); void *(*setup)(void); } table[] = {
    {with_fixture, filled}, {alone, 0}, {out_of_order, 0}};
int main(void) { return run_all(table); }
"""
OUT = """#include <stdlib.h>
struct box { int *item; };
struct box *box_new(void) { return calloc(1, sizeof(struct box)); }
void box_take(struct box *b, int **out) { *out = b->item; b->item = NULL; }
"""


def beside(path, text):
    path.with_name("tests.c").write_text(text)
    return [str(path.with_name("tests.c"))]


def test_tests_are_run_although_their_runner_has_no_body(library):
    path = library(QUEUE)
    settings, shelf = Settings(units=tuple(beside(path, RUNNER)), timeout=1), Shelf(10)
    (job,) = plan("infer", [str(path)], settings, shelf).jobs
    entries = study(shelf.unit(str(path), job.settings)[0], job.settings, ()).uses.entries.of
    lines = {name: sorted({call.caller.line for call in calls}) for name, calls in entries.items() if calls}
    assert lines == {"queue_new": [3, 5], "queue_put": [3], "queue_back": [4], "queue_free": [5]}


def test_a_precondition_that_leaves_out_a_real_call_proves_nothing(library):
    path = library("void swap(int *a, int *b) { int t = *a; *a = *b; *b = t; }")
    caller = "void swap(int *, int *);\nint main(void) { int a[2] = {0}; swap(&a[0], &a[%d]); }"
    (apart,) = invgen.infer(path, units=beside(path, caller % 1))
    (same,) = invgen.infer(path, units=beside(path, caller % 0))
    assert (apart.verdict, same.verdict) == ("safe", "unknown") and same.reason.endswith("tests.c:2")


def test_a_null_that_a_test_passes_is_no_misuse(library):
    path, caller = library(OUT), "void *box_new(void); void box_take(void *, int **);\n"
    units = beside(path, caller + "int main(void) { box_take(box_new(), 0); }")
    (alone,) = invgen.infer(path, functions=["box_take"], timeout=5)
    (tested,) = invgen.infer(path, functions=["box_take"], units=units, timeout=5)
    assert (alone.verdict, tested.verdict) == ("safe", "unsafe") and "NULL);" in tested.bug.calls[-1]
