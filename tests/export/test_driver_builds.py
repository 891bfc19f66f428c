"""The driver repeats bugs that need an input text, another sanitizer or another target."""

import compilers
import pytest
from emitting import HEAD, invgen, written
from export.test_driver import AFTER_FREE, LEAK, built

START = f"#include <stdio.h>\n#include <string.h>\n{HEAD}"
BUGS = {
    "a word": (r'char w[4]; if (scanf("id=%8[a-f]", w) == 1) puts(w);', "stack-buffer-overflow"),
    "a line": (
        r"char l[9]; if (getchar() > 0 && fgets(l, 9, stdin) && strlen(l) > 2) free(l);",
        "attempting free",
    ),
    "numbers": (
        r'long a, b; if (scanf("%ld,%lx", &a, &b) == 2 && a == -7 && b == 300) free(&a);',
        "attempting free",
    ),
    "a division": ("int n = __VERIFIER_nondet_int(); return 12 / (n - 5);", "division by zero"),
    "nonnull": (
        "return key(__VERIFIER_nondet_int() == 2 ? 0 : &(struct node){0});",
        "declared to never be null",
    ),
    "a member": ("struct { int a[2], b; } s; s.a[rand() % 3] = 0;", "out of bounds"),
    "an overlap": ('char b[9] = "abc"; memcpy(b + 1, b, 2 + rand() % 2);', "param-overlap"),
    "no memory": ("struct node *p = malloc(sizeof *p); p->key = 0; free(p);", "SEGV"),
    "a leak": ("if (rand() == 3) push(0);", LEAK),
}
KEY = "__attribute__((nonnull)) int key(struct node *p) { return 0; }\n"


@pytest.mark.parametrize("build", ["-m64", "-m32"])
@pytest.mark.parametrize("name", BUGS)
def test_whole_programs(tmp_path, name, build):
    path = written(tmp_path, f"{START}{KEY}int main(void) {{ {BUGS[name][0]} }}")
    assert BUGS[name][1] in built(tmp_path, path, compilers.usable(build))().stderr


def test_a_function_with_32_bit_arguments(tmp_path):
    function = """void f(long long n, struct node *p, long (*test)(long)) {
        if (p && p->next && n == -5000000000 && test(sizeof n) == -3) free(p), p->key = 0;
    }"""
    options = "--function", "f", "--requires", "ls(p, NULL) * test == &callback", compilers.usable("-m32")
    assert AFTER_FREE in built(tmp_path, written(tmp_path, HEAD + function), *options)().stderr


def test_the_build_of_a_database_is_repeated(tmp_path):
    (tmp_path / "src").mkdir()
    written(tmp_path / "src", "#define SIZE (__OPTIMIZE__ * 128)\n", "size.h")
    written(tmp_path / "src", f"{HEAD}int main(void) {{ char a[SIZE], c = rand(); if (c > 0) a[c] = 0; }}")
    entry = (
        '[{"directory": "src", "file": "a.c", "command": "gcc -O2 -funsigned-char --include=size.h -c a.c"}]'
    )
    assert "overflow" in built(tmp_path, written(tmp_path, entry, "compile_commands.json"))().stderr


def test_an_overrun_that_no_sanitizer_sees_is_refused(tmp_path):
    body = 'struct { char a[2], b[2]; } s; strcpy(s.a, "ab");'
    outcome = invgen("infer", written(tmp_path, f"{START}int main(void) {{ {body} }}"), "--emit", "driver")
    assert not outcome.stdout and "no sanitizer sees" in outcome.stderr
