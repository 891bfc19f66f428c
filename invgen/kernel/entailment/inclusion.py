"""Shows that each cell or item of one shape is one of another."""

from __future__ import annotations

from invgen.kernel.certificate import Inclusion
from invgen.kernel.prover import Prover, is_valid
from invgen.kernel.symbolic import memory
from invgen.kernel.symbolic.pieces import ZEROS, Slice
from invgen.kernel.symbolic.state import Block, Kind, State
from invgen.layout import BYTES
from invgen.logic import unfold
from invgen.logic.formula import EMP, SIZEOF, Items, Segment, field_symbol
from invgen.logic.reading import is_read
from invgen.logic.terms import NULL, Term, at_most, constant


def includes(prover: Prover, state: State, given: Segment | Slice, wanted: Segment | Items) -> bool:
    """Whether each cell or item of `given`, with what it owns, is also one of `wanted`."""
    have, need = given.shape, wanted.shape
    if have is need and given.args == wanted.args:
        return True
    if have is not ZEROS and (have.layout.size, have.entry) != (need.layout.size, need.entry):
        return False
    if have.layout.is_read != need.layout.is_read:
        return False
    if not {link.offset for link in have.links} <= {link.offset for link in need.links}:
        return False
    if isinstance(given, Segment) and given.leaf != NULL and len(have.links) < len(need.links):
        return False  # The further links are shown below to start trees that end at NULL.
    if need.back and (
        not have.back or (have.back.offset, have.back_entry) != (need.back.offset, need.back_entry)
    ):
        return False
    if need.body == EMP and len(have.links) == len(need.links):
        return (not have.owns or is_read(have)) and not have.is_open
    if not need.links and (have.uses_address or need.uses_address):
        return False
    return prover.has(_generalised(state, given, wanted))


def _generalised(state: State, given: Segment | Slice, wanted: Segment | Items) -> Inclusion:
    """A lemma of which this is an instance. It keeps the blocks, ranges and order of the arguments."""
    args = dict.fromkeys((*given.args, *wanted.args))
    syms = dict.fromkeys(arg.sym for arg in args if arg.sym)
    names = {sym: Term(f"#a{n}") for n, sym in enumerate(syms)}
    ordered = {sym for fact in state.facts if fact.op == "<=" for sym, _ in fact.terms}
    numbers = [arg for arg in args if arg.sym in state.ranges or arg.sym in ordered]
    order = (at_most(a.plus(gap), b) for a in numbers for b in numbers for gap in (0, 1) if a.sym != b.sym)
    blocks = ((sym, state.blocks.get(sym)) for sym in syms if wanted.shape.links)
    return Inclusion(
        given.shape,
        wanted.shape,
        tuple(arg.substitute(names) for arg in given.args),
        tuple(arg.substitute(names) for arg in wanted.args),
        tuple((names[sym].sym, b.start, b.extent) for sym, b in blocks if b and b.kind is not Kind.CONSTANT),
        tuple((names[sym].sym, state.ranges[sym]) for sym in syms if sym in state.ranges),
        tuple(fact.substitute(names) for fact in order if state.proves(fact)),
    )


def holds(prover: Prover, lemma: Inclusion) -> bool:
    base = State()
    for sym, start, extent in lemma.blocks:
        base.blocks[sym] = Block(start, constant(extent), Kind.VARIABLE, BYTES, {})
    base.ranges.update(lemma.ranges)
    base.facts.update(dict.fromkeys(lemma.order))
    return (_of_cells if lemma.need.links else _of_items)(prover, lemma, base)


def _of_items(prover: Prover, lemma: Inclusion, base: State) -> bool:
    have, need = lemma.have, lemma.need
    if have is ZEROS:
        base.env["%cell"] = at = Term(base.fresh())
        base.blocks[at.sym] = Block(0, constant(need.layout.size), Kind.VARIABLE, need.layout, {}, zero=True)
    base.env.update((f"%{index}", arg) for index, arg in enumerate(lemma.wanted))
    for state in [base] if have is ZEROS else base.with_item("%cell", have, lemma.given):
        this = state.env["%cell"]
        fields = [(f, memory.read(state, this.sym, f.offset, f.scalar)) for f in need.fields]
        state.env.update(need.bindings((), this, fields))
        if not is_valid(prover, state, need.body):
            return False
    return True


def _of_cells(prover: Prover, lemma: Inclusion, base: State) -> bool:
    """The step of an induction: any cell of `have` meets the body of `need`, and its further links."""
    have, need, at = lemma.have, lemma.need, Term(base.fresh())
    this, followed = at.plus(-have.entry), {link.offset for link in have.links}
    given = Segment(have, at, NULL, Term(base.fresh()) if have.back else None, args=lemma.given)
    below = Term("%cell", need.back_entry) if need.back else None
    args = tuple(Term(f"%{index}") for index in range(len(lemma.wanted)))
    further = (link for link in need.links if link.offset not in followed)
    sides = tuple(Segment(need, Term(field_symbol(link)), NULL, below, args=args) for link in further)
    size = Term(field_symbol(SIZEOF)) if need.is_open else constant(need.layout.size)
    for opened in list(unfold.first(given, base.fresh)):
        state = base.copy()
        if not state.add([opened.cell], []):
            continue
        fields = [(f, memory.read(state, at.sym, f.offset, f.scalar)) for f in need.fields]
        state.env.update(need.bindings(lemma.wanted, this, (*fields, (SIZEOF, opened.cell.size))))
        state.env["%cell"] = this
        if not state.add(opened.body.atoms, opened.body.facts, opened.body.contents):
            continue
        cell = opened.cell._replace(address=Term("%cell"), size=size, fields=())
        formula = tuple(case._replace(atoms=(cell, *sides, *case.atoms)) for case in need.body)
        if not is_valid(prover, state, formula):
            return False
    return True
