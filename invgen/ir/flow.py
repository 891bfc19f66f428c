"""Turns labelled code into its final form: scope changes on edges, cut points, liveness."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from invgen import ir
from invgen.errors import Span
from invgen.ir import facts

MAX_SKIPPED = 100
"""How many declarations one jump may pass over. Each becomes an instruction on its way."""


class Mark(Struct, frozen=True):
    """The place of a label. Until `finish`, jumps name labels."""

    label: int


Variables = Mapping[str, ir.Variable]


class Line(NamedTuple):
    instruction: ir.Instruction | Mark
    span: Span
    scope: tuple[str, ...]


class Duty(NamedTuple):
    """What goes with a key in a scope. If the key is no variable's, it is there only for this."""

    leaving: tuple[ir.Instruction, ...] = ()
    entering: tuple[ir.Instruction, ...] = ()
    """For a jump from outside."""


class Body(NamedTuple):
    code: tuple[ir.Instruction, ...]
    spans: tuple[Span, ...]
    scope: tuple[tuple[str, ...], ...]
    live: tuple[frozenset[str], ...]


def finish(
    lines: list[Line],
    variables: Variables,
    duties: Mapping[str, Duty] | None = None,
    unrolled: Container[int] = (),
) -> Body:
    lines = _cross_scopes(lines, variables, duties or {})
    if duties:
        kept = {
            scope: tuple(filter(variables.__contains__, scope)) for scope in {line.scope for line in lines}
        }
        lines = [line._replace(scope=kept[line.scope]) for line in lines]
    places = {line.instruction.label: pc for pc, line in enumerate(lines) if type(line.instruction) is Mark}
    code = [_retarget(line.instruction, places.__getitem__) for line in lines]
    heads = _heads(code)
    ordinals: Counter[Span] = Counter()
    final: list[ir.Instruction] = []
    for pc, instruction in enumerate(code):
        if pc in heads:
            final.append(ir.Head(ordinals[lines[pc].span], getattr(instruction, "label", None) in unrolled))
            ordinals[lines[pc].span] += 1
        else:
            final.append(ir.Jump(pc + 1) if isinstance(instruction, Mark) else instruction)
    return _compact(final, lines, variables)


def _retarget(instruction: ir.Instruction | Mark, to: Callable[[int], int]) -> ir.Instruction | Mark:
    if isinstance(instruction, ir.Jump):
        return ir.Jump(to(instruction.target))
    if isinstance(instruction, ir.Branch):
        return ir.Branch(
            instruction.condition, to(instruction.then), to(instruction.otherwise), instruction.is_compiled
        )
    return instruction


def _cross_scopes(lines: list[Line], variables: Variables, duties: Mapping[str, Duty]) -> list[Line]:
    """Sends each jump into another scope through the `Release`s and `Declare`s that it needs."""
    scopes = {line.instruction.label: line.scope for line in lines if type(line.instruction) is Mark}
    # A label inside an operand that was lowered twice has no single place.
    for mark, count in Counter(line.instruction for line in lines if type(line.instruction) is Mark).items():
        if count > 1:
            del scopes[mark.label]
    out: list[Line] = []
    for line in lines:
        if not isinstance(line.instruction, ir.Jump | ir.Branch):
            out.append(line)
            continue
        detours: list[Line] = []
        renamed = {}
        for label in facts.successors(line.instruction, 0):
            renamed[label] = label
            if label not in scopes:
                steps = [line._replace(instruction=ir.Unsupported("a jump into code that is not modelled"))]
            elif steps := _transition(line, scopes[label], variables, duties):
                steps.append(Line(ir.Jump(label), line.span, scopes[label]))
            if steps:
                renamed[label] = -1 - len(out) - len(detours)
                detours += [line._replace(instruction=Mark(renamed[label])), *steps]
        out += [line._replace(instruction=_retarget(line.instruction, renamed.__getitem__)), *detours]
    return out


def ending(key: str, variables: Variables, duties: Mapping[str, Duty]) -> list[ir.Instruction]:
    """What happens where it leaves the scope."""
    steps = list(duties[key].leaving) if key in duties else []
    return [*steps, ir.Release(key)] if key in variables and variables[key].in_memory else steps


def _transition(
    line: Line, target: tuple[str, ...], variables: Variables, duties: Mapping[str, Duty]
) -> list[Line]:
    steps: list[Line] = []
    if line.scope == target:
        return steps
    scope, before, after = list(line.scope), set(line.scope), set(target)
    for index in reversed(range(len(scope))):
        if scope[index] not in after:
            steps += (Line(step, line.span, tuple(scope)) for step in ending(scope[index], variables, duties))
            del scope[index]
    entered = [key for key in target if key not in before]
    if len(entered) > MAX_SKIPPED:
        return [line._replace(instruction=ir.Unsupported.of("a jump over so many declarations"))]
    for key in entered:
        steps += (Line(step, line.span, tuple(scope)) for step in duties.get(key, Duty()).entering)
        steps += [Line(ir.Declare(key), line.span, tuple(scope))] * (key in variables)
        scope.append(key)
    return steps


def edges(code: Sequence[ir.Instruction | Mark]) -> list[tuple[int, ...]]:
    """The successors of each instruction. In code with labels, a jump to one that it lacks leads to its end."""
    places = {item.label: pc for pc, item in enumerate(code) if type(item) is Mark}
    return [
        tuple(places.get(to, len(code) - 1) for to in facts.successors(item, pc))
        if places and isinstance(item, ir.Jump | ir.Branch)
        else tuple(to for to in facts.successors(item, pc) if to < len(code))
        for pc, item in enumerate(code)
    ]


def reached(graph: list[tuple[int, ...]], start: int, goal: int = -1) -> set[int]:
    seen, work = {start}, [start]
    while work and goal not in seen:
        for pc in reversed(graph[work.pop()]):
            if pc not in seen:
                seen.add(pc)
                work.append(pc)
    return seen


def _heads(code: list[ir.Instruction | Mark]) -> set[int]:
    """Every cycle holds a backward jump, so the targets of those that lie on a cycle cut them all."""
    graph = [facts.successors(instruction, pc) for pc, instruction in enumerate(code)]
    return {
        target
        for pc in reached(graph, 0)
        for target in graph[pc]
        if target <= pc and pc in reached(graph, target, pc)
    }


def _compact(code: list[ir.Instruction], lines: list[Line], variables: Variables) -> Body:
    """Drops unreachable code, jumps to jumps and jumps to the next instruction."""

    def landing(pc: int) -> int:
        while isinstance(jump := code[pc], ir.Jump):
            pc = jump.target
        return pc

    alive = reached([facts.successors(instruction, pc) for pc, instruction in enumerate(code)], 0)
    kept: list[int] = []
    for pc in sorted(alive, reverse=True):
        if isinstance(code[pc], ir.Jump):
            falls_in = pc == 0 or (pc - 1 in alive and _falls(code[pc - 1], pc - 1))
            if not falls_in or (kept and landing(pc) == landing(kept[-1])):
                continue
            if pc and isinstance(code[pc - 1], ir.Jump):
                continue  # that jump leads here, and is kept in place of this one
        kept.append(pc)
    kept.reverse()
    number = {pc: index for index, pc in enumerate(kept)}
    renumbered = (_retarget(code[pc], lambda target: number[landing(target)]) for pc in kept)
    final = tuple(instruction for instruction in renumbered if not isinstance(instruction, Mark))
    live = _liveness(final)
    temporaries = {key for key, variable in variables.items() if variable.name.startswith("$")}
    scope = tuple(
        lines[pc].scope + tuple(sorted((needed & temporaries).difference(lines[pc].scope)))
        for pc, needed in zip(kept, live, strict=True)
    )
    return Body(final, tuple(lines[pc].span for pc in kept), scope, live)


def _falls(instruction: ir.Instruction, pc: int) -> bool:
    return not isinstance(instruction, ir.Branch) and facts.successors(instruction, pc) == (pc + 1,)


def _liveness(code: tuple[ir.Instruction, ...]) -> tuple[frozenset[str], ...]:
    reads = [frozenset(facts.registers(facts.operands(instruction))) for instruction in code]
    steps = [(pc, facts.successors(i, pc), {facts.written(i)}) for pc, i in enumerate(code)][::-1]
    live = list(reads)
    changed = True
    while changed:
        changed = False
        for pc, following, killed in steps:
            now = reads[pc].union(*(live[target] - killed for target in following))
            if now != live[pc]:
                live[pc], changed = now, True
    return tuple(live)
