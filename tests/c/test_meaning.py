"""Verdicts that need a loop's invariant, a second file, or a build that a pair of twins cannot state."""

import subprocess
import time
from pathlib import Path

import compilers
import pytest

import invgen
from invgen.c.read import meaning
from invgen.kernel.execution.stack import ASSUMPTION

HEAD = "#include <stdlib.h>\n#include <string.h>\n#include <stdarg.h>\nint __VERIFIER_nondet_int(void);\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def main(text, other=None, **options):
    Path("a.c").write_text(HEAD + text.replace("ANY", "__VERIFIER_nondet_int()"))
    if other:
        Path("b.c").write_text(other)
    results = invgen.infer("a.c", units=["b.c"] * bool(other), timeout=20, **options)
    return results[-1]


@pytest.mark.parametrize(
    "body",
    [
        "int x = 1; for (int *p = &x; *p; p = &(int){0}) {}",
        "int n = 0, *p = &n; do n += *p; while (p = &(int){1}, n < 2);",
        "int *p = 0, n = 0; again: if (p) ++*p; p = &(int){0}; if (++n < 2) goto again;",
        "int n = ANY; if (n < 1 || n > 1000) return 0; int a[n]; for (int i = 0; i < n; i++) a[i] = i;",
        "while (ANY) { char a[(ANY & 3) + 1]; if (ANY) continue; if (ANY) break; a[0] = 0; }",
    ],
)
def test_what_a_loop_makes_lives_as_long_as_c_says(body):
    assert main(f"int main(void) {{ {body} return 0; }}").verdict == "safe"


@pytest.mark.parametrize(("count", "verdict"), [(3, "safe"), (4, "unsafe"), (2, "unsafe")])
def test_a_loop_over_variable_arguments(count, verdict):
    text = f"""void drop(int n, ...) {{ va_list a; va_start(a, n); while (n--) free(va_arg(a, void *)); va_end(a); }}
        int main(void) {{ drop({count}, malloc(1), malloc(1), malloc(1)); }}"""
    assert main(text).verdict == verdict


def test_variable_arguments_need_a_caller():
    result = main("int first(int n, ...) { va_list a; va_start(a, n); return va_arg(a, int); }")
    assert result.verdict == "unknown" and "variable arguments" in result.reason


@pytest.mark.parametrize("block", ["char a[n]", "char *a = alloca(n)"])
def test_a_block_of_any_size_fits_on_the_stack_only_if_no_allocation_fails(block):
    text = f"int main(void) {{ int n = ANY; if (n < 1) return 0; {block}; a[n - 1] = 0; }}"
    assert "may not fit on the stack" in main(text).reason
    assumed = main(text, malloc_never_fails=True)
    assert assumed.verdict == "safe" and ASSUMPTION in assumed.assumptions


def test_a_block_on_the_stack_is_not_left_unfreed():
    assert main("int main(void) { int n = 2; char a[n]; exit(0); }", leaks="unfreed").verdict == "safe"


def test_a_pointer_that_is_copied_in_pieces_keeps_its_block():
    text = """char *g;
        int main(void) { char *p = malloc(1); memcpy(&g, &p, 2); memcpy(2 + (char *)&g, 2 + (char *)&p, 6); }"""
    assert main(text).verdict != "unsafe"


def test_a_run_aligns_a_variable_as_it_is_declared():
    text = (
        "_Alignas(65536) char a[1], b[1]; int main(void) { return 1 / !(((size_t)a | (size_t)b) % 65536); }"
    )
    assert main(text).verdict != "unsafe"


def test_no_bug_rests_on_digits_that_the_x87_keeps():
    text = "int main(void) { double a = 1e16, b = 1; return 1 / (a + b - a == 1); }"
    assert main(text, cpp_flags=[compilers.usable("-m32")]).verdict == "unknown"


@pytest.mark.parametrize(
    ("text", "other"),
    [
        ("inline int f(void) { return 0; } int main(void) { return 1 / !f(); }", "int f(void) { return 1; }"),
        (
            "__attribute__((weak)) int f(void) { return 0; } int main(void) { return f(); }",
            "int f(void) { return 1; }",
        ),
        ("int a[2]; int g(void); int main(void) { return g(); }", "int a[9]; int g(void) { return a[5]; }"),
        ('char *g(void); int main(void) { return 1 / ("ab" == g()); }', 'char *g(void) { return "ab"; }'),
    ],
)
def test_what_the_linker_decides_is_unknown(text, other):
    assert main(text, other, cpp_flags=["-fcommon"]).verdict == "unknown"


@pytest.mark.parametrize(("now", "verdict"), [(1, "safe"), (0, "unknown")])
def test_a_precompiled_header_must_match_its_source(now, verdict):
    Path("h.h").write_text("#define N 1\n")
    subprocess.run(["gcc", "h.h"], check=True)
    Path("h.h").write_text(f"#define N {now}\n")
    Path("a.c").write_text('#include "h.h"\nint main(void) { int a[2] = {0}; return a[N]; }')
    assert invgen.infer("a.c", cc="gcc")[0].verdict == verdict


def test_the_flags_of_common_builds_are_known():
    flags = """-fPIC -fPIE -fvisibility=hidden -fstack-protector-strong -fstack-clash-protection -fcf-protection=full
        -flto=auto -ffat-lto-objects -fexceptions -fasynchronous-unwind-tables -fno-plt -fno-common -fno-builtin
        -ffunction-sections -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -march=x86-64-v3 -mtune=generic
        -ffile-prefix-map=/a=. -fsanitize=address,undefined -fno-delete-null-pointer-checks -fstrict-flex-arrays=3
        -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mmacosx-version-min=11 -mbranch-protection=standard -msse4.2"""
    assert meaning.unlisted(flags.split()) is None
    assert meaning.unlisted(["-O2", "-fwritable-strings"]) == "-fwritable-strings"


@pytest.mark.parametrize(
    "declaration",
    [
        "void f(int *count, char text[*count]);",
        "#define LINE (8 * sizeof(long))\ntypedef struct __attribute__((aligned((LINE)))) { int a; } T;",
        "struct { int a; } old = {a: 1};",
        "int pair<:2:> = <%0, 1%>;",
        "const char table[] = {" + "0x1f," * 220_000 + "};",
    ],
    ids=lambda text: text[:20],
)
def test_valid_c_that_main_does_not_use_costs_nothing(declaration):
    assert main(f"{declaration}\nint main(void) {{ return 0; }}").verdict == "safe"


def test_a_declaration_that_is_not_read_spoils_its_uses():
    result = main(
        "extern struct s { int a; } old; struct s old = {a: 1}; int main(void) { return 1 / old.a; }"
    )
    assert result.verdict == "unknown" and "cannot parse" in result.reason


@pytest.mark.parametrize(
    "text",
    [
        "struct s { " + "struct { " * 24 + "int x; " + "} a, b; " * 24 + "}; int main(void) {}",
        "struct s0 { int x; };"
        + "".join(f"struct s{n + 1} {{ struct s{n} a, b; }};" for n in range(26))
        + "struct s26 g; int main(void) { return !&g; }",
        "int main(void) {"
        + "".join(f"int v{n} = rand(); if (v{n} == 7) goto out;" for n in range(600))
        + "out:; }",
    ],
    ids=["nested", "doubled", "jumps"],
)
def test_reading_takes_no_exponential_time(text):
    start = time.process_time()
    assert main(text).verdict != "error" and time.process_time() - start < 15
