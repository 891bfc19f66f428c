import itertools
import re
from random import Random

import pytest

from invgen.errors import InputError
from invgen.layout import Layouts
from invgen.logic import smtlib
from invgen.logic.printer import show
from invgen.logic.scope import Scope

HEADER = """(set-logic QF_SHLID) (set-info :source |two
lines (|)
(declare-sort R 0) (declare-datatypes ((T 0)) (((c (f R) (g R))))) (declare-heap (R T))
(declare-const x R) (declare-const y R) (declare-fun z () R) ; a comment
"""
EMP, NIL = "(_ emp R T)", "(as nil R)"


def definition(params, base, step):
    declared = " ".join(f"({name} R)" for name in params.split())
    return f"(define-fun-rec p ({declared}) Bool (or (exists ((u R) (v R)) {step}) (and {base} {EMP})))"


LIST = definition("e s", "(= e s)", "(and (not (= s e)) (sep (p e u) (pto s (c v u))))")
UNGUARDED = definition("s e", "(= s e)", "(sep (pto s (c u v)) (p u e))")
TWO_WAY = definition(
    "s l b e", "(= s e) (= l b)", "(and (distinct s e) (distinct l b) (sep (pto s (c u b)) (p u l s e)))"
)
TREE = definition("s", f"(= s {NIL})", "(sep (pto s (c u v)) (p v) (p u))")
SHARED = definition("s e k", "(= s e)", "(and (distinct s e) (sep (pto s (c u k)) (p u e k)))")


def problem(defined, left, right=EMP):
    return f"{HEADER}{defined}\n(check-sat) (assert {left}) (assert (not {right})) (check-sat)"


def shown(formula):
    cells = (getattr(atom, "shape", atom).layout for case in formula for atom in case.atoms)
    return show(formula, Scope({}, Layouts(cells)))


@pytest.mark.parametrize(
    ("defined", "call", "expected"),
    [
        (LIST, "(p y x)", "ls[g](x, y)"),
        (TREE, "(p x)", "tree(x)"),
        (SHARED, "(p x y z)", "ls(x, y, {g: z})"),
        (UNGUARDED, "(p x y)", "ls(x, y) || exists t. ls(x, y) * y |-> {f: t} * ls(t, y)"),
        (TWO_WAY, f"(p x y z {NIL})", "x == 0 * y == z * emp || x != NULL * y != z * dll(x, z, y, NULL)"),
        (
            LIST + f"(define-fun two ((a R)) Bool (exists ((m R)) (sep (p m a) (p {NIL} m))))",
            "(and (distinct x y z) (two x))",
            "exists t. x != y * x != z * y != z * ls[g](x, t) * ls[g](t, NULL)",
        ),
    ],
)
def test_definitions_are_recognised_by_structure(defined, call, expected):
    left, right = smtlib.parse(problem(defined, call), "f")
    assert (shown(left), shown(right)) == (expected, "emp")


@pytest.mark.parametrize(
    ("defined", "left"),
    [
        (definition("s e", "(= s e)", "(sep (pto s (c u u)) (pto u (c v v)) (p v e))"), "(p x y)"),
        (definition("s e", "(= s e)", "(sep (pto s (c u v)) (p u e) (p v e))"), "(p x y)"),
        (definition("s e", "(= s e)", "(sep (pto s (c u v)) (p u v))"), "(p x y)"),
        (definition("s e", "(distinct s e)", "(sep (pto s (c u v)) (p u e))"), "(p x y)"),
        (TWO_WAY.replace("(distinct s e)", ""), "(p x y z z)"),
        ("", "(= x y)"),
        ("", f"(sep (= x y) {EMP})"),
        ("", f"(and (pto x (c y y)) {EMP})"),
        ("", f"(wand {EMP} {EMP})"),
        ("(declare-const n Int)", EMP),
    ],
)
def test_what_cannot_be_said_exactly_is_refused(defined, left):
    with pytest.raises(smtlib.Inexpressible):
        smtlib.parse(problem(defined, left), "f")


def test_an_unused_definition_does_not_matter():
    unusable = definition("s e", "(= s e)", "(sep (pto s (c u v)) (p u v))")
    assert shown(smtlib.parse(problem(unusable, "(pto x (c y x))"), "f")[0]) == "x |-> {f: y, g: x}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "f: there is no (check-sat)"),
        ("\0\1\2", "f:1: expected an SMT-LIB command"),
        (problem(LIST, "(p x y)")[:-30], "f:6: the file ends inside"),
        ("(" * 10_000, "f:1: parentheses nest"),
        (problem(LIST, "(p x w)"), "f:6: `w` is not declared"),
        (problem(LIST, "(p x)"), "f:6: `p` takes 2 arguments"),
        (problem("", "(pto x (c y))"), "f:6: `c` has 2 fields"),
    ],
    ids=range(7),
)
def test_malformed_files(text, cause):
    with pytest.raises(InputError, match="^" + re.escape(cause)):
        smtlib.parse(text, "f")


def test_damaged_files_are_read_or_refused():
    rng, outcomes = Random(0), set()
    for defined, _ in itertools.product(
        (TWO_WAY, TWO_WAY.replace("(p u l s e)", "(p u l s e) (p v l s e)")), range(700)
    ):
        words = re.findall(
            r"\([^()]*\)|[()]|[^\s()]+", problem(defined, "(p x y z z)").replace("; a comment", "")
        )
        loose = [word for word in (*words, "()", "u", "s", "e") if word not in "()" or word == "()"]
        at = rng.choice([index for index, word in enumerate(words) if word not in ("(", ")")])
        words[at : at + rng.randint(0, 1)] = rng.choices(loose, k=rng.randint(0, 1))
        try:
            outcomes.add(type(smtlib.parse(" ".join(words), "f")))
        except (InputError, smtlib.Inexpressible) as refusal:
            outcomes.add(type(refusal))
    assert outcomes == {tuple, InputError, smtlib.Inexpressible}
