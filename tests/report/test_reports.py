import json
import re
from dataclasses import replace

import pytest

from invgen.causes import Cause
from invgen.errors import Span
from invgen.report import html, sarif, text
from invgen.report import json as json_report
from invgen.report.status import exit_status
from invgen.results import Bug, FunctionContract, Invariant, Replay, Result, undecided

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
        "a é.c:1: note: proved contract of f (basis: guessed)",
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


def project():
    missing = Cause("no-body", "fopen"), "`fopen` has no body"
    stuck = [undecided("b.c", f"open_file_number_{n}", *missing) for n in range(40)]
    return [SAFE, UNKNOWN, *stuck, UNSAFE, replace(UNSAFE, entry="caller", build="debug"), ERROR]


def test_a_project_has_bugs_first_then_causes_and_totals_last():
    lines = text.render(project()).splitlines()
    assert lines[0] == "a é.c: unsafe: g" and lines[-1] == "1 safe, 2 unsafe, 41 unknown, 1 error"
    assert sum("error:" in line for line in lines) == 1 and "  also reached from: caller [debug]" in lines
    groups = [line for line in lines if re.match(r" +\d+  .*\]$", line)]
    assert groups == [
        "   40  a function that is called has no body [no-body]",
        "    1  a loop's invariant may not hold [unproved-invariant]",
    ]
    assert any(re.fullmatch(r" +fopen \(40\): in b.c:open_file_number_0, .* and 3\d more", x) for x in lines)
    assert len(lines) < 32 and "ls(p, NULL)" not in "".join(lines)


def test_formulas_on_request_leave_nothing_out():
    whole = text.render(project(), formulas=True)
    assert "requires ls(p, NULL)" in whole and "b.c:open_file_number_39" in whole and " more" not in whole


def test_a_formula_is_wrapped_and_only_a_failed_one_is_cut():
    formula = " || ".join([" * ".join(f"ls(p{n}, NULL)" for n in range(9))] * 20)
    item = Invariant("f", at(2), formula, True, 20)
    lines = text.render([replace(SAFE, invariants=(item,), contracts=())], width=60).splitlines()
    assert max(map(len, lines)) <= 60
    assert (
        " ".join(line[7:].strip() for line in lines if line.startswith("      |")) == "invariant " + formula
    )
    failed = replace(UNKNOWN, invariants=(replace(item, proved=False),))
    assert (
        len(text.render([failed]).splitlines()) < 15 < len(text.render([failed], formulas=True).splitlines())
    )


def test_every_format_shows_the_calls_and_the_build():
    calls = ("q = make();", "pop(q);")
    found = [replace(UNSAFE, build="debug", bug=replace(BUG, calls=calls))]
    assert "  calls:\n    q = make();\n    pop(q);\n" in text.render(found)
    for report in (text, json_report, sarif, html):
        assert all(part in report.render(found) for part in (*calls, "debug"))


def test_an_unknown_cannot_lack_a_cause():
    with pytest.raises(ValueError, match="cause"):
        replace(UNKNOWN, cause=None)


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


def sarif_results(results):
    return json.loads(sarif.render(results))["runs"][0]["results"]


def test_sarif_has_one_finding_for_a_line_with_columns_and_help():
    (run,) = json.loads(sarif.render([UNSAFE, replace(UNSAFE, entry="caller"), UNKNOWN]))["runs"]
    bug, unknown = run["results"]
    assert [item["entry"] for item in bug["properties"]["entries"]] == ["g", "caller"]
    region = unknown["locations"][0]["physicalLocation"]["region"]
    assert region == {"startLine": 2, "startColumn": 2, "endColumn": 11}
    assert unknown["properties"]["cause"] == "unproved-invariant"
    assert all(
        rule["fullDescription"]["text"] and rule["help"]["text"] for rule in run["tool"]["driver"]["rules"]
    )


def test_sarif_doubles_braces_and_resolves_links(tmp_path):
    (tmp_path / "link.c").symlink_to(FILE)
    (found,) = sarif_results([replace(UNKNOWN, reason="p |-> {0}", reason_span=Span("link.c", 2))])
    assert found["message"]["text"] == "h is undecided: p |-> {{0}}"
    assert found["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20%C3%A9.c"


def test_fingerprints_differ_and_survive_a_move():
    def prints(*lines):
        bugs = [replace(UNSAFE, bug=replace(BUG, span=at(line))) for line in lines]
        found = sarif_results([*bugs, replace(UNKNOWN, reason_span=at(lines[0]))])
        return [item["partialFingerprints"]["invgen/v1"] for item in found]

    assert prints(1, 2) == prints(3, 4) and len(set(prints(1, 2))) == 3


def test_the_worst_status_wins():
    results = [SAFE, UNKNOWN, UNSAFE, ERROR, FAULT]
    assert [exit_status(results[:count]) for count in range(1, 6)] == [0, 3, 1, 2, 4]
