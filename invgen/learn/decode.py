"""The GGS-NN's loop: existential, predicate, end, annotation update, in lockstep over many heaps."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from math import exp, log
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from invgen.learn import plain
from invgen.learn.draft import Draft, Single
from invgen.learn.graph import RUN, Outputs, Predicate
from invgen.learn.runtime import Model
from invgen.logic.terms import NULL, Term

BEAM = 3
OPTIONS = 3
"""How many of the network's best decisions are tried at each step. With many names, more are until one fits."""
MARGIN = 2.0
"""A draft is dropped when its log-probability falls this far below the best one's."""


class Decision(Struct, frozen=True):
    score: float
    predicate: Predicate | None
    """None asks for another existential."""
    end: Term = NULL


def search(draft: Draft, model: Model | None, explicit: frozenset[str] = frozenset()) -> Iterator[Draft]:
    """Drafts that explain every cell, the best first. `explicit` is as for `Draft.described`."""
    return _beam(draft, model, explicit) if model else islice(_depth_first(draft, explicit), BEAM)


def _depth_first(draft: Draft, explicit: frozenset[str]) -> Iterator[Draft]:
    stack, steps, longest = [iter([draft])], 0, 0
    while stack and steps <= BEAM * OPTIONS * longest:
        if (longer := next(stack[-1], None)) is None:
            stack.pop()
        elif (draft := longer.at_next_cell()).is_complete:
            yield draft
        else:
            steps, longest = steps + 1, max(longest, len(stack))
            stack.append(plain.moves(draft, explicit))


def _beam(draft: Draft, model: Model, explicit: frozenset[str]) -> Iterator[Draft]:
    beam = [draft]
    while beam:
        extended: list[Draft] = []
        for draft in map(Draft.at_next_cell, beam):
            if draft.is_complete:
                yield draft
                continue
            legal = plain.all_moves(draft, explicit)
            if legal is not None and (not legal or (len(beam) == 1 and _are_alike(legal.values()))):
                extended += islice(legal.values(), 1)  # Nothing is chosen, and no rival needs a score.
                continue
            outputs = model.run(draft.annotated())
            best = None
            for rank, decision in enumerate(_decisions(draft, outputs)[: OPTIONS + len(draft.ends) // 2]):
                if best is not None and (decision.score < best - MARGIN or rank >= OPTIONS):
                    break
                if legal is None or decision.predicate is None:
                    longer = _apply(draft, decision, outputs, explicit)
                else:
                    longer = legal.get((decision.predicate, decision.end))
                if longer:
                    best = decision.score if best is None else best
                    extended.append(replace(longer, score=draft.score + decision.score))
        extended.sort(key=lambda draft: -draft.score)
        beam = [draft for draft in extended[:BEAM] if draft.score > extended[0].score - MARGIN]


def _are_alike(drafts: Collection[Draft]) -> bool:
    return len(drafts) <= 1 or all(isinstance(draft.atoms[-1], Single) for draft in drafts)


def first_choice(draft: Draft, model: Model | None) -> Iterator[Draft]:
    """The network on its own: its best decision at each step, and its own annotations.

    Without one, the first legal move at each step.
    """
    if model is None:
        longer: Draft | None = draft
        while longer and not (draft := longer.at_next_cell()).is_complete:
            longer = next(plain.moves(draft), None)
        yield from [draft] * draft.is_complete
        return
    while True:
        outputs = model.run(draft.annotated())
        if not draft.pending and _log_softmax(_total([o.needed for o in _distinct(outputs)]))[1] < log(0.5):
            if draft.explains_all:
                yield draft
            return
        decision = _decisions(draft, outputs)[0]
        longer = _apply(draft, decision, outputs)
        if longer is None:
            return
        marked = draft.marked
        if decision.predicate:
            updates = model.run(draft.annotated(longer.atoms[-1]))
            marked = tuple(
                frozenset(sym for sym, node in graph.node.items() if update.explained[node] > 0)
                for graph, update in zip(draft.graphs, updates, strict=True)
            )
        draft = replace(longer, marked=marked)


def _decisions(draft: Draft, outputs: Sequence[Outputs]) -> list[Decision]:
    """All decisions, best first. Scores are added over the graphs, each distinct graph once."""
    if not draft.pending:
        return [Decision(0.0, None)]
    distinct = _distinct(outputs)
    enough, needed = _log_softmax(_total([output.needed for output in distinct]))
    kinds = _log_softmax(_total([output.predicate for output in distinct]))
    ends = [end for end in draft.ends if end.sym != draft.pending[0]]
    rows = zip(draft.graphs, outputs, zip(*map(draft.table.column, ends), strict=True), strict=True)
    nodes = {(id(output), *[graph.node[value.sym] for value in row]): output for graph, output, row in rows}
    by_end = _log_softmax(_total([[output.end[node] for node in key[1:]] for key, output in nodes.items()]))
    decisions = [Decision(needed, None)]
    for predicate in Predicate:
        score = enough + kinds[predicate]
        if predicate in (Predicate.LIST, Predicate.HOLE):
            pairs = list(zip(ends, by_end, strict=True))[predicate == Predicate.HOLE :]
            decisions.extend(Decision(score + more, predicate, end) for end, more in pairs)
        else:
            decisions.append(Decision(score, predicate))
    return sorted(decisions, key=attrgetter("score"), reverse=True)


def _apply(
    draft: Draft, decision: Decision, outputs: Sequence[Outputs], explicit: frozenset[str] = frozenset()
) -> Draft | None:
    if decision.predicate is not None:
        return draft.described(decision.predicate, decision.end, explicit)
    symbols = []
    for graph, output in zip(draft.graphs, outputs, strict=True):
        nodes = (node for node, mask in enumerate(graph.bits) if not mask & RUN)
        symbols.append(graph.symbols[max(nodes, key=output.witness.__getitem__)])
    return draft.with_existential(symbols)


def _distinct(outputs: Sequence[Outputs]) -> list[Outputs]:
    return list({id(output): output for output in outputs}.values())


def _total(rows: Sequence[Sequence[float]]) -> list[float]:
    return list(map(sum, zip(*rows, strict=True)))


def _log_softmax(scores: Sequence[float]) -> list[float]:
    top = max(scores)
    norm = top + log(sum([exp(score - top) for score in scores]))
    return [score - norm for score in scores]
