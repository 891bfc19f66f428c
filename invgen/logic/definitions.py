"""What follows from the cases of a defined predicate: the ways to unfold it, and its weaker forms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from invgen.layout import Layout
from invgen.logic.formula import Case, Definition, Formula, Instance, Ref
from invgen.logic.terms import Fact, Term, equal

Fresh = Callable[[], str]


def joined(*cases: Case) -> Case:
    """Their separating conjunction. Their bound symbols must differ."""
    return Case(*(sum(parts, ()) for parts in zip(*cases, strict=True)))


def without(case: Case, index: int) -> Case:
    return case._replace(instances=case.instances[:index] + case.instances[index + 1 :])


def solved(case: Case) -> Case:
    """With terms in place of the bound symbols that equal them."""
    for fact in case.facts:
        sides = fact.sides() if fact.op == "==" else None
        if sides and (bound := [side for side in sides if side.sym in case.exists]):
            gone = max(bound, key=lambda side: case.exists.index(side.sym))
            step = {gone.sym: sides[sides[0] == gone].plus(-gone.off)}
            exists = tuple(sym for sym in case.exists if sym != gone.sym)
            return solved(case._replace(exists=()).instantiate(step, str)._replace(exists=exists))
    facts = (fact for fact in case.facts if fact.terms or not fact.holds_at(fact.const))
    return case._replace(facts=tuple(dict.fromkeys(facts)))


def same(left: Iterable[Term], right: Iterable[Term]) -> tuple[Fact, ...]:
    return tuple(equal(a, b) for a, b in zip(left, right, strict=True))


def cases(
    definition: Definition, args: Iterable[Term], fresh: Fresh, among: Formula | None = None
) -> Iterator[Case]:
    values = dict(zip(definition.names, args, strict=True))
    return (case.instantiate(values, fresh) for case in (definition.cases if among is None else among))


def _steps(
    definition: Definition, args: Iterable[Term], fresh: Fresh, among: Formula | None = None
) -> Iterator[tuple[Case, tuple[Term, ...]]]:
    """Each case without one of its uses of the predicate itself, and the arguments of that use."""
    for case in cases(definition, args, fresh, among):
        for index, inner in enumerate(case.instances):
            if inner.definition is definition:
                yield without(case, index), inner.args


def first(instance: Instance, fresh: Fresh, among: Formula | None = None) -> Iterator[Case]:
    """The definition of an instance, or as much as comes from some of its cases.

    A way that has any cell has the one at the root as its first atom.
    """
    definition, args, hole = instance
    if not hole:
        yield from cases(definition, args, fresh, among)
        return
    for case, below in _steps(definition, args, fresh, among):
        yield case._replace(instances=(*case.instances, Instance(definition, below, hole)))
    yield Case(facts=same(args, hole))


def final(instance: Instance, fresh: Fresh) -> Iterator[Case]:
    """A path to the hole is empty, or a shorter one and a last step. By induction on the path."""
    definition, args, hole = instance
    above = tuple(Term(fresh()) for _ in args)
    for case, below in _steps(definition, above, fresh):
        yield joined(case, Case(facts=same(below, hole), instances=(Instance(definition, args, above),)))
    yield Case(facts=same(args, hole))


def around(instance: Instance, ref: Ref, fresh: Fresh) -> Iterator[Case]:
    """Each way in which the target is one of its cells, with that cell explicit. It must be `is_searchable`.

    The cell comes from one step of the derivation, and a path leads to that step. Without a hole, any step
    of the predicate itself is on some path. With one, the step is on the path to the hole or hangs from it.
    """
    definition, args, hole = instance
    middle = tuple(Term(fresh()) for _ in args)
    above = Case(instances=(Instance(definition, args, middle),))
    if not hole:
        for case in cases(definition, middle, fresh):
            yield from (joined(way, above) for way in _inside(case, ref, fresh, definition))
        return
    for case, below in _steps(definition, middle, fresh):
        rest = Case(instances=(Instance(definition, below, hole),))
        yield from (joined(way, above, rest) for way in _inside(case, ref, fresh, None))


def _inside(case: Case, ref: Ref, fresh: Fresh, skipped: Definition | None) -> Iterator[Case]:
    for cell in case.cells:
        if cell.layout == ref.layout:
            yield case._replace(facts=(*case.facts, equal(cell.address, ref.target)))
    for index, inner in enumerate(case.instances):
        if inner.definition is not skipped and ref.layout in inner.definition.layouts:
            yield from (joined(without(case, index), way) for way in around(inner, ref, fresh))


@lru_cache(maxsize=1024)
def is_searchable(definition: Definition, layout: Layout) -> bool:
    """Whether `around` finds all its cells of this type: none is in a built-in predicate or a mutual recursion."""
    holders = [inner for inner in definition.closure if layout in inner.layouts]
    shapes = (shape for inner in holders for case in inner.cases for shape in case.shapes())
    return not any(layout in shape.layouts for shape in shapes) and not any(
        a is not b and a in b.closure and b in a.closure for a in holders for b in holders
    )


@lru_cache(maxsize=1024)
def _forgetting(definition: Definition, layout: Layout) -> dict[Definition, Definition]:
    """Those of a mutual recursion are made together."""
    group = [inner for inner in definition.closure if definition in inner.closure]
    if (leader := min(group, key=lambda inner: inner.name)) is not definition:
        return _forgetting(leader, layout)
    word = "".join(filter(str.isalnum, layout.name.split()[-1]))
    twins = {old: Definition(f"{old.name}_stale_{word}", old.params) for old in group}
    for old, new in twins.items():
        new.weakens = old, layout
        new.cases = tuple(
            case._replace(
                instances=tuple(
                    i._replace(definition=twins.get(i.definition) or without_refs(i.definition, layout))
                    for i in case.instances
                ),
                refs=tuple(ref for ref in case.refs if ref.layout != layout),
            )
            for case in old.cases
        )
    return twins


def without_refs(definition: Definition, layout: Layout) -> Definition:
    """The same without its `ref`s to this type. It says less, so every instance is also one of this."""
    return _forgetting(definition, layout)[definition] if layout in definition.referred else definition


def used(formulas: Iterable[Formula]) -> list[Definition]:
    instances = (instance for formula in formulas for case in formula for instance in case.instances)
    return list(dict.fromkeys(inner for instance in instances for inner in instance.definition.closure))
