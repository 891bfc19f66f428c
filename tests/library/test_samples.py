"""Every function of the sample libraries gets the verdict on its first line."""

import re
from pathlib import Path

import pytest

import invgen

SAMPLES = sorted((Path(__file__).parents[2] / "programs" / "library").glob("*.c"))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_verdicts(path):
    expected = dict(re.findall(r"(\w+)\(.*// expect: (.*)", path.read_text().replace("(*", " ")))
    found = {r.entry: f"{r.verdict} {r.bug.kind}" if r.bug else r.verdict for r in invgen.infer(path)}
    assert found == expected
