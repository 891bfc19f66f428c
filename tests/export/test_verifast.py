import re
import subprocess

import pytest
from emitting import PROGRAMS, invgen
from proof_cases import ARRAYS, FLAT, PROVED, REFUSED, function, sample

from benchmarks import verifiers
from invgen.export import Inexpressible, verifast

needs_verifast = pytest.mark.skipif(not verifiers.VERIFAST, reason="verifast is not on the PATH")
SAFE = [path.stem for path in sorted(PROGRAMS.glob("*.c")) if path.read_text().startswith("// expect: safe")]


@needs_verifast
@pytest.mark.parametrize("name", SAFE)
def test_a_sample_is_accepted_and_its_damaged_twins_are_not(name):
    text = sample(verifast, name)
    whole, leak, double_free = verifiers.verifast([text, *(twin for _, twin in verifiers.damaged(text))])
    assert whole is None
    assert "leaks heap chunks" in leak
    assert verifiers.is_refuted(double_free)


@needs_verifast
@pytest.mark.parametrize("name", PROVED)
def test_each_kind_of_step_is_accepted(tmp_path, name):
    assert verifiers.verifast([function(verifast, tmp_path, PROVED[name])]) == [None]


@needs_verifast
@pytest.mark.parametrize("name", FLAT)
def test_a_flat_memory_is_accepted_and_its_damaged_twins_are_not(tmp_path, name):
    text = function(verifast, tmp_path, FLAT[name])
    whole, *twins = verifiers.verifast([text, *(twin for _, twin in verifiers.damaged(text))])
    assert (whole, [verifiers.is_refuted(twin) for twin in twins]) == (None, [True, True])


@needs_verifast
@pytest.mark.parametrize("name", ARRAYS)
def test_arrays_and_strings_are_accepted_and_a_mistake_by_one_is_not(tmp_path, name):
    source, right, wrong = ARRAYS[name]
    text = function(verifast, tmp_path, source)
    whole, damaged = verifiers.verifast([text, text.replace(right, wrong)])
    assert whole is None and verifiers.is_refuted(damaged)


@pytest.mark.parametrize("name", ["concat", "list_of_lists", "reverse"])
def test_the_functions_and_loops_are_the_users(name):
    source, code = (PROGRAMS / f"{name}.c").read_text(), sample(verifast, name).partition(verifast.PROGRAM)[2]
    defined = re.compile(r"^\w[^(;\n]*?(\w+)\([^;\n]*[){]$", re.MULTILINE)
    assert defined.findall(code) == defined.findall(source)
    assert code.count("while (") == len(re.findall(r"\b(while|for) \(", source))
    assert "goto" not in code and "predicate" not in code and "lemma" not in code
    assert code.count("\n") <= 3 * source.count("\n")


def test_the_statements_are_the_users():
    lines = {line.strip() for line in sample(verifast, "concat").splitlines()}
    assert {"while (curr->next != NULL)", "built = push(built);", "dispose(concat(a, b));"} <= lines


JUMPS = """
    //@ requires ls(x, NULL); ensures ls(x, NULL);
    int f(struct node *x, int a, int b) {
        struct node *at = x;
        //@ invariant ls(x, at) * ls(at, NULL);
        while (at && at->key != a) {
            if (at->key == b || (a > 3 && b < 2)) break;
            if (at->key < 0) goto fail;
            at = at->next;
            if (a) continue;
            b++;
        }
        return a ? b : 0;
    fail:
        return -1;
    }"""


def test_jumps_and_connectives_come_back(tmp_path):
    text = function(verifast, tmp_path, JUMPS)
    assert "while (at != NULL && at->key != a)" in text
    assert "if (at->key == b || a > 3 && b < 2)" in text
    assert not verifiers.VERIFAST or verifiers.verifast([text]) == [None]


@needs_verifast
def test_a_variable_cannot_be_freed(tmp_path):
    text = function(verifast, tmp_path, PROVED["variables"])
    assert verifiers.is_refuted(verifiers.verifast([text.replace("free(cell)", "free(&header)")])[0])


@pytest.mark.parametrize("name", PROVED)
def test_nothing_is_assumed(tmp_path, name):
    text = function(verifast, tmp_path, PROVED[name])
    assert not re.search(r"\b(assume|leak|disable_overflow_check)\b", text)
    assert not re.search(r"^lemma .*;$", text, re.MULTILINE)


@pytest.mark.parametrize("construct", REFUSED)
def test_what_cannot_be_said_is_named(tmp_path, construct):
    with pytest.raises(Inexpressible, match=construct):
        function(verifast, tmp_path, REFUSED[construct])


def test_a_path_stays_in_its_comment(tmp_path):
    (folder := tmp_path / "@*").mkdir()
    first, second = function(verifast, folder, PROVED["measures"], "@ assume(false).c").splitlines()[:2]
    assert first.startswith("// /") and not set("@*\\") & set(first)
    assert second.startswith("// Check it with: verifast")


def test_the_command_writes_the_header_beside_the_export(tmp_path):
    done = invgen("infer", PROGRAMS / "dispose.c", "--emit", "verifast", "-o", tmp_path / 'a "b.c')
    code, header = ((tmp_path / name).read_text() for name in ('a "b.c', "a__b.proof.h"))
    assert done.exit_code == 0
    assert '#include "a__b.proof.h"' in code and "predicate" not in code and "predicate ls_node" in header
    if verifiers.VERIFAST:
        flags = re.findall(r"verifast (.*) FILE", code)[0].split()
        assert subprocess.run([verifiers.VERIFAST, *flags, 'a "b.c'], cwd=tmp_path).returncode == 0


def test_standard_output_gets_one_file():
    assert invgen("infer", PROGRAMS / "dispose.c", "--emit", "verifast").stdout == sample(verifast, "dispose")
