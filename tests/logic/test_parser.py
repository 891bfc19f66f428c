import re
import subprocess
import sys
from random import Random

import pytest
from formula_scope import NODE, ROW, SCOPE, TASK, TWO_WAY

from invgen.errors import InputError
from invgen.logic.formula import Case, Cell, segment
from invgen.logic.parser import parse, parse_contract, parse_untyped
from invgen.logic.printer import definitions, show
from invgen.logic.terms import NULL, Term, constant, differ
from invgen.logic.validate import validate


def test_a_formula_becomes_the_expected_data():
    atom = segment(NODE, NODE.pointers, Term("x"), Term("y"))
    assert parse("ls(x, y) * y != NULL", SCOPE) == (Case((), (differ(Term("y"), NULL),), (atom,)),)


def test_default_links_and_offsets():
    (case,) = parse("dll(a, NULL, b, NULL) * ls[task: link.next](pos, NULL)", SCOPE)
    two_way, embedded = (atom.shape for atom in case.atoms)
    assert (two_way.layout, two_way.links[0].name, two_way.back.name) == (TWO_WAY, "next", "prev")
    assert (embedded.layout, embedded.entry) == (TASK, 8)


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("∃u.x ↦ {next:u} ∗ u ≠ x ∨ false", "exists u. x != u * x |-> {next: u}"),
        ("ls(rows, NULL, λq. ls(q, NULL))", r"ls(rows, NULL, \u. ls(u, NULL))"),
        ("x |-> {next: y, data: _}", "x |-> {next: y}"),
        ("x = y * i ≤ n * n >= 0x10", "x == y * i <= n * n >= 16 * emp"),
        ("(x == y || x |-> {}) * ls(y, NULL)", "x == y * ls(y, NULL) || x |-> {} * ls(y, NULL)"),
        ("exists x. y |-> {next: x} * ls(x, NULL)", "exists u. y |-> {next: u} * ls(u, NULL)"),
        ("ls(x->next, NULL) * x |-> {}", "exists u. ls[struct node: next](u, NULL) * x |-> {next: u}"),
        (
            "x |-> {next: y} * y |-> {} * x->next->data > 0",
            "exists u. u > 0 * x |-> {next: y} * y |-> {data: u}",
        ),
        (r"ls(a, b, \{}. this->owner == &list)", "ls(a, b, {owner: &list})"),
        ("any == &list.count", "any == &list.count * emp"),
        ("ls(x, y)\r\n  * emp", "ls(x, y)"),
    ],
)
def test_other_spellings(text, printed):
    assert show(parse(text, SCOPE), SCOPE) == printed


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("", 1, "it is empty"),
        ("ls(x, y", 8, "ends too early"),
        ("ls(x, rooot)", 7, "`rooot` is not in scope; did you mean `root`?"),
        ("exists u. ls(x, u) || ls(u, x)", 26, "`u` is not in scope"),
        ("emp * lseg(x, y)", 7, "no predicate `lseg`"),
        ("dll(a, b)", 1, "dll(first, prev, last, end)"),
        ("x |-> {nxt: y}", 8, "struct node has no field `nxt`; did you mean `next`?"),
        ("x |-> {next: y, next: x}", 17, "given twice"),
        ("any |-> {}", 1, "type is not known"),
        ("any |-> struct nod {}", 9, "did you mean `struct node`?"),
        ("tree(x)", 1, "too few pointers"),
        ("ls[data](x, y)", 4, "not a pointer"),
        ("ls[next@99](x, y)", 9, "outside struct node"),
        ("ls[next, prev](a, b)", 1, "takes one link"),
        ("tree(root, len: n)", 12, "only a list has a length"),
        ("ls(x, NULL, leaf: y)", 13, "only a tree has a leaf"),
        ("ls(x, len: n, y)", 7, "pointers come first"),
        (r"ls(a, b, \u. emp)", 11, "no single payload"),
        ("ls(x, y, len: i + n)", 15, "one name plus a constant"),
        ("x->next == y", 4, "needs a `|->`"),
        ("this == x", 1, "only a predicate's body"),
        ("list == x", 1, "not a scalar"),
        ("&x == y", 2, "has no address"),
        ("exists u, u. emp", 11, "bound twice"),
        ("2 * n == i", 3, "`2n`"),
        ("x == y && emp", 8, "with `*`"),
        ("x == \0", 6, r"'\x00'"),
        ("(" * 5000 + "emp" + ")" * 5000, 41, "nest more than"),
        (" * ".join(["(emp || emp)"] * 40), 182, "cases"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_give_the_column_and_cause(text, column, cause):
    with pytest.raises(InputError, match=rf"^column {column} of the formula: .*{re.escape(cause)}"):
        parse(text, SCOPE)


@pytest.mark.parametrize(
    ("requires", "ensures", "cause"),
    [
        ("ls(rooot, NULL)", "emp", "in `requires`.*`rooot` is not in scope"),
        ("emp", "ls(z, z)", "in `ensures`.*`z` is not in scope"),
        ("ls(result, NULL)", "emp", "only `ensures` may mention `result`"),
    ],
)
def test_contract_errors(requires, ensures, cause):
    with pytest.raises(InputError, match=cause):
        parse_contract(requires, ensures, SCOPE)


def test_untyped_formulas_share_one_scope():
    texts = [r"exists t. ls(x, t, \u. tree(u)) * t |-> {colour: c}", "n > 0 * dll(x, NULL, z, NULL, len: n)"]
    formulas, scope = parse_untyped(*texts)
    assert [show(formula, scope) for formula in formulas] == texts
    assert {name: field.scalar.pointer for name, field in scope.names.items()} == {
        "x": True,
        "c": True,
        "z": True,
        "n": False,
    }


def test_damaged_text_is_refused_or_well_formed():
    rng = Random(0)
    text = r"""
        exists u , v . x |-> { next : u , data : _ } * dll [ struct task : link.next @ 8 , link.prev
        ] ( pos , & task -> link , v , NULL , len : n , \ { id : k , this : c } . ( k > 2 i || even
        ( this -> id ) ) ) || container_of ( pos , task , link ) |-> { } * x |-> { } * ls ( rows , _
        , \ w . w |-> bytes ( 3 ) ) * x -> next == y - 8
    """
    words, accepted = text.split(), 0
    for _ in range(1500):
        damaged = list(words)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(damaged))
            damaged[at : at + rng.choice([0, 1, 1, 4])] = rng.choices([*words, "`", "é"], k=rng.randint(0, 1))
        try:
            formula = parse(" ".join(damaged), SCOPE)
        except InputError as error:
            assert re.fullmatch(r"column \d+ of the formula: .+", str(error))
        else:
            validate(formula, SCOPE)
            accepted += 1
    assert 20 < accepted < 1000


def test_definitions_follow_the_printed_predicates():
    formula = parse("ls(x, y) * ls(y, NULL) * ptree(root, NULL)", SCOPE)
    assert definitions([formula], SCOPE) == (
        "ls(x, y) := x == y * emp || exists t. x != y * x |-> {next: t} * ls(t, y)",
        "ptree(x, prev) := x == NULL * emp || exists t1, t2. x != NULL"
        " * x |-> {lo: t1, hi: t2, up: prev} * ptree(t1, x) * ptree(t2, x)",
    )


LIST = segment(NODE, NODE.pointers, Term("x"))


@pytest.mark.parametrize(
    ("atom", "cause"),
    [
        (LIST._replace(end=Term("nowhere")), "`nowhere` is not in scope"),
        (LIST._replace(prev=NULL), "`prev` goes with a back link"),
        (segment(NODE, ROW.pointers[:1], Term("x")), "no field `cells`"),
        (parse("ls(a, b, {owner: any})", SCOPE)[0].atoms[0]._replace(args=()), "`%0` is not in scope"),
        (Cell(Term("x"), NODE, constant(3)), "has 16 bytes"),
    ],
)
def test_validate_refuses(atom, cause):
    with pytest.raises(InputError, match=cause):
        validate((Case(atoms=(atom,)),), SCOPE)


def test_printing_and_validating_load_no_parser():
    code = "import sys, invgen.logic.printer, invgen.logic.validate; sys.exit('lark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
