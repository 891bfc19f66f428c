"""The functions that the client passes for a function pointer. Their types say what each does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from invgen.c import types
from invgen.c.types import Integer, Pointer, Signature, Type

Behaviour = Literal["malloc", "calloc", "realloc", "same_pointer", "any_callback"]
"""Also its name in a printed sequence."""


def behaviour(kind: Type) -> Behaviour | None:
    """None where no result can be made up that every library would take."""
    assert isinstance(kind, Pointer) and isinstance(kind.to, Signature)
    result, params = kind.to.result, kind.to.params or ()
    if result == types.VOID or isinstance(result, Integer):
        return "any_callback"
    if result != types.VOID_POINTER:
        return None
    if params and len(params) <= 2 and all(isinstance(param, Integer) for param in params):
        return "malloc" if len(params) == 1 else "calloc"
    if len(params) == 2 and params[0] == result and isinstance(params[1], Integer):
        return "realloc"
    return "same_pointer" if params == (types.VOID_POINTER,) else None


def answer(signature: Signature, keys: Sequence[int]) -> int:
    """A function of the keys of the arguments alone: a total order, an equality, a hash or a test."""
    result, params = signature.result, signature.params or ()
    if not isinstance(result, Integer) or not keys:
        return 0
    half = len(params) // 2
    if half > 1 and params[:half] == params[half:]:  # Each of the two comes with its length.
        params, keys = params[::half], keys[::half]
    if len(keys) > 1 and params[0] == params[1]:
        return (
            int(keys[0] == keys[1]) if result == types.BOOL else result.scalar.wrap(_sign(keys[0] - keys[1]))
        )
    return keys[0] % 2 if result.scalar.signed or result == types.BOOL else keys[0] % 251


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
