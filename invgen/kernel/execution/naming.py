"""Between the names that formulas use at a program point and the contents of a symbolic state."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from invgen import ir
from invgen.ir import facts, writes
from invgen.ir.points import GLOBAL, REMEMBERED, Name, Point, Site, entry_of, owner_of, site
from invgen.kernel.execution.access import static_address
from invgen.kernel.symbolic import memory
from invgen.kernel.symbolic.keys import Key, Part, Variable
from invgen.kernel.symbolic.state import Block, Kind, State
from invgen.layout import POINTER, Field
from invgen.logic.formula import Formula
from invgen.logic.scope import Scope
from invgen.logic.terms import Term, constant


class Naming:
    """The sites of one program. A function that is proved on its own sees only the globals it can reach."""

    def __init__(self, program: ir.Program) -> None:
        self.program = program
        self._sites: dict[Point, Site] = {}
        self._read: dict[str, set[str]] = {}
        self._reach: dict[str, set[str]] = {}

    @cached_property
    def _taken(self) -> frozenset[str]:
        return facts.address_taken(self.program)

    @cached_property
    def functions(self) -> tuple[str, ...]:
        """Those that a formula may name. From `main`, one that is only called by name is nobody's value."""
        program = self.program
        code = (instruction for function in program.functions.values() for instruction in function.code)
        direct = all(isinstance(i.callee, ir.Addr) for i in code if isinstance(i, ir.Call))
        closed = direct and program.entry == "main"
        return tuple(
            key for key in (*program.functions, *program.externs) if not closed or key in self._taken
        )

    def _reached(self, function: str) -> Collection[str]:
        """The functions and globals that the function or its callees can name."""
        program = self.program
        if function not in self._reach:
            work, reached = [function], {function}
            while work:
                key = work.pop()
                if key in program.functions:
                    code = program.functions[key].code
                    found = facts.addresses(e for instruction in code for e in facts.operands(instruction))
                    found += [
                        n for i in code if isinstance(i, ir.Call) for n in facts.callees(i, self._taken)
                    ]
                    found += [
                        n for i in code if isinstance(i, ir.Unmodelled) for n in facts.changed_by(i, program)
                    ]
                else:
                    found = _pointed_to(program.globals[key]) if key in program.globals else []
                work += set(found) - reached
                reached.update(found)
            self._reach[function] = reached | program.globals.keys() if function == program.entry else reached
        return self._reach[function]

    def globals_of(self, function: str) -> tuple[str, ...]:
        """The writable ones among them."""
        reached = self._reached(function)
        return tuple(
            key for key, item in self.program.globals.items() if key in reached and not item.constant
        )

    def only_read(self, function: str) -> Collection[str]:
        """Those of them with arrays that a call leaves as they are. Nothing can write to them while it runs."""
        if function not in self._read:
            program, keys = self.program, self.globals_of(function)
            arrays = {
                key
                for key in keys
                if any(a.item.pointers for a in program.globals[key].variable.layout.arrays)
            }
            bodies = [
                program.functions[name] for name in self._reached(function) if name in program.functions
            ]
            is_called = arrays and function != program.entry and not any(body.is_promised for body in bodies)
            self._read[function] = (
                arrays & writes.unchanged(program, self._reached(function)) if is_called else set()
            )
        return self._read[function]

    def site(self, point: Point) -> Site:
        """A constant that holds an address is hidden like a global, since it could lead to one."""
        if point not in self._sites:
            full, reached = site(self.program, point, self.functions), self._reached(owner_of(point))
            hidden = {
                k
                for k, item in self.program.globals.items()
                if k not in reached and (not item.constant or _pointed_to(item))
            }
            names = {text: n for text, n in full.names.items() if n.frame != GLOBAL or n.key not in hidden}
            self._sites[point] = Site(point, full.span, names)
        return self._sites[point]

    def ghosts(self, function: str, requires: Formula) -> tuple[str, ...]:
        """The logical variables of a precondition. They keep their values throughout the function."""
        names = self.site(entry_of(function)).names
        return tuple(dict.fromkeys(sym for case in requires for sym in case.free() if sym not in names))

    def scope(self, point: Point, ghosts: Iterable[str] = ()) -> Scope:
        names = {text: name.field for text, name in self.site(point).names.items()}
        return Scope(names | {ghost: Field(ghost, 0, POINTER) for ghost in ghosts}, self.program.layouts)

    def empty(self) -> State:
        return State(self.program.model)

    def blank(self, point: Point) -> State:
        """The state at a point in which only the variables' blocks exist, with any contents."""
        state = self.empty()
        for key in self.globals_of(owner_of(point)):
            sym = static_address(state, self.program, key).sym
            state.blocks[sym] = state.blocks[sym]._replace(protected=key in self.only_read(owner_of(point)))
        for frame, (name, pc) in enumerate(point):
            function = self.program.functions[name]
            for key in function.scope[pc] if pc >= 0 else ():
                if function.variables[key].in_memory:
                    declare(state, frame, function.variables[key], ir.Protect(key) in function.code[:pc])
        return state

    def value(self, state: State, name: Name) -> Term:
        if name.kind in ("address", "memory"):
            local = name.frame != GLOBAL
            address = (
                state.env[name.frame, name.key] if local else static_address(state, self.program, name.key)
            )
            if name.kind == "address":
                return address
            return memory.read(state, address.sym, name.field.offset, name.field.scalar)
        key = (
            Part.OLD if name.kind == "old" else Part.RESULT if name.kind == "result" else name.frame,
            name.key,
        )
        if key not in state.env:
            state.env[key] = state.unknown(name.field.scalar)
        return state.env[key]

    def values(self, state: State, point: Point, texts: Iterable[str]) -> dict[str, Term]:
        """The values of these names and logical variables."""
        names = self.site(point).names
        return {
            text: self.value(state, names[text])
            if text in names
            else state.env.setdefault((Part.OLD, text), Term(state.fresh()))
            for text in texts
        }

    def roots(self, stack: Point, state: State) -> Sequence[Key]:
        """What keeps blocks from being lost: the variables in scope, and all that a caller keeps."""
        scopes = [self.program.functions[name].scope[pc] if pc >= 0 else () for name, pc in stack]
        kept = filter(is_kept, (*state.part(Part.OLD), *state.part(Part.RESULT)))
        return [*kept, *((frame, key) for frame, scope in enumerate(scopes) for key in scope)]


def is_kept(key: Variable) -> bool:
    return not key[1].startswith(REMEMBERED)


def _pointed_to(item: ir.Global) -> list[str]:
    return facts.addresses(value for _, _, value in item.initial or ())


def declare(state: State, frame: int, variable: ir.Variable, protected: bool = False) -> None:
    sym = state.fresh()
    state.blocks[sym] = Block(
        0, constant(variable.layout.size), Kind.VARIABLE, variable.layout, {}, protected=protected
    )
    state.env[frame, variable.key] = Term(sym)


def mentioned(formula: Formula) -> list[str]:
    return list(dict.fromkeys(sym for case in formula for sym in case.free()))
