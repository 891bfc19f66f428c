"""Each row is a small program, and how its run must end."""

import compilers
import pytest
from c.helpers import explored, in_main, outcome

from benchmarks.interpreter_vs_gcc import BUILDS, compare
from invgen.run.interpreter import Cut, Finished, Stuck

CLEAN = [
    ("", "free(NULL); free(malloc(0)); int *p = calloc(2, 4); assert(!p[1]); free(p);"),
    ("", "assert(!calloc(-1, 8)); size_t n = -1; assert(!calloc(n, n));"),
    ("void *kept;", "kept = (char *)malloc(8) + 4;"),
    ("", "void *p = malloc(1); assert(p); if (p == &p) abort(); free(p);"),
    ("", "void *(*make)(size_t) = malloc; void (*drop)(void *) = free; drop(make(4));"),
    ("", "unsigned long hidden = (unsigned long)malloc(4) ^ 85; free((void *)(hidden ^ 85));"),
    ("", "void *p = malloc(4), *q; for (int i = 0; i < 8; i++) ((char *)&q)[i] = ((char *)&p)[i]; free(q);"),
    ("long kept;", "kept = (long)malloc(1); int n = 2; assert((-2147483647 - 1) / n);"),
    ("struct { unsigned long b : 3; } s;", "assert((s.b ? s.b : -1) < 0);"),
    ("void *grid[60][60][60][60];", "grid[1][2][3][4] = malloc(1);"),
    ("#include <time.h>\n", "struct timespec t; clock_gettime(CLOCK_REALTIME, &t); assert(t.tv_sec > 0);"),
    ("#include <time.h>\n#include <unistd.h>\n", "time_t t = time(0); sleep(2); assert(time(0) >= t + 2);"),
    ("#include <time.h>\n", "struct timespec t = {0, -1}; assert(nanosleep(&t, 0) == -1);"),
    ("", "int *p, *q; assert(p != q && p != NULL);"),
    ("", "int x = 2147483647; x++; assert(x < 0);"),
    ("", "char *p = malloc(1L << 35); p[1L << 34] = 1; memset(p, 0, 1L << 35); free(p);"),
    ("#include <errno.h>\n", 'errno = 3; FILE *out = stderr; fprintf(out, "%s", "x"); assert(errno == 3);'),
    ("", 'char s[2] = "ab"; printf("%.2s", s); assert(!strncmp(s, "ab", 2) && memchr(s, 98, 2) == s + 1);'),
    ("", 'struct { int n; char d[8]; } v = {1, "a"}; char *p = v.d; assert(*(int *)(p - 4) == 1);'),
    ("", 'assert(atol(" -5000000000") == -5000000000 && *strrchr("a/b/c", 47) == 47 && !strstr("ab", "c"));'),
    ("int old(a, b) char a; int *b; { return a + *b; }", "int k = 1; assert(old(257, &k) == 2);"),
    ("int count(void) { static int n = 3; return n++; }", "count(); assert(count() == 4);"),
    ("struct node ring = {&ring}, *p = &(struct node){0, 7};", "assert(ring.next == &ring && p->key == 7);"),
    (
        "struct s { int n; struct { int a; }; int rest[]; };",
        "struct s x = {.a = 2}; assert(sizeof x == 4 * x.a);",
    ),
    (
        "\n#pragma pack(push, 2)\nstruct s { char c; long n; };\n#pragma pack(pop)\n",
        "assert(sizeof(struct s) == 10);",
    ),
    ("struct s { void *p __attribute__((aligned(8))); };", "assert(sizeof(struct s) == 8);"),
    ("void say(const char *f, ...) {}", 'say("", 1, 2.0);'),
    ("int odd(int n) { int inner(void) { return n; } return inner(); }", 'if (0) asm("nop");'),
    ("", "int n = 0; if (n && *(long double *)0) abort();"),
    ("", "int k = 5; switch (k) { case 1 ... 3: abort(); case 4 ... 6: k = 0; } assert(!k);"),
    ("", "__auto_type p = (struct node *)malloc(sizeof(struct node)); p->key = 1; free(p);"),
]
BUGS = [
    ("deref", "NULL", "struct node *p = NULL; p->key = 1;"),
    ("deref", "uninitialised", "struct node *p; p->key = 1;"),
    ("deref", "uninitialised", "struct node *p = malloc(sizeof *p); p->next->key = 1;"),
    ("deref", "freed", "struct node *p = malloc(sizeof *p); p->next = malloc(1); free(p); free(p->next);"),
    ("deref", "freed", "int *p = malloc(4), *q = realloc(p, 8); *p = 1;"),
    ("deref", "outside", "char *p = malloc(0); *p = 0;"),
    ("deref", "outside", 'char s[3]; strcpy(s, "abc");'),
    ("deref", "outside", 'char s[2] = "ab"; printf("%d %s", 1, s);'),
    ("deref", "after", "char *first = strerror(4000); strerror(4001); strlen(first);"),
    ("deref", "outside", 'char s[3]; sprintf(s, "%d", 100);'),
    ("deref", "scope ended", "int *p; for (;;) { int x = 1; p = &x; break; } *p = 1;"),
    ("deref", "read-only", 'char *s = "a"; *s = 0;'),
    ("deref", "call through a NULL", "void (*f)(void) = 0; f();"),
    ("free", "double free", "void *p = malloc(1); free(p); p = realloc(p, 2);"),
    ("free", "offset 1", "char *p = malloc(2); free(p + 1);"),
    ("free", "not on the heap", "int x; free(&x);"),
    ("free", "uninitialised", "void *p; free(p);"),
    ("leak", "unreachable", "struct node *p = malloc(sizeof *p); p->next = p; p = 0; exit(0);"),
    ("leak", "unreachable", 'strdup("a"); for (;;);'),
    ("leak", "unreachable", "void *p = malloc(1);"),
    ("leak", "unreachable", "long n = (long)malloc(1);"),
    ("assert", "1 > 2", "assert(1 > 2);"),
    ("assert", "reach_error", "reach_error();"),
    ("arithmetic", "division by zero", "int n = 0; n = 1 / n;"),
]
REFUSED = [
    ("overflows", "", "int n = -2147483647 - 1, m = -1; n %= m;"),
    ("shift", "", "int n = 32; n = 1 << n;"),
    ("float", "", "double d = 1e30; int n = d; int *p = 0; if (n) *p = 1;"),
    ("inline assembly", "", 'void *p = malloc(1); __asm__ volatile("" : : "r"(p));'),
    ("no open call", "#include <setjmp.h>\njmp_buf b;", "longjmp(b, 1);"),
    ("threads", "#include <pthread.h>\n", "pthread_t t; pthread_create(&t, 0, 0, 0);"),
    ("constructor", "static void __attribute__((constructor)) early(void) {}", ""),
    ("alias", 'int f(void) { return 0; } int g(void) __attribute__((alias("f")));', "g();"),
    ("negative length", "", "int n = -1; int a[n];"),
    ("side effect", "", "int n = 2; int a[n++][n];"),
    ("runs twice", "", "for (int i = 0; i < 2; i++) alloca(1);"),
    ("unsequenced", "", "int i = 0, a[2]; a[i] = i++;"),
    ("different objects", "", "int a, b; if (&a < &b) abort();"),
    ("range of indexes", "", "int n = 0, a[4] = {[0 ... 3] = n++};"),
    ("__builtin_clrsb", "", "assert(__builtin_clrsb(3) == 2);"),
    ("syntax", "", "void *to = &&end; goto *to; end:;"),
    ("`keep` has no body", "void keep(void *);", "keep(malloc(1));"),
    ("types other than", "int f(long n) { return 0; }", "((int (*)(char))f)(1);"),
]


@pytest.mark.parametrize(("before", "body"), CLEAN)
def test_correct_code_finishes(tmp_path, before, body):
    assert outcome(tmp_path, in_main(body, before)) == Finished()


@pytest.mark.parametrize(("kind", "words", "body"), BUGS)
def test_bugs_are_named(tmp_path, kind, words, body):
    bug = outcome(tmp_path, in_main(body))
    assert bug.kind == kind and words in bug.message


@pytest.mark.parametrize(("words", "before", "body"), REFUSED)
def test_what_is_not_modelled_is_named(tmp_path, words, before, body):
    ending = outcome(tmp_path, in_main(body, before))
    assert isinstance(ending, Stuck) and words in ending.reason


@pytest.mark.parametrize(
    ("before", "body"),
    [("", "void *p = malloc(1); exit(1);"), ("_Noreturn void die(int);", "die(1); *(int *)0 = 0;")],
)
def test_ending_the_program_loses_nothing(tmp_path, before, body):
    assert outcome(tmp_path, in_main(body, before)) == Finished(halted=True)


def test_main_gets_a_command_line_and_no_environment(tmp_path):
    assert (
        outcome(tmp_path, "int main(int argc, char **argv) { return argv[argc] || !*argv[0]; }") == Finished()
    )
    source = "int main(int argc, char **argv, char **envp) { return !envp; }"
    assert "other than `argc` and `argv`" in outcome(tmp_path, source).reason


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("int f(int n) { return f(n + 1); }", "f(0);"),
        ("", "free(malloc(1L << 60));"),
        ("", "char *p = malloc(1L << 35); memset(p + 1, 1, 1L << 34);"),
    ],
)
def test_runaway_programs_are_cut(tmp_path, before, body):
    assert outcome(tmp_path, in_main(body, before)) == Cut(by_allocation="1L << 60" in body)


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("int g; int set(void) { return g = 1; }", "assert(g + set() == 1);"),
        ("int g; int set(void) { return g = 1; }", "assert(set() + g == 2);"),
        ("int drop(int *p) { free(p); return 0; }", "int *p = calloc(1, 4); int n = *p + drop(p);"),
        (
            "struct node g; int set(void) { return g.key = 1; }"
            "int key(struct node n, int k) { return n.key; }",
            "assert(key(g, set()) == 1);",
        ),
    ],
)
def test_a_bug_in_either_order_of_operands_is_found(tmp_path, before, body):
    assert explored(tmp_path, in_main(body, before)).bug.replay.inputs == ()


def test_everyday_operands_have_one_order(tmp_path):
    before = """struct node *cons(int k, struct node *n) { struct node *c = malloc(sizeof *c);
            c->key = k; c->next = n; return c; }
        struct node *last(struct node *l, int k) { if (!l) return cons(k, 0);
            l->next = last(l->next, k); return l; }
        int size(struct node *l) { int n = 0; while (l && n < 9) l = l->next, n++; return n; }
        int both(struct node *a, struct node *b) { exit(size(a) + size(b)); }"""
    result = explored(tmp_path, in_main("both(cons(1, 0), cons(2, 0)); last(0, 1);", before))
    assert (result.bug, result.stuck, result.runs) == (None, None, 1)


@pytest.mark.parametrize(
    "body",
    [
        "int x; assert(x != 1);",
        'int x = 0; scanf("%d", &x); assert(x != 77);',
        "char s[4]; if (fgets(s, 9, stdin)) puts(s);",
        'char s[4]; scanf("%s", s);',
        "assert(getchar() != -1);",
        "char s[16]; if (fgets(s, sizeof s, stdin)) assert(atoi(s) >= 0);",
        'char s[16]; int n; if (fgets(s, sizeof s, stdin) && sscanf(s, "%d", &n) == 1) assert(n != 1000);',
    ],
)
def test_input_and_uninitialised_integers_take_any_value(tmp_path, body):
    assert explored(tmp_path, in_main(body), effort=2).bug


@pytest.mark.parametrize("build", BUILDS)
def test_generated_programs_agree_with_gcc(tmp_path, build):
    first = 8 * BUILDS.index(build)
    results = list(compare(range(first, first + 8), tmp_path, compilers.usable(build)))
    assert [str(result) for result in results if result.outcome == "disagree"] == []
    outcomes = [result.outcome for result in results]
    assert outcomes.count("refused") <= 1 and {"clean"} < set(outcomes) - {"refused"}


@pytest.mark.parametrize(
    ("body", "is_device"),
    [
        ("*(volatile unsigned *)0xe000e010 = 7;", True),
        ("volatile struct node *port = (void *)0x40020000; port->key = 1;", True),
        ("struct node n; n.next = (void *)0x1000100; n.next->key = 1;", False),
        ("char *p = NULL; p[5000] = 1;", False),
    ],
)
def test_a_fixed_address_may_be_a_device(tmp_path, body, is_device):
    assert isinstance(outcome(tmp_path, in_main(body)), Stuck) == is_device


@pytest.mark.parametrize(
    ("call", "overruns"),
    [
        ("atoi(text)", False),
        ("atoi(text + 2)", True),
        ("strchr(text, ',')", False),
        ("strchr(text, ';')", True),
        ('strcmp(text, "2")', False),
        ('strcmp(text, "1,23")', True),
    ],
)
def test_a_string_with_no_terminator_fails_only_if_its_end_is_passed(tmp_path, call, overruns):
    assert isinstance(outcome(tmp_path, in_main(f'char text[3] = "1,2"; {call};')), Stuck) != overruns


@pytest.mark.parametrize(
    "body",
    [
        "pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER; pthread_mutex_lock(&m); pthread_mutex_lock(&m); assert(0);",
        "assert(signal(SIGKILL, SIG_IGN) == SIG_ERR);",
        "struct timespec t; assert(clock_gettime(77777, &t));",
    ],
)
def test_a_call_that_the_system_may_refuse_shows_no_bug(tmp_path, body):
    assert isinstance(outcome(tmp_path, in_main(body, "#include <pthread.h>\n#include <signal.h>\n")), Stuck)
