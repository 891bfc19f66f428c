"""Follows the checker's paths through one function, and writes the ghost code for each edge of its graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from invgen import ir
from invgen.export import Inexpressible
from invgen.export.proof.cursor import SPLITS, Cursor, is_evident
from invgen.export.proof.folding import Folding
from invgen.export.proof.frames import Frames
from invgen.export.proof.language import (
    NULL,
    NUMBER,
    Assign,
    Block,
    Expr,
    If,
    Literal,
    Op,
    Var,
)
from invgen.export.proof.lemmas import Lemmas
from invgen.export.proof.record import Node
from invgen.export.proof.theory import Alternatives, is_case, is_instance
from invgen.export.proof.values import ARITHMETIC
from invgen.ir.points import ENTRY, EXIT, GLOBAL, Point
from invgen.layout import BYTES, Layout
from invgen.logic.formula import Case, counter
from invgen.logic.terms import Term
from invgen.prove.calls import CALL
from invgen.prove.checker import Source
from invgen.prove.entail import Matched
from invgen.prove.naming import OLD, RESULT
from invgen.prove.state import Kind, State

Edge = tuple[Point, int | None]
"""The place after an instruction, with the target if it is a branch. A function starts after its ENTRY."""


class _At(NamedTuple):
    cursor: Cursor
    stack: tuple[str, ...]
    """The functions whose frames the state holds."""
    point: Point
    """The last instruction, or after an arrival the point that was reached."""


class Replay:
    def __init__(self, frames: Frames, lemmas: Lemmas, owner: str) -> None:
        self.frames, self.lemmas, self.owner, self.program = frames, lemmas, owner, frames.program
        self.ghost: dict[Edge, list[tuple[int, Block]]] = defaultdict(list)
        """The code on each edge, for each numbered path that takes it."""
        self.path = frames.theory.names.ghost("path", NUMBER)
        self.layouts: dict[tuple[Point, ir.Expr], Layout] = {}
        """The type of the block that an instruction reaches through an address, or allocates with a size."""
        self.reached: set[Point] = set()
        self.first_paths: set[int] = set()
        """The numbers with which paths leave a source."""
        self._paths = 0

    def start(self, point: Point, roots: dict[Source, list[Node]]) -> None:
        """Write the proof from an invariant or the precondition to the next."""
        block: Block = []
        self.ghost[point, None].append((0, block))
        cursor, stack = Cursor(self.lemmas, block), tuple(name for name, _ in point)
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
        if point[-1][1] >= 0:
            return self.frames.invariant(point)
        interface = self.frames.interface(point[0][0])
        return interface.requires if point[-1][1] == ENTRY else interface.ensures

    def _cases(self, cursor: Cursor, formula: Alternatives, selector: Var | None) -> list[Cursor]:
        conditions = [is_case(selector, index) for index in range(len(formula.cases))]
        return [self._numbered(inner) for inner in cursor.among(conditions)]

    def _produce(self, cursor: Cursor, node: Node, witnesses: Sequence[Var], at: _At) -> None:
        for sym, witness in zip(node.data[0].exists, witnesses, strict=True):
            cursor.keep(sym, witness)
        cursor.see(node.state, self._places(node.state, at))
        self._walk(node.children, at)

    def _numbered(self, cursor: Cursor) -> Cursor:
        self._paths += 1
        cursor.path = self._paths
        cursor.block.append(Assign(self.path, Literal(cursor.path)))
        return cursor

    def _onto(self, cursor: Cursor, point: Point, target: int | None = None) -> Cursor:
        block: Block = []
        self.ghost[point, target].append((cursor.path, block))
        return cursor.at(block)

    def instruction(self, point: Point) -> ir.Instruction:
        return self.program.functions[point[-1][0]].code[point[-1][1]]

    def _places(self, state: State, at: _At) -> Iterator[tuple[Term, Expr]]:
        """The variables that hold the state's terms."""
        frames, owner = self.frames, self.owner
        call = self.instruction(at.point) if at.point[-1][1] >= 0 else None
        returned = isinstance(call, ir.Call) and (CALL, RESULT) in state.env
        for key, term in state.env.items():
            place: Expr | None = None
            if isinstance(key, str):
                named = not isinstance(call, ir.Call) and not key.startswith("&")
                place = frames.name(at.point, key) if named else None
            elif not isinstance(key, tuple):
                continue
            elif key == (CALL, RESULT) and isinstance(call, ir.Call):
                assert isinstance(call.callee, ir.Addr)
                result = frames.result(call.callee.var)
                place = (
                    frames.variable(owner, at.point[-1][0], call.dst)
                    if call.dst
                    else result and frames.passed(result)
                )
            elif key[0] == GLOBAL:
                place = frames.address(key[1]) if key[1] in frames.naming.globals_of(owner) else None
            elif key[0] == OLD:
                place = frames.interface(owner).logical.get(key[1])
                if key[1] in self.program.functions[owner].params:
                    place = frames.parameter(owner, key[1])
            elif 0 <= key[0] < len(at.stack):
                overwritten = returned and key == (len(at.stack) - 1, getattr(call, "dst", None))
                place = None if overwritten else frames.variable(owner, at.stack[key[0]], key[1])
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
                elif isinstance(node.end, Matched):
                    given = self._formula(place.point)
                    self._establish(place.cursor, node.end, given, node.end.case, lambda var: var)
                elif node.end and not place.stack and _holds_blocks(node.end.state):
                    raise Inexpressible("memory that is still allocated when `main` returns")

    def _execute(self, node: Node, at: _At) -> list[tuple[Node, _At]]:
        callers, name, pc = node.data
        point: Point = (*callers, (name, pc))
        instruction, cursor = self.instruction(point), at.cursor
        stack = tuple(function for function, _ in point)
        if len(set(stack)) < len(stack):
            raise Inexpressible("a recursion that was unrolled, and has no contract")
        self.reached.add(point)
        at = _At(cursor, stack, point)
        match instruction:
            case ir.Head(unrolled=True):
                raise Inexpressible("a loop over variable arguments")
            case ir.Head():
                return [(node, at)]
            case ir.Branch():
                return self._branch(node, instruction, at)
            case ir.Alloc(stack=True):
                raise Inexpressible("`alloca` or a variable-length array")
            case ir.Alloc(dst):
                for child in node.children:
                    if child.data[0]:
                        self._note_allocation(point, instruction, child)
                failed = Op("==", self.frames.variable(self.owner, name, dst), NULL)
                cursor, split = self._onto(cursor, point), If(failed, [], [])
                if len(node.children) == 1:
                    return [(node.children[0], at._replace(cursor=cursor))]
                cursor.block.append(split)
                return [
                    (
                        child,
                        at._replace(
                            cursor=self._numbered(cursor.at(split.otherwise if child.data[0] else split.then))
                        ),
                    )
                    for child in node.children
                ]
            case ir.Call(_, callee):
                span = self.program.functions[name].spans[pc]
                if not isinstance(callee, ir.Addr):
                    raise Inexpressible(f"a call through a pointer, at {span}")
                if callee.var not in self.program.functions:
                    raise Inexpressible(f"a call of `{callee.var}`, which has no body, at {span}")
                if callee.var in self.frames.proof.contracts:
                    return [(node, at)]
                stack += (callee.var,)
            case ir.Return():
                stack = stack[:-1]
            case ir.Load(_, address) | ir.Store(address) | ir.Free(address) | ir.Fill(address):
                self._note_layout(point, address, node.state)
            case ir.Copy(target, source):
                self._note_layout(point, target, node.state)
                self._note_layout(point, source, node.state)
        return [(node, _At(self._onto(cursor, point), stack, point))]

    def _note_layout(self, point: Point, address: ir.Expr, state: State) -> None:
        while isinstance(address, ir.Offset):
            address = address.base
        if not isinstance(address, ir.Reg | ir.Addr):
            return
        term = state.env.get((len(point) - 1, address.var)) or state.env.get((GLOBAL, address.var))
        if term is not None and (block := state.blocks.get(term.sym)):
            if block.start != term.off:
                raise Inexpressible(ARITHMETIC)
            self._note((point, address), block.layout)

    def _note(self, key: tuple[Point, ir.Expr], layout: Layout) -> None:
        if self.layouts.setdefault(key, layout).lent() != layout.lent():
            raise Inexpressible("a statement that is applied to blocks of different types")

    def _note_allocation(self, point: Point, alloc: ir.Alloc, node: Node) -> None:
        """A new block has the type that it is next given, on some path."""
        sym, pending = node.state.env[len(point) - 1, alloc.dst].sym, [node]
        while pending:
            node = pending.pop()
            if (block := node.state.blocks.get(sym)) and block.layout != BYTES:
                return self._note((point, alloc.size), block.layout)
            pending += node.children
        return None

    def _branch(self, node: Node, branch: ir.Branch, at: _At) -> list[tuple[Node, _At]]:
        children = node.children
        if children[0].rule != "branch":
            following = children[0]
            while following.rule != "execute":
                following = following.children[0]
            return [(node, at._replace(cursor=self._onto(at.cursor, at.point, following.data[2])))]
        found = []
        for child in children:
            cursor = self._onto(at.cursor, at.point, child.data[0])
            found.append((child, at._replace(cursor=self._numbered(cursor) if len(children) > 1 else cursor)))
        target, fact = children[0].data
        if len(children) == 1 and branch.then != branch.otherwise:
            cursor = self._onto(
                at.cursor, at.point, branch.otherwise if target == branch.then else branch.then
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
        logical, ensures = list(interface.logical.values()), interface.ensures
        case = leaf.case._replace(exists=leaf.case.exists[len(logical) :])
        self._establish(at.cursor, leaf, interface.requires, case, frames.passed, logical)
        cursor = self._onto(at.cursor, at.point)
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
            state.env[CALL, RESULT] = Term("?result")
            inner.see(state, self._places(state, place))
            case = case.instantiate(self._passed(name, state), counter("?some"))
            inner.known.update(zip(case.exists, witnesses, strict=True))
            inner.exhaust([*case.atoms, *state.segments])

    def _passed(self, callee: str, state: State) -> dict[str, Term]:
        """The values of the free symbols of a postcondition, during a call."""
        found = {key[1]: term for key, term in state.env.items() if isinstance(key, tuple) and key[0] == CALL}
        names = self.frames.naming.site(((callee, EXIT),)).names
        keys = {text: RESULT if name.kind == "result" else name.key for text, name in names.items()}
        shared = {
            text: self.frames.naming.value(state, name)
            for text, name in names.items()
            if name.frame == GLOBAL and name.key in self.frames.naming.globals_of(callee)
        }
        return found | shared | {text: found[key] for text, key in keys.items() if key in found}


def _holds_blocks(state: State) -> bool:
    return bool(state.segments) or any(block.kind is Kind.HEAP for block in state.blocks.values())
