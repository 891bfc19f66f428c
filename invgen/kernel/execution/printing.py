"""The scan `format`: what `vprintf` reads, and how much text it makes."""

from __future__ import annotations

from invgen import ir
from invgen.ir import formats, varargs
from invgen.ir.formats import Printed
from invgen.kernel.execution import wide
from invgen.kernel.execution.access import Access, Unproved
from invgen.kernel.symbolic import contents, memory, values
from invgen.kernel.symbolic.state import RAW
from invgen.layout import INT, SIZE, Scalar
from invgen.logic.terms import NULL, Term, at_most, constant, equal

_UNSHOWN = (1, 1 << 32)
"""The length of a conversion whose text is not modelled."""


def spelled(access: Access, pointer: Term) -> bytes | None:
    """The string, if each of its characters is known."""
    sym, offset = access.place(pointer, constant(1), writing=False)
    block = access.state.blocks[sym]
    lengths = None if offset.sym else memory.string_lengths(access.state, block, offset.off)
    if not lengths or lengths[0] < lengths[1]:
        return None
    known = [memory.known_bytes(block, offset.off + at, 1) for at in range(lengths[0])]
    return None if None in known else bytes(byte & 255 for byte in known if byte is not None)


def length(
    access: Access, is_shown: bool, unit: int, format: Term, cursor: Term, target: Term | None = None
) -> Term:
    """Prove that the arguments fit the format, and that each string can be read and is not in the target."""
    state, strings, parts = access.state, [format], []
    text = spelled(access, format) if unit == 1 else wide.spelled(access, unit, format)
    if cursor == Term("&" + varargs.GIVEN):
        _measured(access, unit, format, None)
        text, parts = b"", [state.between(0, state.model.largest)]
    if text is None:
        raise _unsupported("a format whose text is not known")
    for item in formats.printed(text.decode("latin-1")):
        if isinstance(item, str):
            parts.append(constant(len(item)))
            continue
        if not item.is_modelled_in(unit, is_shown):
            raise _unsupported(f"the conversion `{item.text}`")
        args = []
        for tag, scalar in varargs.taken_by(item, state.model):
            if not state.proves(equal(_load(access, cursor, INT), constant(tag))):
                raise _unsupported(varargs.MISMATCH)
            args.append(_load(access, cursor.plus(varargs.VALUE), scalar))
            cursor = cursor.plus(varargs.STEP)
        if item.letter == "s":
            parts += _string(access, item, args)
            strings.append(args[-1])
        else:
            parts.append(_number(access, item, args))
    if target is not None and target != NULL:
        home = access.place(target, NULL, writing=True).sym
        if any(access.place(string, NULL, writing=False).sym == home for string in strings):
            raise Unproved("deref", "a copy between bytes that may overlap")
    return values.convert(state, state.total([(part, 1) for part in parts]), SIZE)


def _unsupported(what: str) -> Unproved:
    refusal = ir.Unsupported.of(what)
    return Unproved("unsupported", refusal.reason, refusal.cause)


def _load(access: Access, address: Term, scalar: Scalar) -> Term:
    place = access.place(address, constant(scalar.size), writing=False)
    return contents.load(access.state, *place, scalar, RAW)


def _limits(access: Access, value: Term, scalar: Scalar) -> tuple[int, int]:
    low, high = access.state.range(value)
    return (int(low), int(high)) if scalar.low <= low and high <= scalar.high else (scalar.low, scalar.high)


def _string(access: Access, item: Printed, args: list[Term]) -> list[Term]:
    """Its length, and that of the spaces around it."""
    limit = None if item.precision in (None, "*") else constant(int(item.precision or 0))
    if item.precision == "*" and access.decide(at_most(NULL, args[-2])):
        limit = args[-2]
    width = max(map(abs, _limits(access, args[0], INT))) if item.width == "*" else int(item.width or 0)
    unit = formats.WIDE if item.is_wide else 1
    return [_measured(access, unit, args[-1], limit), access.state.between(0, width)]


def _measured(access: Access, unit: int, string: Term, limit: Term | None) -> Term:
    return access.length(string, limit) if unit == 1 else wide.length(access, unit, string, limit)


def _number(access: Access, item: Printed, args: list[Term]) -> Term:
    if item.letter in "paA":
        return access.state.between(*_UNSHOWN)
    scalars = [*[INT] * (len(args) - 1), varargs.shown_as(item, access.state.model)]
    ranges = [_limits(access, arg, scalar) for arg, scalar in zip(args, scalars, strict=True)]
    return access.state.between(*formats.lengths(item.text, ranges))
