"""Damaged and oversized files of each kind, through the command line."""

import json
import random
from pathlib import Path

import pytest
from click.testing import CliRunner

from invgen.cli import main
from invgen.learn.runtime import SHIPPED

ROOT = Path(__file__).parents[2]
DECLARATIONS = "(declare-sort R 0) (declare-datatypes ((T 0)) (((c (f R))))) (declare-const x R)\n"
PROBLEM = DECLARATIONS + "(assert (pto x (c x)))\n(assert (not (pto x (c x))))\n(check-sat)\n"
HEAPS = ROOT / "heaps/walk.jsonl"
FILES = {
    ".c": (
        ["infer"],
        (ROOT / "programs/dispose.c").read_bytes(),
        b"int x = " + b"(" * 300 + b"1" + b")" * 300 + b";",
    ),
    ".jsonl": (["predict"], HEAPS.read_bytes(), b"[" * 100_000),
    ".smt2": (["entail"], PROBLEM.encode(), b"(and " * 100_000),
    ".onnx": (["predict", str(HEAPS), "--model"], SHIPPED.read_bytes(), b"\x3a\x7f" * 100_000),
}
"""By suffix: the command that reads it, a good file, and one that nests too deeply."""
COMMENTS = {".c": b"/* \xe9 */\n", ".jsonl": b"", ".smt2": b"; \xe9\n"}


def invgen(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("damage", ["empty", "cut short", "binary", "deep"])
@pytest.mark.parametrize("suffix", FILES)
def test_a_damaged_file_is_named_in_one_line(tmp_path, suffix, damage):
    command, good, deep = FILES[suffix]
    contents = {"empty": b"", "cut short": good[:-5], "binary": random.Random(0).randbytes(999), "deep": deep}
    (path := tmp_path / f"damaged{suffix}").write_bytes(contents[damage])
    outcome = invgen(*command, path)
    (line,) = outcome.stderr.splitlines()
    assert outcome.exit_code == 2 and line.startswith(f"invgen: error: {path}:")


@pytest.mark.parametrize("suffix", COMMENTS)
def test_a_file_saved_on_windows_gives_the_same_answer(tmp_path, suffix):
    command, good, _ = FILES[suffix]
    answers = []
    for name, data in (
        ("plain", good),
        ("é b", b"\xef\xbb\xbf" + (good + COMMENTS[suffix]).replace(b"\n", b"\r\n")),
    ):
        (path := tmp_path / f"{name}{suffix}").write_bytes(data)
        outcome = invgen(*command, path)
        answers.append((outcome.exit_code, outcome.stdout.replace(str(path), "")))
    assert answers[0] == answers[1] and answers[0][0] == 0


@pytest.mark.parametrize(
    ("connective", "first", "cause"),
    [
        ("or", "emp", "4096 cases"),
        ("sep", "(pto x (c x))", "400 cells"),
        ("and", "(= x x)", "100,000 conjuncts"),
    ],
)
def test_definitions_that_keep_doubling_are_refused(tmp_path, connective, first, cause):
    bodies = [first, *(f"({connective} p{n} p{n})" for n in range(60))]
    definitions = "".join(f"(define-fun p{n} () Bool {body})" for n, body in enumerate(bodies))
    (path := tmp_path / "a.smt2").write_text(f"{DECLARATIONS}{definitions}(assert p60)(check-sat)")
    outcome = invgen("entail", path)
    assert (
        outcome.exit_code == 3 and cause in outcome.stdout and outcome.stdout.count("the definition of") == 1
    )


def test_a_wide_distinct_is_refused(tmp_path):
    (path := tmp_path / "a.smt2").write_text(f"{DECLARATIONS}(assert (distinct{' x' * 5000}))(check-sat)")
    assert "100,000 conjuncts" in invgen("entail", path).stdout


def test_empty_problems_are_skipped(tmp_path):
    (path := tmp_path / "a.smt2").write_text("(reset)\n" * 100_000 + PROBLEM)
    assert invgen("entail", path).stdout == f"{path}: unsat\n"


@pytest.mark.parametrize(("cells", "status"), [(400, 1), (401, 2)])
def test_a_formula_has_at_most_400_cells(cells, status):
    outcome = invgen("entail", " * ".join(f"a{n} |-> {{next: a{n + 1}}}" for n in range(cells)), "emp")
    assert (outcome.exit_code, "more than 400" in outcome.stderr) == (status, status == 2)


def test_a_declaration_that_nests_too_deeply_is_refused(tmp_path):
    (path := tmp_path / "a.i").write_text(f"int {'*' * 20_000}p; int main(void) {{ p = 0; }}")
    outcome = invgen("infer", path)
    assert (outcome.exit_code, outcome.stderr) == (
        2,
        f"invgen: error: {path}: a declaration nests too deeply\n",
    )


NESTED = "struct s0 { int a; };" + "".join(f"struct s{n + 1} {{ struct s{n} a; }};" for n in range(300))


@pytest.mark.parametrize(
    ("before", "body", "status", "cause"),
    [
        ("int a" + "[1]" * 300 + ";", "return !a;", 3, "256 deep"),
        ("int a[] = {" + "1, " * 400_000 + "};", "return a[0];", 3, "1,000,000 characters"),
        ("", f'"{"a" * 1_000_000}";', 3, "size"),
        ("", f'return "{"a" * 100_000}"[1];', 3, "100,000 characters"),
        (NESTED, "struct s300 x; return sizeof x;", 3, "256 deep"),
    ],
    ids=["dimensions", "declaration", "function", "literal", "structs"],
)
def test_c_beyond_a_limit_is_refused_by_name(tmp_path, before, body, status, cause):
    (path := tmp_path / "a.c").write_text(f"{before} int main(void) {{ {body} }}")
    outcome = invgen("infer", path, "--no-cache")
    assert outcome.exit_code == status and cause in outcome.output


def test_a_snapshot_with_too_many_named_blocks_is_refused(tmp_path):
    names = [f"p{n}" for n in range(401)]
    records = [
        {"point": "wide", "names": [{"name": name} for name in names]},
        {"snapshot": "wide", "values": {name: name for name in names}},
        *({"block": name, "type": "bytes", "size": 1} for name in names),
    ]
    header = HEAPS.read_text().splitlines()[0]
    (path := tmp_path / "a.jsonl").write_text("\n".join([header, *map(json.dumps, records)]))
    outcome = invgen("predict", path)
    assert outcome.exit_code == 2 and "more than 400 different blocks" in outcome.stderr
