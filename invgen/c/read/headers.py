"""The project's own headers that a file includes, for the comments in them."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from invgen.storage import read_text

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.M)
_FOLDER = re.compile(r"(?:-I|-iquote)\0?([^\0]+)")


def with_headers(path: str, flags: Sequence[str]) -> list[tuple[str, str]]:
    """The file and those headers, each with its text. Conditions are not evaluated, so there may be more."""
    folders = [found[1] for found in _FOLDER.finditer("\0".join(flags))]
    texts, seen = [(path, read_text(path))], {os.path.realpath(path)}
    for file, text in texts:
        for quoted, angled in _INCLUDE.findall(text):
            places = [os.path.dirname(file), *folders] if quoted else folders
            options = (os.path.normpath(os.path.join(place, quoted or angled)) for place in places)
            header = next(filter(os.path.isfile, options), None)
            if header and os.path.realpath(header) not in seen:
                seen.add(os.path.realpath(header))
                texts.append((header, read_text(header)))
    return texts
