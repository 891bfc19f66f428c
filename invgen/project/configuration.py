"""The project's settings file, `invgen.toml`, which names the functions that are taken on trust."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from invgen.errors import InputError
from invgen.settings import Settings
from invgen.storage import read_text

NAME = "invgen.toml"
FIXED = "fixed_allocators"
ROLES = (
    "allocators",
    "zeroing_allocators",
    FIXED,
    "reallocators",
    "deallocators",
    "never_return",
    "only_read",
)
KEYS = (*ROLES, "never_fail")


def configured(path: str, settings: Settings) -> Settings:
    """With the names in the nearest settings file beside or above the C file, inside its repository."""
    for folder in Path(os.path.abspath(path)).parents:
        if os.path.isfile(f"{folder}/{NAME}"):
            return _extended(settings, folder / NAME)
        if os.path.exists(f"{folder}/.git"):
            break
    return settings


def _extended(settings: Settings, file: Path) -> Settings:
    import tomllib

    try:
        table = tomllib.loads(read_text(file))
    except (tomllib.TOMLDecodeError, RecursionError) as problem:
        raise InputError(f"{file}: not TOML: {problem}") from None
    changes: dict[str, Any] = {}
    for key, names in table.items():
        if key not in KEYS:
            raise InputError(f"{file}: `{key}` is not a setting; there are {', '.join(KEYS)}")
        if key == FIXED:
            if not isinstance(names, dict) or not all(map(_is_sized, names.items())):
                raise InputError(
                    f"{file}: `{key}` must give C names a size in bytes, as in {{ pool_get = 64 }}"
                )
            names = list(names.items())
        elif not isinstance(names, list) or not all(isinstance(n, str) and n.isidentifier() for n in names):
            raise InputError(f'{file}: `{key}` must be a list of C names, such as ["xmalloc"]')
        changes[key] = (*getattr(settings, key), *names)
    named = [name for key in ROLES for name in set(table.get(key, ()))]
    if twice := sorted(name for name in named if named.count(name) > 1):
        raise InputError(f"{file}: `{twice[0]}` is in more than one list")
    return replace(settings, **changes)


def _is_sized(item: tuple[str, object]) -> bool:
    name, size = item
    return name.isidentifier() and type(size) is int and 0 < size < 1 << 31
