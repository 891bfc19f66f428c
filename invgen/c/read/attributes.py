"""Which attributes are modelled and which are harmless. Any other makes what it stands on `unknown`."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from invgen.c.types import NotModelled

_HARMLESS = """alloc_align always_inline annotate artificial availability btf_decl_tag
    btf_type_tag cdecl cold common deprecated designated_init diagnose_if disable_tail_calls
    enum_extensibility error exclude_from_explicit_instantiation externally_visible fallthrough fd_arg
    fd_arg_read fd_arg_write flag_enum flatten format format_arg gcc_struct gnu_inline hot internal_linkage leaf
    likely may_alias maybe_unused minsize no_address_safety_analysis no_icf no_instrument_function
    no_profile_instrument_function no_reorder no_sanitize no_sanitize_address no_sanitize_coverage
    no_sanitize_memory no_sanitize_thread no_sanitize_undefined no_split_stack no_stack_limit no_stack_protector
    no_thread_safety_analysis noclone nocommon nodebug nodiscard noescape noinline noipa nonnull_if_nonzero
    nonstring noplt not_tail_called nothrow null_terminated_string_arg optnone retain sentinel simd
    stack_protect strict_flex_array swift_attr swift_name tainted_args target tls_model unavailable unlikely
    unused used visibility warn_if_not_aligned warn_unused warn_unused_result warning zero_call_used_regs"""
HARMLESS = frozenset(_HARMLESS.split())
"""They ask for warnings, or say how to make code that does the same."""
SIZES = ("access", "alloc_size", "counted_by")
"""They state the size of an object, which only a build that checks sizes acts on."""


class Attribute(NamedTuple):
    name: str
    args: tuple[Any, ...] = ()
    """Syntax trees, or None for an argument that is no expression."""


def plain(name: str) -> str:
    """`__packed__` is `packed`."""
    name = name[2:-2] if name.startswith("__") and name.endswith("__") else name
    return "noreturn" if name == "_Noreturn" else name


def has(attributes: Iterable[Attribute], name: str) -> bool:
    return any(attribute.name == name for attribute in attributes)


def allow(attributes: Iterable[Attribute], modelled: Collection[str]) -> None:
    for attribute in attributes:
        if attribute.name not in modelled:
            raise NotModelled(f"the attribute `{attribute.name}`")
