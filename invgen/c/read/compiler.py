"""Runs the build's compiler: to preprocess, to describe its target, and to check a text."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from invgen.c.read import flags
from invgen.c.read.source import QUOTED
from invgen.c.target import Target
from invgen.errors import InputError
from invgen.settings import Build

_PROBE = Path(__file__).with_name("probe.h")
_PROBED = re.compile(r"__invgen_target\s*\((.*?)\)", re.S)
_COMMENT = re.compile(rf"({QUOTED})|//.*|/\*[\s\S]*?\*/")
_RELATIVE = re.compile(r'^(# \d+ ")(?![/<])(?:\./)?', re.M)
_SEARCHED = re.compile(r"search starts here:\n((?: .*\n)*)")
_MISSING = re.compile(r'ignoring nonexistent directory "(.*)"')
_DIAGNOSTIC = re.compile(r"^<stdin>:(\d+):(?:\d+:)? (?:fatal )?(error|warning): (.*)", re.M)
_ENTERED = re.compile(r'^# 1 "(.*)" 1$', re.M)
_LABELS = re.compile(rb"\.file.*|\.LF[BE]\d+")
_PLAIN_LIBC = "-D__NO_CTYPE"
"""With this, glibc's `<ctype.h>` declares functions, which have models, in place of macros over its tables."""


class Preprocessed(NamedTuple):
    text: str
    """One character for each byte."""
    target: Target
    searched: tuple[str, ...]
    """The folders in which `#include` looks."""
    stale: str | None = None
    """A precompiled header that the build would use, and that does not match its source."""


class Diagnostic(NamedTuple):
    line: int
    is_error: bool
    message: str


class Compiler:
    def __init__(self, build: Build, timeout: float) -> None:
        self.path, self.directory, self.timeout = build.path, build.directory, max(timeout, 5)
        command = flags.compiler_of(build.cc)
        self.variables = dict(word.split("=", 1) for word in command if re.match(r"\w+=", word))
        command = command[len(self.variables) :]
        count = next((n for n, word in enumerate(command) if word[0] in "-@"), len(command))
        self.program = command[:count]
        try:
            self.flags = flags.essential([*command[count:], *build.flags], self.directory)
        except InputError as problem:
            raise InputError(f"{self.path}: {problem}") from None

    def preprocess(self) -> Preprocessed:
        path = self.path
        try:
            data = Path(path).read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        if b"\0" in data:
            raise InputError(f"{path}: not C source: it holds NUL bytes (binary, or UTF-16)")
        ready = path.endswith(".i")
        options = ["-E", "-w", "-v", "-include", str(_PROBE), _PLAIN_LIBC]
        done = self._run(options, ["-x", "c", "-" if ready else self._argument()])
        if done.returncode:
            raise self._failure(done.stderr)
        text, log = done.stdout.decode("latin-1"), os.fsdecode(done.stderr)
        target, text = self._target(text)
        if ready:
            text = data.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
            text = _COMMENT.sub(lambda m: m[1] or " " + "\n" * m[0].count("\n"), text)
        elif self.directory:
            folder = os.fsencode(self.directory).decode("latin-1").replace("\\", "\\\\").replace('"', '\\"')
            text = _RELATIVE.sub(lambda m: f"{m[1]}{folder}/", text)
        listed = [line.strip() for block in _SEARCHED.findall(log) for line in block.splitlines()]
        searched = (os.path.join(self.directory, folder) for folder in (*listed, *_MISSING.findall(log)))
        folders = tuple(searched)
        return Preprocessed(text, target, folders, self._stale(text, folders) if target.gcc else None)

    def _stale(self, text: str, folders: Sequence[str]) -> str | None:
        """gcc takes `h.gch` for `h` unchecked, but not when it only preprocesses. Both must give the same code."""
        headers = list(dict.fromkeys(_ENTERED.findall(text)))
        nearby = (os.path.join(folder, os.path.basename(name)) for name in headers[:8] for folder in folders)
        found = next((f"{name}.gch" for name in (*headers, *nearby) if os.path.exists(f"{name}.gch")), None)
        if found is None:
            return None
        source, to_code = ["-x", "c", self._argument()], ["-w", "-S", "-fno-lto", "-o", "-"]
        plain = self._run([], [*to_code, "-x", "cpp-output", "-"], self._run(["-E"], source).stdout)
        built = self._run([], [*to_code, *source])
        return None if _LABELS.sub(b"", plain.stdout) == _LABELS.sub(b"", built.stdout) else found

    def _argument(self) -> str:
        """The file, as the compiler is to name it."""
        path = self.path
        if self.directory:
            inside = path.startswith(self.directory + os.sep)
            path = path[len(self.directory) + 1 :] if inside else os.path.abspath(path)
        return f"./{path}" if path[:1] in ("-", "@") else path

    def _target(self, text: str) -> tuple[Target, str]:
        """The target, and the text without the probe."""
        probed = _PROBED.search(text)
        pairs = zip(_arguments(_PROBED.search(_PROBE.read_text())), _arguments(probed), strict=False)
        macros = {name: value for name, value in pairs if value != name}
        try:
            target = Target(macros, self.flags)
        except InputError as problem:
            raise InputError(f"{self.path}: {problem}") from None
        assert probed
        return target, text[: probed.start()] + text[probed.end() :]

    def diagnose(self, text: str, target: Target, pragmas: bool) -> list[Diagnostic]:
        """The errors in a preprocessed text without line markers, and if asked, the pragmas that it ignores."""
        if target.is_clang:
            options = ["-Wno-everything", "-ferror-limit=0", "-fno-caret-diagnostics"]
        else:
            options = ["-fpermissive"] * (target.gcc >= 14) + ["-w"] * (not pragmas)
        options += ["-Wunknown-pragmas"] * pragmas
        done = self._run([], [*options, "-fsyntax-only", "-x", "cpp-output", "-"], text.encode("latin-1"))
        found = [
            Diagnostic(int(line), kind == "error", message)
            for line, kind, message in _DIAGNOSTIC.findall(done.stderr.decode(errors="replace"))
            if kind == "error" or "unknown-pragmas" in message
        ]
        if done.returncode and not any(item.is_error for item in found):
            raise self._failure(done.stderr)
        return found

    def _run(
        self, before: Sequence[str], after: Sequence[str], text: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        inherited = {name: value for name, value in os.environ.items() if "DEPENDENCIES" not in name}
        try:
            return subprocess.run(
                [*self.program, *before, *self.flags, *after],
                input=text,
                capture_output=True,
                timeout=self.timeout,
                cwd=self.directory or None,
                env={**inherited, **self.variables, "LC_ALL": "C"},
            )
        except OSError as error:
            if error.filename == self.directory:
                raise InputError(f"{self.path}: is built in {self.directory}: {error.strerror}") from error
            cause = f"cannot run the C compiler `{self.program[0]}`: {error.strerror}"
            raise InputError(f"{self.path}: {cause}; install it, or name another with --cc") from error
        except subprocess.TimeoutExpired as error:
            raise InputError(f"{self.path}: the C compiler did not finish in time") from error

    def _failure(self, log: bytes) -> InputError:
        lines = log.decode(errors="replace").splitlines() or ["the C compiler failed"]
        first = next((line for line in lines if "error: " in line), lines[-1])
        place, _, cause = first.partition("error: ")
        if not re.search(r":\d+:", place):
            return InputError(f"{self.path}: {place.removesuffix('fatal ')}{cause}")
        return InputError(os.path.join(self.directory, place.removesuffix("fatal ")) + cause)


def _arguments(probe: re.Match[str] | None) -> list[str]:
    return [part.strip() for part in re.sub(r"#.*", "", probe[1]).split(",")] if probe else []
