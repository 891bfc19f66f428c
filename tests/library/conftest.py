import pytest
from library.samples import HEADER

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


@pytest.fixture
def library(tmp_path):
    """The path of a source text, written beside the queue's header after the given edit."""

    def write(text, old="", new=""):
        assert old in text
        (tmp_path / ".git").mkdir(exist_ok=True)
        (tmp_path / "queue.h").write_text(HEADER)
        (tmp_path / "library.c").write_text(text.replace(old, new, 1))
        return tmp_path / "library.c"

    return write
