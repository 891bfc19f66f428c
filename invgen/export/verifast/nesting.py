"""Turns labelled code back into the program's `while` and `if`. A jump that neither explains stays a `goto`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from invgen.export.proof.language import (
    NUMBER,
    TRUE,
    Assign,
    Block,
    Ghost,
    Goto,
    Halt,
    If,
    Label,
    Leave,
    Literal,
    Op,
    Return,
    Statement,
    Var,
    While,
    negated,
    walk,
)
from invgen.export.proof.names import Names
from invgen.export.verifast.expressions import ghostly, leading, may_precede, with_connectives

BREAK = Leave("break")
_NEXT = "_again"
"""Ends the name of the label at the end of a loop's body."""


class _Part(NamedTuple):
    """A label and its code, every path of which ends in a jump or leaves the function."""

    label: Label
    code: Block

    @property
    def loops(self) -> tuple[str, ...]:
        return self.label.within + (self.label.name,) * (self.label.invariant is not None)


def nested(body: Block, names: Names) -> Block | None:
    """None if a jump leads into a loop."""
    placed = _placed(_merged(body))
    if placed is None:
        return None
    fallen = _falling(placed, (), (), ())
    return _tidied(fallen, {item.label for item in walk(fallen) if isinstance(item, Goto)}, names)


def _merged(body: Block) -> list[_Part]:
    """Joining two tests may leave one jump to a label, whose code may then be the next test."""
    parts = [_Part(Label(""), [])]
    for statement in body:
        if isinstance(statement, Label):
            parts.append(_Part(statement, []))
        else:
            parts[-1].code.append(statement)
    while True:
        parts = [_Part(label, with_connectives(code)) for label, code in parts]
        jumps = Counter(
            (item.label, part.loops) for part in parts for item in walk(part.code) if isinstance(item, Goto)
        )
        totals = Counter(label for label, _ in jumps.elements())
        single = {
            label.name: code
            for label, code in parts
            if label.invariant is None and jumps[label.name, label.within] == 1 == totals[label.name]
        }
        if not single:
            return parts
        parts = [_Part(label, _inlined(code, single)) for label, code in parts if label.name not in single]


def _inlined(block: Block, codes: dict[str, Block]) -> Block:
    out: Block = []
    for item in block:
        if isinstance(item, If):
            out.append(If(item.condition, _inlined(item.then, codes), _inlined(item.otherwise, codes)))
        else:
            out += (
                _inlined(codes[item.label], codes)
                if isinstance(item, Goto) and item.label in codes
                else [item]
            )
    return out


_Path = tuple[tuple[Block, str], ...]
"""Blocks from the outermost, each with the label of the loop whose body it is."""


def _placed(parts: list[_Part]) -> Block | None:
    """Each part goes to the end of the innermost block that holds all jumps to it and is in no other loop."""
    root: Block = []
    jumps: dict[str, list[_Path]] = defaultdict(list, {"": [((root, ""),)]})
    bodies: dict[str, Block] = {}
    done: set[str] = set()

    def add(code: Block, path: _Path) -> bool:
        for item in code:
            if isinstance(item, If):
                arms = item.then, item.otherwise
                item = If(item.condition, [], [])
                if not (
                    add(arms[0], (*path, (item.then, ""))) and add(arms[1], (*path, (item.otherwise, "")))
                ):
                    return False
            elif isinstance(item, Goto) and item.label in done:
                if all(loop != item.label for _, loop in path):
                    return False
                item = Goto(item.label + _NEXT)
            elif isinstance(item, Goto):
                jumps[item.label].append(path)
            path[-1][0].append(item)
        return True

    for label, code in parts:
        if not (paths := jumps[label.name]):
            return None
        shared = list(zip(*paths, strict=False))
        is_common = (
            all(b is at[0][0] and (not loop or loop in label.within) for b, loop in at) for at in shared
        )
        path = paths[0][: next((depth for depth, common in enumerate(is_common) if not common), len(shared))]
        path[-1][0].append(Label(label.name))
        done.add(label.name)
        if label.invariant is not None:
            bodies[label.name] = []
            path[-1][0].append(While(TRUE, label.invariant, bodies[label.name], label.name))
            path = (*path, (bodies[label.name], label.name))
        if not add(code, path):
            return None
    for name, body in bodies.items():
        body.append(Label(name + _NEXT))
    return root


def _falling(block: Block, after: Collection[str], out: Collection[str], again: Collection[str]) -> Block:
    """Without the jumps to the labels that follow anyway. `break` leads to `out`, and `continue` to `again`."""
    found: Block = []
    for item in reversed(block):
        if isinstance(item, Goto):
            if item.label not in after:
                found.append(
                    BREAK if item.label in out else Leave("continue") if item.label in again else item
                )
                after = (item.label,)
            continue
        if isinstance(item, If):
            item = If(
                item.condition, *(_falling(arm, after, out, again) for arm in (item.then, item.otherwise))
            )
        elif isinstance(item, While):
            item = replace(item, body=_falling(item.body, (), after, (item.label + _NEXT,)))
        after = (*after, item.name) if isinstance(item, Label) else ()
        found.append(item)
    return found[::-1]


def _ends(block: Block) -> bool:
    last = block[-1] if block else None
    if isinstance(last, If):
        return _ends(last.then) and _ends(last.otherwise)
    return isinstance(last, Return | Halt | Goto | Leave)


def _tidied(block: Block, used: Collection[str], names: Names) -> Block:
    out: Block = []
    for item in block:
        if isinstance(item, If):
            test, (then, otherwise) = (
                item.condition,
                (_tidied(arm, used, names) for arm in (item.then, item.otherwise)),
            )
            if not then or (leading(otherwise)[1] == [BREAK] and leading(then)[1] != [BREAK]):
                test, then, otherwise = negated(test), otherwise, then
            out += [If(test, then), *otherwise] if _ends(then) else [If(test, then, otherwise)]
        elif isinstance(item, While):
            out += _with_test(replace(item, body=_tidied(item.body, used, names)), names)
        elif not isinstance(item, Label) or item.name in used:
            out.append(item)
    return out


def _with_test(loop: While, names: Names) -> Block:
    """The ghost steps before and after the test move into the body, and behind the loop."""
    before, rest = leading(loop.body)
    test = rest[0] if rest else None
    if not isinstance(test, If) or test.otherwise or not may_precede(test.condition, before):
        return [loop]
    leaving, way_out = leading(test.then)
    if way_out != [BREAK]:
        return [loop]
    loop = replace(loop, condition=negated(test.condition), body=ghostly(before) + rest[1:])
    if not before + leaving:
        return [loop]
    broke = Var(names.fresh("broke"), NUMBER, ghost=True)
    marked, unbroken = _marking(loop.body, Ghost([Assign(broke, Literal(1))])), Op("==", broke, Literal(0))
    if marked == loop.body:
        return [loop, Ghost(before + leaving)]
    loop = replace(loop, invariant=(*loop.invariant, unbroken), body=marked)
    return [Ghost([Assign(broke, Literal(0))]), loop, Ghost([If(unbroken, before + leaving)])]


def _marking(block: Block, mark: Statement) -> Block:
    """With `mark` before each `break` of this loop."""
    out: Block = []
    for item in block:
        if isinstance(item, If):
            item = If(item.condition, _marking(item.then, mark), _marking(item.otherwise, mark))
        out += [mark, item] if item == BREAK else [item]
    return out
