"""The formats of SL-COMP and SV-COMP."""

import hashlib
from pathlib import Path

import pytest
import yaml
from emitting import HEAD, PROGRAMS, invgen, written


def answers(paths):
    return [line.split()[-1] for line in invgen("entail", *paths).stdout.splitlines()]


@pytest.mark.parametrize("name", ["concat", "list_of_lists", "append_recursive"])
def test_each_entailment_is_valid_and_a_damaged_one_is_not(tmp_path, name):
    assert invgen("infer", PROGRAMS / f"{name}.c", "--emit", "smtlib", "-o", tmp_path).exit_code == 0
    problems = sorted(tmp_path.iterdir())
    assert len(problems) > 4 and set(answers(problems)) == {"unsat"}
    assert any("the precondition of" in path.read_text() for path in problems) == name.endswith("recursive")
    for path in problems:
        text = path.read_text()
        path.write_text(text[: text.index("(assert (not")] + "(assert (not (_ emp Ref Node)))\n(check-sat)")
    assert "sat" in answers(problems)


def test_one_file_holds_every_problem(tmp_path):
    path = written(tmp_path, invgen("infer", PROGRAMS / "dispose.c", "--emit", "smtlib").stdout, "all.smt2")
    assert answers([path]) == ["unsat"] * path.read_text().count("(check-sat)") != ["unsat"]


def test_integers_are_stated_where_the_proof_needs_them(tmp_path):
    source = """struct node { struct node *next; };
/*@ requires ls(p, NULL, len: n) * n == 3; ensures ls(p, NULL, len: n) * result < n; */
int f(struct node *p) { return 2; }"""
    text = invgen("check", written(tmp_path, source), "--emit", "smtlib").stdout
    assert "(set-logic QF_SHIDLIA)" in text and " Int))" in text


def test_embedded_links_are_refused_by_name(tmp_path):
    source = """struct link { struct link *next; };
struct task { long id; struct link link; };
/*@ requires ls[struct task: link.next](p, NULL);
    ensures ls[struct task: link.next](p, NULL); */
void f(struct link *p, struct task *t) {}"""
    outcome = invgen("check", written(tmp_path, source), "--emit", "smtlib", "-o", tmp_path / "out")
    assert outcome.exit_code == 3 and "into the middle of a cell" in outcome.stderr
    assert not (tmp_path / "out").exists()


def test_a_witness_follows_the_inputs_up_to_the_bug(tmp_path):
    source = f"""{HEAD}int main(void) {{
    if (__VERIFIER_nondet_int() == 7 && __VERIFIER_nondet_int() == -2)
        {{ struct node *p = push(0); p = 0; }}
    return __VERIFIER_nondet_int();
}}"""
    outcome = invgen("infer", path := written(tmp_path, source), "--emit", "witness")
    (entry,) = yaml.safe_load(outcome.stdout)
    task = entry["metadata"]["task"]
    assert (outcome.exit_code, entry["entry_type"]) == (1, "violation_sequence")
    assert task["input_file_hashes"] == {str(path): hashlib.sha256(source.encode()).hexdigest()}
    assert "valid-memtrack" in task["specification"]
    *inputs, target = (item["segment"][0]["waypoint"] for item in entry["content"])
    assert [point["constraint"]["value"] for point in inputs] == ["\\result == 7", "\\result == -2"]
    assert [(point["location"]["line"], point["location"]["column"]) for point in inputs] == [
        (11, 31),
        (11, 63),
    ]
    assert (target["type"], target["location"]["line"]) == ("target", 12)


def test_benchexec_gets_the_verdicts(tmp_path, monkeypatch):
    template = pytest.importorskip("benchexec.tools.template")
    from benchexec.util import ProcessExitCode

    from invgen.export.toolinfo import Tool

    monkeypatch.chdir(tmp_path)
    tool, base = Tool(), template.BaseTool2

    def verdict(name, formula):
        Path("p.prp").write_text(f"CHECK( init(main()), LTL({formula}) )")
        task = base.Task.with_files([str(PROGRAMS / name)], property_file="p.prp")
        command = tool.cmdline("invgen", [], task, base.ResourceLimits(cputime=30))
        done = invgen(*command[1:])
        output = base.RunOutput(done.stderr.splitlines(keepends=True))
        return tool.determine_result(base.Run(command, ProcessExitCode.create(done.exit_code), output, None))

    assert verdict("reverse.c", "G valid-deref") == "true" and not Path("witness.yml").exists()
    assert (
        verdict("reverse_bug.c", "G valid-deref") == "false(valid-memtrack)" and Path("witness.yml").exists()
    )
    assert verdict("reverse_bug.c", "G ! call(reach_error())") == "unknown"
