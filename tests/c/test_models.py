"""The models of the C library, against the real one."""

import compilers
import pytest

from benchmarks.libc_cases import MAKERS, UNTESTED, Case
from benchmarks.models_vs_libc import BUILDS, compare
from invgen.c.library import catalogue


def faults(cases, folder, build="-m64"):
    return [(f.case.function, f.column, f.detail) for f in compare(cases, folder, build) if f.column]


def test_each_model_is_compared_or_excused():
    assert sorted([*MAKERS, *UNTESTED]) == sorted(catalogue.names())


def test_each_case_calls_its_function():
    assert [name for name in MAKERS if name not in str(Case(name, 0).steps)] == []


@pytest.mark.parametrize(("seed", "build"), list(enumerate(BUILDS)))
def test_the_models_agree_with_glibc(tmp_path, seed, build):
    cases = [Case(name, seed) for name in MAKERS]
    cases += [Case(name, 10 * seed + n) for name in ("snprintf", "scanf") for n in range(2, 10)]
    assert faults(cases, tmp_path, compilers.usable(build)) == []


def test_a_wrong_model_is_noticed_in_both_semantics(tmp_path, monkeypatch):
    monkeypatch.setitem(catalogue._SAME, "htonl", "htons")
    found = faults([Case("htonl", seed) for seed in range(4)], tmp_path)
    assert {column for _, column, _ in found} == {"runs differ", "excluded"}
