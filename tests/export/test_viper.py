import re

import pytest
from emitting import PROGRAMS, invgen
from proof_cases import ARRAYS, FLAT, PROVED, REFUSED, function, sample

from benchmarks import verifiers
from invgen.export import Inexpressible, viper
from invgen.export.viper import cutting


@pytest.mark.skipif(not verifiers.SILICON, reason="SILICON_JAR is not set; see .ci/viper")
def test_silicon_accepts_the_exports_and_not_their_damaged_twins(tmp_path):
    good = {name: function(viper, tmp_path, text) for name, text in (PROVED | FLAT).items()}
    good |= {name: sample(viper, name) for name in ("concat", "list_of_lists", "tree_recursive")}
    bad = {
        f"{name}, {how}": twin
        for name in ("keywords", "backwards", "embedded")
        for how, twin in verifiers.damaged(good[name])
    }
    for name, (source, right, wrong) in ARRAYS.items():
        good[name] = function(viper, tmp_path, source)
        bad[name] = good[name].replace(right, wrong)
    bad["a list is lost"] = re.sub(
        r"(method f\(.*?)ensures .*?(ensures nothing_left)", r"\1\2", good["measures"], flags=re.DOTALL
    )
    bad["a variable is freed"] = good["variables"].replace("free_node(cell)", "free_node(at_header)")
    assert dict(zip(good, verifiers.viper(list(good.values())), strict=True)) == dict.fromkeys(good)
    verdicts = dict(zip(bad, verifiers.viper(list(bad.values())), strict=True))
    assert [name for name in bad if not verifiers.is_refuted(verdicts[name])] == []
    assert "forperm" in verdicts["keywords, leak"] and "forperm" in verdicts["a list is lost"]


@pytest.mark.skipif(not verifiers.SILICON, reason="SILICON_JAR is not set; see .ci/viper")
def test_loops_as_methods_are_accepted_and_lose_no_block(tmp_path, monkeypatch):
    monkeypatch.setattr(cutting, "MAX_REPEATS", -1)
    good = [function(viper, tmp_path, PROVED[name]) for name in ("backwards", "counts", "loop_after_loop")]
    assert all("requires nothing_left" in text and "    invariant" not in text for text in good)
    *whole, leak = verifiers.viper([*good, dict(verifiers.damaged(good[0]))["leak"]])
    assert whole == [None] * 3
    assert "precondition" in leak and "forperm" in leak


def test_the_functions_are_the_users():
    text = sample(viper, "concat")
    assert "method concat(" in text and "inlined" not in text


@pytest.mark.parametrize("name", PROVED)
def test_nothing_is_assumed(tmp_path, name):
    text = function(viper, tmp_path, PROVED[name])
    assert not re.search(r"\b(assume|inhale|exhale)\b", text)
    methods = [part for part in text.split("\n\n") if re.search("^method ", part, re.MULTILINE)]
    assert [part.split("(")[0] for part in methods if "{" not in part] == ["method make"] * (
        name == "promised"
    )
    lemmas = [part for part in methods if re.match(r"method (ls|dll|p?tree)_", part)]
    assert all("decreases" in lemma for lemma in lemmas)


@pytest.mark.parametrize("construct", REFUSED)
def test_what_cannot_be_said_is_named(tmp_path, construct):
    with pytest.raises(Inexpressible, match=construct):
        function(viper, tmp_path, REFUSED[construct])


def test_the_command_writes_the_export(tmp_path):
    done = invgen("infer", PROGRAMS / "dispose.c", "--emit", "viper", "-o", tmp_path / "out.vpr")
    assert done.exit_code == 0
    assert (tmp_path / "out.vpr").read_text() == sample(viper, "dispose")
