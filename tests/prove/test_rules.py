"""Each rule where it applies, and beside it where it must not."""

import pytest

from invgen.errors import Deadline
from invgen.inference.entail import Invalid, Valid, decide
from invgen.logic.parser import parse_untyped


def answer(text):
    (left, right), _ = parse_untyped(*text.split("|- "))
    return decide(left, right, Deadline.after(20))


@pytest.mark.parametrize(
    ("valid", "invalid"),
    [
        ("x == y |- ls(x, y)", "emp |- ls(x, y)"),
        ("x != y * x |-> {next: y} |- ls(x, y)", "x |-> {next: y} |- ls(x, y)"),
        ("ls(x, y) * ls(y, NULL) |- ls(x, NULL)", "ls(x, y) * ls(y, z) |- ls(x, z)"),
        (
            "ls(x, y) * ls(y, z) * z |-> {} |- ls(x, z) * z |-> {}",
            "ls(x, y) * ls(y, z) * ls(z, w) |- ls(x, z) * ls(z, w)",
        ),
        ("x |-> {} * y |-> {} |- x != y * x |-> {} * y |-> {}", "x |-> {} |- x != y * x |-> {}"),
        ("ls(x, x) |- emp", "ls(x, y) |- emp"),
        ("x |-> {} * ls(x, y) |- x == y * x |-> {}", "y |-> {} * ls(x, y) |- x == y * y |-> {}"),
        (
            "dll(x, p, l, y) * dll(y, l, m, NULL) |- dll(x, p, m, NULL)",
            "dll(x, p, l, y) * dll(y, q, m, NULL) |- dll(x, p, m, NULL)",
        ),
        ("dll(x, p, l, y) |- ls(x, y)", "ls(x, y) |- exists p, l. dll(x, p, l, y)"),
        ("tree(x, h) * tree(h) |- tree(x)", "tree(x, h) |- tree(x)"),
        (
            "tree(x, h, leaf: z) * tree(h, leaf: z) |- tree(x, leaf: z)",
            "tree(x, h) * tree(h, leaf: z) |- tree(x, leaf: z)",
        ),
        (
            "x != h * x != z * x |-> {left: h, right: z} |- tree(x, h, leaf: z)",
            "x != h * x |-> {left: h, right: z} |- tree(x, h, leaf: z)",
        ),
        ("tree(z, h, leaf: z) |- z == h", "tree(z, h, leaf: y) |- z == h"),
        ("tree(x, leaf: NULL) |- tree(x)", "tree(x, leaf: z) |- tree(x)"),
        (
            "x != h * l != m * ptree(x, p, l, h) * tree(l, m) |- false",
            "l != m * ptree(x, p, l, h) * tree(l, m) |- false",
        ),
        ("ptree(x, p) |- tree(x)", "tree(x) |- exists p. ptree(x, p)"),
        (
            "ls(x, NULL, {val: NULL}) |- ls(x, NULL, \\t. ls(t, NULL))",
            "ls(x, NULL) |- ls(x, NULL, {val: NULL})",
        ),
        ("ls(x, NULL, {val: s}) |- ls(x, NULL)", "ls(x, NULL, \\t. ls(t, NULL)) |- ls(x, NULL)"),
        (
            "x |-> {next: y} * ls(y, NULL, len: n) |- ls(x, NULL, len: n + 1)",
            "x |-> {next: y} * ls(y, NULL, len: n) |- ls(x, NULL, len: n)",
        ),
    ],
)
def test_rule(valid, invalid):
    assert isinstance(answer(valid), Valid)
    assert isinstance(answer(invalid), Invalid)


def test_a_witness_that_the_prover_misses_is_no_counterexample():
    text = "ls(a, NULL, len: n) |- exists t, u, v. t == 2u + 3v * ls(a, NULL, len: t)"
    assert not isinstance(answer(text), Invalid)
