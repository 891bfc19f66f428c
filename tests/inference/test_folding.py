from pathlib import Path

import pytest
from soundness.twins import read

from invgen.c import frontend
from invgen.errors import InputError
from invgen.export import comments
from invgen.export.placement import Text
from invgen.inference import proving
from invgen.inference.annotated import check_entry
from invgen.inference.driver import infer_entry
from invgen.settings import Settings

PROGRAMS = read([Path(__file__).with_name("folding.txt")])
SETTINGS = Settings(malloc_never_fails=True, timeout=30)
HEADER = """#include <assert.h>
#include <limits.h>
#include <stdlib.h>
int __VERIFIER_nondet_int(void);
#define any __VERIFIER_nondet_int
#define xmalloc malloc
"""
NODE = "struct node { struct node *next; int key; };\n"
SORTED = """/*@ predicate sorted(struct node *x, int low) :=
        x == NULL || exists n, k. low <= k * x |-> {next: n, key: k} * sorted(n, k); */
"""
INSERT = """/*@ requires sorted(list, low) * low <= key; ensures sorted(result, low); */
struct node *insert(struct node *list, int key) {
    struct node *n = malloc(sizeof *n), **at = &list;
    while (*at && (*at)->key %s key) at = &(*at)->next;
    n->key = key; n->next = *at; *at = n;
    return list;
}
"""


def inferred(folder, text, entry="main"):
    path = folder / "program.c"
    path.write_text(HEADER + text)
    return infer_entry(frontend.load(str(path), SETTINGS), str(path), entry, SETTINGS)


@pytest.fixture
def only_folding(monkeypatch):
    may_help = proving.prospects.may_help
    monkeypatch.setattr(proving.prospects, "may_help", lambda s, *rest: s.folding and may_help(s, *rest))
    monkeypatch.setattr(proving.Task, "hunt", lambda *_: None)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_predicate_is_inferred_that_proves_the_program(tmp_path, only_folding, name):
    assert inferred(tmp_path, PROGRAMS[name].safe.text).verdict == "safe"


@pytest.mark.parametrize("name", PROGRAMS)
def test_its_faulty_twin_fails_in_a_run(tmp_path, name):
    assert inferred(tmp_path, PROGRAMS[name].faulty.text).verdict == "unsafe"


def test_inferred_predicates_are_emitted_as_clauses_that_check(tmp_path, only_folding):
    path = str(tmp_path / "program.c")
    result = inferred(tmp_path, PROGRAMS["bfs-queue"].safe.text)
    text = comments.emit(frontend.load(path, SETTINGS), Text(path), [result], SETTINGS)
    assert b"predicate q_1(struct q *x) :=" in text
    (copy := tmp_path / "copy.c").write_bytes(text)
    assert check_entry(frontend.load(str(copy), SETTINGS), str(copy), "main", SETTINGS).verdict == "safe"


def test_a_header_defines_what_a_contract_and_its_loop_use(tmp_path):
    (tmp_path / "node.h").write_text(NODE + SORTED)
    result = inferred(tmp_path, '#include "node.h"\n' + INSERT % "<", "insert")
    assert result.verdict == "safe"
    assert " until sorted(" in result.invariants[0].formula
    assert result.definitions[0].startswith("sorted(struct node *x, int low) := ")


def test_a_broken_order_is_not_proved(tmp_path, only_folding):
    assert inferred(tmp_path, NODE + SORTED + INSERT % ">", "insert").verdict == "unknown"


def test_inputs_are_drawn_from_a_predicate(tmp_path):
    body = "void f(struct node *l) { if (l && l->next) assert(l->key %s l->next->key); }"
    contract = "/*@ requires sorted(l, 0); ensures sorted(l, 0); */\n"
    verdicts = [inferred(tmp_path, NODE + SORTED + contract + body % op, "f").verdict for op in ("<", "<=")]
    assert verdicts == ["unsafe", "safe"]


def test_a_definition_alone_guides_inference(tmp_path):
    main = """int main(void) {
        struct node *l = NULL;
        while (any()) {
            struct node *n = malloc(sizeof *n), **at = &l;
            for (n->key = any(); *at && (*at)->key < n->key; at = &(*at)->next) {}
            n->next = *at; *at = n;
        }
        for (struct node *n; l; l = n) { n = l->next; assert(!n || l->key <= n->key); free(l); }
    }"""
    result = inferred(tmp_path, NODE + SORTED + main)
    assert result.verdict == "safe"
    assert [line.partition("(")[0] for line in result.definitions] == ["sorted"]


@pytest.mark.parametrize(
    ("clause", "message"),
    [
        ("p(x) := emp", "needs a type and a name"),
        ("ls(struct node *x) := emp", "is built in"),
        ("p(struct node *x, int x) := emp", "two parameters of one name"),
        ("p(struct node x) := emp", "must be an integer"),
        ("p(struct node *x) := y == x", "in the predicate `p`, column 1 of the formula: `y` is not in scope"),
        ("p(struct node *x) := p(x, x)", "wrong arguments"),
        ("p(int n, struct node *x) := x |-> {} * p(n, x)", "must be a pointer"),
        ("p(struct node *x) := x |-> {} * p(x->next) until p(x)", "cannot use itself with `until`"),
        ("p(struct node *x) := x |-> {} * ls(x->next, NULL, \\{next: n}. p(n))", "a body cannot have"),
        ("p(struct node *x) := emp; predicate p(struct node *x) := x == NULL", "defined differently"),
    ],
)
def test_a_bad_definition_is_an_error_with_its_line(tmp_path, clause, message):
    text = (
        f"{NODE}//@ predicate {clause};\nint main(void) {{ struct node *l = NULL; while (any()) free(l); }}"
    )
    with pytest.raises(InputError, match=r"program\.c:8: ") as caught:
        inferred(tmp_path, text)
    assert message in str(caught.value)
