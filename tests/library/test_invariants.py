"""Representation invariants are learned from the library's own heaps, whatever things are called."""

import re

import pytest
from click.testing import CliRunner
from library.samples import QUEUE, VECTOR

import invgen
from invgen.cli import main


def proved(path, function):
    (result,) = invgen.infer(path, functions=[function], timeout=30)
    assert result.verdict == "safe", result.reason
    return result


def test_a_function_is_proved_to_keep_the_invariant(library):
    result = proved(library(QUEUE), "queue_put")
    assert (result.contract.basis, result.contract.ensures) == ("observed", result.contract.requires)
    assert "ls(" in result.contract.ensures and "{next: NULL}" in result.contract.ensures
    assert "it is proved to keep the invariant queue(q)" in result.notes
    assert any(line.startswith("queue(x) := ") for line in result.definitions)


def test_a_guard_is_printed(library):
    result = proved(library(QUEUE), "queue_back")
    assert result.contract.basis == "observed"
    assert any("rules out inputs with q->" in note for note in result.notes)


def test_the_names_of_members_do_not_matter(library):
    names = {"head": "ende", "tail": "kopf", "size": "farbe", "next": "prev"}
    renamed = re.sub(r"\b(head|tail|size|next)\b", lambda found: names[found[0]], QUEUE)
    back = {new: old for old, new in names.items()}
    contracts = [proved(library(text), "queue_pop").contract.requires for text in (QUEUE, renamed)]
    assert contracts[0] == re.sub(r"\w+", lambda found: back.get(found[0], found[0]), contracts[1])


def test_the_sizes_that_were_seen_are_no_invariant(library):
    (result,) = invgen.infer(library(VECTOR), functions=["vec_push"], timeout=5)
    assert result.verdict != "unsafe"
    assert result.verdict != "safe" or not re.search(r"room: [1-9]", result.contract.requires)


def test_a_failure_on_a_guessed_heap_yields_to_the_real_ones(library):
    text = """#include <stdlib.h>
    struct bag { void *item; };
    struct bag *bag_new(void) { return calloc(1, sizeof(struct bag)); }
    void bag_put(struct bag *b, void *item) { b->item = item; }
    void bag_empty(struct bag *b) { free(b->item); b->item = NULL; }
    void bag_free(struct bag *b) { free(b); }"""
    assert proved(library(text), "bag_free").contract.basis == "observed"


CLOSED = QUEUE[: QUEUE.index("void cursor_start")]


def bases(path):
    return {r.entry: r.contract.basis for r in invgen.infer(path, timeout=10) if r.verdict == "safe"}


def test_an_invariant_that_the_whole_file_keeps_is_proved(library):
    found = bases(library(CLOSED))
    assert [found[f"queue_{name}"] for name in ("put", "pop", "free", "back")] == [
        *["proved"] * 3,
        "observed",
    ]


@pytest.mark.parametrize(
    "more",
    [
        "void queue_spoil(struct queue *q, int n) { if (n == 123456) q->tail = NULL; }",
        "struct queue *queue_odd(int n) { struct queue *q = queue_new();"
        " if (q && n == 123456) q->tail = (void *)q; return q; }",
    ],
    ids=["a function breaks it", "a constructor does"],
)
def test_one_function_that_may_break_an_invariant_leaves_it_observed(library, more):
    assert bases(library(CLOSED + more))["queue_put"] == "observed"


def test_a_contract_is_shown_with_the_name_of_its_invariant(library):
    shown = CliRunner().invoke(main, ["infer", str(library(QUEUE)), "--function", "queue_put"]).output
    assert (
        "requires queue(q)\n" in shown and "ensures  queue(q)\n" in shown and shown.count("queue(x) :=") == 1
    )
