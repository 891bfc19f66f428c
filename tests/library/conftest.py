import pytest

import invgen

PRELUDE = "#include <assert.h>\n#include <stdlib.h>\nstruct node { int key; struct node *next; };\n"


@pytest.fixture
def infer(tmp_path):
    """The result for the function `f` of a source text."""

    def run(text, **options):
        (tmp_path / ".git").mkdir(exist_ok=True)
        (tmp_path / "library.c").write_text(PRELUDE + text)
        (result,) = invgen.infer(tmp_path / "library.c", **{"functions": ["f"], "timeout": 30, **options})
        return result

    return run
