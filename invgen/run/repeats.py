"""Notices a call that repeats one which is still open, where nothing can have changed in between."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from invgen.run.memory import Value

if TYPE_CHECKING:
    from invgen.run.machine import Frame


class Repeats:
    """It keeps one call, and takes another each time that the stack has doubled, as Brent's search for cycles does."""

    def __init__(self) -> None:
        self._frame: Frame | None = None
        self._depth = 0
        self._args: Sequence[Value] = ()

    def is_repeat(self, frames: Sequence[Frame], args: Sequence[Value]) -> bool:
        """Of the top frame, which was just given `args`. Its function and its callees must change nothing."""
        depth, kept = len(frames) - 1, self._frame
        is_open = self._depth < depth and frames[self._depth] is kept
        if is_open and kept and kept.function is frames[-1].function and args == self._args:
            return True
        if not is_open or depth > 2 * self._depth:
            self._frame, self._depth, self._args = frames[-1], depth, args
        return False
