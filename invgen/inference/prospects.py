"""Whether a further strategy or a longer search can find anything that the earlier ones did not."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from invgen import ir
from invgen.errors import Deadline
from invgen.inference import readonly, strategies
from invgen.inference.attempt import Attempt
from invgen.inference.strategies import Strategy
from invgen.inference.task import Task
from invgen.ir import facts
from invgen.ir.points import ENTRY
from invgen.learn.cover import TooLarge
from invgen.logic.formula import has_contents
from invgen.prove.checker import Failed

FAR = 64


def counts_far(task: Task) -> bool:
    """Whether the program has a limit, or an array, whose end only the longest runs can come to."""
    if task.is_guessed:
        return False
    program = task.naming.program
    variables = (
        variable for function in program.functions.values() for variable in function.variables.values()
    )
    lengths = (
        array.length or 0 for variable in variables for array in variable.layout.arrays if not array.is_text
    )
    return any(number > FAR for number in (*facts.constants(program), *lengths))


def ruled_out(tried: Strategy, made: Attempt) -> Iterator[Callable[[Strategy], bool]]:
    """Tests for the strategies that would fail as this attempt did."""
    outcome, guesses = made.outcome, made.guesses
    if tried.carrying and not any(guess.carrier for guess in guesses.guesses.values()):
        tried = tried._replace(carrying=False)
        yield lambda other: other[1:] == tried[1:]
    if isinstance(outcome, TooLarge) and tried is not strategies.COARSE:
        yield lambda other: other.refines(tried, guesses.task.relevance.has_counters)
    if not isinstance(outcome, Failed) or guesses.task.recursive or tried.unroll:
        return
    if (
        outcome.source.point == ((guesses.program.entry, ENTRY),)
        and outcome.alarm
        and outcome.alarm.kind != "limit"
    ):
        yield lambda _: True  # No formula was used on the way there.


def is_final(tried: Strategy, made: Attempt) -> bool:
    """It came to what is not modelled, with formulas that were fine enough to keep the checker from it."""
    alarm = made.outcome.alarm if isinstance(made.outcome, Failed) else None
    is_fine = tried.detail.sums or (tried.detail.integers and made.guesses.task.is_guessed)
    return bool(alarm and alarm.kind == "unsupported" and is_fine)


def may_help(strategy: Strategy, task: Task, best: Attempt | None, deadline: Deadline) -> bool:
    """`best` is the attempt that got furthest."""
    if strategy.folding:
        return _may_fold(strategy, task, deadline)
    if strategy.reading:
        program = task.naming.program
        called = task.recursive - {program.entry}
        return not task.stuck and any(
            _has_loop(program, name) and readonly.written(program, name) is not None for name in called
        )
    if strategy.detail.arrays and not task.extents.are_used and not has_contents(task.requires or ()):
        return False
    if not strategy.detail.arrays and any(case.contents for case in task.requires or ()):
        return False
    if strategy.carrying and not task.has_still_loop:
        return False
    if strategy.unroll:
        is_open = task.bounded and not task.deterministic and not task.stuck
        return task.requires is None and (is_open if strategy is strategies.PATHS else task.deterministic)
    if best is None:
        return True
    if task.stuck:
        return False  # A real run reaches what is not modelled, so no invariant can keep the checker from it.
    return strategy not in _NEEDS or _NEEDS[strategy](task, best)


def _may_fold(strategy: Strategy, task: Task, deadline: Deadline) -> bool:
    """Folding knows nothing of the contents of arrays."""
    if strategy.folding == strategies.WRITTEN:
        is_possible = bool(task.written.predicate_clauses)
    else:
        is_linked = any(layout.pointers for layout in task.naming.program.layouts.named.values())
        is_possible = is_linked and not task.stuck and not any(case.contents for case in task.requires or ())
    library = task.library(strategy.folding, deadline) if is_possible else None
    if library is None or (task.is_guessed and not library.is_new):
        return False
    return strategy.mode is not strategies.Mode.LOOSE or any(item.referred for item in library.definitions)


def _has_loop(program: ir.Program, name: str) -> bool:
    return any(isinstance(instruction, ir.Head) for instruction in program.functions[name].code)


def _has_numbers(task: Task, made: Attempt) -> bool:
    return bool(task.relevance.fields) or any(
        name.live and not name.field.scalar.pointer and task.relevance.matters(point[name.frame][0], name)
        for point in made.guesses.guesses
        for name in task.naming.site(point).names.values()
    )


def _has_colours(task: Task, made: Attempt) -> bool:
    return bool(task.relevance.fields and made.guesses.learner.roles.sentinels.links)


def _may_be_bounded(task: Task, name: str) -> bool:
    """A number may bound the recursion, or it may be none at all: a pointer is taken to reach any function."""
    function = task.naming.program.functions[name]
    numbers = (n for n in task.naming.site(((name, ENTRY),)).names.values() if not n.field.scalar.pointer)
    indirect = (isinstance(i, ir.Call) and not isinstance(i.callee, ir.Addr) for i in function.code)
    return any(task.relevance.matters(name, number) for number in numbers) or any(indirect)


_NEEDS: dict[Strategy, Callable[[Task, Attempt], bool]] = {
    strategies.FLAGS: _has_numbers,
    strategies.ROOTS: _has_colours,
    strategies.ROOTS_AND_KEYS: lambda task, best: task.relevance.compares_keys and _has_colours(task, best),
    strategies.TAGS: _has_numbers,
    strategies.LENGTHS: _has_numbers,
    strategies.KEYS: lambda task, _: task.relevance.compares_keys or bool(task.recursive),
    strategies.INLINE: lambda task, _: (
        task.requires is None and any(_may_be_bounded(task, name) for name in task.recursive)
    ),
    strategies.OTHER_ROLES: lambda _, best: best.guesses.learner.roles.ambiguous,
}
