"""Finds how much memory a pointer is given with. A run that overruns a block sends for the next guess of its size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice, product

from invgen.inference.library.habits import Habits, Size
from invgen.inference.library.trials import Failure, Fit
from invgen.inference.library.usage import Member, Use, Value
from invgen.results import Bug
from invgen.run.interpreter import Stuck

MAX_TRIALS = 24
MAX_COUNTS = 3
"""How many of the numbers beside a pointer are tried as its count."""
MAX_SUSPECTS = 3

Sizes = dict[Member, Size]


def is_overrun(failure: Failure | None) -> bool:
    ending = failure and failure.outcome
    if isinstance(ending, Stuck) and ending.cause.code == "undescribed-memory":
        return True
    bug = ending.bug if isinstance(ending, Stuck) else ending
    return isinstance(bug, Bug) and bug.flaw in ("outside", "subscript")


def sized(habits: Habits, trial: Callable[[], Fit], may_go_on: Callable[[], bool]) -> Fit:
    """The `trial` under the first sizes with which no run overruns a block. They stay in `habits`."""
    given, first = habits.sizes, trial()
    fit, tried, pending = first, [given], list[Sizes]()
    while is_overrun(fit.failure) and len(tried) < MAX_TRIALS and may_go_on():
        assert fit.failure
        span = getattr(fit.failure.outcome, "span", None)
        suspects = {value.source: value for value in sorted(habits.own.accesses.get(span, ()), reverse=True)}
        options = {source: [*_options(habits, value)] for source, value in suspects.items()}
        options |= {  # A function that compares its index means to take any.
            index.source: [Size(below=length)]
            for index, length in sorted(habits.own.indices.get(span, ()))
            if index.source[1]
            and not (index.source[0] == "" and Use.COMPARED in habits.own.paths[index.path])
        }
        wider = _combinations(
            habits.sizes, dict(islice(((s, o) for s, o in options.items() if o), MAX_SUSPECTS))
        )
        is_new = not options.keys() <= habits.sizes.keys()
        pending = [*wider, *pending] if is_new or len(tried) == 1 else pending
        if (sizes := next((sizes for sizes in pending if sizes not in tried), None)) is None:
            break
        tried.append(sizes)
        habits.sizes = sizes
        fit = trial()
    if is_overrun(fit.failure):
        habits.sizes = given
        return first
    return fit


def _combinations(sizes: Sizes, options: dict[Member, list[Size]]) -> list[Sizes]:
    """The likeliest first. A pointer that has a guess keeps it as long as it can."""
    choices = [
        [(0, sizes.get(source)), *enumerate(found, 1 + 2 * (source in sizes))]
        for source, found in options.items()
    ]
    return [
        sizes | {source: size for source, (_, size) in zip(options, chosen, strict=True) if size}
        for chosen in sorted(product(*choices), key=lambda chosen: sum(cost for cost, _ in chosen))
    ]


def _options(habits: Habits, pointer: Value) -> Iterator[Size]:
    layout, uses = habits.program.layouts.get(pointer.target), habits.own.paths[pointer.path]
    if not pointer.source[1] or pointer.path.root[0] not in "%&" or habits.is_node(pointer.target):
        return
    if layout and layout.pointers and not uses & Use.STRIDED:
        return
    counts, is_text = _counts(habits, pointer)[:MAX_COUNTS], layout is None or layout.size == 1
    is_fixed = not uses & (Use.INDEXED | Use.TEXT) and not habits.own.lengths.get(pointer.source)
    if layout and layout.size and is_fixed:
        ends = (v.offset for values in habits.own.accesses.values() for v in values if v.path == pointer.path)
        fixed = [Size(least=max([0, *ends]) // layout.size + 1)]
    else:
        fixed = []
    is_output = any(store.holder == pointer.path for store in habits.own.stores)
    yield from fixed * is_output
    if Use.TEXT not in uses:
        yield from dict.fromkeys((*habits.lengths(pointer.source) * is_text, *map(Size, counts)))
    for leaf in layout.fields if layout and not is_text else ():
        if Use.TESTED in habits.own.paths[pointer.path.then(leaf.offset)]:
            yield Size(end=leaf.offset)
    if is_text:
        yield Size(is_text=True)
        yield from (Size(count, is_text=True) for count in counts)
    yield from (Size(count, least=1) for count in counts)
    yield from fixed * (not is_output)


def _counts(habits: Habits, pointer: Value) -> list[str]:
    """The names of the numbers that the function reads beside it, the nearest first and a later before an earlier."""
    entry, (owner, name) = habits.program.functions[habits.program.entry], pointer.source
    if (layout := habits.program.layouts.get(owner)) is not None:
        fields = {f.name: f for f in layout.fields if f.name == name or habits.own.members[owner, f.name]}
    else:
        fields = {entry.variables[key].name: entry.variables[key].value for key in entry.params}
        name = (owner or name).removeprefix("%")
    places = {text: place for place, text in enumerate(fields)}
    numbers = (text for text, f in fields.items() if not f.scalar.pointer and f.scalar.size > 1)
    return sorted(numbers, key=lambda text: abs(places[text] - places.get(name, 0) - 0.6))
