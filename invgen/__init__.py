"""Infers and proves separation-logic invariants for C programs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from invgen.api import check, compare, infer
    from invgen.errors import InputError
    from invgen.results import Comparison, Result

__version__ = "0.1.0"
__all__ = ["Comparison", "InputError", "Result", "check", "compare", "infer"]

_HOMES = {
    "InputError": "errors",
    "Comparison": "results",
    "Result": "results",
    "check": "api",
    "compare": "api",
    "infer": "api",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that importing one stage does not load the others."""
    if name not in _HOMES:
        raise AttributeError(f"module 'invgen' has no attribute {name!r}")
    return getattr(import_module(f"invgen.{_HOMES[name]}"), name)
