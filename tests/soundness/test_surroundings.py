"""A verdict does not rest on a process that no machine runs."""

import pytest
from c.helpers import HEADER, in_main

import invgen

BEFORE = "#include <stdint.h>\n#include <sys/stat.h>\n#include <unistd.h>\n"
BLOCKS = "char *p = malloc(4), *q = malloc(4); uintptr_t step = (uintptr_t)q - (uintptr_t)p;"


def result(folder, text):
    (path := folder / "program.c").write_text(HEADER + text)
    return invgen.infer(path, malloc_never_fails=True, timeout=10)[0]


@pytest.mark.parametrize(
    ("template", "correct", "faulty"),
    [
        ("srand(7); int n = rand(); srand({}); assert(n == rand());", "7", "8"),
        ("int n = rand(); srand({}); assert(n == rand());", "1", "2"),
        ("assert(getpid() {} getpid());", "==", "!="),
        ("umask(077); assert(umask(0) == {});", "077", "022"),
        (BLOCKS + "p[step + {}] = 1; free(p); free(q);", "3", "4"),
        (BLOCKS + "free(p); free(p + step + {});", "0", "4"),
        ("static char a, b; long d = (uintptr_t)&a - (uintptr_t)&b; assert({});", "d == (int)d", "!d"),
    ],
)
def test_a_bug_is_one_that_a_real_process_can_have(tmp_path, template, correct, faulty):
    assert result(tmp_path, in_main(template.format(correct), BEFORE)).verdict != "unsafe"
    assert result(tmp_path, in_main(template.format(faulty), BEFORE)).verdict == "unsafe"


@pytest.mark.parametrize(("depth", "fits"), [(110, True), (200, False)])
def test_a_recursion_is_unrolled_only_as_far_as_the_stack_holds(tmp_path, depth, fits):
    deep = "static int f(int n) { char b[60000]; memset(b, n, sizeof b); return n ? f(n - 1) + b[n] : 0; }"
    found = result(tmp_path, in_main(f"f({depth});", deep))
    assert (found.verdict == "safe" and not any("stack" in text for text in found.assumptions)) == fits
