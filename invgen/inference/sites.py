"""What annotations need to know of a program point beyond its names: its callers, and what goes unsaid."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from invgen import ir
from invgen.c.read.annotations import CallSite
from invgen.ir import facts
from invgen.ir.points import Point
from invgen.kernel.execution.naming import Naming
from invgen.logic.formula import Formula
from invgen.logic.terms import Fact, Term, equal


@lru_cache(maxsize=4096)
def calls(function: ir.Function) -> dict[int, CallSite]:
    """By place. The callee of a call through a pointer is just `*`."""
    found = {
        pc: (function.spans[pc], item.callee.var if isinstance(item.callee, ir.Addr) else "*")
        for pc, item in enumerate(function.code)
        if isinstance(item, ir.Call)
    }
    totals, seen = Counter(key for keys in found.values() for key in keys), Counter[object]()
    sites = {}
    for pc, (span, callee) in found.items():
        seen.update((span, callee))
        nth, order = (seen[key] if totals[key] > 1 else None for key in (span, callee))
        sites[pc] = CallSite(function.name, span.line, nth, callee, order)
    return sites


def leading_to(site: CallSite, function: str) -> CallSite:
    return site._replace(callee="*" + function) if site.callee == "*" else site


def call_sites(program: ir.Program, point: Point) -> tuple[CallSite, ...]:
    return tuple(
        leading_to(calls(program.functions[name])[pc], callee) for (name, pc), (callee, _) in pairwise(point)
    )


def route(program: ir.Program, point: Point) -> tuple[str, ...]:
    """The context of a loop with no line number: the outermost function, and then each callee."""
    steps = [call.callee + (f"#{call.order}" if call.order else "") for call in call_sites(program, point)]
    return (point[0][0], *steps) if steps else ()


def _passed(function: ir.Function, pc: int, argument: ir.Expr) -> str | None:
    """The variable that was copied into this argument just before the call."""
    for instruction in (function.code[at] for at in reversed(range(pc))):
        if not isinstance(argument, ir.Reg) or not isinstance(instruction, ir.Assign | ir.Load | ir.Label):
            break
        if facts.written(instruction) == argument.var:
            argument = instruction.value if isinstance(instruction, ir.Assign) else ir.Const(0)
            break
    return argument.var if isinstance(argument, ir.Reg) else None


def aliases(naming: Naming, point: Point) -> dict[str, str]:
    """Names that equal another by the look of the code, which an invariant need not say.

    A caller's variable equals the parameter that it was passed for, and `old(p)` equals `p`, as long
    as the parameter is never assigned. The checker proves these equations like all others.
    """
    if point[-1][1] < 0:
        return {}
    functions, names = naming.program.functions, naming.site(point).names
    texts = {(name.frame, name.key): text for text, name in names.items() if name.kind == "register"}
    same: dict[str, str] = {}
    for frame in reversed(range(len(point) - 1)):
        caller, callee = functions[point[frame][0]], functions[point[frame + 1][0]]
        call = caller.code[point[frame][1]]
        assert isinstance(call, ir.Call)
        for key, argument in zip(callee.params, call.args, strict=False):
            inner, outer = (
                texts.get((frame + 1, key)),
                texts.get((frame, _passed(caller, point[frame][1], argument) or "")),
            )
            if (
                inner
                and outer
                and key not in facts.assigned(callee)
                and ((names[outer].live and names[inner].live) or names[outer].field.scalar.pointer)
                and names[inner].field.scalar == names[outer].field.scalar
            ):
                same.setdefault(outer, same.get(inner, inner))
    for text, name in names.items():
        if (
            name.kind == "old"
            and name.key not in facts.assigned(functions[point[0][0]])
            and (0, name.key) in texts
        ):
            same[text] = same.get(texts[0, name.key], texts[0, name.key])
    return same


def unsaid(same: dict[str, str]) -> tuple[Fact, ...]:
    return tuple(equal(Term(a), Term(b)) for a, b in same.items())


def with_facts(formula: Formula, more: Iterable[Fact]) -> Formula:
    more = tuple(more)
    return tuple(case._replace(facts=case.facts + more) for case in formula) if more else formula


def without_facts(formula: Formula, fewer: Iterable[Fact]) -> Formula:
    fewer = set(fewer)
    return tuple(
        case._replace(facts=tuple(fact for fact in case.facts if fact not in fewer)) for case in formula
    )
