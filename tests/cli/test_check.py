"""What `check` makes of annotations that are missing or partial."""

import pytest
from emitting import results, written

NODE = "#include <stdlib.h>\nstruct node { struct node *next; };\n"
POP = "struct node *pop(struct node *p) { struct node *next = p->next; free(p); return next; }\n"
LENGTH = "int length(struct node *p) { return p ? length(p->next) : 0; }\n"


def checked(tmp_path, source):
    (result,) = results("check", written(tmp_path, NODE + source))
    return result


@pytest.mark.parametrize(
    ("comment", "cause"), [("", "has no contract"), ("//@ requires ls(p, NULL);\n", "has no `ensures`")]
)
def test_a_recursive_function_needs_a_contract(tmp_path, comment, cause):
    result = checked(tmp_path, f"{comment}{LENGTH}int main(void) {{ return length(0); }}")
    assert (result["verdict"], result["reason"]) == ("unknown", f"`length` is recursive and {cause}")


def test_a_precondition_alone_proves_safety(tmp_path):
    assert checked(tmp_path, f"//@ requires p != NULL * ls(p, NULL);\n{POP}")["verdict"] == "safe"
    assert checked(tmp_path, f"//@ requires ls(p, NULL);\n{POP}")["bug"]["kind"] == "deref"
    losing = POP.replace("return next", "return 0")
    assert checked(tmp_path, f"//@ requires p != NULL * ls(p, NULL);\n{losing}")["bug"]["kind"] == "leak"


def test_a_precondition_alone_is_checked_at_each_call(tmp_path):
    source = "//@ requires n > 0;\nint less(int n) { return n - 1; }\nint main(void) { return less(%d); }"
    assert checked(tmp_path, source % 1)["verdict"] == "safe"
    assert checked(tmp_path, source % 0)["reason"] == "the precondition of `less` may not hold at this call"


def test_with_no_precondition_a_function_gets_no_memory(tmp_path):
    result = checked(tmp_path, POP)
    assert result["verdict"] == "unknown" and "`pop` has no `requires`" in result["notes"][-1]


def test_a_failed_obligation_shows_its_formula_and_where_the_path_starts(tmp_path):
    source = """//@ requires p != NULL * ls(p, NULL); ensures ls(p, NULL);
void walk(struct node *p) {
    //@ invariant ls(old(p), p) * ls(p, NULL);
    while (p->next) p = p->next;
}"""
    result = checked(tmp_path, source)
    assert [(item["line"], item["proved"]) for item in result["invariants"]] == [(6, False)]
    assert "p == NULL" in result["counterexample"] and "starts from the invariant at" in result["notes"][0]


def test_unroll_lets_a_recursion_run(tmp_path):
    result = checked(tmp_path, f"//@ unroll\n{LENGTH}int main(void) {{ return length(0); }}")
    assert (result["verdict"], result["unrolled_calls"]) == ("safe", ["length"])


def test_a_logical_variable_may_be_used_only_by_an_invariant(tmp_path):
    source = """//@ requires ls(p, NULL, len: n); ensures ls(p, NULL);
void idle(struct node *p) { /*@ invariant ls(p, NULL, len: n); */ while (rand()); }"""
    result = checked(tmp_path, source)
    assert (result["verdict"], result["contracts"][0]["requires"]) == ("safe", "ls(p, NULL, len: n)")


def test_a_compound_literal_is_followed_when_its_number_has_moved(tmp_path):
    source = """int main(void) {
    struct node *first = &(struct node){0}, *second = &(struct node){first};
    //@ invariant first == &$literal%d * second == &$literal%d * $literal%d.next == first;
    while (rand()) second->next->next = 0;
}"""
    assert checked(tmp_path, source % (90, 95, 95))["verdict"] == "safe"
    assert checked(tmp_path, source % (95, 90, 90))["verdict"] == "unknown"


def test_a_static_namesake_is_followed_when_its_number_has_moved(tmp_path):
    other = tmp_path / "other.c"
    other.write_text("int rand(void); static void go(void) { while (rand()); } void run(void) { go(); }")
    source = "static void go(void) {} void run(void);\nint main(void) {\n//@ invariant at go__9#1: emp;\ngo(); run(); }"
    (result,) = results("check", written(tmp_path, source), "--with", str(other))
    assert result["verdict"] == "safe"


def test_what_is_read_needs_no_postcondition(tmp_path):
    source = "//@ requires a |-> read array(int, 3);\nint last(int *a) { return a[2]; }"
    assert checked(tmp_path, source)["verdict"] == "safe"
