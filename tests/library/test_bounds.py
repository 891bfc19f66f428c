"""Bounds that come from a function's known calls, limits on sizes, and arrays that end at a mark."""

import re

import pytest

from invgen.inference.library import limits, verdicts

STACK = """struct stack { int *items; int used, room, step; };
struct stack *stack_new(unsigned char step) {
    struct stack *s = malloc(sizeof *s);
    s->used = 0; s->room = s->step = 1 + step % 5; s->items = malloc(s->room * sizeof *s->items);
    return s;
}
void stack_free(struct stack *s) { free(s->items); free(s); }
void f(struct stack *s, int item) {
    if (s->used TEST s->room) { s->room += s->step; s->items = realloc(s->items, s->room * sizeof *s->items); }
    s->items[s->used++] = item;
}"""
COPIES = """#include <string.h>
struct box { size_t width; void *held; };
struct box *box_new(unsigned char width) { struct box *b = calloc(1, sizeof *b); b->width = 1 + width % 8; return b; }
void box_free(struct box *b) { free(b->held); free(b); }
void f(struct box *b, const void *item) {
    free(b->held); b->held = malloc(b->width); memcpy(b->held, item, b->width);
}"""
CHAINS = """struct entry { void *key, *value; struct entry *next; };
struct table { struct entry **slots; size_t count; };
void f(struct table *t) {
    for (size_t i = 0; i < t->count; i++)
        for (struct entry *e = t->slots[i], *next; e; e = next) {
            next = e->next; free(e->key); free(e->value); free(e);
        }
    free(t->slots);
}"""


def test_a_push_is_proved_while_its_counter_holds_the_size(infer):
    result = infer(STACK.replace("TEST", ">="), malloc_never_fails=True)
    assert (result.verdict, result.contract.basis) == ("safe", "observed")
    assert limits.NOTE in result.notes and f"<= {limits.MOST}" in result.contract.requires


def test_no_bound_hides_a_push_that_grows_too_late(infer):
    assert infer(STACK.replace("TEST", ">"), malloc_never_fails=True).verdict != "safe"


def test_a_size_that_a_caller_asks_for_is_not_limited(infer):
    text = (
        "int *f(unsigned n) { int *a = malloc(n * 4u); for (unsigned i = 0; i < n; i++) a[i] = 0; return a; }"
    )
    assert infer(text, malloc_never_fails=True).verdict != "safe"


def test_an_argument_is_as_large_as_a_field_says(infer):
    result = infer(COPIES, malloc_never_fails=True)
    assert result.verdict == "safe" and "item |-> bytes(" in result.contract.requires


@pytest.mark.parametrize(
    "text",
    [
        "size_t f(char **v) { size_t n = 0; while (v[n]) n++; return n; }",
        "void f(char **v) { for (char **p = v; *p; p++) free(*p); free(v); }",
        "void f(char **v) { for (int i = 0; v[i]; i++) free(v[i]); free(v); }",
        "struct row { char *name; int n; }; int f(struct row *r) { while (r->name && *r->name) r++; return r->n; }",
    ],
)
def test_an_array_may_end_at_a_mark(infer, text):
    result = infer(text)
    assert result.verdict == "safe" and result.contract.requires.count("each(") == 2


def test_a_scan_that_passes_the_mark_is_not_proved(infer):
    assert infer("size_t f(char **v) { size_t n = 0; while (v[n]) n += 2; return n; }").verdict != "safe"


def test_an_invariant_takes_the_predicate_of_the_precondition(infer):
    assert infer(CHAINS).verdict == "safe"


def test_known_calls_may_hold_a_pool_that_points_into_itself(infer):
    text = """static _Alignas(8) char pool[64]; static char *spare;
    void start(void) { *(char **)(pool + 8) = pool + 16; *(char **)(pool + 16) = pool + 8; spare = pool + 8; }
    char *f(void) { char *got = spare; if (got) spare = *(char **)got; return got; }"""
    assert infer(text, timeout=5).verdict in ("safe", "unknown")


def test_an_array_that_is_only_freed_has_any_length(infer):
    text = """struct row { char *name; }; struct table { struct row *rows; int count; };
    char *name_at(struct table *t, int i) { return t->rows[i].name; }
    void f(struct table *t) { free(t->rows); free(t); }"""
    assert "|-> bytes(_)" in infer(text).contract.requires


GENERIC = """#include <string.h>
struct vec { size_t count, room, width; char *items; };
struct vec *vec_new(unsigned char width) {
    struct vec *v = malloc(sizeof *v);
    v->count = 0; v->room = 2; v->width = 1 + width % 8; v->items = malloc(v->room * v->width);
    return v;
}
void vec_free(struct vec *v) { free(v->items); free(v); }
void push(struct vec *v, const void *item) {
    if (v->count == v->room) { v->room *= 2; v->items = realloc(v->items, v->room * v->width); }
    memcpy(v->items + v->count++ * v->width, item, v->width);
}
int erase(struct vec *v, size_t at) {
    if (at >= v->count) return 0;
    memmove(v->items + at * v->width, v->items + (at + 1) * v->width, (v->count - at - 1) * v->width);
    return v->count--, 1;
}
int find(struct vec *v, const void *item) {
    for (size_t i = 0; i < v->count; i++) if (!memcmp(v->items + i * v->width, item, v->width)) return 1;
    return 0;
}"""


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("push", "v->room *= 2;", "v->room *= 1;"),
        ("erase", "(v->count - at - 1)", "(v->count - at)"),
        ("find", "i < v->count", "i <= v->count"),
    ],
)
def test_items_may_have_the_size_that_a_field_says(infer, name, right, wrong):
    result = infer(GENERIC, functions=[name], malloc_never_fails=True)
    assert result.verdict == "safe" and re.search(r"bytes\(\w+, \w+\)", result.contract.requires)
    assert infer(GENERIC.replace(right, wrong), functions=[name], malloc_never_fails=True).verdict != "safe"


def test_a_getter_does_not_depend_on_a_list_that_was_guessed_wrongly(infer):
    text = """struct slot { struct slot *next; int key; };
struct table { struct slot *slots; int count; struct slot *first, *last; };
struct table *table_new(void) {
    struct table *t = calloc(1, sizeof *t);
    t->slots = calloc(4, sizeof *t->slots); t->last = (struct slot *)&t->first;
    return t;
}
void table_put(struct table *t, int key) {
    if (t->count == 4) return;
    struct slot *s = &t->slots[t->count++];
    s->key = key; t->last->next = s; t->last = s;
}
void table_free(struct table *t) { free(t->slots); free(t); }
int f(struct table *t) { return t->count; }"""
    result = infer(text, malloc_never_fails=True)
    assert result.verdict == "safe" and "ls(" not in result.contract.requires


@pytest.mark.parametrize(("test", "is_safe"), [("<", True), ("<=", False)])
def test_a_long_loop_with_no_input_is_left_to_the_proof(infer, test, is_safe):
    text = (
        f"int *f(void) {{ int *a = malloc(20000); for (int i = 0; i {test} 5000; i++) a[i] = i; return a; }}"
    )
    assert (infer(text, malloc_never_fails=True).verdict == "safe") == is_safe


def test_a_precondition_may_name_what_any_member_of_a_union_points_to(infer):
    text = """struct text { char first; }; struct pair { int left, right; };
struct value { int tag; union payload { struct text *text; struct pair *pair; } as; };
int f(struct value *v) { return v->tag; }"""
    result = infer(text, requires="exists t. v |-> {as.text: t} * t |-> struct pair {}")
    assert result.verdict == "safe"


def test_a_public_function_must_take_the_empty_string(infer):
    text = "size_t f(const char *s) { size_t i = 0; while (s[i + 1]) i++; return i; }"
    assert infer(text).verdict != "safe"


def test_a_bound_that_keeps_runs_from_failing_is_pointed_out(infer):
    text = STACK.replace("TEST", ">=").replace("void f(", "void push(")
    result = infer(text + "int f(struct stack *s, int at) { return s->items[at]; }", malloc_never_fails=True)
    assert result.verdict == "safe" and verdicts.BOUNDS_NOTE in result.notes


@pytest.mark.parametrize("seed", range(4))
def test_a_getter_alone_shows_what_bounds_its_array(infer, seed):
    text = """struct row { short *cells; size_t used, room; };
short f(struct row *r, size_t at) { return at < r->used ? r->cells[at] : 0; }"""
    result = infer(text, seed=seed)
    assert result.verdict == "safe" and "array(short, " in result.contract.requires
