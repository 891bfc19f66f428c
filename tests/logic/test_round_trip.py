"""The parser reads back all that the printer writes."""

import itertools
from collections import Counter
from random import Random

import pytest
from formula_scope import LAYOUTS, NAMED, SCOPE, WITH_ARRAYS

from invgen.layout import BYTES, LITERAL, STRING
from invgen.logic import unfold
from invgen.logic.formula import (
    SIZEOF,
    THIS,
    Case,
    Cell,
    Contract,
    Items,
    Nul,
    Segment,
    counter,
    field_symbol,
    items,
    segment,
)
from invgen.logic.parser import parse, parse_contract
from invgen.logic.printer import show, show_contract
from invgen.logic.terms import NULL, Term, constant, equal, linear
from invgen.logic.validate import validate


class Generator:
    def __init__(self, seed):
        self.rng = Random(seed)
        self.fresh = counter("%any ")

    def term(self, symbols):
        return Term(self.rng.choice(["", *symbols]), self.rng.choice([0, 0, 0, 0, 8, -8, 16, 3]))

    def formula(self, symbols, depth):
        return tuple(self.case(symbols, depth) for _ in range(self.rng.choice([0, 1, 1, 1, 1, 1, 2])))

    def case(self, symbols, depth):
        rng = self.rng
        exists = tuple(self.fresh() for _ in range(rng.randint(0, 2)))
        symbols = [*symbols, *exists]
        facts = tuple(self.fact(symbols) for _ in range(rng.randint(0, 2)))
        return Case(exists, facts, tuple(self.atom(symbols, depth) for _ in range(rng.randint(0, 3))))

    def fact(self, symbols):
        rng = self.rng
        factors = rng.choice([(1, -1), (1, -1), (1,), (-1,), (2, -1, -1), (-3, 1), (1, 1)])
        return linear(
            rng.choice(["==", "==", "!=", "<=", "even"]), [(self.term(symbols), k) for k in factors]
        )

    def atom(self, symbols, depth):
        rng, layout = self.rng, self.rng.choice(LAYOUTS)
        kind = rng.random()
        if kind < 0.1:
            return Cell(self.term(symbols), rng.choice([BYTES, STRING]), self.term(symbols))
        if kind < 0.5:
            fields = tuple((field, self.term(symbols)) for field in layout.fields if rng.random() < 0.6)
            return Cell(self.term(symbols), layout, constant(layout.size), fields)
        links = rng.sample(layout.pointers, rng.randint(1, len(layout.pointers)))
        back = links.pop() if len(links) > 1 and rng.random() < 0.5 else None
        whole = len(links) > 1 and rng.random() < 0.5
        bound = {self.fresh(): name for name in (THIS, *map(field_symbol, layout.fields))}
        body = (Case(),)
        if depth and rng.random() < 0.2:
            body = (Case(facts=(equal(Term(rng.choice([*bound])), self.term(symbols)),)),)
        elif depth and rng.random() < 0.5:
            body = self.formula([*symbols, *bound], depth - 1)
        leaf = self.term(symbols) if len(links) > 1 and rng.random() < 0.4 else NULL
        atom = segment(
            layout,
            tuple(links),
            self.term(symbols),
            leaf if whole else self.term(symbols),
            entry=rng.choice([0, 0, layout.size - 8]),
            back=back,
            back_entry=rng.choice([0, 0, layout.size - 8]),
            prev=back and self.term(symbols),
            last=None if whole else back and self.term(symbols),
            length=self.term(symbols) if len(links) == 1 and rng.random() < 0.3 else None,
            leaf=leaf,
            body=body,
            bound=bound,
        )
        return atom._replace(args=tuple(self.term(symbols) if rng.random() < 0.2 else a for a in atom.args))


class WithContents(Generator):
    """Also arrays, constant strings, cells of varying size, terminators and ranges."""

    def case(self, symbols, depth, this=None):
        case, rng = super().case(symbols, depth), self.rng
        symbols = [*symbols, *case.exists]
        cells = [atom.address for atom in case.atoms if isinstance(atom, Cell) and atom.layout != LITERAL]
        bases = [Term(this)] if this else [Term("&all"), Term("&one")] * (depth == 2)
        bases += [at for at in cells if [other.sym for other in cells].count(at.sym) == 1]
        bases = [at for at in bases if at in cells or all(at.sym != other.sym for other in cells)]
        parts = (
            self.content(rng.choice(bases), symbols, depth) for _ in range(rng.randint(0, 2) * bool(bases))
        )
        return case._replace(contents=tuple(parts))

    def body(self, layout, symbols, depth, fields):
        bound = {self.fresh(): name for name in (THIS, *map(field_symbol, fields))}
        cases = range(self.rng.choice([1, 1, 2]))
        return tuple(self.case([*symbols, *bound], depth - 1, next(iter(bound))) for _ in cases), bound

    def content(self, base, symbols, depth):
        layout, offset = self.rng.choice([*LAYOUTS, *WITH_ARRAYS[:3]]), self.rng.choice([0, 0, 16, 24, 3])
        if not depth or self.rng.random() < 0.4:
            return Nul(base, offset, self.term(symbols))
        ends = self.term(symbols), self.term(symbols)
        return items(layout, base, offset, *ends, *self.body(layout, symbols, depth, layout.fields))

    def atom(self, symbols, depth):
        rng, at, size = self.rng, self.term(symbols), Term(self.rng.choice(symbols), self.rng.choice([0, 1]))
        if depth and rng.random() < 0.2:
            body, bound = self.body(NAMED, symbols, depth, (*NAMED.fields, SIZEOF))
            return segment(NAMED, NAMED.pointers, at, self.term(symbols), body=body, bound=bound)
        layout = rng.choice([LITERAL, BYTES, STRING, NAMED, rng.choice([*LAYOUTS, *WITH_ARRAYS[:3]]).many()])
        lent = (layout.lent(), layout.read()) if depth == 2 and layout != LITERAL else ()
        return Cell(at, rng.choice([layout, *lent]), size)


def opened(atom, depth):
    fields = [(field, Term(f"{depth}.{field.name}")) for field in (*atom.shape.layout.fields, SIZEOF)]
    values = atom.shape.bindings(atom.args, Term(f"{depth} this"), fields)
    return [case.instantiate(values, counter(f"{depth} bound")) for case in atom.shape.body]


def occurrences(case, depth=0):
    uses = Counter(sym for fact in case.facts for sym, _ in fact.terms)
    for atom in (*case.atoms, *case.contents):
        if isinstance(atom, Segment | Items):
            for inner in opened(atom, depth):
                uses += occurrences(inner, depth + 1)
            is_whole = isinstance(atom, Segment) and unfold.is_whole(atom)
            atom = atom._replace(args=(), **{"end": NULL} if is_whole else {})
        uses.update(term.sym for term in atom.terms())
    return uses


def canonical(formula, depth=0):
    """Equal for formulas that differ only in bound names, unconstrained fields and where arguments stand."""
    return [canonical_case(case, depth) for case in formula]


def canonical_case(case, depth):
    uses = occurrences(case, depth)
    atoms = tuple(
        atom._replace(
            fields=tuple(p for p in atom.fields if p[1].sym not in case.exists or uses[p[1].sym] > 1)
        )
        if isinstance(atom, Cell)
        else atom
        for atom in case.atoms
    )
    case, exists = Case((), case.facts, atoms, case.contents), case.exists
    uses = occurrences(case, depth)
    texts = []
    for order in itertools.permutations(sym for sym in exists if uses[sym]):
        renamed = case.instantiate({sym: Term(f"{depth} e{i}") for i, sym in enumerate(order)}, None)
        parts = (*renamed.atoms, *renamed.contents)
        texts.append(repr((renamed.facts, [canonical_atom(atom, depth) for atom in parts])))
    return min(texts)


def canonical_atom(atom, depth):
    if isinstance(atom, Cell | Nul):
        return atom
    shape = atom.shape
    body = canonical(opened(atom, depth), depth + 1)
    return (
        shape.layout,
        shape.entry,
        shape.links,
        shape.back,
        shape.back_entry,
        atom._replace(args=())[1:],
        body,
    )


@pytest.mark.parametrize("batch", range(4))
@pytest.mark.parametrize(("kind", "count"), [(Generator, 250), (WithContents, 60)])
def test_random_formulas(kind, count, batch):
    for seed in range(count * batch, count * batch + count):
        generator = kind(seed)
        formula = generator.formula(generator.rng.sample([*SCOPE.names], 4), 2)
        validate(formula, SCOPE)
        text = show(formula, SCOPE)
        again = parse(text, SCOPE)
        validate(again, SCOPE)
        assert canonical(again) == canonical(formula), text


@pytest.mark.parametrize(
    "text",
    [
        "y != NULL * ls(x, y) * ls(y, NULL)",
        "exists u. ls(x, u) * ls(u, NULL) * ls(y, u)",
        "x == NULL * emp || x != NULL * ls(x, NULL)",
        "emp",
        "false",
        "ls(x, _)",
        "x |-> {next: y, data: 0} * ptree(root, NULL)",
        r"ls(rows, NULL, \u. ls(u, NULL))",
        r"ls(rows, NULL, \u. u == NULL || u |-> {})",
        "dll(list.head, NULL, b, NULL, len: list.count, {owner: &list})",
        r"ls[prev](a, NULL, \{owner: u, text: v}. u != NULL * v |-> string)",
        "tree[lo, hi](root, _)",
        "dll[struct task: link.next, link.prev](pos, &main::queue, &task->link, &main::queue)",
        "container_of(pos, struct task, link) |-> {link.next: &main::queue}",
        "any |-> struct node {} * a |-> bytes(n) * b |-> string(i)",
        "pp == &x->next * x |-> {}",
        r"pp |-> array(struct node *, n) * each(pp, 0, i, \u. u |-> {})",
        r"ints |-> lent array(int, n) * each(ints, i, n, \u. u < n)",
        "any |-> const string(n) * a |-> lent string * b |-> read bytes(8)",
        "each |-> {sizeof: n} * nul(&each->name, i)",
        r"ls(nul, NULL, \{sizeof: u}. u >= 40 * nul(&this->name, _))",
        r"each(&all, 0, n, \{count: u}. each(&this->marks, 0, u, \v. v > 0))",
        "pp == &list.count * any == x + 3 * emp",
        "n == i + list.count + 1 * i < n * 2n >= 3 * n > 0 * even(n) * odd(i + n) * emp",
        "main::p == old(x) * ls(tree, tab[2].next) * ls(x', $t3) * ls(len, `NULL`)",
    ],
)
def test_common_formulas_print_as_written(text):
    assert show(parse(text, SCOPE), SCOPE) == text


def test_logical_variables_keep_one_name_across_a_contract():
    (case,) = parse("x |-> {next: y} * ls(y, t)", SCOPE)
    requires = case.instantiate({"y": Term("%1"), "t": Term("%2")}, None)
    (ensures,) = parse("ls(result, y)", SCOPE)
    contract = Contract((requires,), (ensures.instantiate({"y": Term("%2")}, None),))
    texts = show_contract(contract, SCOPE)
    assert texts == ("exists u. x |-> {next: u} * ls(u, c)", "ls(result, c)")
    assert show_contract(parse_contract(*texts, SCOPE), SCOPE) == texts
