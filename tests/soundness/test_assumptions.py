"""What needs an invariant that is not inferred is listed with the result, and only there."""

import compilers
import pytest
from soundness.twins import source

from invgen.c import frontend
from invgen.inference.annotated import check_entry
from invgen.settings import Settings

LOOP = "\n//@ invariant emp;\n"
CASES = {
    "from an array": (
        "",
        "_Bool b[99]%s;" + LOOP + "while (ANY) b[SMALL] = 1; return b[SMALL];",
        ("", " = {0}"),
    ),
    "tagged union": (
        "",
        "struct { int tag; %s { _Bool b; int n; }; } v = {0};" + LOOP
        + "while (ANY) if ((v.tag = ANY)) v.b = 1; else v.n = ANY; return v.tag && v.b;",
        ("union", "struct"),
    ),
    "a loop ends": (
        "CLANG -O2",
        "unsigned n = ANY; char a[8];" + LOOP + "while (n > 3) { a[n & 7] = 0; n %s; }",
        ("*= 3", "/= 3"),
    ),
}  # fmt: skip


@pytest.mark.parametrize("words", CASES)
@pytest.mark.parametrize("is_needed", [True, False])
def test_an_assumption_is_listed_where_it_is_needed(tmp_path, words, is_needed):
    build, text, variants = CASES[words]
    path, (cc, flags) = tmp_path / "program.c", compilers.named(build)
    path.write_text(source(text % variants[not is_needed]))
    settings = Settings(flags, cc=cc)
    result = check_entry(frontend.load(str(path), settings), str(path), "main", settings)
    assert result.verdict == "safe"
    assert any(words in assumption for assumption in result.assumptions) == is_needed
