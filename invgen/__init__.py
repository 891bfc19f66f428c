"""Infers and proves separation-logic invariants for C programs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from invgen.api import check, infer
    from invgen.errors import InputError
    from invgen.results import Result

__version__ = "0.1.0"
__all__ = ["InputError", "Result", "check", "infer"]

_HOMES = {"InputError": "errors", "Result": "results", "check": "api", "infer": "api"}


def __getattr__(name: str) -> object:
    """Import on first use, so that importing one stage does not load the others."""
    if name not in _HOMES:
        raise AttributeError(f"module 'invgen' has no attribute {name!r}")
    return getattr(import_module(f"invgen.{_HOMES[name]}"), name)
