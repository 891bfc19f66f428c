"""The command line of a run."""

from __future__ import annotations

from collections.abc import Sequence

from invgen import ir
from invgen.ir import facts
from invgen.layout import BYTE
from invgen.run.machine import Machine
from invgen.run.memory import BORROWED, Block, Value

PROGRAM = b"driver"
MAX_COUNT, MAX_LENGTH = 12, 1100
_COUNT, _NUMBER, _STYLE = -1, -2, -3
"""The places of its choices, which no instruction has."""


def borrowed(text: bytes) -> Block:
    """A string that the program does not own."""
    block = Block("global", len(text) + 1, BORROWED)
    block.cells.update((at, (BYTE, byte)) for at, byte in enumerate((*text, 0)))
    block.constant = block.text = True
    return block


def words(program: ir.Program) -> list[bytes]:
    """What the program may compare its arguments with: its short string literals, characters and options."""
    literals = (
        item.initial or () for item in program.globals.values() if item.variable.name.startswith("$str")
    )
    texts = (
        bytes(v.value & 255 for _, _, v in initial if isinstance(v, ir.Const)).split(b"\0")[0]
        for initial in literals
    )
    found = {
        text for text in texts if len(text) < 24 and text.isascii() and b"%" not in text and b"\n" not in text
    }
    for call in (item for function in program.functions.values() for item in function.code):
        if isinstance(call, ir.Ask) and call.op == "option" and isinstance(letters := call.args[2], ir.Addr):
            cells = program.globals[letters.var].initial or ()
            found |= {b"--" + text for text in found if call.args[3] != ir.Const(0) and text[:1].isalnum()}
            found |= {
                b"-%c" % v.value for _, _, v in cells if isinstance(v, ir.Const) and chr(v.value).isalnum()
            }
    characters = (b"%c" % number for number in facts.constants(program) if ord("!") <= number <= ord("~"))
    return sorted(found.union(*((text, b"-" + text) for text in characters)))


def choose(machine: Machine, program: ir.Program, known: Sequence[bytes]) -> tuple[int, Value]:
    """`argc` and `argv`. Each argument is a number, a run of letters or one of the `known` words."""
    for _ in range(machine.input(("", _COUNT), 0, MAX_COUNT, typed=True)):
        number = machine.input(("", _NUMBER), -MAX_LENGTH, MAX_LENGTH, typed=True)
        style = machine.input(("", _STYLE), 0, 2 * len(known) + 2, typed=True)
        letters = (b"abcdefghijklmnopqrstuvwxyz" * MAX_LENGTH)[: abs(number)]
        is_word = style and not style % 2 and known
        machine.command.append(
            known[(style // 2 + number) % len(known)] if is_word else letters if style else b"%d" % number
        )
    pointer, texts = program.model.pointer, (PROGRAM, *machine.command)
    vector = Block("global", pointer.size * (len(texts) + 1), "argv")
    vector.layout = program.layouts.argv(pointer)
    vector.cells.update((pointer.size * at, (pointer, (borrowed(text), 0))) for at, text in enumerate(texts))
    vector.cells[pointer.size * len(texts)] = pointer, 0
    machine.kept.append((vector, 0))
    return len(texts), (vector, 0)
