"""Inputs of a precondition, as lines of numbers from which C code builds them in real memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from random import Random

from invgen.heap.sample import sample, small
from invgen.heap.snapshot import Snapshot
from invgen.inference.starts import starts
from invgen.ir.points import ENTRY, REMEMBERED
from invgen.kernel.execution.naming import Naming
from invgen.layout import LONG, Scalar
from invgen.logic.formula import Formula
from invgen.logic.terms import Term

LARGE = (12, 45)
_STAND_INS = {"&callback": -2, "&deallocator": -3}
BUILDER = r"""#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static long ignore(void) { return 0; }

static long number(FILE *line) {
    long read = 0;
    fscanf(line, "%ld", &read);
    return read;
}

static long value(char **blocks, FILE *line) {
    long block = number(line);
    return (long)(block == -3 ? free : block == -2 ? ignore : block == -1 ? 0 : (void *)blocks[block])
        + number(line);
}

/* Reads the blocks, what to store in them, and the values that the caller keeps. Gives those values after a
   slot for the result. Lent memory lies inside a larger block, so that it cannot be freed. */
static long *build(FILE *line) {
    long count = number(line);
    char *blocks[count + 1];
    for (long i = 0; i < count; i++) {
        long size = number(line), before = 16 * number(line);
        blocks[i] = (char *)malloc(before + size) + before;
    }
    for (count = number(line); count--;) {
        long address = value(blocks, line), stored = value(blocks, line);
        memcpy((void *)address, &stored, number(line));
    }
    count = number(line);
    long *values = calloc(count + 4, sizeof(long));
    for (long i = 1; i <= count; i++) values[i] = value(blocks, line);
    return values;
}
"""


def drawn(naming: Naming, requires: Formula, rng: Random) -> Iterator[Snapshot]:
    """Small inputs of each case, and some that are larger than any that the inference saw."""
    entry = naming.program.entry
    yield from starts(naming, requires, rng.getrandbits(32))
    for case in requires:
        names = [*naming.site(((entry, ENTRY),)).names, *naming.ghosts(entry, (case,))]
        models = (sample(case, names, small(rng, size), rng) for size in LARGE)
        yield from (model.snapshot for model in models if model)


def line(naming: Naming, start: Snapshot, first: Sequence[str], rng: Random) -> str:
    """The values are those of the names `first`, then the arguments, then the logical variables.

    Junk becomes a small number, or for a pointer an address that cannot be read.
    """
    blocks, junk = {sym: index for index, sym in enumerate(start.blocks)}, dict[str, int]()
    names = naming.site(((naming.program.entry, ENTRY),)).names

    def value(term: Term, scalar: Scalar = LONG) -> str:
        base = blocks.get(term.sym, _STAND_INS.get(term.sym.rstrip("0123456789"), -1))
        if base != -1 or not term.sym:
            return f"{base} {term.off}"
        fresh = 8 * len(junk) + 8 if scalar.pointer else rng.randint(0, 4)
        return f"-1 {junk.setdefault(term.sym, fresh) + term.off}"

    sizes = [f"{block.size} {block.layout.is_lent:d}" for block in start.blocks.values()]
    stores = [
        f"{value(Term(sym, leaf.offset))} {value(block.fields[leaf.offset], leaf.scalar)} {leaf.scalar.size}"
        for sym, block in start.blocks.items()
        for leaf in block.layout.fields
    ]
    wanted = [*first, *(text for text, name in names.items() if name.kind == "register")]
    values = [value(start.values[t], names[t].field.scalar) if t in names else "-1 0" for t in wanted]
    values += [value(v) for t, v in start.values.items() if t not in names and not t.startswith(REMEMBERED)]
    return " ".join(f"{len(part)} {' '.join(part)}" for part in (sizes, stores, values)) + "\n"
