import re
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "networks.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_examples_of_the_manual_pass_their_own_assertions(example):
    assert "assert " in example
    exec(example, {})
