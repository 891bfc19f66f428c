"""Follows the checker's paths through one function, and writes the ghost code for each edge of its graph."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple

from invgen import ir
from invgen.export import Inexpressible
from invgen.export.proof.cursor import SPLITS, Cursor, is_evident
from invgen.export.proof.folding import Folding
from invgen.export.proof.frames import Frames, stack_of
from invgen.export.proof.language import NULL, NUMBER, Assign, Block, Expr, If, Invoke, Literal, Op, Var
from invgen.export.proof.lemmas import Lemmas
from invgen.export.proof.record import Node
from invgen.export.proof.sightings import Sightings, Stop
from invgen.export.proof.theory import Alternatives, is_case, is_instance
from invgen.ir import facts
from invgen.ir.points import ENTRY, GLOBAL, Point, exit_of, function_of, is_in_code, owner_of, place_of
from invgen.kernel.certificate import Source
from invgen.kernel.prover import Matched
from invgen.kernel.symbolic.keys import CALL_RESULT, Part
from invgen.kernel.symbolic.state import Kind, State
from invgen.logic.formula import Case, Segment, counter
from invgen.logic.terms import Term

Target = int | str | None
Edge = tuple[Stop, Target]
"""The place after an instruction, with the target of a branch or a call. A function starts after its ENTRY."""


class _At(NamedTuple):
    cursor: Cursor
    stack: tuple[str, ...]
    """The functions whose frames the state holds."""
    point: Point
    """The last instruction, or after an arrival the point that was reached."""
    round: int = 0
    callee: str = ""
    """The function whose contract is being used."""

    @property
    def stop(self) -> Stop:
        return Stop(self.round, self.point)


class Replay:
    def __init__(self, frames: Frames, lemmas: Lemmas, owner: str) -> None:
        self.frames, self.lemmas, self.owner, self.program = frames, lemmas, owner, frames.program
        self.ghost: dict[Edge, list[tuple[int, Block]]] = defaultdict(list)
        """The code on each edge, for each numbered path that takes it."""
        self.path = frames.theory.names.ghost("path", NUMBER)
        self.sightings = Sightings(frames.theory, frames.program, frames.proof)
        self.reached: set[Stop] = set()
        self.callees: dict[Stop, dict[str, None]] = defaultdict(dict)
        self.exits: set[Stop] = set()
        """Where `main` returns while its globals hold blocks."""
        self.ends: dict[Point, Counter[Point | None]] = defaultdict(Counter)
        """For each source, how many of its paths end at each cut point, or elsewhere."""
        self._source: Point = ()
        self.first_paths: set[int] = set()
        """The numbers with which paths leave a source."""
        self._paths = 0

    def start(self, point: Point, roots: Mapping[Source, list[Node]]) -> None:
        """Write the proof from an invariant or the precondition to the next."""
        block: Block = []
        self._source = point
        self.ghost[Stop(0, point), None].append((0, block))
        cursor, stack = Cursor(self.lemmas, block), stack_of(point)
        if Source(point, None) in roots:
            self.first_paths.add(self._numbered(cursor).path)
            self._walk(roots[Source(point, None)], _At(cursor, stack, point))
            return
        given = self._formula(point)
        for index, inner in enumerate(self._cases(cursor, given, given.selector)):
            self.first_paths.add(inner.path)
            nodes = roots[Source(point, given.cases[index])]
            if nodes:
                self._produce(inner, nodes[0], given.witnesses(index), _At(inner, stack, point))
            else:
                inner.known.update(given.values[index].known)
                inner.exhaust(given.cases[index].atoms)

    def _formula(self, point: Point) -> Alternatives:
        if is_in_code(point):
            return self.frames.invariant(point)
        interface = self.frames.interface(owner_of(point))
        return interface.requires if place_of(point) == ENTRY else interface.ensures

    def _cases(self, cursor: Cursor, formula: Alternatives, selector: Var | None) -> list[Cursor]:
        conditions = [is_case(selector, index) for index in range(len(formula.cases))]
        return [self._numbered(inner) for inner in cursor.among(conditions)]

    def _produce(self, cursor: Cursor, node: Node, witnesses: Sequence[Var], at: _At) -> None:
        for sym, witness in zip(node.data[0].exists, witnesses, strict=True):
            cursor.keep(sym, witness)
        cursor.see(node.state, self._places(node.state, at))
        for atom in node.data[0].atoms if self._counts_far else ():
            if isinstance(atom, Segment) and atom.length:
                bound = self.lemmas.bounded(atom, node.state.longest(atom))
                cursor.block.append(Invoke(bound, self.frames.theory.instance(atom, cursor).args))
        self._walk(node.children, at)

    @cached_property
    def _counts_far(self) -> bool:
        """Whether it can matter that a list has no more cells than the memory has room for."""
        code = (item for function in self.program.functions.values() for item in function.code)
        parts = facts.parts(operand for item in code for operand in facts.operands(item))
        size = self.program.model.size.size
        return any(isinstance(part, ir.Binary) and part.type.size >= size for part in parts)

    def _numbered(self, cursor: Cursor) -> Cursor:
        self._paths += 1
        cursor.path = self._paths
        cursor.block.append(Assign(self.path, Literal(cursor.path)))
        return cursor

    def _onto(self, cursor: Cursor, stop: Stop, target: Target = None) -> Cursor:
        block: Block = []
        self.ghost[stop, target].append((cursor.path, block))
        return cursor.at(block)

    def instruction(self, point: Point) -> ir.Instruction:
        return self.program.functions[function_of(point)].code[place_of(point)]

    def _places(self, state: State, at: _At) -> Iterator[tuple[Term, Expr]]:
        """The variables that hold the state's terms."""
        frames, owner = self.frames, self.owner
        call = self.instruction(at.point) if is_in_code(at.point) else None
        returned = isinstance(call, ir.Call) and CALL_RESULT in state.env
        for key, term in state.env.items():
            place: Expr | None = None
            if isinstance(key, str):
                named = not isinstance(call, ir.Call) and not key.startswith("&")
                with suppress(Inexpressible):  # An item of an array has no place, and is seldom needed.
                    place = frames.name(at.point, key) if named else None
            elif not isinstance(key, tuple):
                continue
            elif key == CALL_RESULT and isinstance(call, ir.Call):
                result = frames.result(at.callee)
                place = frames.variable(at.stack, call.dst) if call.dst else result and frames.passed(result)
            elif key[0] == GLOBAL:
                item = self.program.globals.get(key[1])
                is_seen = item is None or item.constant or key[1] in frames.naming.globals_of(owner)
                place = frames.address(key[1]) if is_seen else None
            elif key[0] == Part.OLD:
                place = frames.interface(owner).logical.get(key[1])
                if key[1] in self.program.functions[owner].params:
                    place = frames.parameter(owner, key[1])
            elif 0 <= key[0] < len(at.stack):
                overwritten = returned and key == (len(at.stack) - 1, getattr(call, "dst", None))
                place = None if overwritten else frames.variable(at.stack[: key[0] + 1], key[1])
            if place is not None:
                yield term, place

    def _walk(self, nodes: Sequence[Node], at: _At) -> None:
        """Each item that is pending is a set of sibling steps, and the place before them."""
        pending = [(nodes, at)]
        while pending:
            nodes, at = pending.pop()
            first, cursor = nodes[0], at.cursor
            if first.rule == "arrive":
                at = at._replace(point=first.data[0])
            cursor.see(first.state, self._places(first.state, at))
            if first.rule in SPLITS:
                cases = cursor.follow(nodes)
                after = [
                    (n, at._replace(cursor=self._numbered(c) if len(cases) > 1 else c)) for n, c in cases
                ]
            elif first.rule == "execute":
                after = self._execute(first, at)
            elif first.rule == "call":
                self._call(first, at)
                continue
            elif first.rule == "arrive":
                after = [(first, at)]
            else:
                raise Inexpressible(f"the step `{first.rule}`")
            for node, place in reversed(after):
                if node.children:
                    pending.append((node.children, place))
                    continue
                self.ends[self._source][place.point if isinstance(node.end, Matched) else None] += 1
                if isinstance(node.end, Matched):
                    given = self._formula(place.point)
                    self._establish(place.cursor, node.end, given, node.end.case, lambda var: var)
                elif node.end and not place.stack and _holds_blocks(node.end.state):
                    self.exits.add(place.stop)

    def stop(self, round: int, point: Point) -> Stop:
        """A cut point has one copy."""
        return Stop(0 if point in self.frames.proof.invariants else round, point)

    def _execute(self, node: Node, at: _At) -> list[tuple[Node, _At]]:
        callers, name, pc = node.data
        point: Point = (*callers, (name, pc))
        instruction, cursor, stack = self.instruction(point), at.cursor, stack_of(point)
        stop = self.stop(at.round, point)
        self.reached.add(stop)
        at, callee = _At(cursor, stack, point, stop.round), None
        with placed(self.program, point):
            self.sightings.note(stop, instruction, node, cursor)
            if isinstance(instruction, ir.Call):
                callee = self._callee(instruction, node, point)
                self.callees[stop][callee] = None
            self._compare(instruction, node, at)
        match instruction:
            case ir.Head() if point in self.frames.proof.invariants:
                return [(node, at)]
            case ir.Head():
                at = at._replace(round=at.round + 1)
            case ir.Branch():
                return self._branch(node, instruction, at)
            case ir.Alloc(dst) if len(node.children) > 1:
                cursor, split = (
                    self._onto(cursor, stop),
                    If(Op("==", self.frames.variable(stack, dst), NULL), [], []),
                )
                cursor.block.append(split)
                blocks = (split.otherwise if child.data[0] else split.then for child in node.children)
                places = (at._replace(cursor=self._numbered(cursor.at(block))) for block in blocks)
                return list(zip(node.children, places, strict=True))
            case ir.Alloc(stack=False):
                node = node.children[0]
            case ir.Call() if callee and callee in self.frames.proof.contracts:
                return [(node, at._replace(callee=callee))]
            case ir.Call() if callee:
                stack += (callee,)
            case ir.Return():
                stack = stack[:-1]
        return [(node, at._replace(cursor=self._onto(cursor, stop, callee), stack=stack))]

    def _compare(self, instruction: ir.Instruction, node: Node, at: _At) -> None:
        """The checker knows the answer of a comparison that is used as a value."""
        operands = () if isinstance(instruction, ir.Branch) else facts.operands(instruction)
        for test in (part for part in facts.parts(operands) if isinstance(part, ir.Compare)):
            fact = self.sightings.access(at.point, node.state).condition(test)
            for known in (fact, fact.negated()):
                if all(at.cursor.find(sym) for sym, _ in fact.terms) and node.state.proves(known):
                    at.cursor.prove(known)

    def _callee(self, call: ir.Call, node: Node, point: Point) -> str:
        target = self.sightings.access(point, node.state).value(call.callee)
        if target.sym[:1] != "&" or target.sym[1:] not in self.program.functions:
            what = (
                f"`{target.sym[1:]}`, which has no body" if target.sym[:1] == "&" else "an unknown function"
            )
            raise Inexpressible(f"a call of {what}")
        return target.sym[1:]

    def _branch(self, node: Node, branch: ir.Branch, at: _At) -> list[tuple[Node, _At]]:
        children = node.children
        if children[0].rule != "branch":
            following = children[0]
            while following.rule != "execute":
                following = following.children[0]
            return [(node, at._replace(cursor=self._onto(at.cursor, at.stop, following.data[2])))]
        found = []
        for child in children:
            cursor = self._onto(at.cursor, at.stop, child.data[0])
            found.append((child, at._replace(cursor=self._numbered(cursor) if len(children) > 1 else cursor)))
        target, fact = children[0].data
        if len(children) == 1 and branch.then != branch.otherwise:
            cursor = self._onto(
                at.cursor, at.stop, branch.otherwise if target == branch.then else branch.then
            )
            if not is_evident(fact, children[0].state):
                cursor.see(children[0].state, self._places(children[0].state, at))
                cursor.refute(fact.negated())
        return found

    def _establish(
        self,
        cursor: Cursor,
        leaf: Matched,
        formula: Alternatives,
        case: Case,
        own: Callable[[Var], Var],
        logical: Sequence[Var] = (),
    ) -> None:
        """Fold the heap into a case of a formula, and set the ghost variables that say how."""
        folding = Folding(cursor, leaf)
        folding.run()
        index = formula.cases.index(case)
        for var, sym in zip((*logical, *formula.witnesses(index)), leaf.instance.exists, strict=True):
            cursor.block.append(Assign(own(var), folding.witness(sym, var.type.pointer)))
        if formula.selector:
            cursor.block.append(Assign(own(formula.selector), Literal(index)))

    def _call(self, node: Node, at: _At) -> None:
        name, leaf = node.data
        frames, interface = self.frames, self.frames.interface(name)
        for sym, start, size in (loan.home for loan in leaf.goal.loans):
            block = leaf.state.blocks[sym]
            if frames.theory.struct(block.layout, block.size).arrays and (start, size) != (
                Term(""),
                block.size,
            ):
                raise Inexpressible(f"lending `{name}` a part of a block that holds an array")
        logical, ensures = list(interface.logical.values()), interface.ensures
        case = leaf.case._replace(exists=leaf.case.exists[len(logical) :])
        self._establish(at.cursor, leaf, interface.requires, case, frames.passed, logical)
        cursor = self._onto(at.cursor, at.stop, name)
        selector = ensures.selector and frames.passed(ensures.selector)
        children = list(node.children)
        for index, inner in enumerate(self._cases(cursor, ensures, selector)):
            case, witnesses = ensures.cases[index], [frames.passed(var) for var in ensures.witnesses(index)]
            place = at._replace(cursor=inner)
            child = next(
                (c for c in children if is_instance(c.data[0], case, self._passed(name, c.state))), None
            )
            if child is not None:
                children.remove(child)
                self._produce(inner, child, witnesses, place)
                continue
            state = node.state.copy()
            state.segments = [s for i, s in enumerate(state.segments) if i not in leaf.goal.used]
            state.blocks = {
                sym: block._replace(slots={})
                for sym, block in state.blocks.items()
                if block.kind is Kind.VARIABLE
            }
            state.env[CALL_RESULT] = Term("?result")
            inner.see(state, self._places(state, place))
            case = case.instantiate(self._passed(name, state), counter("?some"))
            inner.known.update(zip(case.exists, witnesses, strict=True))
            inner.exhaust([*case.atoms, *state.segments])

    def _passed(self, callee: str, state: State) -> dict[str, Term]:
        """The values of the free symbols of a postcondition, during a call."""
        found = {name: term for (_, name), term in state.part(Part.CALL).items()}
        names = self.frames.naming.site(exit_of(callee)).names
        keys = {text: name.key for text, name in names.items()}
        shared = {
            text: self.frames.naming.value(state, name)
            for text, name in names.items()
            if name.frame == GLOBAL and name.key in self.frames.naming.globals_of(callee)
        }
        logical = {text: found[text] for text in self.frames.interface(callee).logical}
        return logical | shared | {text: found[key] for text, key in keys.items() if key in found}


@contextmanager
def placed(program: ir.Program, point: Point) -> Iterator[None]:
    """Adds the line to a refusal. A stand-in has none of its own."""
    try:
        yield
    except Inexpressible as what:
        name, pc = next(frame for frame in reversed(point) if program.functions[frame[0]].has_source)
        raise Inexpressible(f"{what}, at {program.functions[name].spans[pc]}") from None


def _holds_blocks(state: State) -> bool:
    return bool(state.segments) or any(block.kind is Kind.HEAP for block in state.blocks.values())
