"""`--baseline`, from the edit to the exit status."""

import json
import shutil
from pathlib import Path

import pytest
from emitting import invgen

import invgen as api

NODE = "#include <stdlib.h>\nstruct node { struct node *next; int key; };\nvoid log_it(struct node *);\n"
KEY = "int key(struct node *p) { if (!p) return 0; return p->key; }\n"
DISPOSE = "void dispose(struct node *p) { while (p) { struct node *n = p->next; free(p); p = n; } }\n"
UNDECIDED = "void show(struct node *p) { log_it(p); }\n"
BUGGY = "void twice(void) { char *p = malloc(1); free(p); free(p); }\n"
SOURCE = NODE + KEY + DISPOSE + UNDECIDED + BUGGY


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(source, command="infer", file="a.c"):
    Path(file).write_text(source)
    invgen(command, file, "--format", "json", "-o", "base.json")


def compared(source, *options, command="infer", file="a.c"):
    """The exit status, and the kind of change by function."""
    Path(file).write_text(source)
    outcome = invgen(command, file, "--baseline", "base.json", "--format", "json", *options)
    changes = json.loads(outcome.stdout)["baseline"]["changes"]
    return outcome.exit_code, {change["entry"]: change["kind"] for change in changes}


@pytest.mark.parametrize(
    ("old", "new", "status", "changes"),
    [
        ("; ", ";\n\n    ", 0, {}),
        (KEY + DISPOSE, DISPOSE + KEY, 0, {}),
        ("if (!p) return 0; ", "", 3, {"key": "admits-less"}),
        ("if (!p) return 0; ", "log_it(p); ", 3, {"key": "no-longer-safe"}),
        ("free(p); p = n;", "free(p); p = p->next;", 1, {"dispose": "new-bug"}),
        ("free(p); free(p);", "", 1, {"twice": "new-bug"}),
        ("free(p); free(p);", "free(p);", 0, {"twice": "new-verdict"}),
        ("twice", "again", 1, {"again": "new-bug", "twice": "removed"}),
        ("show", "print", 0, {"print": "added", "show": "removed"}),
        (KEY, KEY.replace("p", "cell"), 0, {"key": "new-precondition"}),
        ("if (!p) return 0; return p->key;", "return 0;", 0, {"key": "new-precondition"}),
        ("return p->key;", "return p->key", 2, {None: "new-error"}),
    ],
)
def test_an_edit(old, new, status, changes):
    record(SOURCE)
    assert old in SOURCE and compared(SOURCE.replace(old, new)) == (status, changes)


WALK = "void f(struct node *p) { /*@ invariant ls(old(p), p) * ls(p, NULL); */ while (p) p = p->next; }"
PEEK = "int f(struct node *p, int n) { return p->key; }"
TOUCH = "void f(struct node *p) { p->key = 0; }"
DROP = "void f(struct node *p) { free(p); }"
LIST = "p != NULL * ls(p, NULL)"


@pytest.mark.parametrize(
    ("before", "function", "after", "status"),
    [
        (LIST, WALK, "ls(p, NULL)", 0),
        ("ls(p, NULL)", WALK, LIST, 3),
        ("ls(p, NULL)", WALK, "p == NULL || exists t. p |-> {next: t} * ls(t, NULL)", 0),
        ("n > 0 * p |-> {}", PEEK, "n >= 0 * p |-> {}", 0),
        ("n >= 0 * p |-> {}", PEEK, "n > 0 * p |-> {}", 3),
        ("p |-> {}", PEEK, "p |-> lent struct node {}", 0),
        ("p |-> lent struct node {}", PEEK, "p |-> {}", 3),
        (LIST, PEEK, "p |-> {}", 0),
        (LIST, TOUCH, "p |-> {next: t}; ensures p |-> {next: t}", 0),
        (LIST, DROP, "p |-> {}", 3),
        ("p |-> {next: NULL}", DROP, "p |-> {}", 0),
        ("p |-> {} * q |-> {}", DROP.replace("*p", "*p, struct node *q"), "p |-> {}", 0),
    ],
)
def test_preconditions_are_compared_by_entailment(before, function, after, status):
    record(f"{NODE}//@ requires {before};\n{function[: function.index('{')]} {{ abort(); }}", "check")
    kind = "admits-less" if status else "new-precondition"
    assert compared(f"{NODE}//@ requires {after};\n{function}", command="check") == (status, {"f": kind})


def test_what_the_cells_own_is_a_frame_only_for_a_function_that_keeps_them():
    head = "#include <stdlib.h>\nstruct node { struct node *next; char *val; };\n"
    owning = "//@ requires ls(p, NULL, \\t. t |-> bytes(1));\n"
    record(head + owning + "void f(struct node *p) { abort(); }", "check")
    plain = head + "//@ requires ls(p, NULL);\n"
    assert compared(plain + WALK)[0] == 0
    assert compared(plain + DISPOSE.replace("dispose", "f")) == (3, {"f": "admits-less"})


def test_the_text_says_what_changed():
    record(SOURCE)
    Path("a.c").write_text(SOURCE.replace("if (!p) return 0; ", ""))
    text = invgen("infer", "a.c", "--baseline", "base.json").stdout
    changes = text[text.index("Changes since base.json:") :].splitlines()
    assert changes[1].startswith("  admits less: key: ") and "    such as: p == NULL * emp" in changes
    assert changes[-1] == "2 safe, 1 unsafe, 1 unknown; 1 regression since base.json"
    outcome = invgen("infer", "a.c", "--baseline", "base.json", "--format", "sarif")
    assert outcome.stderr.splitlines() == changes
    assert [(r["ruleId"], r["baselineState"]) for r in json.loads(outcome.stdout)["runs"][0]["results"]] == [
        ("free", "unchanged"),
        ("admits-less", "new"),
        ("unknown", "unchanged"),
    ]
    assert "admits less" in invgen("infer", "a.c", "--baseline", "base.json", "--format", "html").stdout


def test_a_released_report_is_read():
    bug = {"kind": "free", "file": "a.c", "line": 99, "message": "double free"}
    contract = {"function": "dispose", "line": 1, "proved": True, "requires": "ls(p, NULL)", "ensures": "emp"}
    results = [
        {"file": "./a.c", "entry": "twice", "verdict": "unsafe", "bug": bug, "contracts": []},
        {"file": "./a.c", "entry": "dispose", "verdict": "safe", "bug": None, "contracts": [contract]},
    ]
    Path("base.json").write_text(json.dumps({"schema": 1, "results": results}))
    assert compared(NODE + DISPOSE + BUGGY) == (0, {})
    assert compared(NODE + DISPOSE.replace("free(p);", "log_it(p);") + BUGGY)[0] == 3


def test_functions_are_followed_to_another_folder_and_file():
    for name in ("old/x", "old/y"):
        Path(name).mkdir(parents=True)
    Path("old/x/a.c").write_text(NODE + KEY.replace("key(", "f("))
    Path("old/y/a.c").write_text(NODE + UNDECIDED.replace("show", "f") + BUGGY)
    invgen("infer", Path("old").absolute(), "--no-cache", "-j1", "--format", "json", "-o", "base.json")
    shutil.copytree("old", "new")
    assert api.compare("base.json", "new").changes == ()
    Path("old/y/a.c").rename("old/y/b.c")
    assert api.compare("base.json", "old").changes == ()
    Path("new/x/a.c").write_text(NODE + UNDECIDED.replace("show", "f"))
    (change,) = api.compare("base.json", "new").regressions
    assert (change.kind, change.file, change.before) == ("no-longer-safe", "new/x/a.c", "safe")


def test_what_is_not_analysed_is_not_removed_and_a_known_error_passes():
    Path("a.c").write_text(SOURCE)
    Path("b.c").write_text("int f(")
    invgen("infer", "a.c", "b.c", "-j1", "--format", "json", "-o", "base.json")
    assert compared(SOURCE, "--function", "key") == (0, {})
    assert compared("int f(", file="b.c") == (0, {})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "base.json: cannot be read"),
        ("", "line 1 is not JSON"),
        ("[" * 100_000, "nests too deeply"),
        ('{"version": "2.1.0", "runs": []}', "no `schema` number"),
        ('{"schema": 2, "results": []}', "has schema 2"),
        ('{"schema": 1, "predictions": []}', "`results`"),
        ('{"schema": 1, "results": [{"file": 3}]}', "$.results[0].file"),
        (
            '{"schema": 1, "results": [{"file": "z.c", "entry": "z", "verdict": "safe", '
            '"bug": null, "contracts": []}]}',
            "none of these files",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_baseline_gets_one_line(text, cause):
    Path("a.c").write_text(NODE + KEY)
    if text is not None:
        Path("base.json").write_text(text)
    outcome = invgen("infer", "a.c", "--baseline", "base.json")
    (line,) = outcome.stderr.splitlines()
    assert (outcome.exit_code, outcome.stdout) == (2, "") and cause in line


def test_a_precondition_that_no_longer_parses_is_a_regression():
    record(NODE + KEY)
    report = json.loads(Path("base.json").read_text())
    report["results"][0]["contracts"][0]["requires"] = "p |-> {gone: NULL}"
    Path("base.json").write_text(json.dumps(report))
    (change,) = api.compare("base.json", "a.c").regressions
    assert change.kind == "admits-less" and "does not fit the program" in change.reason


def test_the_baseline_is_never_overwritten():
    record(NODE + KEY)
    outcome = invgen("infer", "a.c", "--baseline", "base.json", "--format", "json", "-o", "base.json")
    assert outcome.exit_code == 2 and "is an input" in outcome.stderr
    assert invgen("infer", "a.c", "--baseline", "base.json", "--emit", "c").exit_code == 2


def test_a_narrower_predicate_under_the_same_name_admits_less():
    source = (
        NODE
        + """//@ predicate keys(struct node *x) := x == NULL || x |-> {} * x->key > 0 * keys(x->next);
    //@ requires keys(p);
    """
        + DISPOSE
    )
    record(source)
    assert compared(source) == (0, {})
    assert compared(source.replace("key > 0", "key > 9")) == (3, {"dispose": "admits-less"})


def test_an_undecided_function_may_not_stop_accepting_null():
    wary = NODE + "int show(struct node *p) { if (!p) return 0; if (p->key) log_it(p); return 1; }\n"
    record(wary)
    assert compared(wary.replace("if (!p) return 0; if (p->key) log_it(p);", "log_it(p);")) == (0, {})
    assert compared(wary.replace("if (!p) return 0;", "")) == (3, {"show": "admits-less"})
    for kind in ("text", "sarif", "html"):
        assert "is NULL" in invgen("infer", "a.c", "--baseline", "base.json", "--format", kind).stdout
