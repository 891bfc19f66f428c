import json

import pytest
from click.testing import CliRunner

from invgen.cli import main

DOUBLY = "struct two { struct two *next, *prev; };\n"
TREE = "struct tree { int height; struct tree *left, *right; };\n"


def requires(result):
    assert result.verdict == "safe", result.reason
    return next(contract.requires for contract in result.contracts if contract.function == "f")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("int f(struct node *x) { return x && x->next; }", "ls(x, NULL)"),
        ("int f(struct node *x) { while (x->next) x = x->next; return 0; }", "x != NULL * ls(x, NULL)"),
        (
            "int f(struct node *x, struct node *y) { while (x && x != y) x = x->next; return !x; }",
            "ls(x, NULL)",
        ),
        (
            "void f(struct node *x) { struct node *p = x; do p = p->next; while (p != x); }",
            "exists t. x |-> {next: t} * ls(t, x)",
        ),
        ("struct node *top; void f(void) { for (struct node *p = top; p; p = p->next); }", "ls(top, NULL)"),
        ("int f(void *x) { return ((struct node *)x)->key; }", "x |-> lent struct node {}"),
        ("void f(int *out) { *out = 1; }", "out |-> lent int {}"),
    ],
)
def test_the_most_general_family(infer, text, expected):
    assert requires(infer(text)) == expected


def test_a_small_case_that_is_ruled_out_is_named(infer):
    result = infer("void f(struct node *x) { struct node *n = x->next; if (n) x->next = n->next, free(n); }")
    assert "x != NULL" in requires(result)
    assert any("x == NULL" in note for note in result.notes)


def test_a_small_case_that_the_function_tests_for_is_a_bug(infer):
    text = """struct node *f(struct node *x, int key) {
        struct node *n = calloc(1, sizeof *n);
        if (!n || x == NULL) return x;
        n->next = x->next;
        x->next = n;
        return x;
    }"""
    result = infer(text)
    assert (result.bug.kind, result.bug.calls) == ("leak", ("f(NULL, 1);",))


def test_a_bug_on_all_long_lists_is_shown_with_the_shortest(infer):
    result = infer("void f(struct node *x, int n) { for (; x; x = x->next) if (--n == 0) x->next = NULL; }")
    assert (result.bug.kind, result.bug.heap.count("|->")) == ("leak", 2)


def test_an_index_is_tied_to_the_length_only_if_the_end_is_not_looked_for(infer):
    assert "len:" in requires(
        infer("int f(struct node *x, int n) { for (int i = 0; i < n; i++) x = x->next; return 0; }")
    )
    careless = "int f(struct node *x, int n) { for (int i = 0; i < n && x; i++) x = x->next; return x->key; }"
    assert infer(careless).verdict == "unsafe"


def test_the_caller_keeps_the_neighbours_of_a_cell_that_unlinks_itself(infer):
    text = """void f(struct two *p) {
        if (p->prev) p->prev->next = p->next;
        if (p->next) p->next->prev = p->prev;
        free(p);
    }"""
    assert {"p_head", "p_next"} <= set(
        requires(infer(DOUBLY + text)).replace("(", " ").replace(",", " ").split()
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("void f(int n) { assert(n > 0); }", "precondition"),
        (
            TREE
            + """void g(struct tree *t) { t->height = 0; }
            void f(struct tree *t) { while (t && t->height > 0 && t->left->height < 9) t = t->left; }""",
            "height",
        ),
    ],
)
def test_a_failure_that_the_guess_may_have_caused_is_undecided(infer, text, cause):
    result = infer(text)
    assert (result.verdict, result.bug) == ("unknown", None)
    assert cause in result.reason


def test_a_written_precondition_overrides_the_guess(infer):
    text = "int f(struct node *x) { return x->key; }"
    assert infer(text, requires="ls(x, NULL)").verdict == "unsafe"
    assert requires(infer("/*@ requires x |-> {next: NULL}; */ " + text)) == "x |-> {next: NULL}"


def test_deep_calls_use_contracts(infer):
    walk = "for (struct node *p = x; p; p = p->next) p->key++;"
    text = f"void g0(struct node *x, int k) {{ {walk} }}\n"
    for n in range(1, 6):
        text += f"void g{n}(struct node *x, int k) {{ {walk} if (k) g{n - 1}(x, 0); else g{n - 1}(x, 1); }}\n"
    result = infer(text.replace("g5", "f"))
    assert result.verdict == "safe"
    assert (len(result.contracts), len(result.invariants)) == (5, 7)


def test_trace_uses_the_guess(tmp_path):
    source, heaps = tmp_path / "walk.c", tmp_path / "walk.jsonl"
    source.write_text("struct n { struct n *next; }; void f(struct n *x) { while (x) x = x->next; }")
    assert CliRunner().invoke(main, ["trace", str(source), "-o", str(heaps)]).exit_code == 0
    assert len([json.loads(line) for line in heaps.read_text().splitlines()]) > 10


def test_a_list_of_lists_is_not_blamed_for_being_no_tree(infer):
    text = """struct row { struct row *%s, *%s; };
    void f(struct row *x) { while (x) { struct row *p = x->%s, *q;
        for (; p; p = q) { q = p->%s; free(p); }
        q = x; x = x->%s; free(q); } }"""
    lists = infer(text % ("next", "down", "down", "down", "next"))
    assert (lists.verdict, "a list of lists" in lists.reason) == ("unknown", True)
    assert infer(text % ("right", "left", "left", "left", "right")).reason == lists.reason


def test_a_block_may_start_before_the_pointer_that_is_given(infer):
    result = infer("void f(void *p) { free((char *)p - 16); }")
    assert (result.verdict, "a larger block" in result.reason) == ("unknown", True)


def test_a_counted_walk_is_proved_though_each_cell_may_own_nothing(infer):
    result = infer("""
        struct item { char *note; struct item *next; };
        struct shelf { int size; struct item *first, *last; };
        void f(struct shelf *s, int place) {
            struct item *before = NULL, *it = s->first;
            if (place < 0 || place >= s->size) return;
            for (int n = 0; n < place; n++) { before = it; it = it->next; }
            if (before) before->next = it->next; else s->first = it->next;
            if (!it->next) s->last = before;
            free(it->note);
            free(it);
            s->size--;
        }""")
    assert result.verdict == "safe"
    assert "note: NULL" in result.contract.requires


def test_a_parameter_named_result_has_one_name_in_both_clauses(infer):
    contract = infer("int f(int *result) { *result = 1; return 0; }").contract
    assert contract.requires == contract.ensures == "result' |-> lent int {}"


def test_a_cell_that_is_not_walked_along_needs_no_list(infer):
    result = infer("""struct local { struct node *name; };
        struct scope { int count; struct local *locals; };
        int next_key(struct node *n) { while (n->next) n = n->next; return n->key; }
        int f(struct scope *s) { int sum = 0; for (int i = 0; i < s->count; i++)
            sum ^= s->locals[i].name->key; return sum; }
    """)
    assert result.verdict == "safe" and "ls(" not in result.contract.requires


def test_a_long_run_is_not_taken_for_an_endless_one(infer):
    result = infer("void f(struct node *n) { for (int i = 0; i < 5000; i++) n->key ^= i; }")
    assert result.verdict == "safe"


@pytest.mark.parametrize("name", ["callback", "visit"])
def test_a_callback_may_have_the_name_of_a_function(infer, name):
    text = "static void visit(struct node *x) {} static void first(struct node *x) { visit(x); }"
    text += f"void f(struct node *x, void (*{name})(struct node *)) {{ first(x); {name}(x); }}"
    assert infer(text).verdict == "safe"
