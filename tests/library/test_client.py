"""The generated client: it finds faults that span calls, and never reports a misuse."""

from pathlib import Path

import pytest
from click.testing import CliRunner
from library.samples import (
    APART,
    BOX,
    BYTES,
    CHAIN,
    LOADER,
    PHASES,
    PLACED,
    QUEUE,
    READER,
    RESULTS,
    REWOUND,
    ROOMY,
    STEPPED,
    STOLEN,
    STORED,
    TABLE,
    TEXT,
    TOKENS,
    VECTOR,
    WARY,
)

import invgen
from benchmarks.findings import confirmation
from invgen.c.frontend import load
from invgen.cli import main
from invgen.client.study import study
from invgen.settings import Settings

SAMPLE = (Path(__file__).parents[2] / "programs" / "library" / "queue.c").read_text()
OPEN = SAMPLE[: SAMPLE.index("void queue_release_twice")]
FAULTS = {
    "a constructor leaves a member unset": (QUEUE, "q->head = NULL;", "", "queue_new"),
    "a pointer is left dangling": (QUEUE, "if (!q->head) q->tail = NULL;", "", "queue_pop"),
    "a destructor forgets the cells": (
        QUEUE,
        "while (q->head) queue_pop(q);",
        "if (q->size == 1) queue_pop(q);",
        "queue_free",
    ),
    "an allocation is not checked": (QUEUE, "if (!c) return -1;", "", "queue_put"),
    "an iterator is not started": (QUEUE, "c->at = q->head;", "", "cursor_start"),
    "an iterator does not tell its end": (QUEUE, "if (!c->at) return 0;", "", "cursor_next"),
    "an array grows too late": (VECTOR, "v->size >= v->room", "v->size > v->room || !v->room", "vec_push"),
    "a failure leaves the capacity wrong": (
        VECTOR,
        "if (!more) return -1;",
        "if (!more) return v->room += v->room, -1;",
        "vec_push",
    ),
    "a header is read behind a string": (
        TEXT,
        "text[text_size(text)]",
        "text[text_size(text) + 1]",
        "text_end",
    ),
    "a block is replaced and lost": (TABLE, "free(t->slots);\n", "", "table_grow"),
    "bytes come with their length": (BYTES, "size + 1);", "size);", "bytes_add"),
    "a small step only brings a fault forward": (STEPPED, "s->used >= s->room", "s->used > s->room", "push"),
    "a cell is read from its header": (OPEN, "else q->tail = c->prev;", "", "queue_remove"),
    "a handle has no type": (BOX, "free(b->content); free(b);", "free(b);", "box_free"),
    "a string with a header is passed by address": (TOKENS, "*block + 2", "*block + 1", "text_grow"),
    "a stream holds a document": (READER, "p->next = first;", "p->next = NULL;", "pairs_read"),
    "a path names a document": (LOADER, "    free(heading);\n", "", "pairs_load"),
    "an array grows late in life": (ROOMY, "v->data = more;", "", "vec_push"),
    "one function alone needs a place for its result": (RESULTS, "if (out) *out", "*out", "drop0"),
    "a format is given no arguments": (
        TEXT + "char *text_of(const char *format, ...) { return text_new(format); }",
        "return text_new(format);",
        "text_new(format); return NULL;",
        "text_of",
    ),
}


def judged(path, **options):
    settings = Settings(timeout=10, **options)
    return study(load(str(path), settings), settings, ()).judgement


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("text", [QUEUE, VECTOR, TEXT, BOX], ids=["queue", "vector", "text", "box"])
def test_a_correct_library_has_no_finding(library, text, seed):
    assert judged(library(text), seed=seed).findings == {}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "text",
    [TABLE, PHASES, CHAIN, BYTES, PLACED, TOKENS, STORED, REWOUND, STOLEN, APART],
    ids=[
        "a finaliser, and a mere index as iterator",
        "two steps to free",
        "cells left dangling",
        "lengths",
        "an index from a callback",
        "a tokeniser that is not ended",
        "bytes that are read as a string",
        "an iteration that was not started",
        "a value that is handed over twice",
        "a length in the caller's variable",
    ],
)
def test_a_use_that_the_library_rules_out_is_no_finding(library, text, seed):
    assert judged(library(text), seed=seed).findings == {}


def test_a_size_that_another_function_sets_is_no_finding(library):
    text = """#include <stdlib.h>
    static size_t chunk; struct options { size_t chunk; };
    void configure(const struct options *given) { chunk = given->chunk + 1; }
    char *fresh(void) { char *block = malloc(chunk); if (block) *block = 0; return block; }"""
    assert judged(library(text)).findings == {}


@pytest.mark.parametrize(
    "text",
    [
        'void poke(struct box *b) { if (mkdir("", 0) == 0) b->p[5] = 1; }',
        "void count(struct box *b) { b->p[isdigit('1')]++; }",
        """static int *table, n; void start(void) { if (!(table = calloc(n = 8, 4))) abort(); }
        void hit(unsigned k) { table[k % n]++; } void stop(void) { free(table); }""",
        """static void (*full)(void) = abort; void on_full(void (*f)(void)) { full = f; }
        int *number(void) { int *p = malloc(4); if (!p) full(); *p = 0; return p; }""",
        """unsigned char *pack_new(void) { unsigned char *z = malloc(2); if (z) *z = 2; return z; }
        unsigned char *pack_add(unsigned char *z) {
            int n = *z; if (!(z = realloc(z, n + 1))) abort(); z[n - 1] = 0; ++*z; return z; }""",
        """struct cell { struct cell *next; }; struct set { struct cell *first; };
        struct set *set_new(void) { return calloc(1, sizeof(struct set)); }
        struct cell *set_add(struct set *s) {
            struct cell *c = malloc(8); if (!c) abort(); c->next = s->first; return s->first = c; }
        struct cell *set_unlink(struct set *s) { struct cell *c = s->first; if (c) s->first = c->next; return c; }
        void set_free_unlinked(struct set *s, struct cell *c) { free(c); }""",
        """struct base { int kind; }; struct wide { struct base base; char *text; };
        struct base *narrow_new(void) { return calloc(1, sizeof(struct base)); }
        int wide_has_text(struct base *b) { return ((struct wide *)b)->text != 0; }""",
        """struct row { int n, *items; };
        struct row *row_new(int n) { if (n < 1 || n > 99) return 0; struct row *r = malloc(sizeof *r);
            if (!r || !(r->items = calloc(r->n = n, 4))) abort(); return r; }
        void row_or(struct row *a, struct row *b) { for (int i = 0; i < a->n; i++) a->items[i] |= b->items[i]; }""",
        """struct pair { int *p; void (*drop)(void *); }; struct pair *pair_new(void) { return calloc(1, 16); }
        void pair_on_drop(struct pair *x, void (*drop)(void *)) { x->drop = drop; }
        int pair_get(struct pair *x) { return x->p ? *x->p : 0; }""",
        """union either { struct box *box; int *number; };
        int either_number(union either e) { return *e.number; }""",
        "struct span { int *from, *to; }; int span_first(struct span s) { return *s.from; }",
        """struct cell { struct cell *next; };
        void append(struct cell **head, struct cell **tail) {
            struct cell *c = calloc(1, 8); if (!c) abort();
            if (*head) (*tail)->next = c; else *head = c; *tail = c; }""",
        """struct one { void *item; }; struct one *one_new(void) { return calloc(1, 8); }
        void one_put(struct one *o, void *item) { if (!o->item) o->item = item; }
        void one_clear(struct one *o) { if (o->item) o->item = 0; }
        struct one *one_made(void) { struct one *o = one_new(); if (o) one_put(o, malloc(4)); return o; }""",
    ],
    ids=[
        "a service",
        "a result of the build",
        "a second start",
        "a handler that returns",
        "own bytes",
        "a linked cell",
        "another kind",
        "sizes that differ",
        "a setter",
        "a blank union by value",
        "a blank struct by value",
        "a head and a tail",
        "items that are the caller's",
    ],
)
def test_a_failure_that_the_real_library_need_not_have_is_no_finding(library, text):
    box = """#include <ctype.h>\n#include <stdlib.h>\n#include <sys/stat.h>
    struct box { int *p; }; void box_free(struct box *b) { free(b->p); free(b); }
    struct box *box_new(void) {
        struct box *b = malloc(8); if (b && (b->p = calloc(2, 4))) return b; free(b); return 0; }
    """
    path = library(box + text)
    assert judged(path).excused and "unsafe" not in {result.verdict for result in invgen.infer(path, jobs=1)}


def test_a_call_that_a_guard_rules_out_is_tried_and_excused(library):
    failing = {calls[-1].partition("(")[0].split()[-1] for calls, _, _ in judged(library(QUEUE)).excused}
    assert {"queue_back", "queue_nth"} <= failing


@pytest.mark.parametrize("fault", FAULTS)
def test_one_faulty_line_is_one_finding_that_its_driver_repeats(library, fault):
    *edit, culprit = FAULTS[fault]
    path = library(*edit)
    assert list(judged(path).findings) == [culprit]
    options = ["--function", culprit, "--timeout", "10", "--emit", "driver", "-o", str(path.with_name("d.c"))]
    assert CliRunner().invoke(main, ["infer", str(path), *options]).exit_code == 1
    assert confirmation(path.with_name("d.c").read_bytes()).startswith("confirmed")


def test_a_bug_is_the_shortest_sequence_of_calls(library):
    (result,) = invgen.infer(library(*FAULTS["a pointer is left dangling"][:3]), functions=["queue_pop"])
    called = [line.partition("(")[0].split()[-1] for line in result.bug.calls if "(" in line]
    assert called == ["queue_new", "queue_put", "queue_pop", "queue_put"]
    assert any("`queue_pop` leaves a pointer" in text for _, text in result.bug.notes)


def test_the_verdicts_do_not_depend_on_how_the_work_is_cut(library):
    path, options = library(*FAULTS["an allocation is not checked"][:3]), {"timeout": 10}
    whole = {r.entry: r for r in invgen.infer(path, jobs=2, functions=["queue_new", "queue_put"], **options)}
    (alone,) = invgen.infer(path, functions=["queue_put"], **options)
    assert (whole["queue_new"].verdict, whole["queue_put"].bug) == ("safe", alone.bug)


def test_a_written_precondition_keeps_the_client_away(library):
    text = "struct n { struct n *next; };\n/*@ requires x != NULL * ls(x, NULL); */\n"
    text += "struct n *second(struct n *x) { if (!x) return x->next; return x->next; }"
    assert [result.verdict for result in invgen.infer(library(text))] == ["safe"]


def test_a_caller_of_a_faulty_function_is_not_blamed(library):
    text = """#include <stdlib.h>
    static int *fresh(void) { int *p = malloc(sizeof *p); *p = 0; return p; }
    int *one(void) { return fresh(); }
    int *other(void) { return fresh(); }"""
    results = invgen.infer(library(text))
    assert sorted(r.cause.code if r.cause else r.verdict for r in results) == [
        *["reported-elsewhere"] * 2,
        "unsafe",
    ]


@pytest.mark.parametrize(
    ("text", "line", "function", "words"),
    [
        (WARY, "if (!q) return 0;", "over0", "fails if `q` is NULL, unlike the 5 other"),
        (WARY, "q->size = 0;", "queue_new", "leaves `size` unset, on which `over"),
    ],
    ids=["a test for NULL", "a number"],
)
def test_a_function_that_is_unlike_its_api_is_not_safe(library, text, line, function, words):
    assert invgen.infer(library(text), functions=[function])[0].verdict == "safe"
    (result,) = invgen.infer(library(text, line, ""), functions=[function])
    assert result.cause.code == "unlike-its-api" and words in result.reason


def test_a_function_that_breaks_a_guard_of_its_own_library_is_to_blame(library, tmp_path):
    api = "struct pile *pile_new(void);"
    api += "void pile_put(struct pile *), pile_drop(struct pile *), pile_trim(struct pile *);"
    (tmp_path / "pile.h").write_text(api)
    text = """#include <stdlib.h>\n#include "pile.h"
    struct cell { struct cell *next; }; struct pile { struct cell *top; };
    struct pile *pile_new(void) { return calloc(1, sizeof(struct pile)); }
    void pile_put(struct pile *p) { struct cell *c = malloc(8); if (!c) abort(); c->next = p->top; p->top = c; }
    void pile_drop(struct pile *p) { struct cell *c = p->top; p->top = c->next; free(c); }
    void pile_trim(struct pile *p) { if (p->top) pile_drop(p), pile_drop(p); }"""
    assert list(judged(library(text)).findings) == ["pile_trim"]


def test_a_guessed_pointer_back_to_the_header_is_not_lost(library):
    text = """#include <stdlib.h>
    struct cell { void *data; struct cell *next; }; struct list { struct cell *head, *tail; };
    void list_free(struct list *l) { free(l); }
    void cut_after(struct cell *c) {
        struct cell *rest = c->next->next;
        c->data = c->next->data;
        if (!rest) ((struct list *)c->data)->tail = c;
        free(c->next);
        c->next = rest; }"""
    assert invgen.infer(library(text), functions=["cut_after"])[0].verdict != "unsafe"


def test_two_pointers_that_meet_may_have_to_be_the_ends(library):
    text = """#include <stdlib.h>
    struct cell { struct cell *next, *prev; };
    void free_both_ways(struct cell *a, struct cell *b) {
        while (a != b) {
            struct cell *gone = a; a = a->next; free(gone);
            if (a == b) break;
            gone = b; b = b->prev; free(gone); }
        free(a); }"""
    assert invgen.infer(library(text))[0].verdict != "unsafe"


MISGUESSED = {
    "an index past the end": """struct cell { struct cell *next; int value; };
    int second_after(struct cell *c, int index) {
        if (!c) return 0;
        for (int i = 0; i < index && c->next; i++) c = c->next;
        return index > 1 ? c->next->value : c->value; }""",
    "a list that runs the other way": """struct cell { struct cell *next, *prev; };
    struct list { struct cell *head, *tail; };
    void append(struct list *l, struct cell *c) {
        c->next = NULL; c->prev = l->tail;
        if (l->tail) l->tail->next = c; else l->head = c;
        l->tail = c; }
    void prepend(struct list *l, struct cell *c) {
        c->prev = NULL; c->next = l->head;
        if (l->head) l->head->prev = c; else l->tail = c;
        l->head = c; }
    int is_odd(struct list *l) { int n = 0; for (struct cell *c = l->head; c; c = c->next) n ^= 1; return n; }
    void clear(struct list *l) {
        for (struct cell *c = l->tail, *rest; c; c = rest) rest = c->next, free(c);
        l->head = l->tail = NULL; }""",
    "a link inside its own item": """struct link { struct link *next; void *item; };
    struct list { struct link *head; }; struct path { struct link link; char *text; };
    void clear(struct list *l) {
        for (struct link *k = l->head, *rest; k; k = rest) {
            struct path *p = k->item;
            rest = k->next; free(p->text); free(p); }
        l->head = NULL; }""",
    "a count of references": """struct part { unsigned users; struct part *next; }; struct user { struct part *part; };
    static void release(struct part *p) { if (p->users && !--p->users) free(p); }
    void end(struct user *u) { if (u->part) release(u->part); free(u); }""",
    "a list of arguments": """#include <stdarg.h>
    int count(va_list rest) { int n = 0; while (va_arg(rest, char *)) n++; return n; }""",
    "a cell that has to be zeroed": """struct link { struct link *next; void *item; };
    struct list { struct link *head, *tail; }; struct job { struct link link; int key, rank, age; };
    void add(struct list *l, struct job *j) {
        j->link.item = j;
        if (l->tail) l->tail->next = &j->link; else l->head = &j->link;
        l->tail = &j->link; }
    int count(struct list *l) { int n = 0; for (struct link *k = l->head; k; k = k->next) n = !n; return n; }""",
    "a cell that is in no list": """struct cell { struct cell *next; int value; };
    void drop(struct cell *c) { while (c) { struct cell *rest = c->next; free(c); c = rest; } }
    void start(struct cell **first) { (*first)->next = NULL; }""",
}


@pytest.mark.parametrize("text", MISGUESSED.values(), ids=MISGUESSED)
def test_a_failure_that_hangs_on_the_guess_is_no_bug(library, text):
    assert "unsafe" not in [r.verdict for r in invgen.infer(library("#include <stdlib.h>\n" + text))]


def test_a_hash_that_is_held_against_a_size_is_meant_to_be_in_range(library):
    text = """#include <stdlib.h>
    struct cell { struct cell *next; };
    struct table { int size; struct cell *top; int (*hash)(int); };
    struct table *table_new(int (*hash)(int)) {
        struct table *t = calloc(1, sizeof *t);
        if (!t) abort();
        t->size = 1; t->hash = hash;
        return t; }
    void table_put(struct table *t, int key) {
        struct cell *c = malloc(sizeof *c);
        if (!c) abort();
        if (t->hash(key) < t->size) c->next = t->top, t->top = c; }
    void table_free(struct table *t) {
        for (struct cell *c = t->top, *rest; c; c = rest) rest = c->next, free(c);
        free(t); }"""
    assert not judged(library(text)).findings


STALE = """#include <stdlib.h>
struct cell { struct cell *next; };
struct queue { int size; struct cell *head, *tail; };
struct queue *make(void) { struct queue *q = calloc(1, sizeof *q); if (!q) abort(); return q; }
void put(struct queue *q) {
    struct cell *c = calloc(1, sizeof *c);
    if (!c) abort();
    if (q->size++) q->tail->next = c; else q->head = c;
    q->tail = c; }
void clear(struct queue *q) {
    for (struct cell *c; q->size; q->size--) c = q->head, q->head = c->next, free(c); }
"""


@pytest.mark.parametrize("end", ["", "void end(struct queue **q) { clear(*q); free(*q); *q = NULL; }"])
def test_a_stale_pointer_that_nothing_follows_does_not_end_a_handle(library, end):
    assert not judged(library(STALE + end)).findings


def test_a_destructor_that_leaves_its_handle_is_a_leak(library):
    text = """#include <stdlib.h>
    #include "queue.h"
    struct box { char *content; };
    void *queue_back(struct queue *q) { return NULL; }
    struct box *make(void) { struct box *b = malloc(sizeof *b); if (!b) abort(); b->content = malloc(1);
        if (!b->content) abort(); return b; }
    void end(struct box *b) { if (b->content) free(b->content); }"""
    assert "no function frees it" in judged(library(text)).findings["end"].bug.message


def test_a_pointer_to_another_member_is_no_handle(library):
    text = """#include <stdlib.h>
    struct pair { long hash, link, value; char key[1]; };
    #define PAIR(place) ((struct pair *)((char *)(place) - sizeof(long)))
    void *make(void) { struct pair *p = calloc(1, sizeof *p); return p ? &p->link : NULL; }
    void *key(void *place) { return PAIR(place)->key; }
    long value(void *place) { return PAIR(place)->value; }
    void end(void *place) { free(PAIR(place)); }"""
    assert not judged(library(text)).findings


SHRINKING = """#include <stdlib.h>
struct pile { int *items; size_t size; };
struct pile *pile_new(void) { struct pile *p = calloc(1, sizeof *p); if (!p) abort(); return p; }
void put(struct pile *p, int x) {
    if (!(p->items = realloc(p->items, (p->size + 1) * sizeof x))) abort();
    p->items[p->size++] = x; }
int pop(struct pile *p) {
    int x = p->items[0];
    if (--p->size && !(p->items = realloc(p->items, p->size * sizeof x))) abort();
    return x; }
"""
COPYING = """#include <stdlib.h>
struct cell { struct cell *next; int key; }; struct pile { struct cell *top; };
struct pile *pile_new(void) { struct pile *p = calloc(1, sizeof *p); if (!p) abort(); return p; }
void put(struct pile *p) { struct cell *c = calloc(1, sizeof *c); if (!c) abort(); c->next = p->top; p->top = c; }
int *pop(struct pile *p) {
    struct cell *c = p->top;
    int *copy = malloc(sizeof *copy);
    if (copy) *copy = c->key;
    p->top = c->next; free(c);
    return copy; }
"""


@pytest.mark.parametrize("text", [SHRINKING, COPYING], ids=["it shrinks an array", "it copies an item"])
def test_a_function_that_takes_out_and_allocates_may_need_an_item(library, text):
    assert not judged(library(text)).findings


MANAGED = """#include <stdlib.h>
struct cell { struct cell *next, *prev; };
struct list { struct cell *first, *last; int (*order)(int, int); char *note; };
struct list *list_new(int (*order)(int, int)) {
    struct list *l = malloc(sizeof *l);
    if (!l) abort();
    l->first = l->last = NULL; l->order = order; l->note = NULL;
    return l; }
static struct cell *cell(void) { struct cell *c = calloc(1, sizeof *c); if (!c) abort(); return c; }
void list_push(struct list *l) {
    struct cell *c = cell();
    if (!l->last) l->first = c; else l->last->next = c, c->prev = l->last;
    l->last = c; }
void list_shift(struct list *l) {
    struct cell *c = cell();
    if (!l->first) l->last = c; else l->first->prev = c, c->next = l->first;
    l->first = c; }
void list_remove(struct list *l, struct cell *c) {
    if (c == l->first && c == l->last) l->first = l->last = NULL;
    else if (c == l->first) l->first = c->next, c->next->prev = NULL;
    else if (c == l->last) l->last = c->prev, c->prev->next = NULL;
    else { c->prev->next = c->next; c->next->prev = c->prev; }
    free(c); }
int list_rank(struct list *l) { return l->order(1, 2); }
void list_mark(struct list *l) { if (!l->note) l->note = malloc(1); }
void list_free(struct list *l) {
    for (struct cell *c = l->first, *rest; c; c = rest) rest = c->next, free(c);
    free(l->note); free(l); }
"""


@pytest.mark.parametrize(
    ("old", "new", "culprits"),
    [
        ("", "", []),
        ("if (!l->last) l->first", "if (0) l->first", ["list_push"]),
        ("l->order = order;", "l->order = NULL;", ["list_new", "list_rank"]),
        (" l->note = NULL;", "", ["list_new"]),
        ("{ c->prev->next = c->next;", "{", ["list_remove"]),
    ],
    ids=["correct", "a first cell", "a dropped parameter", "an unset member", "a cell in the middle"],
)
def test_a_member_that_the_library_manages_is_not_the_callers_duty(library, old, new, culprits):
    found = list(judged(library(MANAGED, old, new)).findings)
    assert len(found) == bool(culprits) and set(found) <= set(culprits)


def test_an_iterator_is_not_moved_on_from_its_end(library):
    text = """#include <stdlib.h>
    struct row { int **items; size_t size; }; struct place { size_t at; };
    struct row *row_new(void) {
        struct row *r = malloc(sizeof *r);
        if (!r || !(r->items = calloc(r->size = 2, sizeof *r->items))) abort();
        return r; }
    int *first(struct row *r, struct place *p) {
        for (p->at = 0; p->at < r->size; p->at++) if (r->items[p->at]) return r->items[p->at];
        return NULL; }
    int *next(struct row *r, struct place *p) {
        for (p->at++; p->at < r->size; p->at++) if (r->items[p->at]) return r->items[p->at];
        return NULL; }
    int *previous(struct row *r, struct place *p) { return p->at ? r->items[--p->at] : NULL; }"""
    assert not judged(library(text)).findings


def test_the_call_that_leaves_a_structure_irregular_is_to_blame(library):
    turn = """void list_turn(struct list *l) {
        struct cell *c = l->first;
        if (!c || !c->next) return;
        l->first = c->next; l->first->prev = NULL;
        l->last->next = c; c->next = NULL; l->last = c; }"""
    assert list(judged(library(MANAGED + turn)).findings) == ["list_turn"]


@pytest.mark.parametrize(("dropped", "verdict"), [("", "safe"), ("free(p->value);", "unknown")])
def test_a_finaliser_that_leaves_a_block_is_not_safe(library, dropped, verdict):
    text = """#include <stdlib.h>
    struct pair { char *key, *value; };
    void pair_start(struct pair *p) { p->key = malloc(4); p->value = malloc(8); }
    void pair_end(struct pair *p) { free(p->key); free(p->value); }"""
    (result,) = invgen.infer(library(text, dropped), functions=["pair_end"])
    assert (result.verdict, "no function frees" in (result.reason or "")) == (verdict, bool(dropped))


HANDED = """#include <stdlib.h>
struct ring { char *bytes; int size; };
struct ring *ring_new(void) {
    struct ring *r = malloc(sizeof *r);
    if (!r || !(r->bytes = malloc(r->size = 4))) abort();
    return r; }
int ring_size(struct ring *r) { return r->size; }
void ring_free(struct ring **r) { free((*r)->bytes); free(*r); *r = NULL; }
"""


@pytest.mark.parametrize("dropped", ["", "free((*r)->bytes);", "free(*r);"])
def test_a_destructor_that_resets_its_variable_must_free_it_all(library, dropped):
    assert list(judged(library(HANDED, dropped)).findings) == ["ring_free"] * bool(dropped)
