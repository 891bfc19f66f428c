import pytest
from click.testing import CliRunner

from invgen.cli import main

PROGRAM = """#include <stdlib.h>
struct node { struct node *next; };
int main(void) {
    struct node *list = NULL;
    //@ invariant ls(list, NULL);
    while (rand()) {
        struct node *cell = malloc(sizeof *cell);
        if (!cell) abort();
        cell->next = list;
        list = cell;
    }
    //@ invariant ls(list, NULL);
    while (list) {
        struct node *next = list->next;
        free(list);
        list = next;
    }
    return 0;
}
"""


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    (tmp_path / "good.c").write_text(PROGRAM)
    (tmp_path / "bad.c").write_text(PROGRAM.replace("list = next;", "list = list->next;"))


@pytest.fixture
def invgen():
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)
