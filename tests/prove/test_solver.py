"""Symbolic integer operations against the interpreter's table, at the edges of each type."""

import itertools

import pytest

from invgen.ir import integers
from invgen.kernel.symbolic import solver, values
from invgen.kernel.symbolic.arithmetic import Definition, Operation
from invgen.kernel.symbolic.solver import Answer
from invgen.kernel.symbolic.state import State
from invgen.layout import INT, LONG, SIZE, Scalar
from invgen.logic.terms import constant, equal

TYPES = [INT, Scalar(4, False), LONG, SIZE]


def edges(scalar):
    return sorted({scalar.low, scalar.high, scalar.wrap(-7), 3})


def operands(op, scalar):
    rights = (0, 3, 8 * scalar.size - 1) if op in ("<<", ">>") else edges(scalar)
    return [(a, b) for a in edges(scalar) for b in rights if b or op not in "/%"]


@pytest.mark.parametrize("op", integers.ARITHMETIC)
def test_z3_computes_what_the_interpreter_does(op):
    for scalar in TYPES:
        state, pairs = State(), operands(op, scalar)
        results = [state.unknown(scalar) for _ in pairs]
        constraints = [
            Definition(result, Operation(op, scalar, (constant(a), constant(b))))
            for result, (a, b) in zip(results, pairs, strict=True)
        ]
        answer, model = solver.check(constraints, state.ranges)
        assert answer is Answer.SAT
        assert [model[r.sym] for r in results] == [integers.binary(op, scalar, a, b) for a, b in pairs]


@pytest.mark.parametrize("op", integers.ARITHMETIC)
def test_an_operation_on_an_unknown_allows_the_true_result(op):
    for scalar in (INT, SIZE):
        for a, b in operands(op, scalar):
            state = State()
            unknown = state.unknown(scalar)
            state.env["result"] = values.binary(state, op, scalar, unknown, constant(b))
            assert state.assume(equal(unknown, constant(a)))
            assert state.proves(equal(state.env["result"], constant(integers.binary(op, scalar, a, b))))


def test_a_conversion_of_an_unknown_wraps():
    for source, target in itertools.permutations([Scalar(1, True), Scalar(2, False), *TYPES], 2):
        for number in edges(source):
            state = State()
            unknown = state.unknown(source)
            state.env["result"] = values.convert(state, unknown, target)
            assert state.assume(equal(unknown, constant(number)))
            assert state.env["result"] == constant(target.wrap(number))


def test_no_answer_from_z3_proves_nothing(monkeypatch):
    def claim():
        state = State()
        unknown = state.between(0, 9)
        return state.proves(
            values.relation("<", values.binary(state, "/", INT, unknown, constant(2)), constant(5))
        )

    assert claim()
    monkeypatch.setattr(solver, "check", lambda *_, **__: (Answer.UNKNOWN, {}))
    monkeypatch.setattr(solver, "_is_absurd", lambda _: False)
    assert not claim()


@pytest.mark.parametrize("op", "&|^")
def test_a_mask_on_either_side_of_an_unknown(op):
    for scalar, mask in itertools.product(TYPES, (0, 256, 0b1011_0110, -8, -(1 << 31))):
        for number, flip in itertools.product(edges(scalar), (1, -1)):
            state = State()
            unknown, result = state.unknown(scalar), state.unknown(scalar)
            operation = Operation(op, scalar, (unknown, constant(scalar.wrap(mask)))[::flip])
            constraints = [Definition(result, operation), equal(unknown, constant(number))]
            model = solver.check(constraints, state.ranges)[1]
            assert model[result.sym] == integers.binary(op, scalar, number, scalar.wrap(mask))


@pytest.mark.parametrize("op", "%/&|^")
def test_the_bounds_for_two_unknowns_allow_the_true_result(op):
    for scalar in (INT, SIZE):
        numbers = sorted({*edges(scalar), 0, 5})
        for a, b in itertools.product(numbers, [n for n in numbers if n or op not in "/%"]):
            state = State()
            x, y, result = (state.unknown(scalar) for _ in range(3))
            given = zip((x, y, result), (a, b, integers.binary(op, scalar, a, b)), strict=True)
            facts = [equal(term, constant(number)) for term, number in given]
            assert not solver.refutes(
                [Definition(result, Operation(op, scalar, (x, y))), *facts], state.ranges, [x.sym, y.sym]
            )
