"""Fits the ghost code of all paths into one copy of the program.

Real code cannot branch on ghost state. Where the paths through an edge need different steps, the ghost
variable `path` says which of them is being followed.
"""

from __future__ import annotations

from collections.abc import Iterator

from invgen.export.proof import tidy
from invgen.export.proof.language import FALSE, Assign, Block, Expr, If, Literal, Op, Var, joined
from invgen.export.proof.replay import Edge, Replay


def guarded(replay: Replay) -> dict[Edge, Block]:
    """The ghost code on each edge. `path` is set only to the numbers that are tested for."""
    needed = tidy.read((block for found in replay.ghost.values() for _, block in found), _outputs(replay))
    entries = {
        edge: [(path, tidy.only(block, needed)) for path, block in found]
        for edge, found in replay.ghost.items()
    }
    tested: set[int] = set()
    while True:
        kept: set[Expr] = {Literal(path) for path in (tested | replay.first_paths if tested else ())}
        merged = {edge: _merged(found, replay.path, kept) for edge, found in entries.items()}
        paths = {path for _, tests in merged.values() for path in tests}
        if paths <= tested:
            return {edge: block for edge, (block, _) in merged.items()}
        tested |= paths


def _outputs(replay: Replay) -> Iterator[Var]:
    """The ghost variables that the annotations and the calls read."""
    frames = replay.frames
    yield replay.path
    if arrays := replay.sightings.arrays:
        yield from (arrays.target, arrays.source, *arrays.zeros)
    yield from frames.interface(replay.owner).signature.ghost_results
    for point in frames.proof.invariants:
        yield from frames.invariant(point).variables
    for name in frames.proof.contracts:
        yield from map(frames.passed, frames.interface(name).signature.ghost_params)


def _merged(entries: list[tuple[int, Block]], path: Var, kept: set[Expr]) -> tuple[Block, list[int]]:
    """The code for one edge, and the paths that it tests for."""
    groups: dict[str, tuple[Block, list[int]]] = {}
    for number, block in entries:
        block = tidy.filtered(
            block, lambda s: not isinstance(s, Assign) or s.target != path or s.value in kept
        )
        groups.setdefault(repr(block), (block, []))[1].append(number)
    if len(groups) == 1:
        return block, []
    merged: Block = []
    for block, numbers in reversed(groups.values()):
        test = joined("||", [Op("==", path, Literal(number)) for number in numbers], FALSE)
        merged = [If(test, block, merged)] if block else merged
    return merged, [number for block, numbers in groups.values() if block for number in numbers]
