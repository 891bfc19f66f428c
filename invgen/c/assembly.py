"""Puts together the functions and globals that an entry point reaches."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from math import inf

from invgen import ir
from invgen.c import objects, types
from invgen.c.library import catalogue, comparators, options, rivals, stand_ins
from invgen.c.library.invocation import EXIT_HANDLER, Watched
from invgen.c.lower import calls, functions, progress
from invgen.c.lower.builder import carrier
from invgen.c.lower.functions import Lowered, Variant
from invgen.c.read import uncalled
from invgen.c.read.annotations import Annotations, read
from invgen.c.symbols import Linker, Symbol
from invgen.c.types import NotModelled, Signature
from invgen.errors import InputError, Span
from invgen.ir import facts, stack, varargs
from invgen.ir.effects import Effects, allocates_product
from invgen.layout import INT, Layouts
from invgen.settings import Settings

Problem = tuple[Span, str]
REACH = 10_000
"""How many instructions of other files a library's file may reach, for each minute of the time limit."""


@dataclass
class _Parts:
    """What one symbol adds to a program."""

    used: list[str] = field(default_factory=list)
    function: ir.Function | None = None
    trusted: ir.Function | None = None
    """A stand-in for the body of `extern`."""
    extern: ir.Extern | None = None
    variable: ir.Global | None = None
    is_promised: bool = False
    problem: Problem | None = None


def _broken_promise(symbol: Symbol, function: ir.Function, effects: Effects) -> str | None:
    """An attribute that the compiler acts on, and that the body is not seen to live up to."""
    if symbol.system:
        return None
    if symbol.purity and not effects.is_pure(symbol.key, symbol.purity == "const"):
        return symbol.purity
    if symbol.sized_by and not (
        effects.is_allocator(symbol.key) and allocates_product(function, symbol.sized_by)
    ):
        return "alloc_size"
    return "malloc" if symbol.allocates and not effects.is_allocator(symbol.key) else None


class Assembler:
    def __init__(self, linker: Linker, path: str, settings: Settings, own: Collection[str]) -> None:
        """`own` are the functions that the file itself defines."""
        self._own, self._near = set(own), dict[str, bool]()
        self._room = inf if "main" in own else REACH * max(1, settings.timeout / 60)
        self._linker, self._path, self._settings, self._model = linker, path, settings, linker.target.model
        self._comments: dict[str, Annotations] = {}
        self._lowered: dict[tuple[str, Variant], Lowered] = {}
        self._parts: dict[tuple[str, bool, Watched], _Parts] = {}
        self._seconds: dict[str, float] = {}
        linker.is_promised = lambda symbol: (
            stand_ins.is_declared(symbol.name, settings) or self._contract(symbol) is not None
        )
        linker.minds_leaks = settings.leaks != "ignore"

    def prepare(self, entries: Iterable[str]) -> None:
        """Lowers all that they reach, and so makes every claim that their programs rest on."""
        self._closure(list(entries), Watched())

    def seconds(self, entry: str) -> float:
        return sum(self._seconds.get(key, 0) for key in self._closure([entry], Watched()))

    def _lower(self, key: str, variant: Variant) -> Lowered:
        """The functions of other files count in the order that they are first reached, and so the nearest first."""
        symbol = self._linker.symbols[key]
        is_new = key not in self._near and key not in self._own and symbol.defined
        if not self._near.setdefault(key, not is_new or self._room > 0):
            variant = Variant(refusal=(symbol.span, f"`{symbol.name}`, which lies too far into other files,"))
        if (key, variant) not in self._lowered:
            left = self._settings.timeout - self._seconds.get(key, 0)
            self._lowered[key, variant] = done = functions.lower(self._linker, symbol, variant, left)
            self._room -= is_new * len(done.function.code)
            self._seconds[key] = self._seconds.get(key, 0) + done.seconds
        return self._lowered[key, variant]

    def _closure(self, entries: list[str], watched: Watched) -> dict[str, _Parts]:
        found: dict[str, _Parts] = {}
        work, seen, roots = list(entries), set(entries), set(entries)
        for key in work:
            is_trusted = key not in roots and stand_ins.is_declared(
                self._linker.symbols[key].name, self._settings
            )
            if (use := (key, is_trusted, watched)) not in self._parts:
                self._parts[use] = self._part(self._linker.symbols[key], is_trusted, watched)
            found[key] = self._parts[use]
            work += (fresh := [other for other in found[key].used if other not in seen])
            seen.update(fresh)
        return found

    def _part(self, symbol: Symbol, is_trusted: bool, watched: Watched) -> _Parts:
        part, signature, used = _Parts(), symbol.type, list[ir.Expr]()
        try:
            if not isinstance(signature, Signature):
                part.variable = objects.lower(self._linker, symbol)
                used = [value for _, _, value in part.variable.initial or ()]
            elif is_trusted:
                part.extern = self._extern(symbol, signature)
                part.trusted = stand_ins.declared(part.extern, symbol.name, self._settings, self._model)
            elif (contract := self._contract(symbol)) is not None:
                part.extern, part.is_promised = self._extern(symbol, signature), True
                used = stand_ins.named_globals(contract, part.extern, self._linker.symbols.values())
                part.trusted = stand_ins.promising(part.extern, used, self._model)
            elif symbol.defined or catalogue.model_of(symbol) or calls.is_opaque(symbol, signature):
                part.function, unsequenced, _ = self._lower(symbol.key, Variant(watched=watched))
                # An operand that follows one that never ends is dead code only in this order.
                hidden = (i for item in unsequenced.values() for code in item.code for i in code)
                used = [
                    e for instruction in (*part.function.code, *hidden) for e in facts.operands(instruction)
                ]
            else:
                part.extern = self._extern(symbol, signature)
        except NotModelled as problem:
            part.problem = symbol.span, f"{problem} (in `{symbol.name}`)"
        part.used = list(
            dict.fromkeys(key for key in reversed(facts.addresses(used)) if key in self._linker.symbols)
        )
        return part

    def program(self, entry: str) -> ir.Program:
        parts = self._closure([entry], Watched())
        has_handler = EXIT_HANDLER in parts
        starts = entry == "main" and not any(entry in part.used for part in parts.values())
        watched = Watched(ir.ERRNO in parts, has_handler, has_handler and starts)
        if any(watched):
            parts = self._closure([entry], watched)
        bodies = {key: part.function for key, part in parts.items() if part.function}
        externs = {key: part.extern for key, part in parts.items() if part.extern}
        variables = {key: part.variable for key, part in parts.items() if part.variable}
        is_optimised = rivals.optimises(self._linker.target)
        program = ir.Program(entry, bodies, externs, variables, Layouts(), {}, self._model, is_optimised)
        problems = [
            *(item for item in self._linker.startup if entry == "main" or item[1] not in uncalled.HANDLERS),
            *self._linker.refusals,
            *(part.problem for part in parts.values() if part.problem),
        ]
        given = [bodies[entry].variables[key].value.scalar for key in program.command_line]
        if given != [INT, self._model.pointer][: len(given)]:
            problems.append((bodies[entry].span, "a parameter of `main` other than `argc` and `argv`"))
        if bodies[entry].reads_rest and (entry == "main" or entry in facts.recursive(program)):
            problems.append(
                (bodies[entry].span, "a function that reads variable arguments, without its callers,")
            )
        if (
            problem := next(iter(problems), None)
            or rivals.problem(self._linker, program)
            or options.problem(program)
            or stack.overflow(program)
            or self._settle(program, bodies, watched)
        ):
            function = self._lower(entry, Variant(refusal=problem)).function
            program = ir.Program(entry, {entry: function}, {}, {}, Layouts(), model=self._model)
        else:
            if bodies[entry].reads_rest:
                bodies[entry], variables[varargs.GIVEN] = varargs.without_callers(bodies[entry])
            program = comparators.without_loops(self._with_stand_ins(program, parts))
        self._collect_layouts(program)
        return program

    def _with_stand_ins(self, program: ir.Program, parts: dict[str, _Parts]) -> ir.Program:
        trusted = {key: part.trusted for key, part in parts.items() if part.trusted}
        externs = {key: extern for key, extern in program.externs.items() if key not in trusted}
        for key in (key for key, part in parts.items() if part.is_promised):
            externs[ir.PROMISE] = ir.Extern(ir.PROMISE, trusted[key].span, (), None)
        callers = () if program.entry == "main" else program.functions.values()
        hooks = dict(stand_ins.for_pointers(callers, self._linker.symbols, self._model))
        return replace(
            program,
            functions={
                **program.functions,
                **trusted,
                **{function.name: function for function in hooks.values()},
            },
            externs=externs,
            stand_ins={use: function.name for use, function in hooks.items()},
        )

    def _contract(self, symbol: Symbol) -> str | None:
        """The text of both clauses, for a function with neither a body nor a model."""
        for file in () if symbol.defined or catalogue.knows(symbol.name) else (self._path, symbol.span.file):
            if file not in self._comments and os.path.isfile(file):
                self._comments[file] = read(file)
            if file in self._comments and (found := self._comments[file].contracts.get(symbol.key)):
                if not found.requires or not found.ensures:
                    raise InputError(
                        f"{symbol.span}: `{symbol.name}` has no body, so it needs both `requires` and `ensures`"
                    )
                return f"{found.requires.text} {found.ensures.text}"
        return None

    def _settle(
        self, program: ir.Program, bodies: dict[str, ir.Function], watched: Watched
    ) -> Problem | None:
        """Lowers again where it matters what callees do. A function must do what its attributes say."""
        symbols, plain = (
            self._linker.symbols,
            {key: self._lower(key, Variant(watched=watched)) for key in bodies},
        )
        open_ = {
            key: [(node, item) for node, item in lowered.unsequenced.items() if sum(map(bool, item.code)) > 1]
            for key, lowered in plain.items()
        }
        looping = {key for key in bodies if any(isinstance(item, ir.Head) for item in bodies[key].code)}
        ending = {
            key for key in looping if (scope := symbols[key].scope) and scope.origin.target.ending_loops
        }
        if not ending and not any(
            open_[key] or symbols[key].purity or symbols[key].allocates or symbols[key].sized_by
            for key in bodies
        ):
            return None
        bare = replace(program, functions={key: lowered.function for key, lowered in plain.items()})
        effects = Effects(bare, self._settings.property == "memory")
        droppable = looping & facts.reached_from(bare, (key for key in bodies if symbols[key].purity))
        for key, items in open_.items():
            if broken := _broken_promise(symbols[key], bodies[key], effects):
                return symbols[key].span, f"`{symbols[key].name}`, which may do more than `{broken}` allows,"
            orders = ((node, effects.orders(item.code), item.types) for node, item in items)
            called = [
                i for i in bodies[key].code if isinstance(i, ir.Call) and (key in ending or key in droppable)
            ]
            variant = Variant(
                frozenset((node, (plan, kinds)) for node, plan, kinds in orders if plan),
                watched,
                influences=frozenset((progress.callee_key(i.callee), effects.influence(i)) for i in called),
                is_droppable=key in droppable,
            )
            bodies[key] = self._lower(key, variant).function
        return None

    def _extern(self, symbol: Symbol, signature: Signature) -> ir.Extern:
        field = self._linker.flattener.field
        kinds, result = list(signature.params or ()), signature.result
        names = dict(enumerate(symbol.parameters))
        if isinstance(result, types.Record):
            kinds, result, names = [result, *kinds], types.VOID, dict(enumerate(symbol.parameters, 1))
        params = tuple(field(names.get(i) or f"arg{i}", carrier(kind)) for i, kind in enumerate(kinds))
        return ir.Extern(
            symbol.key, symbol.span, params, None if result == types.VOID else field("result", result)
        )

    def _collect_layouts(self, program: ir.Program) -> None:
        flattener = self._linker.flattener
        work = [item.variable.layout for item in program.globals.values()]
        fields = [field for extern in program.externs.values() for field in (*extern.params, extern.result)]
        for function in program.functions.values():
            work += [variable.layout for variable in function.variables.values()]
            work += [i.layout for i in function.code if isinstance(i, ir.Label)]
            fields.append(function.result)
        work += [flattener.layout(flattener.types[f.target]) for f in fields if f and f.target]
        for layout in work:
            if layout.name not in program.layouts.named:
                program.layouts.add(layout)
                names = [f.target for f in layout.pointers if f.target] + [m[2] for m in layout.members]
                names += flattener.alternatives(layout.name)
                work += [flattener.layout(flattener.types[name]) for name in names]
