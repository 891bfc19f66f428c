"""The text that `printf` and its kin make."""

from __future__ import annotations

from invgen import ir
from invgen.ir import formats, varargs
from invgen.ir.formats import Printed
from invgen.layout import INT
from invgen.run.machine import Machine
from invgen.run.memory import Fault, Stuck, Value


def convert(conversion: str, machine: Machine, *args: int) -> int:
    machine.memory.charge(formats.lengths(conversion, [(arg, arg) for arg in args])[1])
    machine.text = formats.render(conversion, args)
    return len(machine.text)


def format_list(
    machine: Machine, is_shown: bool, unit: int, format: Value, cursor: Value, target: Value = 0
) -> int:
    """Without `is_shown` the program cannot tell what the text is."""
    memory, text, strings = machine.memory, bytearray(), [format]
    if not (spelled := memory.text(unit, format)).isascii() and unit > 1:
        raise unsupported(formats.FOREIGN)
    for item in formats.printed(spelled.decode("latin-1")):
        if isinstance(item, str):
            text += item.encode("latin-1")
            continue
        if not item.is_modelled_in(unit, is_shown):
            raise unsupported(f"the conversion `{item.text}`")
        if memory.load(cursor, INT) == varargs.ANY:
            machine.files.note("the text of variable arguments")
            continue
        args = []
        for tag, scalar in varargs.taken_by(item, memory.model):
            if (found := memory.load(cursor, INT)) == varargs.END:
                raise Fault("deref", f"`{item.text}` reads past the last argument")
            if found != tag:
                raise unsupported(varargs.MISMATCH)
            args.append(memory.load((cursor[0], cursor[1] + varargs.VALUE), scalar))
            cursor = cursor[0], cursor[1] + varargs.STEP
        if item.letter == "s":
            text += _string(machine, item, args)
            strings.append(args[-1])
        elif item.letter not in "paA" and not item.is_wide:
            convert(item.text, machine, *args[:-1], varargs.shown_as(item, memory.model).wrap(args[-1]))
            text += machine.text
        elif is_shown:
            machine.files.note(f"the text of `{item.text}`")
    if type(target) is tuple and any(type(string) is tuple and string[0] is target[0] for string in strings):
        raise unsupported("formatting a string into its own block")
    machine.text = bytes(text)
    return len(text)


def _string(machine: Machine, item: Printed, args: list[Value]) -> bytes:
    limit = args[-2] if item.precision == "*" else -1 if item.precision is None else int(item.precision or 0)
    text = machine.memory.text(formats.WIDE if item.is_wide else 1, args[-1], None if limit < 0 else limit)
    width = args[0] if item.width == "*" else int(item.width or 0)
    machine.memory.charge(abs(width))
    return text.ljust(abs(width)) if width < 0 or "-" in item.flags else text.rjust(width)


def unsupported(what: str) -> Stuck:
    refusal = ir.Unsupported.of(what)
    return Stuck(refusal.reason, refusal.cause)
