"""Cut points: the state in which a path leaves one, and the state that it must show a formula of at the next."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from invgen import ir
from invgen.errors import InputError
from invgen.ir import facts
from invgen.ir.points import ENTRY, EXIT, GLOBAL, Point, is_in_code, moved, owner_of, place_of
from invgen.kernel.certificate import Source
from invgen.kernel.execution.access import static_address
from invgen.kernel.execution.events import Arrival, Path
from invgen.kernel.execution.naming import Naming
from invgen.kernel.symbolic.keys import Part
from invgen.kernel.symbolic.state import State
from invgen.layout import LITERAL
from invgen.logic.formula import Case, Cell, Formula, field_symbol, items
from invgen.logic.reading import mentions_read
from invgen.logic.terms import NULL, Term, equal
from invgen.logic.validate import validate

MAX_ARGUMENTS = 1 << 28


class IllFormed(InputError):
    def __init__(self, point: Point, message: str) -> None:
        super().__init__(message)
        self.point = point


def validate_at(naming: Naming, point: Point, ghosts: Iterable[str], formula: Formula) -> None:
    try:
        validate(formula, naming.scope(point, ghosts))
    except InputError as problem:
        raise IllFormed(point, str(problem)) from None
    if place_of(point) == EXIT and any(map(mentions_read, formula)):
        why = "what is `read` goes back to the caller, so `ensures` cannot have it"
        raise IllFormed(point, f"ill-formed formula: {why}")


def unseen(naming: Naming, arrival: Arrival, texts: Iterable[str]) -> tuple[str, ...]:
    """Those that name the address of a constant or a function for which the state has no block yet."""
    names, env = naming.site(arrival.point).names, arrival.state.env
    addresses = ((text, name) for text in texts if (name := names.get(text)) and name.kind == "address")
    return tuple(text for text, name in addresses if name.frame == GLOBAL and (GLOBAL, name.key) not in env)


def arrived(naming: Naming, arrival: Arrival, ghosts: Sequence[str], addresses: Sequence[str]) -> State:
    """The state with the values of the point's names as its `env`. Of the `unseen` ones it has `addresses`."""
    state, site = arrival.state.copy(), naming.site(arrival.point)
    first = naming.program.functions[owner_of(arrival.point)]
    for key in set(first.params) - facts.assigned(first) if is_in_code(arrival.point) else ():
        if (Part.OLD, key) in state.env:  # A join may have forgotten the parameter itself.
            state.env.setdefault((0, key), state.env[Part.OLD, key])
    left_out = set(unseen(naming, arrival, site.names))
    texts = (text for text in site.names if text not in left_out)
    state.env = dict(naming.values(state, site.point, (*texts, *ghosts, *addresses)).items())
    state.record("arrive", site.point)
    return state


def _command_line(program: ir.Program) -> Case:
    layout, count, vector, text = (
        program.layouts.argv(program.model.pointer),
        Term("argc"),
        Term("argv"),
        Term("text"),
    )
    item = layout.arrays[0].item
    bound = {text.sym: field_symbol(item.fields[0])}
    strings = items(
        item, vector, 0, NULL, count, (Case(("size",), (), (Cell(text, LITERAL, Term("size")),)),), bound
    )
    end = items(item, vector, 0, count, count.plus(1), (Case(facts=(equal(text, NULL),)),), bound)
    return Case((), (), (Cell(vector, layout, count.plus(1)),), (strings, end))


def start_of(naming: Naming, source: Source, ghosts: Sequence[str]) -> Iterator[Path]:
    """The path that leaves a source, unless its case is contradictory."""
    point, case = source
    name, pc = point[-1]
    state = naming.empty() if case is None else naming.blank(point)
    for key in naming.globals_of(name) if case is None else ():
        static_address(state, naming.program, key, initial=True)
    for parameter in naming.site(point).names.values() if pc == ENTRY else ():
        if parameter.kind == "register":
            state.env[Part.OLD, parameter.key] = naming.value(state, parameter)
    if case is None and (keys := naming.program.command_line):
        count, vector = state.between(1, MAX_ARGUMENTS), Term(state.fresh())
        for frame in (0, Part.OLD):
            state.env.update(zip(((frame, key) for key in keys), (count, vector), strict=False))
        if len(keys) > 1:
            state.produce(_command_line(naming.program), {"argc": count, "argv": vector})
    if case is None or state.produce(case, naming.values(state, point, (*case.free(), *ghosts))):
        yield Path(state, moved(point, 0 if pc == ENTRY else pc + 1))
