import json
from dataclasses import replace

import pytest

import invgen

LIBRARY = """
#include <stdlib.h>
#include "limit.h"
struct node { struct node *next; int key; };
struct stack { struct node *top; };
struct stack *stack_new(void) {
    struct stack *s = malloc(sizeof *s);
    if (s) s->top = NULL;
    return s;
}
void push(struct stack *s, int key) {
    struct node *n = malloc(sizeof *n);
    if (!n) return;
    n->key = key;
    n->next = s->top;
    s->top = n;
}
static void clear(struct node *n) {
    while (n) {
        struct node *next = n->next;
        free(n);
        n = next;
    }
}
void stack_free(struct stack *s) {
    clear(s->top);
    free(s);
}
int digit(void) {
    char digits[10] = "012345678";
    return digits[LIMIT];
}
int spin(int n) {
    int a[4] = {0}, k = 0;
    while (n-- > 0) k = k * k;
    return a[k * k * k];
}
int opaque(int *p) {
    int fill(int *);
    return fill(p);
}
"""


def run(folder, text=LIBRARY, limit=3):
    """Gives the entry points that were analysed again, once their results are seen to be those of a fresh run."""
    (folder / "stack.c").write_text(text)
    (folder / "limit.h").write_text(f"#define LIMIT {limit}\n")
    results = invgen.infer("src", cache="cache")
    assert [replace(r, stats={}) for r in results] == [replace(r, stats={}) for r in invgen.infer("src")]
    return {r.entry: r.verdict for r in results if "cached" not in r.stats}


def test_moved_code_is_not_analysed_again_and_gets_its_new_lines(folder):
    assert len(run(folder)) == 7
    assert run(folder, "\n\n" + LIBRARY.replace("    while (n) {", "    // walk\n    while (n) {")) == {}


def test_an_edit_repeats_the_functions_that_reach_it(folder):
    run(folder)
    assert run(folder, limit=10) == {"digit": "unsafe"}
    edited = LIBRARY.replace("        n = next;", "        n = next ? next : NULL;")
    assert run(folder, edited) == {"clear": "safe", "stack_free": "safe"}


def test_a_new_field_or_annotation_is_noticed(folder):
    run(folder)
    assert "push" in run(folder, LIBRARY.replace("int key; }", "int key, spare; }"))
    assert (
        run(folder, LIBRARY.replace("void push", "/*@ requires s == NULL; */ void push"))["push"] == "unsafe"
    )


def test_a_function_is_repeated_when_the_library_builds_other_inputs(folder):
    run(folder)
    assert "stack_free" in run(folder, LIBRARY.replace("if (!n) return;", "free(n);\n    return;"))


def rechecked(folder):
    """Gives the proofs that were not taken from the cache, once all results are seen to be right."""
    results = invgen.infer("src", cache="cache", recheck=True)
    assert [replace(r, stats={}) for r in results] == [replace(r, stats={}) for r in invgen.infer("src")]
    return [r.entry for r in results if r.verdict == "safe" and "rechecked" not in r.stats]


def stored(folder, test):
    entries = {path: json.loads(path.read_text()) for path in (folder.parent / "cache").iterdir()}
    return {path: entry for path, entry in entries.items() if test(entry)}


def test_a_stored_proof_is_replayed_on_request(folder):
    assert list(run(folder).values()).count("safe") == 6
    assert rechecked(folder) == []
    assert not any("rechecked" in r.stats for r in invgen.infer("src", cache="cache"))


def test_a_certificate_counts_only_for_its_own_function(folder):
    run(folder)
    certificates = stored(folder, lambda entry: isinstance(entry, dict))
    for path in certificates:
        path.write_text(json.dumps(next(iter(certificates.values()))))
    assert len(rechecked(folder)) == len(certificates) - 1 == 5


@pytest.mark.parametrize("forged", [{"verdict": "safe", "cause": None}, {"contracts": []}])
def test_a_stored_result_needs_a_certificate_of_what_it_says(folder, forged):
    run(folder)
    for path, (result, spans) in stored(
        folder, lambda e: isinstance(e, list) and len(e) == 2 and "verdict" in e[0]
    ).items():
        path.write_text(json.dumps([result | forged, spans]))
    for path in stored(folder, lambda entry: isinstance(entry, list) and len(entry) == 7):
        path.unlink()
    assert len(rechecked(folder)) == (6 if "contracts" in forged else 0)
