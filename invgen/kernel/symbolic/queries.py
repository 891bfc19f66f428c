"""Constraints as SMT-LIB text. What it leaves out can only make them easier to satisfy."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from math import inf

from invgen.kernel.symbolic.arithmetic import ANY, EXACT, OR_ANY, Constraint, Definition, Operation, Range
from invgen.logic.terms import Fact, Term


def query(
    constraints: Sequence[Constraint], ranges: Mapping[str, Range], syms: Sequence[str], exact: bool = True
) -> str:
    """The constraints in SMT-LIB, with the symbols numbered so that equal problems get equal text."""
    names = {sym: f"v{index}" for index, sym in enumerate(syms)}
    lines = [f"(declare-const {name} Int)" for name in names.values()]
    for sym, name in names.items():
        low, high = ranges.get(sym, ANY)
        lines += [f"(assert (<= {_number(int(low))} {name}))"] if low != -inf else []
        lines += [f"(assert (<= {name} {_number(int(high))}))"] if high != inf else []
    for c in constraints:
        text = (
            of_fact(c, names)
            if isinstance(c, Fact)
            else (not exact and _bounded(c, names)) or _definition(c, names)
        )
        lines.append(f"(assert {text})")
    return "\n".join(lines)


def is_bounded(operation: Operation) -> bool:
    op, _, args = operation
    return op in ("%", "/", "&", "|", "^") and bool(args[1].sym and (op in "%/" or args[0].sym))


def is_linear(operation: Operation) -> bool:
    op, _, args = operation
    return op == "cast" or op[0] in "+-" or (op[0] in "*/%><" and not args[-1].sym)


def _number(value: int) -> str:
    return f"{value:d}" if value >= 0 else f"(- {-value:d})"


def _term(term: Term, names: Mapping[str, str]) -> str:
    return f"(+ {names[term.sym]} {_number(term.off)})" if term.sym else _number(term.off)


def of_fact(fact: Fact, names: Mapping[str, str]) -> str:
    total = (
        f"(+ {_number(fact.const)} 0 {' '.join(f'(* {_number(k)} {names[sym]})' for sym, k in fact.terms)})"
    )
    forms = {"==": "(= {} 0)", "!=": "(distinct {} 0)", "<=": "(<= {} 0)", "even": "(= (mod {} 2) 0)"}
    return forms[fact.op].format(total)


def _masked(value: str, mask: int) -> str:
    """`value & mask` as a sum over the mask's runs of ones. z3 is far slower with bit vectors."""
    runs = (run.span() for run in re.finditer("1+", f"{mask:b}"[::-1]))
    parts = (f"(* {1 << low} (mod (div {value} {1 << low}) {1 << high - low}))" for low, high in runs)
    return f"(+ 0 0 {' '.join(parts)})"


def _bounded(definition: Definition, names: Mapping[str, str]) -> str | None:
    """What is linear of `a % b`, `a / b`, and the bitwise operators."""
    op, _, args = definition.operation
    if not is_bounded(definition.operation):
        return None
    a, b, r = (_term(term, names) for term in (*args, definition.result))
    if op == "&":
        return f"(and (=> (<= 0 {a}) (<= 0 {r} {a})) (=> (<= 0 {b}) (<= 0 {r} {b})))"
    if op in "|^":
        zero = f"(= {a} {b})" if op == "^" else f"(= 0 {a} {b})"
        least = f"(<= {a} {r}) (<= {b} {r})" if op == "|" else f"(<= 0 {r})"
        return (
            f"(and (= (= {r} 0) {zero}) (=> (and (<= 0 {a}) (<= 0 {b})) (and {least} (<= {r} (+ {a} {b})))))"
        )
    if op == "/":
        return f"(=> (and (<= 0 {a}) (< 0 {b})) (and (<= 0 {r} {a}) (= (< {a} {b}) (= {r} 0))))"
    near = f"(=> (< {a} {b}) (= {r} {a})) (=> (and (<= {b} {a}) (< {a} (* 2 {b}))) (= {r} (- {a} {b})))"
    return f"(=> (< 0 {b}) (and (< (- {b}) {r} {b}) (=> (<= 0 {a}) (and (<= 0 {r} {a}) {near}))))"


def _definition(definition: Definition, names: Mapping[str, str]) -> str:
    op, scalar, args = definition.operation
    a, b = _term(args[0], names), _term(args[-1], names)
    known = None if args[-1].sym else args[-1].off
    bits, low = 8 * scalar.size, _number(scalar.low)
    quotient = f"(ite (<= 0 {a}) (div {a} {b}) (- (div (- {a}) {b})))"  # C truncates; SMT-LIB does not.
    if op[-1] in (OR_ANY, EXACT):
        same = f"(= {_term(definition.result, names)} ({op[0]} {a} {b}))"
        return same if op[-1] == EXACT else f"(=> (<= {low} ({op[0]} {a} {b}) {scalar.high}) {same})"
    if op == "cast":
        exact = a
    elif op in ("+", "-", "*"):
        exact = f"({op} {a} {b})"
    elif op in ("/", "%"):
        exact = quotient if op == "/" else f"(- {a} (* {b} {quotient}))"
    elif op in ("<<", ">>") and known is not None and 0 <= known < bits:
        exact = f"({'*' if op == '<<' else 'div'} {a} {1 << known})"
    elif op in ("&", "|", "^") and not (args[0].sym and args[1].sym):
        both = _masked(b, args[0].off % (1 << bits)) if known is None else _masked(a, known % (1 << bits))
        exact = both if op == "&" else f"(- (+ {a} {b}) (* {1 + (op == '^')} {both}))"
    elif op in ("&", "|", "^"):
        name = {"&": "bvand", "|": "bvor", "^": "bvxor"}[op]
        exact = f"(bv2nat ({name} ((_ int2bv {bits}) {a}) ((_ int2bv {bits}) {b})))"
    else:
        return "true"
    span = 1 << bits
    if op in ("+", "-"):  # Both operands lie in the type, so the result is off by one span at most.
        wrapped = f"(ite (< e {low}) (+ e {span}) (ite (< {scalar.high} e) (- e {span}) e))"
    else:
        wrapped = f"(+ (mod (- e {low}) {span}) {low})"
    return f"(= {_term(definition.result, names)} (let ((e {exact})) {wrapped}))"
