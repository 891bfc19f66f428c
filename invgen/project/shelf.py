"""What one run has read, so that no file is preprocessed or parsed twice in a process."""

from __future__ import annotations

from typing import TYPE_CHECKING

from invgen import clock
from invgen.settings import Build, Settings

if TYPE_CHECKING:
    from invgen.c.frontend import Unit
    from invgen.c.reading import File


class Shelf:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._files: dict[Build, File] = {}
        self._seconds: dict[Build, float] = {}
        self._last: tuple[tuple[str, Settings], Unit, float] | None = None

    def __reduce__(self) -> tuple[type[Shelf], tuple[float]]:
        """Another machine starts with an empty one."""
        return Shelf, (self._timeout,)

    def file(self, build: Build) -> File:
        with clock.paused():
            from invgen.c.reading import File

        if build not in self._files:
            start = clock.now()
            self._files[build] = File(build, self._timeout)
            self._seconds[build] = clock.now() - start
        return self._files[build]

    def unit(self, path: str, settings: Settings) -> tuple[Unit, float]:
        """With the time that reading it took."""
        if self._last is None or self._last[0] != (path, settings):
            with clock.paused():
                from invgen.c.frontend import load

            start = clock.now() - self._seconds.get(settings.build(path), 0)
            self._last = (path, settings), load(path, settings, self.file), clock.now() - start
        return self._last[1:]
