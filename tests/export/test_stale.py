"""Committed annotations while the code around them changes."""

import re

import pytest
from emitting import DISPOSE, HEAD, invgen, results, written

MAIN = """int main(void) {
    struct node *p = 0, *q = 0;
    while (__VERIFIER_nondet_int()) p = push(p);
    while (__VERIFIER_nondet_int()) q = push(q);
    dispose(p);
    dispose(q);
}
"""


def annotated(folder, source, *options):
    path = written(folder, source)
    outcome = invgen("infer", path, "--emit", "c", "--in-place", *options)
    return outcome, path.read_bytes().decode()


def verdicts(folder, source):
    return {result["verdict"] for result in results("check", written(folder, source))}


def code(text):
    return re.sub(r"(?s)/\*@.*?\*/|//@[^\n]*", "", text).split()


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    return annotated(tmp_path_factory.mktemp("committed"), HEAD + DISPOSE + MAIN)[1]


def test_contexts_hold_no_line_and_survive_edits(tmp_path, committed):
    assert re.findall(r"in (main[^:]*):", committed) == ["main > dispose#1", "main > dispose#2"]
    edited = "\n\n" + committed.replace("    dispose(p);\n", "    free(push(0));\n\n    dispose(p);")
    assert verdicts(tmp_path, edited) == {"safe"}
    assert annotated(tmp_path, edited, "--replace-stale")[1] == edited


def test_a_call_through_a_pointer_has_a_context(tmp_path):
    main = MAIN.replace("    dispose(q);", "    void (*end)(struct node *) = dispose; end(q);")
    text = annotated(tmp_path, HEAD + DISPOSE + main)[1]
    assert re.findall(r"in (main[^:]*):", text) == ["main > dispose", "main > *dispose"]
    assert verdicts(tmp_path, "\n" + text) == {"safe"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("dispose(p);\n    dispose(q);", "dispose(q);\n    dispose(p);"),
        ("    while (__VERIFIER_nondet_int()) q = push(q);", "    q = push(q);"),
        ("*q = 0;\n", "*q = push(0);\n"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_stale_ones_are_replaced_only_on_request(tmp_path, committed, old, new, newline):
    edited = committed.replace(old, new).replace("\n", newline)
    outcome, text = annotated(tmp_path, edited)
    assert outcome.exit_code in (2, 3) and text == edited and "--replace-stale" in outcome.stderr
    outcome, text = annotated(tmp_path, edited, "--replace-stale")
    assert outcome.exit_code == 0 and "was stale" in outcome.stderr
    assert verdicts(tmp_path, text) == {"safe"} and code(text) == code(edited)
    assert not re.search(r"\x1f|/\*@\s*\*/|\n\s*\n", text) and text.count("\n") == text.count(newline)
    assert annotated(tmp_path, text, "--replace-stale")[1] == text


def test_a_line_that_has_moved_is_replaced_by_a_name(tmp_path, committed):
    released = committed.replace("main > dispose#1", "main:90").replace("main > dispose#2", "main:91")
    assert annotated(tmp_path, released, "--replace-stale")[1] == committed


def test_what_still_holds_stays_as_it_was_written(tmp_path):
    source = f"""{HEAD[: HEAD.index("static")]}/*@ requires ls( p,NULL ); ensures ls(p, NULL) * result == 1; */
int walk(struct node *p) {{
    //@ invariant ls(old(p), cursor)
    //@     * ls(cursor, NULL);
    for (struct node *c = p; c; c = c->next);
    return 0;
}}
"""
    outcome, text = annotated(tmp_path, source, "--replace-stale")
    assert re.findall(r"a\.c:(\d+): this `(\w+)`", outcome.stderr) == [("4", "ensures"), ("6", "invariant")]
    assert "/*@ requires ls( p,NULL ); */\n/*@ ensures " in text and "//@" not in text
    assert verdicts(tmp_path, text) == {"safe"}


def test_a_precondition_under_which_a_run_fails_is_a_bug_and_stays(tmp_path):
    source = HEAD + "//@ requires ls(p, NULL);\nint key(struct node *p) { return p->key; }\n"
    outcome, text = annotated(tmp_path, source, "--replace-stale", "--function", "key")
    assert (outcome.exit_code, text) == (1, source)


def test_a_precondition_that_names_what_is_gone_is_replaced(tmp_path):
    source = HEAD + "/*@ requires ls(list, NULL);\n    ensures emp; */\n" + DISPOSE
    text = annotated(tmp_path, source, "--replace-stale", "--function", "dispose")[1]
    assert "/*@ ensures emp; */\n/*@ requires ls(p, NULL); */\nvoid dispose" in text


def test_the_option_needs_emit_c(tmp_path):
    outcome = invgen("infer", written(tmp_path, HEAD), "--replace-stale")
    assert outcome.exit_code == 2 and "goes with --emit c" in outcome.stderr
