from itertools import product

from invgen.logic.terms import Term, linear


def test_substitution_keeps_the_normal_form():
    terms = [Term(sym, off) for sym in ("", "a", "x", "z") for off in (0, 8)]
    for op, j, k, a, b in product(("==", "!=", "<=", "even"), (1, -1, 2), (0, 1, -1), terms, terms):
        fact = linear(op, [(Term("x"), j), (Term("y"), k)], 3)
        values = {"x": a, "y": b}
        assert fact.substitute(values) == linear(op, [(values[s], n) for s, n in fact.terms], fact.const)
