import re
import shlex
import subprocess

import pytest
from emitting import DISPOSE, HEAD, PROGRAMS, invgen, written

LEAK, AFTER_FREE = "LeakSanitizer: detected", "heap-use-after-free"


def built(tmp_path, path, *options):
    """Compiles the driver with the command in its first comment, and gives what runs it."""
    outcome = invgen("infer", path, *options, "--emit", "driver", "-o", tmp_path / "driver.c")
    assert outcome.exit_code == 1, outcome.stderr
    command = shlex.split(re.search(r"cc .*-fsanitize.*", (tmp_path / "driver.c").read_text())[0])

    def run():
        subprocess.run(command, cwd=tmp_path, check=True)
        return subprocess.run([tmp_path / "driver"], input="", capture_output=True, text=True, timeout=20)

    return run


def test_the_driver_fails_until_the_bug_is_mended(tmp_path):
    path = written(tmp_path, (PROGRAMS / "reverse_bug.c").read_bytes(), "é 'a'.c")
    run = built(tmp_path, path)
    assert LEAK in run().stderr
    path.write_bytes((PROGRAMS / "reverse.c").read_bytes())
    assert run().returncode == 0


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("struct node *p = push(0), *q = malloc(sizeof *q); q->next = p; free(q); free(p);", "SEGV"),
        ("struct node *p = push(0); if (__VERIFIER_nondet_int() == -71) free(p); free(p);", "double-free"),
        ("struct node *p; if (rand()) p = push(0); p->key = 1; free(p);", "SEGV"),
        ("push(0); for (;;);", LEAK),
        ("push(0); for (;;) free(push(0));", LEAK),
        ("push(0); abort();", LEAK),
        ("void reach_error(void); if (__VERIFIER_nondet_int() == 9) reach_error();", "ABRT"),
        ('int scanf(const char *, ...); int a[3], n = 0; scanf("%d", &n); if (n == 3) a[n] = 0;', "overflow"),
        ('int scanf(const char *, ...); char c[1]; if (scanf(" %c", c) == -1) free(c);', "attempting free"),
    ],
)
def test_whole_programs(tmp_path, body, expected):
    assert expected in built(tmp_path, written(tmp_path, f"{HEAD}int main(void) {{ {body} }}"))().stderr


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("static void f(struct node *p) { while (p) { free(p); p = p->next; } }", AFTER_FREE),
        ("struct node *f(struct node *p, int n) { if (p && n == 5) p->next = 0; return push(p); }", LEAK),
        ("void f(struct node *p) { if (p && p->next) for (;;) p->next = p; }", LEAK),
        (
            "int g; void f(struct node *p) { if (p && g == 7 && p->key == 3) free(p), p->key = 0; }",
            AFTER_FREE,
        ),
    ],
)
def test_a_function_on_its_own(tmp_path, function, expected):
    path = written(tmp_path, f"{HEAD}{function}\nint absent(char *);\nint main(void) {{ return absent(0); }}")
    assert expected in built(tmp_path, path, "--function", "f", "--requires", "ls(p, NULL)")().stderr


def test_a_callback_returns_what_it_did_in_the_run(tmp_path):
    source = HEAD + "void f(struct node *p, int (*test)(int)) { if (p && test(1) == 3) free(p), p->key = 0; }"
    options = "--function", "f", "--requires", "ls(p, NULL) * test == &callback"
    assert AFTER_FREE in built(tmp_path, written(tmp_path, source), *options)().stderr


def test_flags_and_other_units_are_in_the_command(tmp_path):
    (tmp_path / "inc").mkdir()
    written(tmp_path / "inc", HEAD, "list.h")
    other = written(tmp_path, f"#include <list.h>\n{DISPOSE}", "b.c")
    main = (
        "#include <list.h>\nvoid dispose(struct node *);\nint main(void) { struct node *p = push(0); TWICE }"
    )
    options = "-I", tmp_path / "inc", "-DTWICE=dispose(p); dispose(p);", "--with", other
    assert AFTER_FREE in built(tmp_path, written(tmp_path, main), *options)().stderr


@pytest.mark.parametrize(
    ("requires", "body", "expected"),
    [
        (
            r"a |-> array(struct node *, n) * each(a, 0, n, \t. t |-> {})",
            "if (n > 1) free(a[1]), a[1]->key = 0;",
            AFTER_FREE,
        ),
        (r"a |-> array(struct node *, n) * each(a, 0, n, \t. ls(t, NULL))", "if (n) a[n - 1] = 0;", LEAK),
        (r"v |-> lent array(int, 3) * each(v, 0, 3, \t. 0 <= t * t <= 3)", "v[v[2]] = 0;", "buffer-overflow"),
        (
            r"v |-> lent array(int, 40) * each(v, 0, 40, \t. t == 0)",
            "if (!v[39]) v[40] = 0;",
            "buffer-overflow",
        ),
        (r"each(&all, 0, 99, \t. ls(t, NULL))", "if (all[98]) free(all[98]), all[98]->key = 0;", AFTER_FREE),
        ("s |-> const string", "n = s[strlen(s) + 1];", "buffer-overflow"),
        ("s |-> lent string", "n = s[strlen(s) + 1];", "buffer-overflow"),
        ("s |-> lent bytes(4) * nul(s, 1)", "if (!s[1]) s[4] = 0;", "buffer-overflow"),
        ("s |-> lent bytes(4) * nul(s, 1) * nul(s, 3)", "if (!s[3]) s[4] = 0;", "buffer-overflow"),
        (r"s |-> lent bytes(2) * each(s, 0, 2, \c. c == 7)", "if (s[1] == 7) s[2] = 0;", "buffer-overflow"),
        (
            r"w |-> lent array(char *, 2) * each(w, 0, 2, \t. t |-> const string(3))",
            "n = w[1][3];",
            "buffer-overflow",
        ),
    ],
)
def test_inputs_with_arrays_and_strings(tmp_path, requires, body, expected):
    header = "void f(struct node **a, int *v, char *s, char **w, long n)"
    text = f"{HEAD}#include <string.h>\nstruct node *all[99];\n/*@ requires {requires}; */\n{header} {{ {body} }}"
    assert expected in built(tmp_path, written(tmp_path, text), "--function", "f")().stderr
