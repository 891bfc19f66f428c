"""Trees whose missing children point to a sentinel are learned from the library's own calls."""

import re
from pathlib import Path

import pytest

import invgen

SET = (Path(__file__).parents[2] / "programs" / "library" / "ordered_set.c").read_text()
COLOURED = SET.replace("int key; };", "int key, is_red; };").replace("key};", "key, above != s->nil};")
GRANDPARENT = """
int set_far(const struct set *s) {
    struct node *x = s->root == s->nil ? s->nil : least(s, s->root);
    return x->is_red ? x->parent->parent->key : 0;
}"""
ITERATOR = """
struct walk { struct set *set; struct node *at; };
void walk_init(struct walk *w, struct set *s) { w->set = s; w->at = s->root; }
int walk_next(struct walk *w, int *key) {
    if (w->at == w->set->nil) return 0;
    *key = w->at->key;
    w->at = w->at->left;
    return 1;
}"""


def result_of(path, function):
    (result,) = invgen.infer(path, functions=[function], timeout=30)
    return result


def test_no_name_is_interpreted(library):
    result = result_of(library(re.sub(r"\bnil\b", "zork", SET)), "set_each")
    assert result.verdict == "safe" and "leaf: " in result.contract.requires
    assert "it is proved to keep the invariant set(s)" in result.notes


@pytest.mark.parametrize(("function", "roots"), [("set_least", 0), ("set_far", 1)])
def test_the_colour_of_the_root_is_assumed_only_where_it_is_needed(library, function, roots):
    result = result_of(library(COLOURED + GRANDPARENT), function)
    assert result.verdict == "safe"
    assert len(re.findall(r"parent: [a-z]\w*, is_red: 0", result.contract.requires)) == roots


def test_an_iterator_may_stand_anywhere(library):
    result = result_of(library(SET + ITERATOR), "walk_next")
    assert result.verdict == "safe" and result.contract.basis == "observed"


def test_a_lost_sentinel_is_found(library):
    assert result_of(library(SET, "    free(s->nil);\n"), "set_free").verdict == "unsafe"


def test_no_guess_takes_the_sentinel_for_null(library):
    text = """struct node { struct node *l, *r; }; extern struct node *edge;
    struct node *least(struct node *x) { while (x->l != edge) x = x->l; return x; }"""
    result = result_of(library(text), "least")
    assert result.verdict == "unknown" and "sentinel" in result.reason


def test_a_header_may_embed_its_sentinel(library):
    text = SET.replace("*root, *nil;", "*root, nil;").replace("    free(s->nil);\n", "").replace("const ", "")
    text = re.sub(r" \|\| !\(s->nil = .*\)\)\)", ")", text).replace("s->nil", "&s->nil")
    result = result_of(library(text), "set_each")
    assert result.verdict == "safe" and "leaf: &s->nil" in result.contract.requires
