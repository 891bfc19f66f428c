from random import Random

import pytest

from invgen.c.read import annotations
from invgen.c.read.annotations import CallSite, Clause
from invgen.errors import InputError, Span


def loops(body):
    """By line and ordinal. The body starts on line 1."""
    found = annotations.parse("void f(void) { " + body + "\n}", "a.c").loops
    return {(span.line, ordinal): items[0].invariant for (span, ordinal), items in found.items()}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("/*@ invariant A; */\nwhile (p) p = p->next;", {(2, 0): "A"}),
        ("//@ invariant A\n//@   * B\n// remark\nfor (;;) {}", {(4, 0): "A * B"}),
        ("for (i = (0); ;\n i++)\n/*@ invariant A\n  @ || B;\n  @*/ {}", {(1, 0): "A || B"}),
        ("while (a) /*@ invariant A */ while (b) /*@ unroll; */ ;", {(1, 0): "A", (1, 1): None}),
        ("while (a)\n//@ invariant B\nwhile (b);", {(3, 0): "B"}),
        ("do /*@ invariant A */ {} while (a); /*@ invariant B */ while (b);", {(1, 0): "A", (1, 1): "B"}),
        ("do {\nwhile (b);\n} while (a) /*@ invariant A */;", {(1, 0): "A"}),
        ("\n//@ invariant A\nagain: if (a) goto again;", {(3, 0): "A"}),
        ("do {} while (0); /*@ invariant A */ while (a);", {(1, 0): "A"}),
        ("goto in; in: /*@ invariant A */ while (a);", {(1, 0): "A"}),
        ("//@ invariant A\nlist_for_each(p, head) { }", {(2, 0): "A"}),
        ('puts("/*@ invariant A */"); /*@null@*/ /*@{*/ //@ open list(p);', {}),
        ("\n#define W /*@ invariant A */ \\\n while\n//@ invariant B\nwhile (a);", {(5, 0): "B"}),
        ("\n#line 70\n//@ invariant A\nwhile (a);", {(71, 0): "A"}),
    ],
)
def test_loops(body, expected):
    assert loops(body) == expected


def test_the_most_specific_context_wins():
    source = """void f(void) {
        /*@ invariant in == A;
            invariant in helper:30: B;
            invariant in main:12 > helper:30#2: C;
            unroll in main:14; */
        while (p); }"""
    found = annotations.parse(source, "a.c")

    def at(*calls):
        return found.at(Span("a.c", 6), 0, [CallSite(*call) for call in calls]).invariant

    assert at() == at(("other", 3)) == "in == A"
    assert at(("main", 12), ("helper", 30, 1)) == at(("main", 13), ("helper", 30, 2)) == "B"
    assert at(("main", 12, 1), ("helper", 30, 2)) == "C"
    assert at(("main", 14)) is None
    assert found.at(Span("a.c", 6), 1) is None


@pytest.mark.parametrize(
    "declaration",
    [
        "@ static struct node *f(struct node *p) { }",
        "@ __attribute__((nonnull(1))) API(int) f(int (*g)(int));",
        "@ handler (*f(int a))(int);",
        "int x; void f(int a) @ { }",
    ],
)
def test_contracts(declaration):
    source = declaration.replace("@", "/*@ requires A;\n ensures B; */")
    expected = (Clause("A", Span("a.c", 1)), Clause("B", Span("a.c", 2)), None)
    assert annotations.parse(source, "a.c").contracts == {"f": expected}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("void f() {\n/*@ invariant A; */ g(); }", "just before a loop"),
        ("void f() {\n/*@ requires A; */ g(); }", "just before a function"),
        ("\n/*@ requires A; */ int x = g(1);", "just before a function"),
        ("\n/*@ requires A;", "just before a function"),
        ("void f() {\n/*@ invarient A; */ while (a); }", "did you mean `invariant`"),
        ("void f() {\n/*@ invariant; */ while (a); }", "needs a formula"),
        ("void f() {\n/*@ invariant A; B */ while (a); }", "must start with"),
        ("void f() {\n/*@ unroll 3 */ while (a); }", "takes no formula"),
        ("void f() {\n/*@ invariant in main:3 A */ while (a); }", "write the context"),
        ("void f() {\n/*@ invariant A; invariant B */ while (a); }", "already has"),
        ("/*@ requires A */ void f();\n/*@ requires B */ void f() {}", "different `requires` at a.c:1"),
    ],
)
def test_errors(source, cause):
    with pytest.raises(InputError, match=f"^a.c:2: .*{cause}"):
        annotations.parse(source, "a.c")


def test_crlf_bom_and_latin1(tmp_path):
    path = tmp_path / "é a.c"
    path.write_bytes(
        b"\xef\xbb\xbf//@ requires A\r\n/* caf\xe9 \x0c */\r\n//@ ensures B\r\nvoid f(void);\r\n"
    )
    contract = annotations.read(str(path)).contracts["f"]
    assert [(text, span.line) for text, span in contract[:2]] == [("A", 1), ("B", 3)]


def test_random_text_is_read_or_refused():
    rng, found = Random(0), 0
    text = "/*@ //@ */ invariant requires unroll in f:1 : > ; ( ) { } while do for goto f X \" ' # \\"
    words = [*text.split(), "\n", "/*@ invariant A */", "while (a)", "f(a)"]
    for _ in range(3000):
        try:
            found += len(annotations.parse(" ".join(rng.choices(words, k=12)), "a.c").loops)
        except InputError as error:
            assert str(error).startswith("a.c:")
    assert found
