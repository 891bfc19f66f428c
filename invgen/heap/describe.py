"""A concrete heap as the formula that holds of it alone."""

from collections.abc import Container, Iterator

from invgen.heap.snapshot import Block, Snapshot, is_junk
from invgen.layout import LITERAL
from invgen.logic.formula import THIS, Case, Cell, Content, Formula, Nul, field_symbol, items
from invgen.logic.terms import Term, constant, equal


def literal(snapshot: Snapshot) -> Case:
    """Over the snapshot's own symbols, which stay free."""
    strings = {sym: b for sym, b in snapshot.statics.items() if b.layout == LITERAL and sym[0] != "&"}
    cells = tuple(
        Cell(
            Term(sym),
            b.layout,
            constant(b.size // b.layout.unit),
            tuple((f, b.fields[f.offset]) for f in b.layout.fields),
        )
        for sym, b in (snapshot.blocks | strings).items()
    )
    blocks, meaningful = (*snapshot.blocks.items(), *snapshot.statics.items()), snapshot.meaningful()
    contents = (
        part for sym, b in blocks if b.layout != LITERAL for part in _contents(meaningful, Term(sym), b)
    )
    facts = tuple(equal(Term(name), value) for name, value in snapshot.values.items())
    return Case((), facts, cells, tuple(contents))


def _contents(meaningful: Container[str], base: Term, block: Block) -> Iterator[Content]:
    """The items that are known. Single zeros among unknown characters are terminators."""
    for array in block.layout.arrays if block.cells or block.zeros else ():
        start, stop, item = array.offset, array.stop(block.size), array.item
        if array.is_text and not any(start <= at < stop for at in block.cells):
            stretches = [
                (max(a, start) - start, min(b, stop) - start)
                for a, b in block.zeros
                if a < stop and start < b
            ]
            if all(last == first + 1 for first, last in stretches):
                yield from (Nul(base, start, constant(first)) for first, _ in stretches)
                continue
        for first, count in block.runs(start, item.size, 0, (stop - start) // item.size):
            part = block.part(start + first * item.size, item, "?")
            known = [
                (f, v) for f in item.fields if not is_junk(v := part.fields[f.offset]) or v.sym in meaningful
            ]
            facts = tuple(equal(Term(field_symbol(field)), value) for field, value in known)
            body = Case((), facts, (), tuple(_contents(meaningful, Term(THIS), part)))
            if body != Case():
                bound = {sym: sym for sym in (THIS, *map(field_symbol, item.fields))}
                yield items(item, base, start, constant(first), constant(first + count), (body,), bound)


def exact(snapshot: Snapshot) -> Formula:
    """Each block is called by the first name that points to it. Junk that stands once is left out."""
    called: dict[str, Term] = {}
    for name, value in snapshot.values.items():
        if value.sym[:1] in ("@", "?"):
            called.setdefault(value.sym, Term(name, -value.off))
    case = literal(snapshot).instantiate(called, str)
    facts = tuple(fact for fact in case.facts if fact.terms)
    return (case._replace(exists=tuple(sym for sym in case.free() if sym[0] in "@?"), facts=facts),)
