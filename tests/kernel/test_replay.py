"""Steps that would prove a faulty program if the kernel let them through."""

import json
import random
from collections import Counter

import pytest
from msgspec.structs import replace
from soundness.twins import TWINS, source

from benchmarks import certificates
from invgen.c import frontend
from invgen.errors import Deadline
from invgen.inference import annotated, outcome
from invgen.inference.written import Written
from invgen.ir.points import ENTRY
from invgen.kernel import replay, stored
from invgen.kernel.certificate import (
    Certificate,
    Clash,
    CloseSegment,
    Execute,
    Forget,
    Join,
    JoinSegment,
    Match,
    Merge,
    Reach,
    Read,
    Rejected,
    Source,
    Split,
    TakeCell,
)
from invgen.kernel.execution.naming import Naming
from invgen.kernel.symbolic import solver
from invgen.kernel.symbolic.pieces import Cut, Open
from invgen.kernel.symbolic.state import State
from invgen.layout import BYTE
from invgen.logic.formula import EMP, Contract
from invgen.logic.parser import parse_untyped
from invgen.logic.terms import NULL, Term, at_most, constant, equal
from invgen.prove import merging
from invgen.prove.search import Search, lemmas_of
from invgen.prove.storing import as_data
from invgen.settings import Settings

SETTINGS = Settings(malloc_never_fails=True, timeout=20)
START = Source((("main", ENTRY),), None)


@pytest.fixture
def load(tmp_path_factory):
    def written(text):
        path = tmp_path_factory.mktemp("program") / "program.c"
        path.write_text(source(text))
        return Written(Naming(frontend.load(str(path), SETTINGS).program("main")), str(path), SETTINGS)

    return written


def proof_of(written):
    return annotated.prove(written, Deadline()).proof


def check(written, certificate):
    return replay.check(written.naming, SETTINGS, certificate, Deadline())


def from_start(*steps):
    return Certificate({}, {}, frozenset(), {START: steps}, {})


def entails(text, steps=None, lemmas=()):
    """`steps` makes them from the formula's one case and the state of the left side."""
    ((case,), right), _ = parse_untyped(*text.split("|- "))
    replay.check_entailment(
        (case,), right, steps(right[0], replay.premise(case, (case, *right))), dict(lemmas), Deadline()
    )


@pytest.mark.parametrize(
    ("text", "steps", "why"),
    [
        ("FAIL;", [Join(()), Merge(()), Reach()], "merged with itself"),
        ("FAIL;", [Merge(()), Reach()], "merged with no equal"),
        ("FAIL;", [], "end too soon"),
        ("FAIL;", [Execute(), Clash()], "no contradiction"),
        ("FAIL;", [Execute(), Reach()], "may fail"),
        ("NEW;", [Execute(), Execute(), Reach()], "may be lost"),
        ("", [Execute(), Reach(), Reach()], "left over"),
        ("int a[2]; NEW;", [Execute(), Forget(((0, "%a"),))], "no register"),
        ("int a[2]; NEW;", [Execute(), Read("#1", constant(8), BYTE)], "outside its block"),
        ("FAIL;", [Execute(), Split(equal(Term("#9"), NULL))], "not the state's"),
    ],
)
def test_a_path_that_is_not_shown_safe_is_rejected(load, text, steps, why):
    with pytest.raises(Rejected, match=why):
        check(load(text), from_start(*steps))


@pytest.mark.parametrize(
    ("text", "witnesses", "rules", "why"),
    [
        ("x |-> {} |- x |-> {} * x |-> {}", (), (TakeCell(0), TakeCell(0)), "does not apply"),
        ("x |-> {} |- emp", (), (), "left over"),
        ("emp |- x |-> {}", (), (), "not matched"),
        ("emp |- x == NULL", (("#1", NULL),), (), "another symbol"),
        ("emp |- exists y. x == y * y != NULL", (("!0", Term("#1")),), (), "not proved"),
        (
            "ls(x, y) |- ls(x, y) * ls(x, y)",
            (),
            (JoinSegment(0, 0), CloseSegment(0), JoinSegment(0, -1), CloseSegment(0)),
            "out of range",
        ),
        (
            "ls(x, y) * ls(y, z) |- ls(x, z)",
            (),
            (JoinSegment(0, 0), JoinSegment(0, 1), CloseSegment(0)),
            "does not apply",
        ),
    ],
)
def test_a_match_of_what_does_not_follow_is_rejected(text, witnesses, rules, why):
    with pytest.raises(Rejected, match=why):
        entails(text, lambda case, _: (Match(case, witnesses, rules),))


def test_a_case_of_another_formula_is_rejected():
    with pytest.raises(Rejected, match="matches none"):
        entails("emp |- x == NULL", lambda *_: (Match(EMP[0], (), ()),))


def test_a_lemma_needs_its_proof():
    text = "ls(x, NULL, {val: NULL}) |- ls(x, NULL, \\t. ls(t, NULL))"
    search = Search()

    def steps(case, state):
        search.steps.clear()
        list(search.entail(state, (case,)))
        return tuple(search.steps)

    with pytest.raises(Rejected, match="does not apply"):
        entails(text, steps)
    entails(text, steps, lemmas_of([search]))
    with pytest.raises(Rejected, match="end too soon"):
        entails(text, steps, dict.fromkeys(search.lemmas, ()))


@pytest.mark.parametrize(("question", "offset"), [(Open, 16), (Open, -4), (Open, 2), (Cut, 20), (Cut, 6)])
def test_a_slice_is_divided_only_at_its_items(load, question, offset):
    written = load(
        """int main(void) { int *a = calloc(4, 4);
        /*@ invariant a |-> array(int, 4) * each(a, 0, 4, \\t. t <= 1); */ while (ANY) {} free(a); }"""
    )
    certificate, ends = proof_of(written).certificate, []
    replay.check(written.naming, SETTINGS, certificate, Deadline(), lambda *end: ends.append(end))
    origin, end = next((o, e) for o, e in ends if o.case and any(b.slices for b in e.state.blocks.values()))
    ((sym, piece),) = ((sym, p) for sym, block in end.state.blocks.items() for p in block.slices)
    *steps, last = certificate.proofs[origin]
    proofs = {**certificate.proofs, origin: (*steps, Split(question(sym, piece, constant(offset))), last)}
    with pytest.raises(Rejected, match="where it has no item"):
        check(written, replace(certificate, proofs=proofs))


def test_each_case_of_an_invariant_is_a_source(load):
    written = load("int i = 0; /*@ invariant i == 0 || i == 1; */ while (ANY) i = 1;")
    certificate = proof_of(written).certificate
    for left_out in certificate.proofs:
        proofs = {source: steps for source, steps in certificate.proofs.items() if source != left_out}
        with pytest.raises(Rejected):
            check(written, replace(certificate, proofs=proofs))


def test_each_tainted_number_is_followed(load):
    written = load("int n = ANY + 5;")
    with pytest.raises(Rejected, match="tainted"):
        check(written, replace(proof_of(written).certificate, seeds=frozenset()))


def test_a_program_gets_no_precondition(load):
    written, vacuous = load("FAIL;"), Certificate({}, {"main": Contract((), ())}, frozenset(), {}, {})
    assert outcome.certified(written, vacuous, Deadline()).result.cause.code == "rejected-proof"


@pytest.mark.parametrize("clauses", ["requires n == 1; ensures emp;", "requires emp; ensures result == 1;"])
def test_a_function_with_no_body_has_the_contract_that_is_written(load, clauses):
    text = "/*@ %s */ int get(int n); int main(void) { if (get(0)) FAIL; }"
    certificate = proof_of(load(text % "requires emp; ensures result == 0;")).certificate
    assert outcome.certified(load(text % clauses), certificate, Deadline()).result.verdict == "unknown"


def test_a_fault_of_the_search_costs_only_the_proof(load, monkeypatch):
    monkeypatch.setattr(merging.Merger, "has_met", lambda *_: True)
    result = annotated.prove(load("FORKS FAIL;"), Deadline()).result
    assert (result.verdict, result.cause.code) == ("unknown", "rejected-proof")


def test_the_kernel_takes_no_refutation_from_memory(monkeypatch):
    state, a, b = State(), Term("#1"), Term("#2")
    state.ranges.update({a.sym: (0, 9), b.sym: (0, 9)})
    state.assume(at_most(a, b))
    real = solver._is_absurd
    monkeypatch.setattr(solver, "_is_absurd", lambda _: True)
    solver._is_absurd.__wrapped__ = real.__wrapped__
    assert state.proves(at_most(b, a))
    with solver.afresh():
        assert not state.proves(at_most(b, a))


PAIRS = """paths-start-anew-from-the-first-state folding-keeps-a-list-that-may-be-empty callee-cuts-off-the-frame
    an-insertion-keeps-the-order a-ref-in-a-predicate-dies-with-any-cell
    invariant-drops-the-end-of-a-slice range-has-the-body-of-its-slice loans-lie-apart"""


@pytest.mark.parametrize("name", PAIRS.split())
def test_a_stored_proof_serves_its_program_and_not_the_faulty_twin(load, name):
    safe, faulty = load(TWINS[name].safe.text), load(TWINS[name].faulty.text)
    proof = proof_of(safe)
    assert check(safe, stored.read(json.loads(json.dumps(as_data(proof.certificate))), safe.program))
    counts = certificates.against(safe.naming, proof, faulty, random.Random(name), rounds=4)
    assert counts["borrowed"] and not counts["false proofs"]


@pytest.mark.parametrize(
    "data",
    [
        None,
        {"version": 2, "rows": []},
        {"version": 1, "rows": []},
        {"version": 1, "rows": [["Term", "", 0.5]]},
        {"version": 1, "rows": [["tuple", [0]]]},
        {"version": 1, "rows": [["eval", "1"]]},
    ],
)
def test_other_data_is_no_certificate(load, data):
    with pytest.raises(Rejected):
        stored.read(data, load("").program)


@pytest.mark.parametrize("row", [["Layout", "struct other", 16], ["Layout", "struct node", 24]])
def test_a_stored_type_must_be_the_programs(load, row):
    written = load("Node *p = NEW; /*@ invariant p |-> {}; */ while (ANY) {} free(p);")
    data = as_data(proof_of(written).certificate)
    next(own for own in data["rows"] if own[:2] == ["Layout", "struct node"])[:3] = row
    with pytest.raises(Rejected, match="has no such"):
        stored.read(data, written.program)


def test_generated_programs_yield_no_false_proof(tmp_path):
    counts = sum((certificates.family(tmp_path, number) for number in (1, 3)), Counter())
    assert counts["forged"] and counts["damaged, for a faulty program"] > 50 and not counts["false proofs"]


def test_the_benchmark_notices_a_kernel_that_believes_a_contradiction(tmp_path, monkeypatch):
    monkeypatch.setattr(State, "has_clash", lambda _: True)
    assert certificates.family(tmp_path, 3)["false proofs"]
