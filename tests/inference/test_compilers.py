"""The sample programs have the same verdicts under a compiler whose default is C23."""

from pathlib import Path

import compilers
import pytest

import invgen

PROGRAMS = Path(__file__).parents[2] / "programs"
SAMPLES = sorted(path for path in PROGRAMS.rglob("*.c") if path.read_text().startswith("// expect: "))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_verdict(path):
    expected = path.read_text().splitlines()[0].removeprefix("// expect: ").split()
    (result,) = invgen.infer(path, cc=compilers.newer())
    assert [result.verdict, *([result.bug.kind] if result.bug else [])] == expected, result.reason
