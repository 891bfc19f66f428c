import re

import pytest
from emitting import DISPOSE, HEAD, PROGRAMS, invgen, results, written

BUILD = "struct node *p = 0; while (__VERIFIER_nondet_int()) p = push(p);"
COMMENT = re.compile(rb"(?m)^[ \t]*/\*@[^/]*\*/\r?\n|/\*@[^/]*\*/ ")


def round_trip(path, *options):
    """The annotated text, once `check` has proved it and a second export has left it alone."""
    before = path.read_bytes()
    outcome = invgen("infer", path, *options, "--emit", "c", "--in-place")
    assert outcome.exit_code == 0, outcome.stderr
    after = path.read_bytes()
    assert re.sub(rb":\d+", b"", COMMENT.sub(b"", after)) == re.sub(rb":\d+", b"", COMMENT.sub(b"", before))
    assert {result["verdict"] for result in results("check", path, *options)} == {"safe"}
    assert invgen("infer", path, *options, "--emit", "c").stdout_bytes == after
    return after.decode("latin-1")


@pytest.mark.parametrize("name", ["concat", "list_of_lists", "append_recursive"])
def test_sample_programs(tmp_path, name):
    text = round_trip(written(tmp_path, (PROGRAMS / f"{name}.c").read_bytes()), "--malloc-never-fails")
    assert "/*@ invariant" in text and ("requires" in text) == name.endswith("recursive")


def test_the_users_bytes_and_permissions_stay(tmp_path):
    source = f"/* café */\n{HEAD}{DISPOSE}int main(void) {{\n\t{BUILD}\n\tdispose(p);\n}}"
    path = written(tmp_path, b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode("latin-1"))
    path.chmod(0o600)
    text = round_trip(path)
    assert "    /*@ invariant ls(p, NULL); */\r\n    while (p)" in text and "\n" not in text.replace(
        "\r\n", ""
    )
    assert path.stat().st_mode & 0o777 == 0o600


def test_contexts_follow_the_lines_that_they_name(tmp_path):
    mine = DISPOSE.replace("    while", "    //@ invariant in main:18: ls(p, NULL);\n    while")
    main = f"int main(void) {{\n{BUILD}\nstruct node *q = push(0);\ndispose(p);\ndispose(q);\n}}\n"
    text = round_trip(written(tmp_path, HEAD + mine + main))
    lines = text.split("\n")
    assert [lines[int(line) - 1] for line in re.findall(r"in main:(\d+)", text)] == ["dispose(q);"]
    assert "in main > dispose#1:" in text


def test_loops_in_headers_in_macros_and_on_one_line(tmp_path):
    header = written(tmp_path, HEAD + DISPOSE, "list.h")
    source = f"""#include "list.h"
#define WALK(p) for (struct node *c = p; c; c = c->next);
#define WALK_TWICE(p) do {{ WALK(p) WALK(p) }} while (0)
int main(void) {{
    {BUILD} while (__VERIFIER_nondet_int()) while (__VERIFIER_nondet_int()) p = push(p);
    WALK_TWICE(p);
    dispose(p);
}}"""
    text = round_trip(written(tmp_path, source))
    assert all(f"invariant at {loop}" in text for loop in ("main#4", "main#5", "dispose#1"))
    assert header.read_text() == HEAD + DISPOSE


def test_a_proof_that_runs_everything_is_written_as_unroll(tmp_path):
    source = """void reach_error(void);
int square(int n) { return n ? square(n - 1) + 2 * n - 1 : 0; }
int main(void) {
    int x = 1;
    for (int i = 0; i < 5; i++) x = x * 3;
    if (x != 243 || square(4) != 16) reach_error();
}"""
    path = written(tmp_path, source)
    report = invgen("infer", path).stdout
    assert "this loop in main was unrolled" in report and "the recursion of `square` was unrolled" in report
    assert round_trip(path).count("/*@ unroll; */") == 2


def test_a_caller_keeps_its_own_proof_where_a_contract_says_too_little(tmp_path):
    source = """void reach_error(void);
int twice(int n) { return 2 * (n & 7); }
void use(void) { if (twice(2) != 4) reach_error(); }
"""
    assert "unroll for use;" in round_trip(written(tmp_path, source))


def test_a_given_precondition_is_written(tmp_path):
    source = (
        "struct node { struct node *next; };\nvoid walk(struct node *p) {\n    while (p) p = p->next;\n}\n"
    )
    assert "requires ls(p, NULL" in round_trip(written(tmp_path, source), "--requires", "ls(p, NULL)")


def test_another_verifiers_comments_are_left_alone(tmp_path):
    theirs = "(struct node *p)\n//@ requires list(p, ?keys) &*& keys != nil;\n//@ ensures true;\n"
    path = written(tmp_path, HEAD + DISPOSE.replace("(struct node *p) ", theirs))
    options = "--function", "dispose", "--requires", "ls(p, NULL)"
    assert "are for another verifier" in invgen("infer", path, *options).stdout
    assert "/*@ invgen: invariant ls(p, NULL); */" in round_trip(path, *options)


def test_nothing_is_written_without_a_proof(tmp_path):
    output = written(tmp_path, "old", "out.c")
    outcome = invgen("infer", PROGRAMS / "reverse_bug.c", "--emit", "c", "-o", output)
    assert (outcome.exit_code, outcome.stdout, output.read_text()) == (1, "", "old")
    assert "[leak]" in outcome.stderr and "nothing is written" in outcome.stderr


def test_the_input_is_replaced_only_when_asked(tmp_path):
    path = written(tmp_path, (PROGRAMS / "reverse.c").read_bytes())
    for output in (path, tmp_path):
        outcome = invgen("infer", path, "--emit", "c", "-o", output)
        assert outcome.exit_code == 2 and "is an input" in outcome.stderr
    assert path.read_bytes() == (PROGRAMS / "reverse.c").read_bytes()


def test_a_folder_goes_to_a_folder(tmp_path):
    for folder in ("src/x", "src/y"):
        (tmp_path / folder).mkdir(parents=True)
        written(tmp_path / folder, (PROGRAMS / "dispose.c").read_bytes())
    assert invgen("infer", tmp_path / "src", "--emit", "c").exit_code == 2
    assert invgen("infer", tmp_path / "src", "--emit", "c", "-o", f"{tmp_path}/out/").exit_code == 0
    assert [r["verdict"] for r in results("check", tmp_path / "out", "--no-cache", "-j1")] == ["safe", "safe"]


def test_an_interruption_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(*_):
        assert len(list(tmp_path.iterdir())) == 2
        raise KeyboardInterrupt

    output = written(tmp_path, "old", "out.c")
    monkeypatch.setattr("shutil.copystat", interrupt)
    assert invgen("infer", PROGRAMS / "reverse.c", "--emit", "c", "-o", output).exit_code == 130
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.c", "old")]
