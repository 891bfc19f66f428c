import json
from dataclasses import replace

import pytest

from invgen.causes import Cause
from invgen.errors import Span
from invgen.report import json as json_report
from invgen.report import sarif, text
from invgen.report.status import exit_status
from invgen.results import Bug, FunctionContract, Invariant, Replay, Result

SOURCE = "void f(node *p) {\n\twhile (p)\n\t\tfree(p);\n\tp->x[0] = 1; // \x1b[2J \u202e\n}\n"
FILE = "a é.c"


def at(line):
    return Span(FILE, line)


SAFE = Result(
    FILE,
    "f",
    "safe",
    assumptions=("allocation never fails",),
    invariants=(Invariant("f", at(2), "ls(p, NULL)", True, 1, ("main:9",)),),
    contracts=(FunctionContract("f", at(1), "ls(p, NULL)", "emp", True),),
    definitions=("ls(x, y) := ...",),
    stats={"seconds": 0.05},
)
BUG = Bug(
    "deref",
    at(4),
    "`p->x[0]` is freed",
    Replay((1, 0), (1,)),
    ((at(3), "freed here"),),
    (*map(at, (2, 3, 2, 4)),),
)
UNSAFE = Result(FILE, "g", "unsafe", bug=BUG)
UNKNOWN = Result(
    FILE,
    "h",
    "unknown",
    "the invariant is not kept",
    at(2),
    counterexample="p |-> {}",
    cause=Cause("unproved-invariant", "h"),
)
ERROR = Result("gone.c", None, "error", "gone.c: No such file or directory")
FAULT = replace(ERROR, fault=True)


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / FILE).write_text(SOURCE, encoding="utf-8", newline="\r\n")


def test_a_proof_shows_each_formula_under_its_line():
    assert text.render([SAFE]).splitlines() == [
        "a é.c: safe: f",
        "a é.c:1: note: proved contract of f",
        "    1 | void f(node *p) {",
        "      | requires ls(p, NULL)",
        "      | ensures  emp",
        "a é.c:2: note: proved invariant in f, called from main:9",
        "    2 |     while (p)",
        "      |     invariant ls(p, NULL)",
        "  assuming: allocation never fails",
        "",
        "where",
        "  ls(x, y) := ...",
    ]


def test_a_bug_shows_its_story_and_no_control_character():
    assert text.render([UNSAFE]).splitlines() == [
        "a é.c: unsafe: g",
        "a é.c:4: error: `p->x[0]` is freed [deref]",
        "    4 |     p->x[0] = 1; // \\x1b[2J \\u202e",
        "a é.c:3: note: freed here",
        "    3 |         free(p);",
        "  replay: inputs 1, 0; NULL from allocation number 2",
    ]


def test_several_results_start_with_a_table():
    lines = text.render([SAFE, UNSAFE, UNKNOWN, ERROR]).splitlines()
    assert lines[:5] == [
        "file    function  verdict  seconds",
        "a é.c   f         safe     0.05",
        "a é.c   g         unsafe   0.00     deref at line 4",
        "a é.c   h         unknown  0.00     the invariant is not kept",
        "gone.c  -         error    0.00     No such file or directory",
    ]
    assert "  a heap that shows it: p |-> {}" in lines
    assert lines[-1] == "1 safe, 1 unsafe, 1 unknown, 1 error"


def test_a_long_unproved_formula_breaks_between_cases_even_with_no_source():
    case = r"ls(p, NULL, \t. t == NULL || ls(t, NULL)) * ls(q, NULL)"
    item = Invariant("f", Span("gone.c", 2), f"{case} || {case}", False, 2)
    assert text.render([replace(UNKNOWN, invariants=(item,))]).splitlines()[-3:] == [
        "gone.c:2: note: unproved invariant in f",
        f"      | invariant {case}",
        f"      |        || {case}",
    ]


def test_json_has_the_documented_keys():
    document = json.loads(json_report.render([SAFE, UNSAFE, ERROR]))
    safe, unsafe, error = document["results"]
    assert document["schema"] == 1
    expected = {"file": FILE, "entry": "f", "verdict": "safe", "reason": None, "bug": None}
    assert (
        safe.items()
        >= {**expected, "assumptions": ["allocation never fails"], "stats": {"seconds": 0.05}}.items()
    )
    assert (
        safe["invariants"][0].items()
        >= {"function": "f", "line": 2, "proved": True, "formula": "ls(p, NULL)"}.items()
    )
    assert (
        safe["contracts"][0].items() >= {"proved": True, "requires": "ls(p, NULL)", "ensures": "emp"}.items()
    )
    assert (
        unsafe["bug"].items()
        >= {"kind": "deref", "line": 4, "message": BUG.message, "inputs": [1, 0]}.items()
    )
    assert (error["verdict"], error["entry"], error["fault"]) == ("error", None, False)


def test_sarif_has_findings_and_a_code_flow():
    (run,) = json.loads(sarif.render([SAFE, UNSAFE, UNKNOWN, ERROR]))["runs"]
    assert [(item["ruleId"], item["level"]) for item in run["results"]] == [
        ("deref", "error"),
        ("unknown", "warning"),
    ]
    assert not run["invocations"][0]["executionSuccessful"]
    steps = [step["location"] for step in run["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"]]
    assert steps[0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20%C3%A9.c"
    assert [
        (s["physicalLocation"]["region"]["startLine"], s.get("message", {}).get("text")) for s in steps
    ] == [
        (2, None),
        (3, "freed here"),
        (2, None),
        (4, r"`p->x\[0\]` is freed"),
    ]


def test_the_worst_status_wins():
    results = [SAFE, UNKNOWN, UNSAFE, ERROR, FAULT]
    assert [exit_status(results[:count]) for count in range(1, 6)] == [0, 3, 1, 2, 4]
