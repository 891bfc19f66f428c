"""What real analyses say of an `unknown`, a contract and a bug."""

import re
import subprocess
import typing
from pathlib import Path

import pytest
from emitting import invgen, results, written

from invgen import causes

NODE = "#include <stdio.h>\n#include <stdlib.h>\nstruct node { struct node *next; int key; };\n"
LOOP = "//@ requires ls(p, NULL);\nvoid f(struct node *p) {\n%s\nwhile (p) p = p->next; }"
LENGTH = "int length(struct node *p) { return p ? length(p->next) : 0; }\n"


@pytest.mark.parametrize(
    ("command", "source", "cause", "subject"),
    [
        ("infer", "void use(int *); int main(void) { int x; use(&x); }", "no-body", "use"),
        ("check", "void use(int *); int main(void) { int x; use(&x); }", "no-body", "use"),
        ("infer", "int get(void); int main(void) { if (get()) *(int *)0 = 1; }", "no-body", "get"),
        ("infer", "extern int n; int main(void) { if (n) *(int *)0 = 1; }", "no-definition", "n"),
        ("infer", 'int main(void) { asm("ud2"); }', "unsupported", "inline assembly"),
        ("check", "void f(void (*g)(void)) { if (g) g(); }", "unknown-callee", None),
        ("infer", "int f(int *a, int i) { return a[i]; }", "undescribed-memory", None),
        ("infer", "int f(int n) { return 1 / n; }", "doubtful-precondition", None),
        ("check", "int f(struct node *p) { return p ? p->key : 0; }", "unproved-deref", None),
        ("check", LOOP % "", "missing-invariant", "f"),
        ("check", LOOP % "//@ invariant ls(old(p), NULL) * p == old(p);", "unproved-invariant", "f"),
        ("check", "//@ ensures result == 1;\nint f(void) { return 0; }", "unproved-postcondition", "f"),
        ("check", LENGTH + "int main(void) { return length(0); }", "missing-contract", "length"),
    ],
)
def test_an_unknown_has_a_cause(tmp_path, command, source, cause, subject):
    (result,) = results(command, written(tmp_path, NODE + source))
    assert (result["verdict"], result["cause"], result["cause_subject"]) == ("unknown", cause, subject)


def test_running_out_of_time_has_a_cause(tmp_path):
    (result,) = results("infer", written(tmp_path, NODE + LENGTH), "--timeout", "1e-9")
    assert result["cause"] in ("timeout", "unsupported") and "time limit" in result["reason"]


def test_every_cause_has_a_meaning_and_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    codes = set(typing.get_args(causes.Code))
    assert codes == causes.MEANINGS.keys() and codes <= set(re.findall("`([a-z-]+)`", manual))


def test_the_basis_of_a_contract(tmp_path):
    def bases(source, *options):
        found = results("infer", written(tmp_path, NODE + source), *options)
        return [item["basis"] for result in found for item in result["contracts"]]

    assert bases(LENGTH) == ["guessed"]
    assert bases(LENGTH, "--requires", "ls(p, NULL)") == ["written"]
    main = """int main(void) {
        static struct node *p;
        while (rand()) { struct node *c = malloc(sizeof *c); if (!c) abort(); c->next = p; p = c; }
        return length(p); }"""
    assert bases(LENGTH + main) == ["proved"]
    assert bases("//@ requires ls(p, NULL); ensures ls(p, NULL);\n" + LENGTH + main) == ["written"]


def test_advice_fits_the_obligation(tmp_path):
    (flat,) = results("infer", written(tmp_path, "//@ ensures result == 1;\nint f(void) { return 0; }"))
    assert "check the `ensures` of `f`" in flat["notes"] and "invariant" not in " ".join(flat["notes"])
    source = """int main(void) {
        int a[2], n = 3, m = 0;
        while (rand()) m = !m;
        while (rand()) n = n * n;
        a[(n & 1) - 1] = m; }"""
    (result,) = results("infer", written(tmp_path, NODE + source), "--timeout", "10")
    assert [item["line"] for item in result["invariants"]] == [7]
    assert any(re.match(r"write an invariant for the loop at .*a\.c:7,", note) for note in result["notes"])


def test_the_replay_is_the_text_to_type(tmp_path):
    source = """int main(void) {
        int n; char word[8];
        if (scanf("%d %3s", &n, word) == 2 && n == 7) *(volatile int *)0 = 1; }"""
    path = written(tmp_path, NODE + source)
    text = invgen("infer", path).stdout
    typed = re.search(r'standard input: "(.*)"\n', text)[1]
    assert typed.startswith("7") and "replay:" not in text
    subprocess.run(["cc", path, "-o", tmp_path / "a"], check=True)
    stdin = typed.encode().decode("unicode_escape").encode("latin-1")
    assert subprocess.run([tmp_path / "a"], input=stdin).returncode < 0
    text = invgen("infer", written(tmp_path, NODE + source.replace("n == 7", "n == 7 && rand() == 5"))).stdout
    assert "  replay: inputs 5\n" in text


def test_each_call_through_one_pointer_keeps_its_own_line(tmp_path):
    source = """void *(*allocate)(size_t);
struct node *pair(void) {
    struct node *first = allocate(sizeof *first);
    if (!first) return NULL;
    struct node *second = allocate(sizeof *second);
    if (!second) return NULL;
    first->next = second;
    return first;
}"""
    (result,) = results("infer", written(tmp_path, NODE + source))
    assert [(note["line"], note["message"]) for note in result["bug"]["notes"]] == [(6, "allocated here")]


def test_a_logical_integer_is_not_printed_as_a_pointer(tmp_path):
    source = """/*@ requires ls(p, NULL, len: n) * n < 3; ensures ls(p, NULL, len: n); */
int first(struct node *p) { return p->key; }
/*@ requires p |-> {key: k} * k == 5 * m == 0; ensures p |-> {key: k} * result == m; */
int five(struct node *p) { for (int i = 0; i < p->key; i++); return 0; }"""
    first, five = results("infer", written(tmp_path, NODE + source))
    assert first["bug"]["heap"] == "p == NULL * n == 0 * emp"
    assert five["verdict"] == "safe" and "NULL" not in five["invariants"][0]["formula"]


def test_a_refused_export_names_only_what_the_file_does(tmp_path):
    source = "#include <string.h>\nint main(void) {\n    int a[2];\n    memset(a, 1, sizeof a);\n}"
    outcome = invgen("infer", written(tmp_path, source), "--emit", "verifast")
    assert outcome.exit_code == 3 and re.search(r"filling memory .*a\.c:4$", outcome.stderr)
    assert "realloc" not in outcome.stderr


def test_a_library_function_behind_a_pointer_acts_at_the_line_of_its_call(tmp_path):
    source = """#include <stdlib.h>
static void *(*get)(size_t) = malloc;
static void (*put)(void *) = free;
int main(void) {
    int *p = get(4);
    put(p);
    put(p);
}"""
    (result,) = results("infer", written(tmp_path, source))
    assert (result["bug"]["line"], [note["line"] for note in result["bug"]["notes"]]) == (7, [5, 6])
