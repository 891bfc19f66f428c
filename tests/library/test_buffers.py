"""How much memory a function is given, where its types do not say."""

import pytest

import invgen

COPY = "#include <string.h>\nvoid f(char *to, const char *from, size_t n) { memcpy(to, from, n); }"
TABLE = 'static const char *names[] = {"no", "yes"}; int f(int flag) { return names[flag != 0][1]; }'
CHAIN = """struct part { struct part *next; unsigned char *data; unsigned used; };
int f(struct part *p, unsigned at) {
    while (p && p->used <= at) { at -= p->used; p = p->next; }
    return p ? p->data[at] : 0;
}"""
INDEX = """#include <stdlib.h>
#include <string.h>
#define NONE ((size_t)-1)
struct index { struct index *rest[2]; size_t *slots, width; char **names; size_t count; };
struct index *index_new(size_t width) {
    struct index *x = calloc(1, sizeof *x);
    x->width = 2 + width % 16; x->slots = malloc(x->width * sizeof *x->slots);
    x->names = malloc(x->width * sizeof *x->names);
    for (size_t i = 0; i < x->width; i++) x->slots[i] = NONE;
    x->rest[0] = x->rest[1] = x;
    return x;
}
void index_add(struct index *x, const char *name, size_t at) {
    if (x->count == x->width) return;
    x->names[x->count] = strdup(name); x->slots[at % x->width] = x->count++;
}
int index_has(struct index *x, const char *name) {
    for (size_t i = 0; i < x->width; i++)
        if (x->slots[i] != NONE && !strcmp(x->names[x->slots[i]], name)) return 1;
    return 0;
}"""


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (COPY, ["to |-> bytes(n)", "from |-> bytes(n)"]),
        ("void f(char *s) { for (; *s; s++) if (*s == 9) *s = 32; }", ["s |-> string"]),
        ("void f(char *s, int room) { s[room - 1] = 0; }", ["room > 0", "s |-> bytes(room)"]),
        ("void f(int *pair) { pair[0] = pair[1]; }", ["pair |-> array(int, 2)"]),
        ("void f(const char **s) { while (**s == 32) ++*s; }", ["s_start |-> string"]),
        (TABLE, ["names[1] == &"]),
        ("static const int days[12] = {31}; int f(int month) { return days[month]; }", ["month <= 11"]),
        (CHAIN, ["ls(p, NULL", "|-> bytes("]),
    ],
)
def test_the_size_is_found_by_runs(infer, text, parts):
    result = infer(text)
    assert result.verdict == "safe", result.reason
    assert all(part in result.contract.requires for part in parts), result.contract.requires


def test_no_size_excuses_an_index_that_is_one_too_far(infer):
    assert infer("void f(int *a, int n) { for (int i = 0; i <= n; i++) a[i] = 0; }").verdict != "safe"


def test_no_limit_excuses_a_wrong_test_of_an_index(infer):
    assert (
        infer("int days[12]; int f(unsigned month) { return month <= 12 ? days[month] : 0; }").verdict
        != "safe"
    )


def test_a_parent_that_is_never_followed_is_no_list(infer):
    text = "struct v { struct v *parent; }; struct a { struct v *owner; int count; };\n"
    assert "ls(" not in infer(text + "int f(struct a *a) { return a->count; }").contract.requires


def test_only_what_a_function_follows_has_to_be_learned(library):
    (result,) = invgen.infer(library(INDEX), functions=["index_has"], malloc_never_fails=True)
    assert (result.verdict, result.contract and result.contract.basis) == ("safe", "observed"), result.reason
    assert "== 18446744073709551615" in result.contract.requires


PILE = """#include <stdlib.h>
struct pile { unsigned room, count; long items[]; };
struct pile *pile_new(unsigned char room) {
    struct pile *p = malloc(sizeof *p + (room % 8 + 1) * sizeof(long));
    p->room = room % 8 + 1; p->count = 0;
    return p;
}
static void swap(struct pile *p, unsigned i, unsigned j) {
    long first = p->items[i]; p->items[i] = p->items[j]; p->items[j] = first;
}
void pile_put(struct pile *p, long item) {
    if (p->count == p->room) return;
    p->items[p->count++] = item;
    swap(p, p->count / 2, p->count - 1);
}
void pile_free(struct pile *p) { free(p); }"""


def test_a_flexible_tail_and_a_helpers_indices_are_learned(library):
    results = invgen.infer(library(PILE), malloc_never_fails=True)
    assert {result.entry: result.reason for result in results if result.verdict != "safe"} == {}


def test_a_second_walk_over_chunks_keeps_their_sizes_though_one_may_be_empty(infer):
    result = infer("""
        struct chunk { struct chunk *next; unsigned char *data; unsigned short len; };
        static int byte_at(const struct chunk *c, unsigned short at) {
            while (c && c->len <= at) { at = (unsigned short)(at - c->len); c = c->next; }
            return c && c->len > at ? c->data[at] : -1;
        }
        int f(const struct chunk *c, unsigned short from, unsigned short n) {
            int sum = 0;
            while (c && c->len <= from) { from = (unsigned short)(from - c->len); c = c->next; }
            for (unsigned short i = 0; i < n; i++) sum |= byte_at(c, (unsigned short)(from + i));
            return sum;
        }""")
    assert result.verdict == "safe"


@pytest.mark.parametrize(("room", "verdict"), [(100, "safe"), (101, "unsafe")])
def test_a_helper_is_bounded_by_the_constant_that_it_is_given(infer, room, verdict):
    text = f"""static void copy(char *to, const char *from, unsigned room, int unused) {{
        unsigned i = 0;
        while (i < room - 1 && from[i]) {{ if (from[i] == ' ') break; to[i] = from[i]; i++; }}
        to[i] = 0;
    }}
    int f(int n) {{
        char from[200] = "", to[100];
        for (int i = 0; i < 199; i++) from[i] = 'a';
        copy(to, from, {room}, n);
        return to[0] + n;
    }}"""
    assert infer(text).verdict == verdict


def test_the_caller_keeps_the_start_of_a_block_whose_cursor_is_a_member(infer):
    text = """struct reader { const char *at; size_t left; };
    int f(struct reader *r) { int sum = 0; for (; r->left; r->left--) sum ^= *r->at++; return sum; }"""
    result = infer(text)
    assert result.verdict == "safe" and "r_at_start" in result.contract.requires


SIZED = {
    "constant offsets on a path that few runs take": (
        "void f(unsigned c, char *out) { out[0] = 1; if (c == 123456789) out[3] = 2; }",
        "out |-> bytes(4)",
    ),
    "a length that is compared with": (
        "int f(size_t n, int flags, const unsigned char *a) { char b[9] = {0}; return n == 9 && memcmp(a, b, n); }",
        "a |-> bytes(n)",
    ),
    "a block that is copied and freed": (
        "void *f(void *was, unsigned n) { void *p = malloc(n + 1ul); if (p) memcpy(p, was, n); free(was); return p; }",
        "was |-> bytes(n)",
    ),
    "a block that is only resized": (
        "void *f(void *was, size_t n) { void *p = realloc(was, n); if (!p) abort(); return p; }",
        "was |-> bytes(_)",
    ),
    "items whose size is in the header": (
        """struct cell { void *item; struct cell *next; }; struct set { size_t width; struct cell *top; };
        int f(struct set *s, void *item) {
            for (struct cell *c = s->top; c; c = c->next) if (!memcmp(c->item, item, s->width)) return 1;
            return 0; }""",
        "item |-> bytes(t)",
    ),
}


@pytest.mark.parametrize(("text", "atom"), SIZED.values(), ids=SIZED)
def test_a_buffer_has_the_size_that_the_code_states(infer, text, atom):
    result = infer("#include <string.h>\n" + text)
    assert (result.verdict, atom in result.contract.requires) == ("safe", True)
