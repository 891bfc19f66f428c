import re

import pytest
from emitting import PROGRAMS, invgen
from proof_cases import PROVED, REFUSED, function, sample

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
def test_a_variable_cannot_be_freed(tmp_path):
    text = function(verifast, tmp_path, PROVED["variables"])
    assert verifiers.is_refuted(verifiers.verifast([text.replace("free(cell)", "free(at_header)")])[0])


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


def test_the_command_writes_the_export(tmp_path):
    done = invgen("infer", PROGRAMS / "dispose.c", "--emit", "verifast", "-o", tmp_path / "out.c")
    assert done.exit_code == 0
    assert (tmp_path / "out.c").read_text() == sample(verifast, "dispose")
