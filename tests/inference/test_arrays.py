"""Short programs on arrays and strings are proved, and their twins, which are off by a little, are refuted."""

from pathlib import Path

import pytest
from soundness.twins import read, source

import invgen

PAIRS = read([Path(__file__).with_name("arrays.txt")])


def inferred(folder, program):
    (folder / "program.c").write_text(source(program.text))
    (result,) = invgen.infer(folder / "program.c", malloc_never_fails=True, timeout=12)
    return result


@pytest.mark.parametrize("name", PAIRS)
def test_the_correct_program_is_proved(tmp_path, name):
    result = inferred(tmp_path, PAIRS[name].safe)
    assert result.verdict == "safe", result.reason


@pytest.mark.parametrize("name", PAIRS)
def test_its_twin_is_refuted(tmp_path, name):
    assert inferred(tmp_path, PAIRS[name].faulty).verdict == "unsafe"
