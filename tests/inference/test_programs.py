"""Every sample program gets the verdict that its first line expects."""

import re
from pathlib import Path

import pytest

import invgen
from invgen.c.frontend import load
from invgen.run.interpreter import Interpreter
from invgen.settings import Settings

PROGRAMS = Path(__file__).parents[2] / "programs"
SAMPLES = sorted([*PROGRAMS.glob("*.c"), *PROGRAMS.glob("styles/*.c"), *PROGRAMS.glob("kinds/*.c")])

PUBLISHED = {
    "traverse1": ("traverse", "ls(lst, curr) * ls(curr, NULL)"),
    "traverse2": ("traverse", "curr != NULL * ls(lst, curr) * ls(curr, NULL)"),
    "concat": ("concat", "curr != NULL * ls(a, curr) * ls(curr, NULL) * ls(b, NULL)"),
    "copy": ("copy", "ls(lst, curr) * ls(curr, NULL) * ls(cp, NULL)"),
    "dispose": ("dispose", "ls(lst, NULL)"),
    "insert": ("insert", "curr != NULL * ls(lst, curr) * ls(curr, NULL) * elt |-> {next: NULL}"),
    "remove": ("remove_any", "curr != NULL * ls(lst, curr) * ls(curr, NULL)"),
}


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_verdict(path):
    verdict, *kind = path.read_text().splitlines()[0].removeprefix("// expect: ").split()
    (result,) = invgen.infer(path)
    assert result.verdict == verdict, result.reason
    if kind:
        assert result.bug.kind == kind[0]
        program = load(str(path), Settings()).program("main")
        replayed = Interpreter(program, Settings()).replay(result.bug.replay).outcome
        assert (replayed.kind, replayed.span) == (result.bug.kind, result.bug.span)
    else:
        assert all(invariant.proved for invariant in result.invariants)


@pytest.mark.parametrize("renamed", [False, True])
@pytest.mark.parametrize("name", PUBLISHED)
def test_invariants_are_as_short_as_the_published_ones(name, renamed, tmp_path):
    function, expected = PUBLISHED[name]
    source = (PROGRAMS / f"{name}.c").read_text()
    if renamed:
        source = source.replace("struct node *next;\n    int data;", "int data;\n    struct node *next;")
        source = re.sub(r"\bnext\b", "zork", re.sub(r"\bnode\b", "quux", source))
        expected = expected.replace("next", "zork")
    (tmp_path / "program.c").write_text(source)
    (result,) = invgen.infer(tmp_path / "program.c")
    (formula,) = [item.formula for item in result.invariants if item.function == function]
    assert sorted(formula.split(" * ")) == sorted(expected.split(" * "))


def test_the_solver_finds_the_one_key_that_fails():
    (result,) = invgen.infer(PROGRAMS / "rare_key_bug.c")
    assert 123456789 in result.bug.replay.inputs


@pytest.mark.parametrize(("flags", "verdict"), [(["-fwrapv"], "safe"), ([], "unknown")])
def test_a_counter_that_overflows_bounds_a_walk_only_if_it_wraps(flags, verdict):
    (result,) = invgen.infer(Path(__file__).with_name("counted_int.c"), cpp_flags=flags)
    assert result.verdict == verdict
