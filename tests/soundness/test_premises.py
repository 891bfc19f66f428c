"""A proof is never vacuous, and says what it rests on."""

import time

import pytest
from emitting import written

import invgen

START = "void *malloc(__SIZE_TYPE__); void free(void *);\nstruct node { struct node *next; int key; };\n"


def result_of(tmp_path, text, command=invgen.check, **options):
    (result,) = command(written(tmp_path, f"{START}{text}\n"), **options)
    return result


@pytest.mark.parametrize(
    "formula",
    [
        "false",
        "p |-> {} * p == NULL",
        "p |-> {} * q |-> {} * p == q",
        "ls(p, NULL) * ls(q, NULL) * p == q * q != NULL",
        "n > 3 * n < 2",
        "n > 255",
        "ls(p, NULL, len: n) * p == NULL * n == 1",
    ],
)
@pytest.mark.parametrize("command", [invgen.check, invgen.infer])
def test_a_precondition_that_nothing_meets_is_an_error(tmp_path, command, formula):
    function = "void f(struct node *p, struct node *q, unsigned char n) { free(&n); }"
    result = result_of(tmp_path, f"//@ requires {formula}; ensures emp;\n{function}", command)
    assert (result.verdict, result.fault) == ("error", False) and "no input satisfies" in result.reason


def test_so_is_one_on_the_command_line(tmp_path):
    text = "void f(struct node *p) { free(&p); }"
    result = result_of(tmp_path, text, invgen.infer, functions=["f"], requires="p |-> {} * p == NULL")
    assert result.verdict == "error" and "no input satisfies" in result.reason


@pytest.mark.parametrize(
    ("ensures", "verdict"),
    [("result |-> {} * result == NULL", "error"), ("false", "error"), ("result |-> {}", "safe")],
)
@pytest.mark.parametrize("command", [invgen.check, invgen.infer])
def test_an_assumed_postcondition_must_let_the_caller_go_on(tmp_path, command, ensures, verdict):
    text = (
        f"//@ requires emp; ensures {ensures};\nstruct node *make(void);\nint main(void) {{ free(make()); }}"
    )
    result = result_of(tmp_path, text, command)
    assert result.verdict == verdict and (verdict == "safe" or "postcondition of `make`" in result.reason)
    assert verdict == "error" or any("`make`" in item for item in result.assumptions)


@pytest.mark.parametrize(
    "other",
    [
        "/*@ predicate chain(p) := emp; */",
        "//@ decreases 1;",
        "/*@ assigns \\nothing; */",
        "//@ requries emp;",
    ],
)
def test_an_unknown_clause_does_not_silence_the_others(tmp_path, other):
    text = f"{other}\nvoid g(void);\n//@ requires ls(p, NULL);\nint f(struct node *p) {{ return p->key; }}"
    result = result_of(tmp_path, text, invgen.infer)
    assert result.verdict == "unsafe" or (result.verdict == "error" and "a.c:3:" in result.reason)


def test_a_file_for_another_verifier_is_still_analysed(tmp_path):
    text = "/*@ requires \\valid(p); assigns \\nothing; */\nint f(struct node *p) { return p->key; }"
    assert result_of(tmp_path, text, invgen.infer).verdict == "safe"


@pytest.mark.parametrize(
    ("body", "is_listed"),
    [("if (p) { f(p->next); free(p); }", True), ("while (p) { void *q = p; p = p->next; free(q); }", False)],
)
def test_recursion_as_deep_as_a_structure_is_listed(tmp_path, body, is_listed):
    result = result_of(tmp_path, f"void f(struct node *p) {{ {body} }}", invgen.infer)
    assert result.verdict == "safe"
    assert any("the recursion of `f`" in item for item in result.assumptions) == is_listed


@pytest.mark.parametrize(("test", "verdict"), [("==", "unknown"), ("<=", "safe")])
@pytest.mark.parametrize("never_fails", [False, True])
def test_a_base_case_that_some_input_misses_is_not_proved(tmp_path, test, verdict, never_fails):
    text = f"int rand(void);\nint down(int n) {{ return n {test} 0 ? 0 : down(n - 2); }}\n"
    text += "int main(void) { return down(rand() % 8); }"
    result = result_of(tmp_path, text, invgen.infer, malloc_never_fails=never_fails)
    assert result.verdict == verdict and (verdict == "safe" or "the stack" in result.reason)


@pytest.mark.parametrize(("never_fails", "verdict"), [(False, "unknown"), (True, "safe")])
def test_a_depth_that_an_input_alone_decides_is_assumed_only_with_the_heap(tmp_path, never_fails, verdict):
    text = "int rand(void);\nint down(int n) { return n <= 0 ? 0 : down(n - 1); }\n"
    text += "int main(void) { return down(rand()); }"
    assert result_of(tmp_path, text, invgen.infer, malloc_never_fails=never_fails).verdict == verdict


@pytest.mark.parametrize(("step", "verdict"), [(0, "unknown"), (1, "safe")])
@pytest.mark.parametrize(
    "text",
    [
        "int f(int low, int high) { return low >= high ? 0 : f(low + (high - low) / 2 + STEP, high); }",
        "int g(int, int); int f(int a, int n) { return n > 500 ? g(a, n - STEP) : 0; }"
        "int g(int a, int n) { return f(a, n); }",
    ],
)
def test_a_call_that_repeats_itself_on_a_large_input_is_not_proved(tmp_path, text, step, verdict):
    text += "\nint rand(void); int main(void) { int n = rand(); return n < 1000 || n > 2000 ? 0 : f(0, n); }"
    assert result_of(tmp_path, text.replace("STEP", str(step)), invgen.infer).verdict == verdict


@pytest.mark.parametrize(("count", "verdict"), [("2", "unknown"), ("8", "safe"), ("", "safe")])
def test_an_array_that_is_declared_too_short_is_not_proved(tmp_path, count, verdict):
    (tmp_path / "table.c").write_text("int table[8];")
    text = f"extern int table[{count}];\nint main(void) {{ int i = 5; return table[i]; }}"
    assert result_of(tmp_path, text, units=[tmp_path / "table.c"]).verdict == verdict


def test_a_function_without_a_body_is_listed(tmp_path):
    result = result_of(tmp_path, "int pick(int);\nint main(void) { return pick(1); }")
    assert result.verdict == "safe" and any("`pick` has no body" in item for item in result.assumptions)


def test_the_precondition_says_that_lent_memory_is_no_global(tmp_path):
    text = "int total;\nvoid f(int *out) { int a[1]; total = 0; *out = 1; a[total] = 0; }"
    result = result_of(tmp_path, text, invgen.infer)
    assert result.verdict == "safe" and "no lent memory is part of `total`" in result.assumptions
    assert "&total" in result.contracts[0].requires and "!=" in result.contracts[0].requires
    assert result_of(tmp_path, text + "\nint main(void) { f(&total); }", invgen.infer).verdict == "unsafe"


@pytest.mark.parametrize("depth", [14, 60])
def test_nested_calls_whose_order_matters_end_in_time(tmp_path, depth):
    text = "int n;\nint next(void) { return ++n; }\nint add(int a, int b) { return a ^ b ^ n++; }\n"
    text += f"int main(void) {{ return {'add(next(), ' * depth}0{')' * depth}; }}"
    started = time.process_time()
    result = result_of(tmp_path, text, invgen.infer, timeout=1)
    assert result.verdict in ("safe", "unknown") and time.process_time() - started < 2.5


@pytest.mark.parametrize(
    ("use", "verdict"),
    [
        ("vsnprintf(text, sizeof text, format, list); puts(text);", "safe"),
        ("vsprintf(text, format, list);", "unproved"),
        ("text[vsnprintf(text, sizeof text, format, list)] = 0;", "unproved"),
        ("puts(va_arg(list, char *));", "unproved"),
    ],
)
def test_variable_arguments_are_taken_to_fit_their_format(tmp_path, use, verdict):
    text = "#include <stdarg.h>\n#include <stdio.h>\nvoid say(const char *format, ...) { char text[64]; va_list list;"
    result = result_of(tmp_path, f"{text} va_start(list, format); {use} va_end(list); }}", invgen.infer)
    assert (result.verdict == "safe") == (verdict == "safe")
    assert verdict != "safe" or any("fit the format" in item for item in result.assumptions)
