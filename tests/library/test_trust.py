"""Callbacks, allocators and externs: what is assumed is said, and nothing more is assumed."""

import pytest

EACH = "void f(struct node *x, void (*visit)(int)) { for (; x; x = x->next) visit(x->key); }"
POOL = """void *grab(void *pool, size_t size); void drop(void *block);
void f(void *pool) { struct node *n = grab(pool, sizeof *n); %s }"""
POP = """/*@ requires x != NULL * ls(x, NULL); ensures ls(result, NULL); */
struct node *pop(struct node *x);
/*@ requires ls(x, NULL); */
void f(struct node *x) { %s }"""


def test_a_callback_is_a_stated_assumption(infer):
    for result in (infer(EACH), infer(EACH, requires="ls(x, NULL)")):
        assert "visit == &callback" in result.contracts[0].requires
        assert any("`&callback` stands for" in text for text in result.assumptions)


def test_a_callback_may_give_any_answer(infer):
    text = "void f(struct node *x, int (*pick)(int)) { for (; x; x = x->next) if (pick(x->key)) free(x); }"
    assert infer(text).bug.kind == "deref"


def test_a_known_function_is_not_taken_for_a_harmless_callback(infer):
    text = """void each(struct node *x, void (*visit)(void *)) { for (; x; x = x->next) visit(x); }
    void f(struct node *x) { each(x, free); }"""
    assert infer(text).bug.kind == "deref"


def test_the_settings_file_names_allocators(infer, tmp_path):
    assert infer(POOL % "drop(n);").verdict == "unknown"
    (tmp_path / "invgen.toml").write_text('allocators = ["grab"]\ndeallocators = ["drop"]\n')
    result = infer(POOL % "drop(n);")
    assert (result.verdict, "`drop` acts like `free`" in result.assumptions) == ("safe", True)
    assert [infer(POOL % end).bug.kind for end in ("", "drop(n); drop(n);", "n->key = 1; drop(n);")] == [
        "leak",
        "free",
        "deref",
    ]
    (tmp_path / "invgen.toml").write_text(
        'allocators = ["grab"]\ndeallocators = ["drop"]\nnever_fail = ["grab"]'
    )
    assert infer(POOL % "n->key = 1; drop(n);").verdict == "safe"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("allocators = [", "not TOML"),
        ('allocator = ["grab"]', "not a setting"),
        ('allocators = "grab"', "must be a list"),
        ('fixed_allocators = ["grab"]', "a size in bytes"),
        ('only_read = ["grab"]', "needs a contract"),
        ('allocators = ["grab"]\ndeallocators = ["grab"]', "more than one list"),
        ('allocators = ["drop"]', "does not let it act like `malloc`"),
    ],
)
def test_a_bad_settings_file_is_an_input_error(infer, tmp_path, text, cause):
    (tmp_path / "invgen.toml").write_text(text)
    result = infer(POOL % "drop(n);")
    assert (result.verdict, result.fault) == ("error", False)
    assert cause in result.reason


def test_an_extern_keeps_its_contract(infer):
    result = infer(POP % "while (x) x = pop(x);")
    assert result.verdict == "safe"
    assert "`pop` has no body: it keeps its contract" in result.assumptions


@pytest.mark.parametrize("body", ["pop(x);", "if (x) pop(x);", "if (x) { x = pop(x); x->key = 1; }"])
def test_an_externs_contract_binds_its_caller(infer, body):
    assert infer(POP % body).verdict == "unknown"


def test_half_a_contract_is_refused(infer):
    result = infer("/*@ requires emp; */ void *make(void);\nvoid f(void) { make(); }")
    assert (result.verdict, "needs both" in result.reason) == ("error", True)


@pytest.mark.parametrize(
    "text",
    [
        "int f(void (*get)(struct node **)) { struct node *n = 0; get(&n); return n->key; }",
        "struct at { struct node *n; }; int f(struct at (*get)(void)) { return get().n->key; }",
        "void f(void (*emit)(struct node *)) { struct node *n = calloc(1, sizeof *n); if (n) emit(n); }",
        "void f(struct node *x, void (*take)(struct node *)) {"
        " while (x && x->next) { struct node *n = x->next; x->next = n->next; take(n); } }",
        "void f(struct node *(*make)(int)) { struct node *n = make(1); if (n) n->key = 0; }",
    ],
)
def test_a_run_that_counts_on_a_callback_to_act_is_no_bug(infer, text):
    result = infer(text)
    assert (result.verdict, "a callback may" in result.reason) == ("unknown", True)


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("while (x->key) x = x->next; return 0;", "unknown"),
        ("switch (x->key) { case 3: return f(x->next, k); default: return 0; }", "unknown"),
        ("while (x->key != k) x = x->next; return 0;", "unsafe"),
        ("while (x) { x = x->next; if (x->key == 3) k++; } return k;", "unsafe"),
    ],
)
def test_a_tag_may_say_that_a_link_is_set(infer, body, verdict):
    result = infer(f"int f(struct node *x, int k) {{ {body} }}")
    assert (result.verdict, "which links are set" in result.reason) == (verdict, verdict == "unknown")


def test_a_pointer_that_is_known_to_free_is_believed(infer, tmp_path):
    text = "void f(struct node *x, void (*destroy)(struct node *)) { if (x) { destroy(x); free(x); } }"
    (tmp_path / "invgen.toml").write_text('deallocators = ["destroy"]')
    assert infer(text).bug.kind == "free"


def test_a_failure_after_a_function_with_no_body_is_no_bug(infer):
    result = infer("void die(int); int f(int n) { int *p = n == 3 ? 0 : &n; if (!p) die(1); return *p; }")
    assert result.verdict == "unknown" and "`die`, which has no body" in result.reason


def test_a_test_that_leads_to_a_handler_with_no_body_is_a_guard(infer):
    result = infer("void die(int); int f(struct node *x) { if (!x) die(1); return x->key; }")
    assert result.verdict == "safe"
    assert any("x == NULL" in note and "`die`, which has no body" in note for note in result.notes)


def test_an_allocator_may_have_a_fixed_size(infer, tmp_path):
    text = "void *take(int pool); void f(void) { char *p = take(3); if (p) p[%d] = 0; free(p); }"
    (tmp_path / "invgen.toml").write_text("fixed_allocators = { take = 24 }")
    result = infer(text % 23)
    assert (result.verdict, "`take` acts like `malloc(24)`" in result.assumptions) == ("safe", True)
    assert infer(text % 24).bug.kind == "deref"


@pytest.mark.parametrize("call", ["die(1)", 'panic("no list: %d", 1)'])
def test_a_function_may_be_declared_never_to_return(infer, tmp_path, call):
    text = (
        f"void die(int), panic(const char *, ...); int f(struct node *x) {{ if (!x) {call}; return x->key; }}"
    )
    assert infer(text).contract.requires == "x |-> lent struct node {}"
    (tmp_path / "invgen.toml").write_text('never_return = ["die", "panic"]')
    result = infer(text)
    assert (result.verdict, result.contract.requires) == (
        "safe",
        "x |-> lent struct node {} || x == NULL * emp",
    )


def test_a_function_that_only_reads_needs_live_memory(infer, tmp_path):
    text = "int show(struct node *, ...); void f(void) { struct node *n = calloc(1, sizeof *n); %s }"
    assert infer(text % "show(n); free(n);").verdict == "unknown"
    (tmp_path / "invgen.toml").write_text('only_read = ["show"]')
    assert infer(text % "show(n, 1); free(n);").verdict == "safe"
    assert infer(text % "free(n); show(n);").bug.kind == "deref"


def test_a_callback_may_fill_the_variable_that_it_is_handed(infer):
    text = "int f(void (*fill)(int *)) { int n = 0, a[2] = {0}; fill(&n); return a[%s]; }"
    result = infer(text % "n == 1")
    assert (result.verdict, any("may fill in" in line for line in result.assumptions)) == ("safe", True)
    assert infer(text % "n").verdict == "unknown"


def test_the_siblings_of_a_root_need_not_be_its_own(infer):
    text = """struct item { struct item *child, *next; };
    void f(struct item *x) {
        for (struct item *p = x->child, *after; p; p = after) { after = p->next; f(p); }
        free(x);
    }"""
    assert infer(text).verdict != "unsafe"


@pytest.mark.parametrize(
    "text",
    [
        """struct item { struct item *next, *prev; struct list *in; }; struct list { int n; struct item end; };
        void f(struct item *i) { i->next->prev = i->prev; i->prev->next = i->next; i->in->n--; i->in = 0; }""",
        """struct wait { struct node *task; }; struct node *ready;
        void f(struct wait *w) { w->task->next = ready; ready = w->task; }""",
        """struct q { struct q *next, *prev; }; struct loop { struct q idle; };
        struct h { struct loop *loop; struct q q; };
        void f(struct h *h) { struct q *l = &h->loop->idle; h->q.next = l; h->q.prev = l->prev;
            l->prev->next = &h->q; l->prev = &h->q; }""",
    ],
)
def test_a_block_that_the_file_never_frees_may_be_held_elsewhere(infer, text):
    assert infer(text).verdict in ("safe", "unknown")
