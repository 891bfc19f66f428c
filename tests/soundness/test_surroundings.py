"""A verdict does not rest on a process that no machine runs."""

import pytest
from c.helpers import HEADER, in_main

import invgen

HEADERS = "err errno fcntl pthread signal stdarg stdint sys/stat time unistd wchar"
BEFORE = "".join(f"#include <{name}.h>\n" for name in HEADERS.split())
TWICE = "long r[2]; for (int i = 0; i < 2; i++) r[i] = "
STATUS = "struct stat s; if (d < 0) return 1; if (!fstat(d, &s)) assert(!(s.st_mode & 077)); close(d);"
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
        ("static pthread_mutex_t m[2]; " + TWICE + "pthread_mutex_trylock(m + {}); assert(r[1]);", "0", "i"),
        (
            "static pthread_rwlock_t l; pthread_rwlock_rdlock(&l); assert(pthread_rwlock_try{}lock(&l));",
            "wr",
            "rd",
        ),
        ("static pthread_mutex_t m; {} assert(pthread_mutex_unlock(&m));", "", "pthread_mutex_lock(&m);"),
        ("signal(10, SIG_IGN); " + TWICE + "(long)signal(10, SIG_DFL); assert(r[0] {} r[1]);", "!=", "=="),
        ("sigset_t a, b; sigemptyset(&a); {}; assert(memcmp(&a, &b, sizeof a));", "sigfillset(&b)", "b = a"),
        ('int d = open("a", {}); ' + STATUS, "O_CREAT | O_EXCL, 0600", "O_RDONLY"),
        ('int d = open("a", O_RDONLY); if ({}) exit(1); ' + STATUS, "fchmod(d, 0600)", "0"),
        ('if (!access("d/a", F_OK)) assert(!access("{}", F_OK));', "d", "e"),
        (
            "struct timespec t; clock_gettime({}, &t); assert(t.tv_sec < 1000);",
            "CLOCK_PROCESS_CPUTIME_ID",
            "CLOCK_REALTIME",
        ),
        ("char b[64]; realpath({}, b);", '"/"', "(char *)8"),
        ("pthread_mutexattr_t a; assert(pthread_mutexattr_settype(&a, {}));", "-1", "0"),
        ("signal(2, SIG_IGN); sigaction(2, 0, 0); assert(signal(2, SIG_IGN) == {});", "SIG_IGN", "SIG_DFL"),
        ('FILE *f = fopen("//tmp/../{}", "r"); if (f) assert(fgetc(f) < 0), fclose(f);', "dev/null", "a"),
        (
            "time_t t = 0; struct tm *d = localtime(&t); {}; assert(d->tm_year == 70);",
            "ctime(&t)",
            "t = 1e8, gmtime(&t)",
        ),
        ('printf("%{}s", 0, 0);', ".*", "*"),
        ("realpath({}, 0);", "0", "(char *)8"),
        ("char *line = 0; getline(&line, {}, stdin);", "0", "(size_t *)8"),
        ("const char *text = {}; warn(text);", "0", "(char *)8"),
        ('mkstemp("/tmp/a{}");', "bcdefg", "XXXXXX"),
        ('wchar_t a[2] = {{97, 98}}; wcsncmp(a, L"{}", 3);', "xyz", "abc"),
        (
            'FILE *f = fopen("a", "{}"); if (!f) return 1; errno = 0; fgetc(f); assert(errno); fclose(f);',
            "w",
            "r",
        ),
        ('int d = open("a", O_RDONLY); if (d == 3) close({}); else close(d);', "3", "4"),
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


@pytest.mark.parametrize(
    ("kind", "source", "printer"),
    [
        ("char", "fgets(b, 40, stdin)", "vprintf(format, l)"),
        ("char", 'strncat(b, getenv("A") ?: "", 39)', "vsnprintf((char[9]){0}, 9, format, l)"),
        ("wchar_t", "fgetws(b, 40, stdin)", "vwprintf(format, l)"),
        ("wchar_t", "fgetws(b, 40, stdin)", "vswprintf((wchar_t[9]){0}, 9, format, l)"),
    ],
)
@pytest.mark.parametrize("verdict", ["safe", "unsafe"])
def test_input_must_not_be_a_format(tmp_path, kind, source, printer, verdict):
    say = f"void say({kind} *format, ...) {{ va_list l; va_start(l, format); {printer}; va_end(l); }}"
    format = "b" if verdict == "unsafe" else '"%s"' if kind == "char" else 'L"%ls"'
    body = f"{kind} b[40] = {{0}}; if ({source}) say({format}, b);"
    assert result(tmp_path, in_main(body, BEFORE + say)).verdict == verdict


def test_a_variable_of_the_environment_may_spell_a_negative_number(tmp_path):
    body = 'char t[8], *e = getenv("N"); int n = e ? atoi(e) : 0; if (n < 8) t[n] = 1;'
    assert int(dict(result(tmp_path, in_main(body)).bug.environment)["N"]) < 0


@pytest.mark.parametrize(
    ("body", "is_listed"),
    [
        ('int d = open("a", O_RDONLY); if (d < 0) return 1; close(d);', False),
        ('int d; if ((d = open("a", O_RDONLY)) >= 0) close(d);', False),
        ('int d = open("a", O_RDONLY); keep(d);', True),
        ('int d = open("a", O_RDONLY); close(d); keep(d);', True),
        ('keep(open("a", O_RDONLY));', True),
        ('int d = -1; while (rand()) d = open("a", O_RDONLY);', True),
    ],
)
def test_a_descriptor_that_is_not_followed_is_listed(tmp_path, body, is_listed):
    found = result(tmp_path, in_main(body, BEFORE + "static void keep(int d) {}"))
    assert (found.verdict, any("descriptor" in text for text in found.assumptions)) == ("safe", is_listed)
