"""The client and code that parses text."""

import pytest
from library.test_client import judged

TAGS = """#include <stdlib.h>
#include <string.h>
struct input { const char *text; size_t size, at; };
static int take(struct input *in, char c) { return in->at < in->size && in->text[in->at] == c && ++in->at; }
int element(const char *text, size_t size) {
    struct input in = {text, size, 0};
    if (!take(&in, '<') || !take(&in, '!') || !take(&in, '>')) return 0;
    char *name = malloc(4);
    if (!name) return 0;
    if (take(&in, '<') && take(&in, '/') && take(&in, '>')) { free(name); return 2; }
    free(name);
    return 1; }
"""
STREAM = """#include <stdlib.h>
struct reader { const char *at; int top; char *open; };
void reader_open(struct reader *r, const char *text) { r->at = text; r->top = -1; r->open = NULL; }
int reader_next(struct reader *r) {
    if (*r->at == '(' && r->top < 0) { if (!(r->open = malloc(1))) abort(); r->top++; }
    else if (*r->at == ')' && r->top == 0) { free(r->open); r->open = NULL; r->top--; }
    else if (*r->at != ',') return 0;
    r->at++;
    return 1; }
void reader_close(struct reader *r) { free(r->open); }
"""
ESCAPES = """int count(const char *s) {
    int n = 0;
    for (; *s; s++) {
        if (*s == '\\\\' && !*++s) return -1;
        if (*s == '"' || *s == '%' || *s == '&') n++; }
    return n; }
"""
FAULTS = {
    "six tokens lead to the fault": (TAGS, "{ free(name); return 2; }", "return 2;", "element"),
    "another function reads the text": (STREAM, "r->open = NULL; r->top--;", "r->top--;", "reader_next"),
    "it steps over the end": (ESCAPES, "&& !*++s) return -1;", "&& ++s) continue;", "count"),
}


@pytest.mark.parametrize("text", [TAGS, STREAM, ESCAPES], ids=["tags", "stream", "escapes"])
def test_a_correct_parser_has_no_finding(library, text):
    assert not judged(library(text)).findings


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_parser_is_found(library, fault):
    *edit, culprit = FAULTS[fault]
    assert list(judged(library(*edit)).findings) == [culprit]


def test_a_record_of_fixed_width_need_not_be_checked_for_its_end(library):
    text = "int is_time(const char *s) { return s[20] == '.' && s[4] == '-' && s[13] == ':'; }"
    assert not judged(library(text)).findings


def test_a_leak_is_seen_in_the_call_that_closes_a_stream(library):
    text = """#include <stdio.h>
    #include <stdlib.h>
    void load(FILE *f) { char *line = malloc(8); if (line) line[0] = getc(f); fclose(f); }
    void other(void) { free(malloc(1)); }"""
    assert list(judged(library(text)).findings) == ["load"]
