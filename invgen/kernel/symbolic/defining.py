"""Steps that give a value a symbol. The state then says more, and is true of the same heaps."""

from __future__ import annotations

from collections.abc import Iterable
from typing import assert_never

from invgen.kernel.certificate import Definition, Last, Length, Product, Read, Sum, at, require
from invgen.kernel.symbolic import contents
from invgen.kernel.symbolic.offsets import quotient
from invgen.kernel.symbolic.state import State
from invgen.logic.terms import NULL, Fact, Term, at_most


def define(state: State, step: Definition) -> Term:
    """The bytes of a `Read` must lie in its block."""
    match step:
        case Read(sym, offset, scalar):
            return contents.load(state, sym, offset, scalar)
        case Sum(parts, divisor):
            value = quotient(state, list(parts), divisor) if divisor > 0 else None
            require(value, "a division may leave a remainder")
            return value or NULL
        case Product(left, right):
            return state.product(left, right)
        case Length(index, is_kept):
            segment = at(state.segments, index)
            require(not segment.length and not segment.shape.is_tree, "only a list with no length gets one")
            length = state.between(state.is_nonempty(segment), state.longest(segment))
            if is_kept:
                state.segments[index] = segment._replace(length=length)
            return length
        case Last():
            return Term(state.fresh())
        case _:
            assert_never(step)


def admit(state: State, step: Definition) -> None:
    """What a rule makes sure of before it defines a value, for a step that stands alone."""
    match step:
        case Read(sym, offset, scalar):
            require_known(state, [offset])
            inside = at_most(NULL, offset), at_most(offset.plus(scalar.size), state.blocks[sym].size)
            require(scalar.size in (1, 2, 4, 8), "no value has this size")
            require(all(map(state.proves, inside)), "a read may lie outside its block")
        case Sum(parts):
            require_known(state, (term for term, _ in parts))
        case Product(left, right):
            require_known(state, (left, right))


def require_known(state: State, terms: Iterable[Term]) -> None:
    """A step says nothing of a symbol that `fresh` is yet to give out, or that stands for a witness."""
    for sym, _ in terms:
        is_future = sym[:1] == "#" and sym[1:].isdigit() and int(sym[1:]) > state.count
        require(sym[:1] in ("", "#", "&") and not is_future, "a symbol is not the state's")


def require_fact(state: State, fact: Fact) -> None:
    require_known(state, (Term(sym) for sym, _ in fact.terms))
    require(fact == fact.normal(), "a fact is not in normal form")
