import random
import subprocess

import pytest
from c.helpers import HEADER, NEVER_FAILS, in_main, load, outcome

from invgen.c import frontend
from invgen.errors import InputError
from invgen.results import Replay
from invgen.run.interpreter import Finished, Interpreter, Stuck
from invgen.settings import Settings

DOUBLE_FREE = b"""#include <stdlib.h>
/* caf\xe9 */
int main(void) { char *s = "\xe9";
    void *p = malloc(1);
    free(p); free(p); }
"""


def run(path, settings=NEVER_FAILS):
    return Interpreter(frontend.load(str(path), settings).program("main"), settings).replay(Replay()).outcome


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("latin.c", DOUBLE_FREE),
        ("crlf.c", DOUBLE_FREE.replace(b"\n", b"\r\n")),
        ("bom.c", b"\xef\xbb\xbf" + DOUBLE_FREE),
        ('a "b" é\\ü.c', DOUBLE_FREE),
        ("no-suffix", DOUBLE_FREE),
        (
            "plain.i",
            b"void *malloc(); // it's\r\n/* { \n */ int main() {\n void *p = malloc(1);\n free(p + 1); }",
        ),
    ],
)
def test_encodings_and_paths_change_nothing(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    bug = run(tmp_path / name)
    assert (bug.kind, bug.span) == ("free", (str(tmp_path / name), 5))


def test_preprocessed_output_keeps_its_lines_and_its_own_functions(tmp_path):
    (tmp_path / "a.c").write_bytes(DOUBLE_FREE)
    subprocess.run(["cc", "-E", "a.c", "-o", "a.i"], cwd=tmp_path, check=True)
    assert frontend.load(str(tmp_path / "a.i"), NEVER_FAILS).defined == ("main",)
    assert run(tmp_path / "a.i").span == ("a.c", 5)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "No such file"),
        (b"\x7fELF\0\0", "not C source"),
        (b"#include <nowhere.h>", "nowhere.h"),
        (b"int main(void) {\n int x = 1;\n if (x", "bad.c:3"),
        (b"int main(void) {\n return 1 +; }", "bad.c:2"),
        (b"/* open", "unterminated comment"),
        (b"int f(void) { return 0; }\nint f(void) { return 1; }", "already defined"),
        (
            b"typedef struct { int a; } T;\ntypedef struct { long a; } T;\nint main(void) { return sizeof(T); }",
            "^(?!.*__invgen).*bad.c:2",
        ),
        (b"int " + b"(" * 5000 + b"main" + b")" * 5000 + b";", "nested more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line(tmp_path, data, cause):
    if data:
        (tmp_path / "bad.c").write_bytes(data)
    with pytest.raises(InputError, match=cause) as error:
        frontend.load(str(tmp_path / "bad.c"), NEVER_FAILS)
    assert "\n" not in str(error.value)


def test_a_missing_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="C compiler `cc`"):
        load(tmp_path, "")


def test_an_empty_file_defines_nothing(tmp_path):
    (tmp_path / "empty.c").touch()
    assert frontend.load(str(tmp_path / "empty.c"), NEVER_FAILS).defined == ()


@pytest.mark.parametrize(
    "body",
    [
        "{" * 250 + "}" * 250,
        "int x = " + "(" * 250 + "1" + ")" * 250 + ";",
        "int x = 1; assert(" + "+".join(["x"] * 1000) + " == 1000);",
        "int x = 1;" + "if (x == 0) abort(); else " * 500 + "x = 2;",
    ],
    ids=["blocks", "parentheses", "sum", "else-if"],
)
def test_deep_code_within_the_limits_runs(tmp_path, body):
    assert outcome(tmp_path, in_main(body)) == Finished()


def test_code_beyond_the_limits_is_refused(tmp_path):
    ending = outcome(tmp_path, in_main("int x = 1; x = " + "+".join(["x"] * 8000) + ";"))
    assert isinstance(ending, Stuck) and "nested" in ending.reason


def test_units_share_external_names_and_keep_static_ones_apart(tmp_path):
    other = """static int n = 2; static int get(void) { return n; }
        int shared = 5; int theirs(void) { return get(); }"""
    (tmp_path / "other.c").write_text(other)
    mine = "static int n = 1; static int get(void) { return n; } extern int shared; int theirs(void);"
    (tmp_path / "main.c").write_text(HEADER + in_main("assert(get() + 10 * theirs() + shared == N);", mine))
    settings = Settings(cpp_flags=("-DN=26",), units=(str(tmp_path / "other.c"),))
    assert run(tmp_path / "main.c", settings) == Finished()
    assert frontend.load(str(tmp_path / "main.c"), settings).defined == ("get", "main")


def test_damaged_programs_never_raise_anything_else(tmp_path):
    words = """typedef struct s { struct s * n ; int k : 3 ; char c [ 2 ] ; } t ;
        enum e { A , B = 2 } ; t g = { 0 , 1 } ;
        void * malloc ( unsigned long ) ; int f ( t x , int * y ) { return x . k + * y ; }
        int main ( void ) { t * p = malloc ( sizeof ( t ) ) ; int i = A ; * p = g ; l : switch ( i ++ ) {
        case 0 : goto l ; default : break ; }
        for ( ; i < 3 ; i += f ( g , & i ) ) p -> c [ 1 ] = i ? "a" [ 0 ] : 1.5 ;
        printf ( "%d" , ( { i ; } ) ) ; free ( p ) ; }"""
    rng, endings = random.Random(0), set()
    for _ in range(120):
        damaged = words.split()
        place = rng.randrange(len(damaged))
        damaged[place : place + rng.randint(0, 2)] = rng.sample(damaged, rng.randint(0, 1))
        (tmp_path / "damaged.i").write_text(" ".join(damaged))
        try:
            endings.add(type(run(tmp_path / "damaged.i")))
        except InputError:
            endings.add(InputError)
    assert {InputError, Finished, Stuck} <= endings
