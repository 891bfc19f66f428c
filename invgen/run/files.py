"""The files of a run: what each has to hold for the run to be real, and the handles that are open on them."""

from __future__ import annotations

import itertools
import posixpath
import re
from collections.abc import Callable
from typing import Literal

from invgen.layout import DataModel
from invgen.results import File
from invgen.run.addresses import Exhausted
from invgen.run.contents import Contents
from invgen.run.memory import MAX_BULK_CELLS, Block
from invgen.run.reader import Reader, Services

ENOENT, EBADF, EACCES, EEXIST, EINVAL, ENOTTY, ENOSPC = 2, 9, 13, 17, 22, 25, 28
_SPECIAL = re.compile(
    rb"/(?:dev|proc|sys)/.*|(?:.*/)?\.{0,2}|/(?:tmp|etc|usr|var|home|bin|lib)|.*[^/]{256}.*|.{4096,}", re.S
)
"""A device, a folder, or a name that no file can have."""
TEMPORARY = "<temporary file>"
_MOST_OPEN = 1000
"""Systems limit how many files a process has open."""


class Handle(Reader):
    """An open file, with its descriptor and perhaps a stream."""

    def __init__(self, file: Contents, services: Services, access: str) -> None:
        """`access` has `r` to read, `w` to write, and `a` to write at the end."""
        super().__init__(file, services)
        self.access, self.number = access, -1
        self.is_sink = False
        """Its output is dropped, and may fail."""
        self.has_failed = False
        self.stage = ""
        """For a socket, how far it has come."""
        self.last: Literal["read", "write", None] = None
        """What its buffer holds."""


class Files:
    def __init__(self, model: DataModel, draw: Callable[[], int], phrase: Callable[[], bytes]) -> None:
        self.doubt: str | None = None
        """Something that the run took for granted."""
        self.services = Services(model, draw, self.note, phrase)
        self.error = ENOSPC
        """Why the last operation failed."""
        self.handles: dict[int, Handle] = {}
        self.streams: dict[Block | str, Handle] = {}
        """By their blocks, and the standard ones by name."""
        self._paths: dict[str, Contents | None] = {}
        self._needs: dict[str, Contents | Literal["absent", "barred"]] = {}
        self._created: set[str] = set()
        """The names that the run has made or removed, so that it may."""
        self._inherited: set[int] = {0, 1, 2}
        self.stdin = Contents()
        for name, access in (("$stdin", "r"), ("$stdout", "w"), ("$stderr", "w")):
            self.streams[name] = handle = self.add(self.stdin if access == "r" else Contents(True), access)
            handle.is_sink = access == "w"
        self.opened: Handle | None = None
        """What the last `open` gave."""

    def note(self, doubt: str) -> None:
        self.doubt = self.doubt or doubt

    def fail(self, error: int) -> int:
        self.error = error
        return -1

    def add(self, file: Contents, access: str, number: int | None = None) -> Handle:
        handle = Handle(file, self.services, access)
        free = (n for n in itertools.count() if n not in self.handles)
        handle.number = next(free) if number is None else number
        self.handles[handle.number] = handle
        self._inherited.add(handle.number)
        if len(self.handles) > _MOST_OPEN:
            raise Exhausted
        return handle

    def inherit(self, number: int | None) -> Handle | None:
        """For a function on its own: a descriptor, or given None a stream, that its caller has opened."""
        if number is not None and (number in self._inherited or not 0 <= number < _MOST_OPEN):
            return None
        handle = self.add(Contents(), "rw", number)
        count = sum(name.startswith("<stream") for name in self._needs)
        self._needs[f"<stream {count + 1}>" if number is None else f"<descriptor {number}>"] = handle.file
        return handle

    def socket(self) -> Handle:
        handle = self.add(Contents(), "")
        handle.stage, handle.is_sink = "new", True
        return handle

    def advance(self, socket: Handle, stage: str) -> None:
        socket.stage = stage
        if stage == "connected":
            count = sum(name.startswith("<peer") for name in self._needs)
            socket.access, self._needs[f"<peer {count + 1}>"] = "rw", socket.file

    def provide(self, text: bytes, path: bytes | None) -> Handle | None:
        """A file that the caller has written: under this name, or else open and at its start."""
        file = Contents(ended=True)
        file.text += text
        if path is None:
            return self.add(file, "rw")
        self._paths[key := _name(path)] = file
        self._created.add(key)
        return None

    @property
    def expected(self) -> dict[str, bool]:
        """Each file that the run has looked for, with whether it takes more than its absence for granted."""
        named = (item for item in self._needs.items() if not item[0].startswith("<stream"))
        return {name: need != "absent" for name, need in named}

    def find(self, path: bytes, exists: bool) -> Contents | None:
        """The file with this name. If the run has not met the name, `exists` decides."""
        if not path:
            return None
        if _SPECIAL.fullmatch(path) or _SPECIAL.fullmatch(_name(path).encode("latin-1")):
            self.note(f"the special file `{path.decode(errors='replace')[:80]}`")
        if (key := _name(path)) not in self._paths:
            if any(key.startswith(f"{other}/") or other.startswith(f"{key}/") for other in self._paths):
                self.note("a name that is both a file's and a folder's")
            self._paths[key] = file = Contents() if exists else None
            self._needs[key] = file or "absent"
        return self._paths[key]

    def open(self, path: bytes, access: str, wish: bool) -> Handle | None:
        """`access` may also have `c` to create, `x` only to create, and `t` to truncate."""
        keeps = "c" not in access or ("r" in access and "t" not in access and "x" not in access)
        file, key = self.find(path, wish and keeps), _name(path)
        if file is None and "c" in access and path:
            if not wish and self._needs[key] == "absent" and key not in self._created:
                self._needs[key] = "barred"
            if self.is_barred(key):
                self.error = EACCES
                return None
            self._paths[key] = file = _new_file()
            self._created.add(key)
        elif file is None or "x" in access:
            self.error = EEXIST if file else ENOENT
            return None
        if "t" in access:
            self.use(file, None, "write")
            file.end()
            file.text.clear()
            file.is_known = file.is_changed = True
        handle = self.add(file, access)
        if "a" in access and "r" not in access:
            file.end()
            handle.place = len(file.text)
        return handle

    def is_barred(self, name: str) -> bool:
        return self._needs.get(name) == "barred"

    def temporary(self, wish: bool) -> Handle | None:
        if not wish and TEMPORARY not in self._created:
            self._needs[TEMPORARY] = "barred"
        if self.is_barred(TEMPORARY):
            self.error = EACCES
            return None
        self._created.add(TEMPORARY)
        return self.add(_new_file(), "rw")

    def remove(self, path: bytes, wish: bool) -> int:
        if (file := self.find(path, wish)) is None:
            return self.fail(ENOENT)
        file.is_changed = True
        self._paths[key := _name(path)] = None
        self._created.add(key)
        return 0

    def rename(self, old: bytes, new: bytes, wish: bool) -> int:
        file = self.find(old, wish)
        if file is None or not new:
            return self.fail(ENOENT)
        self.find(new, False)
        if self.is_barred(_name(new)):
            return self.fail(EACCES)
        self.remove(old, wish)
        self._paths[key := _name(new)] = file
        self._created.add(key)
        return 0

    def close(self, number: int) -> int:
        if self.handles.pop(number, None) is None:
            return self.fail(EBADF)
        return 0

    def use(self, file: Contents, user: Handle | None, way: Literal["read", "write"]) -> None:
        """What is read depends on buffers, unless each handle has flushed its own."""
        for other in self.handles.values():
            if other is not user and other.file is file and other.last and "write" in (way, other.last):
                self.note("the buffers of two streams on one file")
        if way == "read" and not file.is_known:
            self.note("the text of earlier output")

    def allows(self, handle: Handle, way: Literal["read", "write"]) -> bool:
        return self.handles.get(handle.number) is handle and way[0] in handle.access

    def begin(self, handle: Handle, way: Literal["read", "write"], buffered: bool) -> bool:
        """Whether the handle allows it."""
        if not self.allows(handle, way):
            handle.has_failed |= buffered
            self.error = EBADF
            return False
        if not handle.is_sink:
            turns = handle.last not in (None, way) and not (way == "write" and handle.has_met_end(False))
            if turns or (handle.last and not buffered):
                self.note("what a stream has in its buffer")
            self.use(handle.file, handle, way)
            handle.last = way if buffered else None
        return True

    def write(self, handle: Handle, data: bytes) -> None:
        if handle.is_sink or not data:
            return
        if "a" in handle.access:
            handle.file.end()
            handle.place = len(handle.file.text)
        if handle.place > MAX_BULK_CELLS:
            raise Exhausted
        handle.file.write(handle.place, data)
        handle.file.is_changed = True
        handle.place += len(data)

    def seek(self, handle: Handle, offset: int, whence: int, wish: int) -> int:
        """A file whose end is not yet known gets `wish` more bytes."""
        if handle.is_sink:
            self.note("the position of the standard output")
        if whence not in (0, 1, 2):
            return self.fail(EINVAL)
        file, here = handle.file, handle.place - len(handle.pushed)
        self.use(file, handle, "read")
        if whence == 2 and not file.ended:
            rest = Reader(file, self.services)
            rest.move(len(file.text) + wish)
            file.end()
        place = (0, here, len(file.text))[whence] + offset
        if place < 0:
            return self.fail(EINVAL)
        if place > 1 << 31:
            self.note("the largest size of a file")
        handle.move(place)
        handle.last = None
        return place

    def needs(self) -> tuple[File, ...]:
        """What must be there when the run begins. It must be over."""
        return tuple(
            File(name, need) if isinstance(need, str) else File(name, "present", need.original())
            for name, need in self._needs.items()
        )


def _new_file() -> Contents:
    file = Contents(ended=True)
    file.is_changed = True
    return file


def _name(path: bytes) -> str:
    return posixpath.normpath(path).replace(b"//", b"/").decode("latin-1")
