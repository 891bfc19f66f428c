"""Function pointers that hold allocators, the project's own wrappers of them, and tables of functions."""

import pytest
from click.testing import CliRunner

import invgen
from benchmarks.findings import confirmation
from invgen.c.frontend import load
from invgen.cli import main
from invgen.inference.library.order import repeating_callees
from invgen.settings import Settings

VECTOR = """#include <stdlib.h>
struct vec { int *items; size_t len, cap; void *(*resize)(void *, size_t); void (*release)(void *); };
struct vec *vec_new(void *(*resize)(void *, size_t)) {
    struct vec *v = malloc(sizeof *v);
    if (!v) return NULL;
    v->items = NULL; v->len = v->cap = 0; v->resize = resize; v->release = free;
    return v; }
int vec_push(struct vec *v, int x) {
    if (v->len == v->cap) {
        size_t cap = v->cap ? v->cap * 2 : 4;
        int *items = v->resize(v->items, cap * sizeof *items);
        if (!items) return -1;
        v->items = items; v->cap = cap; }
    v->items[v->len++] = x;
    return 0; }
void vec_free(struct vec *v) { v->release(v->items); free(v); }
"""
SURE = "static void *grow(void *p, size_t n) { void *q = realloc(p, n); if (!q) abort(); return q; }\n"
GROW = """void *more(void *pool, void *old, size_t was, size_t size);
void f(void) { char *p = malloc(2); if (!p) return; char *q = more(NULL, p, 2, 4); %s }"""


def results(path):
    return {result.entry: result for result in invgen.infer(path)}


def test_a_pointer_to_a_reallocator_has_its_stand_in(library):
    found = results(library(VECTOR))
    assert {result.verdict for result in found.values()} == {"safe"}
    assert "`&reallocator` acts like `realloc`" in found["vec_push"].assumptions


def test_the_client_passes_a_reallocator(library):
    path = library(VECTOR, "v->cap = cap;", "v->cap = cap + (cap > 4);")
    options = ["--function", "vec_push", "--emit", "driver", "-o", str(driver := path.with_name("d.c"))]
    assert CliRunner().invoke(main, ["infer", str(path), *options]).exit_code == 1
    assert confirmation(driver.read_bytes()).startswith("confirmed")


def test_a_wrapper_acts_like_what_it_wraps(library):
    text = VECTOR.replace(
        "struct vec *vec_new", "static void drop(void *p) { free(p); }\nstruct vec *vec_new"
    )
    result = results(library(text, "release = free", "release = drop"))["vec_free"]
    assert (result.verdict, "`&deallocator` acts like `free`" in result.assumptions) == ("safe", True)


def test_a_hook_does_not_fail_if_the_wrapper_that_the_library_stores_does_not(library):
    text = VECTOR.replace("struct vec *vec_new", SURE + "struct vec *vec_new")
    text = text.replace("= resize;", "= resize ? resize : grow;")
    result = results(library(text, "if (!items) return -1;", ""))["vec_push"]
    assert result.verdict == "safe"
    assert "`&sure_reallocator` acts like `realloc` and never returns NULL" in result.assumptions


@pytest.mark.parametrize(
    ("end", "fault"),
    [
        ("if (q) q[3] = 1; free(q ? q : p);", None),
        ("if (q) q[4] = 1; free(q ? q : p);", "deref"),
        ("free(q);", "leak"),
        ("free(q); free(p);", "free"),
    ],
)
def test_the_settings_file_names_reallocators(infer, tmp_path, end, fault):
    (tmp_path / "invgen.toml").write_text('reallocators = ["more"]\n')
    result = infer(GROW % end)
    assert (result.verdict, result.bug and result.bug.kind) == ("unsafe" if fault else "safe", fault)


def test_a_function_that_is_only_stored_is_not_decided_first(library):
    path = library("""static void spin(int n) { while (n--); }
    struct table { void (*run)(int); };
    void stores(struct table *t) { t->run = spin; }
    void calls(struct table *t) { stores(t); t->run(1); }""")
    unit = load(str(path), Settings())
    assert [list(repeating_callees(unit.program(name))) for name in ("stores", "calls")] == [[], ["spin"]]


def test_a_reallocator_is_known_by_where_its_result_goes(infer):
    text = """struct memory { void *(*resize)(void *, size_t); }; struct text { struct memory *with; char *at; };
    static void grow(struct text *t, size_t size) { if (!(t->at = t->with->resize(t->at, size))) abort(); }
    char *f(struct memory *with) { struct text t = {with, NULL}; grow(&t, 4); grow(&t, 8); return t.at; }"""
    result = infer(text, malloc_never_fails=True)
    assert (result.verdict, "&reallocator" in result.contract.requires) == ("safe", True)


def test_a_hook_that_a_caller_can_replace_is_still_a_stand_in(library):
    text = """#include <stdlib.h>
    struct box { char *content; };
    static void (*release)(void *) = free;
    void use(void (*other)(void *)) { release = other; }
    struct box *make(void) { struct box *b = calloc(1, sizeof *b); if (b) b->content = malloc(1); return b; }
    void empty(struct box *b) { release(b->content); b->content = NULL; }"""
    assert results(library(text))["empty"].verdict == "safe"


@pytest.mark.parametrize("when", ["constructor", "destructor"])
def test_a_function_on_its_own_is_proved_beside_one_that_runs_uncalled(infer, when):
    text = f"static int *shared; __attribute__(({when})) static void early(void) {{ shared = NULL; }}"
    result = infer(text + "int f(void) { return *shared; }")
    assert (result.verdict, "shared |->" in result.contract.requires) == ("safe", True)


def test_a_callback_that_copies_is_not_taken_for_a_reallocator(library):
    text = """#include <stdlib.h>
    struct box { char *content; };
    struct box *make(void) { struct box *b = calloc(1, sizeof *b); if (b) b->content = calloc(4, 1); return b; }
    void *export(struct box *b, void *(*copy)(void *, size_t)) { return b->content ? copy(b->content, 4) : NULL; }
    void end(struct box *b) { free(b->content); free(b); }"""
    assert "unsafe" not in [result.verdict for result in invgen.infer(library(text))]
