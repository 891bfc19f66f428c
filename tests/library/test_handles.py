"""The invariants of handles that are no plain pointers to a private struct."""

import pytest

import invgen

HEADED = """#include <stdlib.h>
#include <string.h>
struct head { unsigned size; char text[]; };
#define HEAD(s) ((struct head *)((s) - sizeof(struct head)))
char *word_new(const char *from) {
    size_t size = strlen(from);
    struct head *h = size < 1000 ? malloc(sizeof *h + size + 1) : NULL;
    if (!h) return NULL;
    h->size = size;
    return memcpy(h->text, from, size + 1);
}
int word_last(char *word) { return HEAD(word)->size ? word[HEAD(word)->size - 1] : 0; }
void word_drop(char **word) { if (*word) free(HEAD(*word)); *word = NULL; }
int word_behead(char **word) {
    char *rest = *word && HEAD(*word)->size ? word_new(*word + 1) : NULL;
    if (!rest) return 0;
    word_drop(word);
    *word = rest;
    return 1;
}
"""
TOKENS = """void word_cut(char *word, char **rest) {
    char *end = word + HEAD(word)->size, *at = *rest ? *rest : word, kept = *at;
    *at = *end; *end = kept; *rest = at;
}
size_t word_spaces(char *word) { return strcspn(word, " "); }
"""
NAMES = """#include <stdlib.h>
#include <string.h>
struct keeper { void *(*get)(size_t); void (*put)(void *); };
static const struct keeper plain = {malloc, free};
struct names { const struct keeper *keeper; char **slots; size_t width; };
struct names *names_new(size_t width) {
    struct names *n = malloc(sizeof *n);
    n->keeper = &plain; n->width = 2 + width % 8; n->slots = calloc(n->width, sizeof *n->slots);
    return n;
}
void names_clear(struct names *n, size_t at) {
    if (at >= n->width) return;
    n->keeper->put(n->slots[at]);
    n->slots[at] = NULL;
}
void names_set(struct names *n, size_t at, const char *name) {
    names_clear(n, at);
    if (at < n->width) n->slots[at] = strdup(name);
}
"""
BUFFER = """#include <stdlib.h>
struct buffer { unsigned char *bytes; size_t room, used; };
void buffer_wrap(struct buffer *b, void *bytes, size_t room) { b->bytes = bytes; b->room = room; b->used = 0; }
void buffer_init(struct buffer *b, size_t room) { buffer_wrap(b, malloc(room + 1), room); }
void buffer_put(struct buffer *b, int byte) { if (b->used < b->room) b->bytes[b->used++] = byte; }
void buffer_commit(struct buffer *b, size_t written) { b->used += written; }
int buffer_last(struct buffer *b) { return b->used ? b->bytes[b->used - 1] : -1; }
"""


def results(library, text, *edit):
    return {r.entry: r for r in invgen.infer(library(text, *edit), timeout=10, malloc_never_fails=True)}


def test_a_string_behind_a_header_is_proved_by_value_and_by_address(library):
    found = results(library, HEADED)
    assert {result.verdict for result in found.values()} == {"safe"}
    assert "it is proved to keep the invariant head(word)" in found["word_last"].notes
    assert "- 4 |-> struct head" in found["word_drop"].contract.requires


@pytest.mark.parametrize(
    ("old", "new", "function"),
    [
        ("free(HEAD(*word))", "free(HEAD(*word)), free(HEAD(*word))", "word_drop"),
        ("word_drop(word);", "", "word_behead"),
    ],
)
def test_a_fault_behind_a_header_is_found(library, old, new, function):
    assert results(library, HEADED, old, new)[function].verdict == "unsafe"


def test_a_string_that_a_tokeniser_has_cut_is_not_passed_on(library):
    assert "unsafe" not in {result.verdict for result in results(library, HEADED + TOKENS).values()}


def test_an_open_struct_with_an_array_of_pointers_and_a_table_of_functions_has_an_invariant(library):
    result = results(library, NAMES)["names_clear"]
    assert result.verdict == "safe" and "it is proved to keep the invariant names(n)" in result.notes


def test_an_amount_that_is_taken_on_trust_is_no_bug_and_spoils_no_bound(library):
    found = results(library, BUFFER)
    assert {result.verdict for result in found.values()} == {"safe"}
    assert "it is proved to keep the invariant buffer(b)" in found["buffer_last"].notes
    assert "it is not shown to keep the invariant buffer(b)" in found["buffer_commit"].notes


SLOTS = """#include <stdlib.h>
#include <string.h>
struct slot { const char *key; int used; };
struct table { size_t width; struct slot *slots; void (*forget)(const char *); };
void *table_new(size_t width) {
    struct table *t = calloc(1, sizeof *t);
    t->width = 2 + width % 8; t->slots = calloc(t->width, sizeof *t->slots);
    return t;
}
void table_on_removal(void *table, void (*forget)(const char *)) { ((struct table *)table)->forget = forget; }
void table_put(void *table, size_t at, const char *key) {
    struct table *t = table;
    if (at < t->width && !t->slots[at].used) t->slots[at] = (struct slot){key, 1};
}
void table_remove(void *table, size_t at, const char *key) {
    struct table *t = table;
    if (at >= t->width || !t->slots[at].used || strcmp(t->slots[at].key, key)) return;
    if (t->forget) t->forget(key);
    t->slots[at] = (struct slot){NULL, 0};
}
"""


def test_a_flag_tells_which_items_hold_a_borrowed_key(library):
    result = results(library, SLOTS)["table_remove"]
    assert (result.verdict, result.contract.basis) == ("safe", "observed")
    for part in ("used:", "const string", "forget: &callback", "forget: NULL"):
        assert part in result.contract.requires
    hook = "(table->forget == &callback || table->forget == NULL)"
    assert result.contract.named == (f"table(table) * {hook} * key |-> string",)


def test_items_of_one_name_and_size_in_two_files_keep_their_own_members(library):
    for flag in ("used", "taken"):
        text = SLOTS.replace("used", flag)
        assert f"{flag}:" in results(library, text)["table_remove"].contract.requires


def test_a_key_that_the_library_copies_is_not_taken_for_borrowed(library):
    assert results(library, SLOTS, "{key, 1}", "{strdup(key), 1}")["table_remove"].verdict == "unsafe"
