"""Lists: with or without back links, a tail, a count and a dummy cell, and rings."""

from __future__ import annotations

import re
from random import Random

from benchmarks.corpus.container import Container, chosen, when

_WALK = "T *before = BEFORE, *p = FIRST;"
_STEP = "{ before = p; p = p->NEXT; }"


def linear(rng: Random, operations: int) -> Container:
    ending = rng.choice(("null", "null", "null", "null", "dummy", "sentinel", "embedded"))
    is_bare, is_ring = ending == "null", ending in ("sentinel", "embedded")
    back, count = rng.random() < (0.8 if is_ring else 0.35), rng.random() < 0.3
    tail = not is_ring and rng.random() < 0.4
    is_plain = is_bare and not back and not tail
    dummy = "(&b->HEAD)" if ending == "embedded" else "b->HEAD"
    words = {
        "FIRST": "b->HEAD" if is_bare else f"{dummy}->NEXT",
        "BEFORE": "NULL" if is_bare else dummy,
        "END": dummy if is_ring else "NULL",
        "LAST": f"{dummy}->PREV" if is_ring else "b->TAIL",
    }

    def spelled(code: str) -> str:
        return re.sub("|".join(words), lambda found: words[found[0]], code)

    def pointing(target: str) -> str:
        plain = f"before->NEXT = {target};"
        return f"if (before) {plain} else b->HEAD = {target};" if is_bare else plain

    def behind(target: str) -> str:
        return when(back, f"{when(not is_ring, 'if (after)')} after->PREV = {target};") + when(
            tail, f" if (!after) b->TAIL = {target};"
        )

    helpers = [
        f"void f_link(B *b, T *before, T *n) {{ T *after = {when(is_bare, '!before ? b->HEAD : ')}before->NEXT;"
        f" n->NEXT = after; {when(back, 'n->PREV = before;')} {pointing('n')} {behind('n')}"
        f" {when(count, 'b->COUNT++;')} }}",
        f"void f_unlink(B *b, T *before, T *n) {{ T *after = n->NEXT; {pointing('after')} {behind('before')}"
        f" {when(count, 'b->COUNT--;')} }}",
        "int f_length(T *p, T *end) { return p == end ? 0 : 1 + f_length(p->NEXT, end); }",
        "void f_release(T *p, T *end) { if (p != end) { f_release(p->NEXT, end); f_drop(p); } }",
    ]
    has_last = tail or (is_ring and back)
    adds, others = _adds(has_last, is_plain, count), _others(has_last, back, count)
    others |= _relinking(back, tail, count) if is_bare else {}
    init = {"null": "b->HEAD = NULL;", "embedded": "FIRST = END;"}.get(
        ending, "b->HEAD = malloc(sizeof(T)); FIRST = END;"
    )
    init += when(back and not is_bare, " BEFORE->PREV = END;") + when(tail, " b->TAIL = BEFORE;")
    destroy = rng.choice(
        (
            "T *p = FIRST; while (p != END) { T *gone = p; p = p->NEXT; f_drop(gone); }",
            "T *p, *after; for (p = FIRST; p != END; p = after) { after = p->NEXT; f_drop(p); }",
            "while (FIRST != END) { T *p = FIRST; f_unlink(b, BEFORE, p); f_drop(p); }",
            "f_release(FIRST, END);"
            if rng.random() < 0.5
            else "while (FIRST != END) { T *p = FIRST; FIRST = p->NEXT; f_drop(p); }",
        )
    )
    return Container(
        ["T *NEXT", *["T *PREV"] * back],
        ["T HEAD" if ending == "embedded" else "T *HEAD", *["T *TAIL"] * tail, *["int COUNT"] * count],
        spelled(init + when(count, " b->COUNT = 0;")),
        spelled(destroy + when(ending in ("dummy", "sentinel"), " free(b->HEAD);")),
        {name: spelled(body) for name, body in chosen(rng, adds, others, operations).items()},
        helpers,
    )


def _adds(has_last: bool, is_plain: bool, count: bool) -> dict[str, str]:
    link = "f_link(b, before, f_make(b, key));"
    return {
        "push": "f_link(b, BEFORE, f_make(b, key));",
        "enqueue": when(has_last, "f_link(b, LAST, f_make(b, key));"),
        "append": f"{_WALK} while (p != END) {_STEP} {link}",
        "insert_sorted": f"{_WALK} while (p != END && p->KEY < key) {_STEP} {link}",
        "insert_at": f"{_WALK} for (int i = 0; i < key && p != END; i++) {_STEP} {link}",
        "insert_through": when(
            is_plain,
            "T **at = &b->HEAD, *n = f_make(b, key); while (*at && (*at)->KEY < key) at = &(*at)->NEXT;"
            f" n->NEXT = *at; *at = n; {when(count, 'b->COUNT++;')}",
        ),
    }


def _others(has_last: bool, back: bool, count: bool) -> dict[str, str]:
    cut = "{ f_unlink(b, before, p); f_drop(p); }"
    return {
        "visit": "for (T *p = FIRST; p != END; p = p->NEXT) f_use(p);",
        "find": "T *p = FIRST; while (p != END && p->KEY != key) p = p->NEXT; if (p != END) f_use(p);",
        "find_with_flag": "T *p = FIRST; int found = 0;"
        " while (!found && p != END) { if (p->KEY == key) found = 1; else p = p->NEXT; } if (found) f_use(p);",
        "pop": f"{_WALK} if (p != END) {cut}",
        "pop_last": f"{_WALK} if (p == END) return; while (p->NEXT != END) {_STEP} {cut}",
        "remove": f"{_WALK} while (p != END && p->KEY != key) {_STEP} if (p != END) {cut}",
        "remove_all": f"{_WALK} while (p != END) {{ T *after = p->NEXT; if (p->KEY == key) {cut}"
        " else before = p; p = after; }",
        "remove_ahead": "T *before = FIRST; if (before == END) return;"
        f" while (before->NEXT != END) {{ T *p = before->NEXT; if (p->KEY == key) {cut} else before = p; }}",
        "remove_by_back_link": when(
            back,
            f"for (T *p = FIRST; p != END; p = p->NEXT) if (p->KEY == key) {{ T *before = p->PREV; {cut} return; }}",
        ),
        "to_front": f"{_WALK} while (p != END && p->KEY != key) {_STEP}"
        " if (p != END) { f_unlink(b, before, p); f_link(b, BEFORE, p); }",
        "largest": "T *best = FIRST; if (best == END) return;"
        " for (T *p = best->NEXT; p != END; p = p->NEXT) if (p->KEY > best->KEY) best = p; f_use(best);",
        "middle": "T *slow = FIRST, *fast = FIRST;"
        " while (fast != END && fast->NEXT != END) { slow = slow->NEXT; fast = fast->NEXT->NEXT; }"
        " if (slow != END) f_use(slow);",
        "order_keys": "for (T *p = FIRST; p != END; p = p->NEXT) for (T *q = p->NEXT; q != END; q = q->NEXT)"
        " if (q->KEY < p->KEY) { key = p->KEY; p->KEY = q->KEY; q->KEY = key; }",
        "unique": "for (T *q = FIRST; q != END; q = q->NEXT) { T *before = q;"
        f" while (before->NEXT != END) {{ T *p = before->NEXT; if (p->KEY == q->KEY) {cut} else before = p; }} }}",
        "double_each": "for (T *p = FIRST; p != END; p = p->NEXT->NEXT) f_link(b, p, f_make(b, p->KEY));",
        "measure": "if (f_length(FIRST, END) > key && FIRST != END) f_use(FIRST);",
        "count_then_walk": "int total = 0; T *p; for (p = FIRST; p != END; p = p->NEXT) total++;"
        " p = FIRST; for (int i = 0; i < total; i++) { f_use(p); p = p->NEXT; }",
        "backwards": when(has_last and back, "for (T *p = LAST; p != BEFORE; p = p->PREV) f_use(p);"),
        "nth": when(
            count,
            "if (key < 0 || key >= b->COUNT) return; T *p = FIRST; while (key-- > 0) p = p->NEXT; f_use(p);",
        ),
        "pop_if_any": when(count, f"{_WALK} if (b->COUNT > 0) {cut}"),
    }


def _relinking(back: bool, tail: bool, count: bool) -> dict[str, str]:
    """For a list that starts at a plain pointer and ends at NULL."""
    emptied = (
        "T *p = b->HEAD; b->HEAD = NULL;" + when(tail, " b->TAIL = NULL;") + when(count, " b->COUNT = 0;")
    )
    is_plain = not back and not tail
    return {
        "reverse": f"T *done = NULL, *p = b->HEAD; {when(tail, 'b->TAIL = p;')} while (p) {{ T *after = p->NEXT;"
        f" p->NEXT = done; {when(back, 'p->PREV = after;')} done = p; p = after; }} b->HEAD = done;",
        "insertion_sort": f"{emptied} while (p) {{ T *after = p->NEXT, *before = NULL, *q = b->HEAD;"
        " while (q && q->KEY < p->KEY) { before = q; q = q->NEXT; } f_link(b, before, p); p = after; }",
        "partition": when(
            is_plain,
            "T *low = NULL, *high = NULL, *p = b->HEAD; while (p) { T *after = p->NEXT;"
            " if (p->KEY < key) { p->NEXT = low; low = p; } else { p->NEXT = high; high = p; } p = after; }"
            " b->HEAD = low ? low : high; if (low) { while (low->NEXT) low = low->NEXT; low->NEXT = high; }",
        ),
        "swap_pairs": when(
            is_plain,
            "for (T **at = &b->HEAD; *at && (*at)->NEXT; at = &(*at)->NEXT->NEXT)"
            " { T *p = *at, *q = p->NEXT; p->NEXT = q->NEXT; q->NEXT = p; *at = q; }",
        ),
        "remove_through": when(
            is_plain,
            "T **at = &b->HEAD; while (*at) { T *p = *at;"
            f" if (p->KEY == key) {{ *at = p->NEXT; f_drop(p); {when(count, 'b->COUNT--;')} }} else at = &p->NEXT; }}",
        ),
        "copy": "T *copy = NULL, *end = NULL; for (T *p = b->HEAD; p; p = p->NEXT)"
        " { T *n = f_make(b, p->KEY); if (end) end->NEXT = n; else copy = n; end = n; }"
        " while (copy) { end = copy->NEXT; f_drop(copy); copy = end; }",
    }


def ring(rng: Random, operations: int) -> Container:
    """It has no sentinel, so the empty one is NULL."""
    back = rng.random() < 0.5
    link = (
        "T *n = f_make(b, key), *p = b->HEAD;"
        f" if (!p) {{ b->HEAD = n->NEXT = n; {when(back, 'n->PREV = n;')} return; }} WALK"
        f" n->NEXT = p->NEXT; p->NEXT = n; {when(back, 'n->PREV = p; n->NEXT->PREV = n;')}"
    )
    cut = (
        "T *gone = p->NEXT; if (gone == p) b->HEAD = NULL;"
        f" else {{ p->NEXT = gone->NEXT; {when(back, 'p->NEXT->PREV = p;')} b->HEAD = p; }} f_drop(gone);"
    )
    start = "T *p = b->HEAD; if (!p) return;"
    adds = {
        "push": link.replace("WALK", ""),
        "enqueue": link.replace("WALK", "") + " b->HEAD = n;",
        "append": link.replace("WALK", "while (p->NEXT != b->HEAD) p = p->NEXT;"),
    }
    others = {
        "visit": f"{start} do {{ f_use(p); p = p->NEXT; }} while (p != b->HEAD);",
        "backwards": when(back, f"{start} do {{ f_use(p); p = p->PREV; }} while (p != b->HEAD);"),
        "turn": "while (b->HEAD && key-- > 0) b->HEAD = b->HEAD->NEXT;",
        "pop": f"{start} {cut}",
        "remove": f"{start} while (p->NEXT->KEY != key) {{ p = p->NEXT; if (p == b->HEAD) return; }} {cut}",
        "count_out": f"{start} for (int i = 0; i < key; i++) p = p->NEXT; {cut}",
    }
    destroy = rng.choice(
        (
            f"while (b->HEAD) {{ T *p = b->HEAD; {cut} }}",
            "if (!b->HEAD) return; T *p = b->HEAD->NEXT; b->HEAD->NEXT = NULL;"
            " while (p) { T *after = p->NEXT; f_drop(p); p = after; }",
            "if (!b->HEAD) return; T *p = b->HEAD->NEXT;"
            " while (p != b->HEAD) { T *after = p->NEXT; f_drop(p); p = after; } f_drop(p);",
        )
    )
    links = ["T *NEXT", *["T *PREV"] * back]
    return Container(links, ["T *HEAD"], "b->HEAD = NULL;", destroy, chosen(rng, adds, others, operations))
