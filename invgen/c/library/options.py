"""`getopt` and `getopt_long`, whose code depends on the options that they are told of."""

from __future__ import annotations

from collections.abc import Iterator

from invgen import ir
from invgen.c import types
from invgen.c.library import intrinsics
from invgen.c.library.invocation import Invocation, intrinsic, literal, word
from invgen.c.lower.operations import Place
from invgen.c.symbols import Value, integer
from invgen.c.types import INT, VOID_POINTER, NotModelled, Pointer
from invgen.errors import Span
from invgen.ir import facts, fold, options
from invgen.ir.options import Option

VARIABLES = {"optind": 1, "opterr": 1, "optopt": ord("?"), "optarg": 0}
"""With their first values."""
_UNKNOWN_TABLE = "a table of options that is not a variable with constant entries"


@intrinsic
def _library_variable(c: Invocation, name: Value) -> Value:
    return _variable(c, word(c, name))


def _variable(c: Invocation, name: str) -> Value:
    kind = Pointer(c.out.target.char) if name == "optarg" else INT
    return Value(ir.Addr(c.out.linker.symbol(name, name, kind, c.out.span).key), Pointer(kind))


@intrinsic
def _option(
    c: Invocation, count: Value, words: Value, letters: Value, table: Value, found: Value, at: Value
) -> Value:
    out, text = c.out, literal(c.out, letters)
    if text is None or b";" in text or not text.isascii():
        raise NotModelled(f"`{c.name}` with letters that are not a plain literal")
    outcomes = options.outcomes(text, _entries(c, table.expr) if table.expr != fold.ZERO else ())
    choice = intrinsics.ask(out, "option", INT, 0, len(outcomes) - 1, count, words, letters, table, at)
    result, end = out.temporary(INT), out.label()
    argument = Place(VOID_POINTER, _variable(c, "optarg").expr)
    out.write(argument, integer(0))
    for position, option in enumerate(outcomes):
        if option is None:
            continue
        with out.when(out.compare("==", choice, integer(position))):
            is_given = integer(option.argument)
            if option.argument == options.OPTIONAL:
                is_given = intrinsics.ask(out, "has_argument", INT, 0, 1)
            with out.when(out.truth(is_given)):
                out.write(argument, intrinsics.borrowed_string(out))
            if option.entry is not None:
                with out.when(out.truth(found)):
                    out.write(Place(INT, found.expr), integer(option.entry))
            if option.flag:
                out.write(Place(INT, option.flag), integer(option.value))
            out.emit(ir.Assign(result, ir.Const(0 if option.flag else option.value)))
            out.jump(end)
    out.emit(ir.Halt(impossible=True))
    out.place(end)
    return Value(ir.Reg(result), INT)


def _entries(c: Invocation, table: ir.Expr) -> Iterator[Option]:
    cells, size = _initial(c, table)
    word = c.out.pointer.size
    for entry, at in enumerate(range(0, size, 4 * word)):
        name, argument, flag, value = (cells.get(at + n * word, fold.ZERO) for n in range(4))
        if name == fold.ZERO:
            return
        is_fixed = isinstance(fold.root(flag), ir.Addr | ir.Const) and not facts.registers([flag])
        if literal(c.out, Value(name, VOID_POINTER)) is None or not is_fixed:
            break
        if (
            not isinstance(argument, ir.Const)
            or not isinstance(value, ir.Const)
            or not 0 <= argument.value <= 2
        ):
            break
        yield Option(value.value, argument.value, None if flag == fold.ZERO else flag, entry)
    else:
        raise NotModelled("a table of options with no last entry")
    raise NotModelled(_UNKNOWN_TABLE)


def _initial(c: Invocation, table: ir.Expr) -> tuple[dict[int, ir.Expr], int]:
    """What its initialiser puts at each offset, and its size. `problem` sees to it that nothing else writes there."""
    from invgen.c import objects

    out = c.out
    if isinstance(table, ir.Addr) and table.var in out.variables:
        stores = [i for i, _, _ in out.lines if isinstance(i, ir.Store) and fold.root(i.address) == table]
        cells = {_constant_offset(item.address): item.value for item in stores if not item.pads}
        if len(cells) == sum(not item.pads for item in stores):
            return cells, out.variables[table.var].layout.size
    elif isinstance(table, ir.Addr):
        symbol = out.linker.symbols[table.var]
        if (
            types.is_object(symbol.type)
            and (initial := objects.lower(out.linker, symbol).initial) is not None
        ):
            return {offset: value for offset, _, value in initial}, out.target.size_of(symbol.type)
    raise NotModelled(_UNKNOWN_TABLE)


def _constant_offset(address: ir.Expr) -> int:
    match address:
        case ir.Addr():
            return 0
        case ir.Offset(ir.Addr(), ir.Const(amount), 1):
            return amount
    raise NotModelled(_UNKNOWN_TABLE)


def _is_call(item: ir.Instruction) -> bool:
    return isinstance(item, ir.Ask) and item.op == "option"


def problem(program: ir.Program) -> tuple[Span, str] | None:
    """A table may only be initialised, read and given to `getopt_long`."""
    for owner in program.functions.values():
        for call, span in zip(owner.code, owner.spans, strict=True):
            if _is_call(call) and isinstance(table := facts.operands(call)[3], ir.Addr):
                if table.var in owner.variables:
                    start = owner.code.index(ir.Declare(table.var)) + 1
                    while isinstance(owner.code[start], ir.Store | ir.Fill | ir.Unspecified | ir.Protect):
                        start += 1
                    code = list(owner.code[start:])
                elif program.globals[table.var].constant:
                    continue
                elif program.entry != "main" and program.globals[table.var].exposed:
                    return span, _UNKNOWN_TABLE
                else:
                    code = [item for function in program.functions.values() for item in function.code]
                uses = (
                    e
                    for i in code
                    if not _is_call(i) and not isinstance(i, ir.Load)
                    for e in facts.operands(i)
                )
                held = (value for item in program.globals.values() for _, _, value in item.initial or ())
                if table.var in facts.addresses((*uses, *held)):
                    return span, _UNKNOWN_TABLE
    return None
