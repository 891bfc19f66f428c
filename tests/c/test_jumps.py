"""Inference through `longjmp` and `getopt`, whose models have no loop of their own."""

import pytest
from emitting import written

import invgen

START = """#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>
struct node { struct node *next; };
"""


def inferred(tmp_path, text, **options):
    return invgen.infer(written(tmp_path, START + text), malloc_never_fails=True, **options)[-1]


@pytest.mark.parametrize(("link", "verdict"), [("c->list = n;", "safe"), ("", "unsafe")])
def test_a_loop_is_left_by_a_jump(tmp_path, link, verdict):
    text = """struct context { jmp_buf failed; struct node *list; };
    static void parse(struct context *c) {
        while (rand()) {
            struct node *n = malloc(sizeof *n);
            n->next = c->list; %s
            if (rand()) longjmp(c->failed, 1);
            c->list = n;
        }
    }
    int main(void) {
        struct context c;
        c.list = NULL;
        if (!setjmp(c.failed)) parse(&c);
        while (c.list) { struct node *n = c.list; c.list = n->next; free(n); }
    }"""
    assert inferred(tmp_path, text % link).verdict == verdict


@pytest.mark.parametrize(("tidy", "verdict"), [("free(p);", "safe"), ("", "unsafe")])
def test_a_jump_may_leave_a_function_on_its_own(tmp_path, tidy, verdict):
    text = (
        "jmp_buf handler;\nvoid f(int n) { char *p = malloc(1); if (n) { %s longjmp(handler, 1); } free(p); }"
    )
    result = inferred(tmp_path, text % tidy)
    assert result.verdict == verdict
    assert verdict == "unsafe" or any("`longjmp`" in item for item in result.assumptions)


def test_a_loop_over_options_is_proved(tmp_path):
    text = """int main(int argc, char **argv) {
        const char *name = "-";
        for (int letter; (letter = getopt(argc, argv, "vo:")) != -1;)
            if (letter == 'o') name = optarg;
        return *name + (optind < argc ? *argv[optind] : 0);
    }"""
    assert inferred(tmp_path, text).verdict == "safe"


def test_a_recursive_handler_leaves_with_its_frame(tmp_path):
    text = """struct frame { struct frame *prev; jmp_buf env; } *top;
    static void fail(const char *why) {
        struct frame *f = top;
        if (!why) fail("no reason");
        if (!f) abort();
        top = f->prev;
        longjmp(f->env, 1);
    }
    int length(struct node *l, int most) {
        int n = 0;
        for (; l; l = l->next) if (n++ == most) fail("too long");
        return n;
    }"""
    assert inferred(tmp_path, text).verdict == "safe"


@pytest.mark.parametrize(
    "start", ["jmp_buf *b = calloc(1, sizeof *b);", "jmp_buf *b = &kept; kept[0] = blank[0];"]
)
def test_a_buffer_that_the_function_made_is_not_the_callers(tmp_path, start):
    text = f"jmp_buf kept, blank;\nvoid f(void) {{ {start} longjmp(*b, 1); }}"
    assert inferred(tmp_path, text).verdict == "unknown"
