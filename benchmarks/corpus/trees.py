"""Search trees, with or without parent links, and tables of chains."""

from __future__ import annotations

from random import Random

from benchmarks.corpus.container import Container, chosen, when

_DOWN = "p = key < p->KEY ? p->LEFT : p->RIGHT;"


def tree(rng: Random, operations: int) -> Container:
    up = rng.random() < 0.35
    hang = "if (!above) b->HEAD = n; else if (above->LEFT == p) above->LEFT = n; else above->RIGHT = n;"
    splice = f"{hang} {when(up, 'if (n) n->UP = above;')} f_drop(p);"
    helpers = [
        "T *f_into(B *b, T *p, int key) { if (!p) return f_make(b, key);"
        f" if (key < p->KEY) {{ p->LEFT = f_into(b, p->LEFT, key); {when(up, 'p->LEFT->UP = p;')} }}"
        f" else {{ p->RIGHT = f_into(b, p->RIGHT, key); {when(up, 'p->RIGHT->UP = p;')} }} return p; }}",
        "void f_each(T *p) { if (p) { f_each(p->LEFT); f_use(p); f_each(p->RIGHT); } }",
        "void f_flip(T *p) { if (!p) return; T *q = p->LEFT; p->LEFT = p->RIGHT; p->RIGHT = q;"
        " f_flip(p->LEFT); f_flip(q); }",
        "void f_release(T *p) { if (p) { f_release(p->LEFT); f_release(p->RIGHT); f_drop(p); } }",
    ]
    adds = {
        "insert": f"T *above = NULL, *p = b->HEAD; while (p) {{ above = p; {_DOWN} }} T *n = f_make(b, key);"
        f" {when(up, 'n->UP = above;')}"
        " if (!above) b->HEAD = n; else if (key < above->KEY) above->LEFT = n; else above->RIGHT = n;",
        "insert_ahead": "T *p = b->HEAD, *n = f_make(b, key); if (!p) { b->HEAD = n; return; } for (;;) {"
        " if (key < p->KEY) { if (!p->LEFT) { p->LEFT = n; break; } p = p->LEFT; }"
        f" else {{ if (!p->RIGHT) {{ p->RIGHT = n; break; }} p = p->RIGHT; }} }} {when(up, 'n->UP = p;')}",
        "insert_through": when(
            not up,
            "T **at = &b->HEAD; while (*at) at = key < (*at)->KEY ? &(*at)->LEFT : &(*at)->RIGHT;"
            " *at = f_make(b, key);",
        ),
        "insert_recursively": "b->HEAD = f_into(b, b->HEAD, key);",
    }
    others = {
        "find": f"T *p = b->HEAD; while (p && p->KEY != key) {_DOWN} if (p) f_use(p);",
        "least": "T *p = b->HEAD; if (!p) return; while (p->LEFT) p = p->LEFT; f_use(p);",
        "floor": f"T *best = NULL, *p = b->HEAD; while (p) {{ if (p->KEY <= key) best = p; {_DOWN} }}"
        " if (best) f_use(best);",
        "visit": "f_each(b->HEAD);",
        "mirror": "f_flip(b->HEAD);",
        "remove_least": "T *above = NULL, *p = b->HEAD; if (!p) return;"
        f" while (p->LEFT) {{ above = p; p = p->LEFT; }} T *n = p->RIGHT; {splice}",
        "remove": f"T *above = NULL, *p = b->HEAD; while (p && p->KEY != key) {{ above = p; {_DOWN} }}"
        " if (!p) return; T *n = p->RIGHT; if (!n) n = p->LEFT; else { T *q = n; while (q->LEFT) q = q->LEFT;"
        f" q->LEFT = p->LEFT; {when(up, 'if (q->LEFT) q->LEFT->UP = q;')} }} {splice}",
        "rotate": "T *p = b->HEAD; if (!p || !p->LEFT) return; T *q = p->LEFT; p->LEFT = q->RIGHT; q->RIGHT = p;"
        f" b->HEAD = q; {when(up, 'q->UP = NULL; p->UP = q; if (p->LEFT) p->LEFT->UP = p;')}",
        "climb": when(
            up, f"T *q = NULL, *p = b->HEAD; while (p) {{ q = p; {_DOWN} }} for (; q; q = q->UP) f_use(q);"
        ),
    }
    destroy = rng.choice(
        (
            *["f_release(b->HEAD);"] * 2,
            "T *p = b->HEAD; while (p) { T *q = p->LEFT; if (q) { p->LEFT = q->RIGHT; q->RIGHT = p; }"
            " else { q = p->RIGHT; f_drop(p); } p = q; }",
            "while (b->HEAD) { T *above = NULL, *n = NULL, *p = b->HEAD;"
            f" while (p->LEFT || p->RIGHT) {{ above = p; p = p->LEFT ? p->LEFT : p->RIGHT; }} {hang} f_drop(p); }}",
        )
    )
    links = ["T *LEFT", "T *RIGHT", *["T *UP"] * up]
    return Container(
        links, ["T *HEAD"], "b->HEAD = NULL;", destroy, chosen(rng, adds, others, operations), helpers
    )


def table(rng: Random, operations: int) -> Container:
    size, is_inline = rng.choice((2, 4, 16, 31)), rng.random() < 0.5
    slot, slots = f"b->HEAD[(unsigned)key % {size}]", f"for (int i = 0; i < {size}; i++)"
    adds = {
        "put": f"T *n = f_make(b, key); n->NEXT = {slot}; {slot} = n;",
        "put_last": f"T **at = &{slot}; while (*at) at = &(*at)->NEXT; *at = f_make(b, key);",
    }
    others = {
        "get": f"for (T *p = {slot}; p; p = p->NEXT) if (p->KEY == key) {{ f_use(p); return; }}",
        "visit": f"{slots} for (T *p = b->HEAD[i]; p; p = p->NEXT) f_use(p);",
        "pop": f"T *p = {slot}; if (p) {{ {slot} = p->NEXT; f_drop(p); }}",
    }
    return Container(
        ["T *NEXT"],
        [f"T *HEAD[{size}]" if is_inline else "T **HEAD"],
        f"{slots} b->HEAD[i] = NULL;" if is_inline else f"b->HEAD = calloc({size}, sizeof(T *));",
        f"{slots} while (b->HEAD[i]) {{ T *p = b->HEAD[i]; b->HEAD[i] = p->NEXT; f_drop(p); }}"
        + when(not is_inline, " free(b->HEAD);"),
        chosen(rng, adds, others, operations),
    )
