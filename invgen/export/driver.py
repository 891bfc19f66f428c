"""`--emit driver`: a C program that repeats a bug's run under the address sanitizer."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from invgen import ir
from invgen.c import types
from invgen.c.frontend import Unit
from invgen.c.library import catalogue
from invgen.c.lower.calls import is_opaque
from invgen.c.read import flags
from invgen.c.symbols import Linked, Symbol
from invgen.client.holdings import GARBAGE
from invgen.export import Inexpressible, calls
from invgen.heap.snapshot import Snapshot, is_junk
from invgen.inference.library import evidence
from invgen.ir import facts, fold
from invgen.ir.points import Name, entry_of
from invgen.layout import Scalar
from invgen.logic.terms import Term
from invgen.report.rerun import Rerun
from invgen.report.templates import fill
from invgen.report.terminal import printable
from invgen.results import Bug, Result
from invgen.run.arguments import PROGRAM
from invgen.settings import Settings

_FLAGS = (
    *("-O0", "-g", "-w", "-fsanitize=address", "-fno-sanitize-recover=all", "-fno-builtin"),
    *(
        "-ffunction-sections",
        "-Wl,--gc-sections,--allow-multiple-definition,--unresolved-symbols=ignore-all",
        "-fno-plt",
    ),
)
_CHECKS = {
    ("deref", "subscript"): "bounds",
    ("deref", None): "nonnull-attribute",
    ("arithmetic", None): "integer-divide-by-zero",
}
"""What the address sanitizer does not see, by the kind and the flaw of the bug."""
_OPTIONS = "detect_stack_use_after_return=1:strict_string_checks=1:allocator_may_return_null=1:redzone=256"
_STUBS = {
    "input": "rand random clock getpid",
    "time": "time",
    "nothing": "__VERIFIER_plot",
    "assume": "__VERIFIER_assume assume_abort_if_not",
    "assert": "__VERIFIER_assert assert",
    "fail": "reach_error __VERIFIER_error",
}
_STUB_KINDS = {name: kind for kind, names in _STUBS.items() for name in names.split()}
_ALLOCATORS = (
    ("malloc", "void *", "__SIZE_TYPE__ size", "size"),
    ("calloc", "void *", "__SIZE_TYPE__ count, __SIZE_TYPE__ size", "count, size"),
    ("realloc", "void *", "void *old, __SIZE_TYPE__ size", "old, size"),
    ("strdup", "char *", "const char *text", "text"),
    ("strndup", "char *", "const char *text, __SIZE_TYPE__ size", "text, size"),
)
_ENDINGS = ("exit", "_exit", "quick_exit", "abort", "__assert_fail")
"""Not all of these look for leaks, and those that do see stale pointers."""
_BLOCKS_PER_STEP = 50
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long long"}


class _Stub(NamedTuple):
    name: str
    kind: str


def command(settings: Settings, bug: Bug) -> list[str]:
    """Compiles `driver.c`. Uninitialised variables are zero if they were in the run, or else wild."""
    extra = ["-fsanitize-coverage=trace-pc"] if bug.kind == "leak" and not bug.calls else []
    extra += [f"-fsanitize={check}" for fault, check in _CHECKS.items() if fault == (bug.kind, bug.flaw)]
    level = next((flag for flag in reversed(settings.cpp_flags) if flag.startswith("-O")), "-O0")
    extra += ["-D__OPTIMIZE__", "-U_FORTIFY_SOURCE"] * (
        level != "-O0"
    )  # The text must stay that of the build.
    return [
        *flags.compiler_of(settings.cc),
        *flags.absolute(flags.essential(settings.cpp_flags), settings.directory),
        *_FLAGS,
        f"-ftrivial-auto-var-init={'zero' if _zeroed(bug) else 'pattern'}",
        *extra,
        "driver.c",
        *map(os.path.abspath, settings.units),
        *("-lm", "-o", "driver"),
    ]


def _zeroed(bug: Bug) -> bool:
    return bool(bug.replay.garbage) and not any(bug.replay.garbage) and bug.flaw != "uninitialised"


def _commented(text: str) -> str:
    return printable(text).replace("*/", "*''/").replace("/*", "/''*").replace("??", "?''?")


def emit(unit: Unit, path: str, result: Result, settings: Settings) -> str:
    bug, source = result.bug, os.path.abspath(path)
    assert bug and result.entry
    if re.search(r'["\n\r]', source):
        raise Inexpressible("`#include` cannot name a file whose path has a quotation mark or a line break")
    if bug.files or bug.environment:
        raise Inexpressible("the run needs files or environment variables, which a driver does not set up")
    call: _Call | calls.Sequence
    if bug.calls:
        program = evidence.of(unit, path, settings).library.interface.program
        call, steps, given = calls.sequence(bug), None, list(bug.replay.inputs)
    else:
        rerun = _rerun(unit.program(result.entry), bug, settings)
        program, call, steps = rerun.program, _Call(unit, rerun, bug.arguments), rerun.run.steps
        given = rerun.given
    inputs = [_literal(value) for value in given]
    garbage = GARBAGE if bug.calls else 0 if _zeroed(bug) else None
    undefined = [symbol for symbol in unit.symbols.values() if not symbol.defined]
    asserts = bug.kind == "assert"
    return fill(
        "driver.c.j2",
        entry=result.entry,
        summary=_commented(f"{bug.span}: {bug.message} [{bug.kind}]"),
        command=_commented(shlex.join(command(settings, bug))),
        source=source,
        options=_OPTIONS
        + ":handle_abort=1" * asserts
        + f":malloc_fill_byte={garbage}" * (garbage is not None),
        inputs=inputs or ["0"],
        input_count=len(inputs),
        stubs=[_Stub(symbol.name, kind) for symbol in undefined if (kind := _stub_kind(symbol, bug))],
        failure="__builtin_abort()" if asserts else "invgen_stop()",
        stdin=list(bug.stdin.encode("latin-1")),
        failed=bug.replay.failed_allocations,
        allocators=[allocator for allocator in _ALLOCATORS if not unit.has(allocator[0])],
        definitions=[*_definitions(unit, program), *(calls.DEFINITIONS if bug.calls else ())],
        call=call,
        patience=_BLOCKS_PER_STEP * steps + 100_000 if bug.kind == "leak" and steps is not None else None,
    )


def _rerun(program: ir.Program, bug: Bug, settings: Settings) -> Rerun:
    rerun = Rerun(program, bug, settings)
    if not rerun.is_faithful:
        raise Inexpressible("the run depends on a function that has no body")
    if bug.flaw == "subscript" and not _is_subscript(rerun):
        raise Inexpressible("no sanitizer sees this overrun, which stays inside its block")
    return rerun


def _literal(value: int) -> str:
    return str(value) if abs(value) < 1 << 63 else hex(value % (1 << 64))


def _is_subscript(rerun: Rerun) -> bool:
    frame = next(rerun.last_steps(1)).frames[-1]
    failing = frame.function.code[frame.pc]
    return isinstance(failing, ir.Load | ir.Store) and fold.array_of(failing.address) is not None


def _is_plain(symbol: Symbol) -> bool:
    return isinstance(symbol.type, types.Signature) and is_opaque(symbol, symbol.type)


def _stub_kind(symbol: Symbol, bug: Bug) -> str | None:
    """How the driver stands in for a function with no body. None leaves it to the C library."""
    signature = symbol.type
    if not isinstance(signature, types.Signature):
        return None
    if symbol.name in _ENDINGS and bug.kind == "leak":
        return "stop"
    if symbol.name in _STUB_KINDS:
        return _STUB_KINDS[symbol.name]
    if catalogue.knows(symbol.name) and not symbol.name.startswith(catalogue.NONDET):
        return None
    if not _is_plain(symbol):
        return None
    if not symbol.returns:
        return "stop"
    by_result = {types.VOID: "nothing", types.FLOAT: "float", types.DOUBLE: "double"}
    return by_result.get(signature.result, "input")


def _stand_in(function: ir.Function) -> str | None:
    """A callback or an allocator that invgen made up, in C. None for a function with only a contract."""
    names = {key: f"arg{index}" for index, key in enumerate(function.params)}
    body = "return 0;"
    for instruction in function.code:
        used = [
            names[key] for key in dict.fromkeys(facts.registers(facts.operands(instruction))) if key in names
        ]
        match instruction:
            case ir.Alloc(_, _, zeroed):
                size = " * ".join(used)
                body = f"return (long)__builtin_{f'calloc({size}, 1)' if zeroed else f'malloc({size})'};"
            case ir.Free():
                body = f"__builtin_free((void *){used[0]}); return 0;"
            case ir.Input():
                body = "return invgen_input();"
            case ir.Call():
                return None
    params = [f"{_INTEGERS[function.variables[key].value.scalar.size]} {name}" for key, name in names.items()]
    return f"INVGEN_REPLACES(long, {function.name}, ({', '.join(params) or 'void'})) {{ {body} }}"


def _definitions(unit: Unit, program: ir.Program) -> Iterator[str]:
    """For what the program leaves undefined. The run calls no extern, but the linker must not miss one."""
    yield from (f'__asm__(".weak {name}");' for name in program.externs if name in unit.symbols)
    for name, function in program.functions.items():
        symbol = unit.symbols.get(name)
        if symbol is None or not (symbol.defined or catalogue.knows(name) or _is_plain(symbol)):
            yield _stand_in(function) or f'__asm__(".weak {name}");'
    for item in program.globals.values():
        name, size = item.variable.name, item.variable.layout.size
        if item.initial is None:
            yield f'char invgen_{name}[{max(size, 8)}] __asm__("{name}") __attribute__((aligned(16)));'


class _Call:
    """The statements that build a function's input and call it."""

    def __init__(self, unit: Unit, rerun: Rerun, arguments: Sequence[str]) -> None:
        self.unit, self.program = unit, rerun.program
        self.function = self.program.functions[self.program.entry]
        self.names = rerun.naming.site(entry_of(self.program.entry)).names
        self.kept, texts = 0, (PROGRAM, *(text.encode() for text in arguments))
        self.lines = [
            *(
                f"static char argument{n}[] = {{{', '.join(map(str, (*text, 0)))}}};"
                for n, text in enumerate(texts)
            ),
            f"char *arguments[] = {{{''.join(f'argument{n}, ' for n in range(len(texts)))}0}};",
            f"((int (*)(int, char **))invgen_main)({len(texts)}, arguments);",
        ]
        if (start := rerun.run.start) is not None:
            self.blocks = {symbol: f"block{number}" for number, symbol in enumerate(start.blocks, 1)}
            strings = (symbol for symbol in start.statics if symbol not in self.names)
            self.blocks |= {symbol: f"text{number}" for number, symbol in enumerate(strings, 1)}
            self.lines = [*self._heap(start), *self._call(start)]

    def _object(self, name: Name) -> str | None:
        """How the end of the file names a global or a function, if it can."""
        if name.key not in self.unit.symbols:
            return f"invgen_{name.key}"
        symbol, scope = self.unit.symbols[name.key], self.unit.symbols[self.program.entry].scope
        found = scope and scope.find(symbol.name)
        if not isinstance(found, Linked) or found.symbol is not symbol:
            return None
        return "invgen_main" if symbol.name == "main" else symbol.name

    def _value(self, term: Term, scalar: Scalar) -> str:
        if not term.sym:
            return f"(void *){term.off}L" if scalar.pointer else _literal(term.off)
        if term.sym in self.blocks:
            base = self.blocks[term.sym]
        elif term.sym in self.names and (named := self._object(self.names[term.sym])):
            base = f"(char *)&{named}"
        else:  # The run never follows this pointer, but may compare it.
            base = self.blocks[term.sym] = f"(char *){0x100 * (len(self.blocks) + 1):#x}"
        pointer = f"({base} + {term.off})" if term.off else base
        return f"({'void *' if scalar.pointer else 'long'}){pointer}"

    def _store(self, base: str, offset: int, scalar: Scalar, term: Term, label: str) -> str:
        kind = "void *" if scalar.pointer else _INTEGERS[scalar.size] + " "
        return f"*({kind}*)({base} + {offset}) = {self._value(term, scalar)}; /* {_commented(label)} */"

    def _keep(self, value: str) -> str:
        self.kept += 1
        return f"invgen_kept[{self.kept - 1}] = {value};"

    def _global(self, text: str) -> str:
        if not (named := self._object(self.names[text])):
            raise Inexpressible(f"the run starts with a value in `{text}`, which only its own scope can name")
        return f"(char *)&{named}"

    def _heap(self, start: Snapshot) -> Iterator[str]:
        """A constant string is a block too, so that the sanitizer sees its end."""
        strings = {symbol: block for symbol, block in start.statics.items() if symbol not in self.names}
        for symbol, block in (start.blocks | strings).items():
            name, kind = self.blocks[symbol], _commented(block.layout.name)
            yield f"char *{name} = invgen___interceptor_malloc({block.size}); /* {kind} */"
            yield from [self._keep(name)] if symbol in strings else ()
            if block.layout.is_string and block.size:
                yield f"__builtin_memset({name}, 'a', {block.size});"
                yield from [f"{name}[{block.size - 1}] = 0;"] * (not block.zeros)
        for symbol, block in start.blocks.items():
            for offset, term in block.fields.items():
                field = block.layout.by_offset[offset]
                yield self._store(self.blocks[symbol], offset, field.scalar, term, field.name)
        for text, term in start.values.items():
            if (known := self.names.get(text)) and known.kind == "memory":
                yield self._store(self._global(text), known.field.offset, known.field.scalar, term, text)
        meaningful = start.meaningful()
        for symbol, block in (*start.blocks.items(), *start.statics.items()):
            base = self._global(symbol) if symbol in self.names else self.blocks[symbol]
            yield from (f"__builtin_memset({base} + {a}, 0, {b - a});" for a, b in block.zeros)
            for offset, term in block.cells.items():
                if (scalar := block.layout.scalar_at(offset)) and (
                    not is_junk(term) or term.sym in meaningful
                ):
                    yield self._store(base, offset, scalar, term, "an item")

    def _call(self, start: Snapshot) -> Iterator[str]:
        symbol = self.unit.symbols[self.program.entry]
        assert isinstance(symbol.type, types.Signature)
        result, kinds = symbol.type.result, symbol.type.params or ()
        texts = {name.key: text for text, name in self.names.items() if name.kind == "register"}
        args = []
        for index, key in enumerate(self.function.params[isinstance(result, types.Record) :]):
            field, kind = self.function.variables[key].value, kinds[index] if index < len(kinds) else None
            value = self._value(start.values[texts[key]], field.scalar)
            if isinstance(kind, types.Record):
                value = f"*({field.target} *){value}"
            elif isinstance(kind, types.Real):
                number = "float" if field.scalar.size == 4 else "double"
                value = f"(union {{ long long bits; {number} number; }}){{{value}}}.number"
            elif field.scalar.pointer:
                yield self._keep(value)
            args.append(value)
        call = f"{'invgen_main' if symbol.name == 'main' else f'({symbol.name})'}({', '.join(args)})"
        held = {self.blocks[symbol] for symbol in start.blocks} - set(re.findall(r"\w+", ", ".join(args)))
        if held:
            yield f"{' = '.join(sorted(held))} = 0; /* These would hide a leak in a call that never returns. */"
        if isinstance(result, types.Record):
            yield f"static __typeof__({call}) result;"
            yield f"result = {call};"
        else:
            yield self._keep(f"(void *){call}") if isinstance(result, types.Pointer) else f"{call};"
