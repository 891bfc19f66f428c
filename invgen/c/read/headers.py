"""Finds the headers of a project that define predicates in their comments."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from invgen.c.read.annotations import DEFINES

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.M)
_FOLDER = re.compile(r"(?:^|\0)(?:-I|-iquote)\0?([^\0]+)")


def defining(path: str, flags: Sequence[str]) -> list[str]:
    """Of the file and the headers that it includes. Conditions are not evaluated, so there may be more."""
    folders = _FOLDER.findall("\0".join(flags))
    files, seen, found = [path], {os.path.realpath(path)}, []
    for file in files:
        try:
            status = os.stat(file)
            defines, includes = _outline(os.path.abspath(file), status.st_mtime_ns, status.st_size)
        except OSError:
            continue  # If the program needs it, the compiler has said so.
        found += [file] * defines
        for quoted, angled in includes:
            places = [os.path.dirname(file), *folders] if quoted else folders
            options = (os.path.normpath(os.path.join(place, quoted or angled)) for place in places)
            header = next(filter(os.path.isfile, options), None)
            if header and (real := os.path.realpath(header)) not in seen:
                seen.add(real)
                files.append(header)
    return found


@lru_cache(maxsize=4096)  # Each entry point of a file asks again.
def _outline(path: str, *version: int) -> tuple[bool, list[tuple[str, str]]]:
    text = Path(path).read_text("latin-1") if os.path.isfile(path) else ""
    return bool(DEFINES.search(text)), _INCLUDE.findall(text)
