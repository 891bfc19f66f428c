"""Sorts the words of a compiler's command line. Every flag is kept unless it is known not to bear on the code."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from invgen.c.read import meaning
from invgen.errors import InputError
from invgen.storage import read_text

MAX_RESPONSE_FILES = 100
PATHS = ("-I", "-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot", "--sysroot")
"""Each takes a path, joined or as the next word."""
_LONG_PATHS = {"--include": "-include", "--imacros": "-imacros", "--include-directory": "-I"}
_KEPT_PAIRS = {
    *PATHS,
    *("-D", "-U", "-A", "-B", "-F", "-iprefix", "-iwithprefix", "-iwithprefixbefore", "-iframework"),
    *(
        "-imultilib",
        "-target",
        "-arch",
        "-specs",
        "--specs",
        "--param",
        "-mllvm",
        "--config",
        "-resource-dir",
    ),
    *("--include", "--imacros", "--include-directory", "--define-macro", "--undefine-macro", "--std"),
    *("-ivfsoverlay", "-isystem-after", "-iwithsysroot", "-Xclang", "-Xpreprocessor", "-mthread-model"),
}
_DROPPED_PAIRS = {
    *("-o", "--output", "-x", "--language", "-MF", "-MT", "-MQ", "-MJ", "-aux-info", "-dumpdir", "-dumpbase"),
    *(
        "-dumpbase-ext",
        "--serialize-diagnostics",
        "-serialize-diagnostics",
        "-dependency-file",
        "-include-pch",
    ),
    *(
        "-index-store-path",
        "-index-unit-output-path",
        "-Xlinker",
        "-Xassembler",
        "-L",
        "-l",
        "-T",
        "-u",
        "-z",
    ),
    "-framework",
}
_DROPPED = re.compile(
    r"""-(?:[cSEPCHvws]|CC|\#\#\#|pipe|M.*|o(?!bj).+|x.+|[lL].+|g(?!cc-).*|W.*|d(?!riverkit)[A-Za-z].*)
      | --?(?:save-temps|save-stats|coverage|pedantic|time|verbose|output=|language=|compile|assemble).*
      | --(?:write-)?(?:user-)?dependencies | -emit-.* | -Rpass.* | -Q
      | -f(?:no-)?(?:dump-|diagnostics-|color-diag|ansi-escape|message-length|show-|caret-|opt-info|time-|max-errors
          |error-limit|test-coverage|profile-|coverage-|stack-usage|callgraph-info|save-optimization|pch-|deps-
          |optimization-record|directives-only|preprocessed|working-directory|analyzer|rewrite-|debug-cpp|modules
          |compare-debug|syntax-only|minimize-whitespace|use-line-directives|keep-system|proc-stat|crash-diag).*""",
    re.VERBOSE,
)
_LOADS_CODE = re.compile(r"-fplugin=.*|-fpass-plugin=.*|--?wrapper|-load|-(?:add-)?plugin")
_LAUNCHERS = re.compile(r"s?ccache|distcc|icecc|buildcache|env|\w+=.*")
_COMPILER = re.compile(r"(?:.*[-_.])?(?:cc|gcc|clang|c89|c99|icx|emcc|armclang|mpicc)(?:-[\w.-]+|[\d.]*)")


def compiler_of(cc: str | None) -> list[str]:
    """The command that `--cc` or the environment names."""
    text = cc or os.environ.get("CC") or "cc"
    try:
        return _without_launchers([text] if os.path.isfile(text) else shlex.split(text)) or ["cc"]
    except ValueError as problem:
        raise InputError(f"the compiler `{text}`: {problem}") from None


def _without_launchers(words: Sequence[str]) -> list[str]:
    """Variables that are set before the command stay, since some name folders of headers."""
    start = next(
        (n for n, word in enumerate(words) if not _LAUNCHERS.fullmatch(os.path.basename(word))), len(words)
    )
    start = next((n for n in range(start, len(words)) if not re.match(r"\w+=", words[n])), len(words))
    return [*(word for word in words[:start] if re.match(r"\w+=", word)), *words[start:]]


def split_command(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The compiler and the arguments of a build's command. A program that is no C compiler is never run."""
    words = _without_launchers(words)
    count = next((n + 1 for n, word in enumerate(words) if not re.match(r"\w+=", word)), 0)
    name = os.path.basename(words[count - 1]) if count else ""
    if not _COMPILER.fullmatch(name):
        raise InputError(f"is built by `{name}`, which is not known as a C compiler; name one with --cc")
    return words[:count], words[count:]


def essential(words: Sequence[str], directory: str = "") -> list[str]:
    """Without inputs, outputs and warnings, and with what `@FILE` and `-Wp,` hold in their place."""
    kept: list[str] = []
    rest = iter(_unwrapped(_expanded(words, directory, iter(range(MAX_RESPONSE_FILES)))))
    for word in rest:
        value = next(rest, "") if word in _KEPT_PAIRS or word in _DROPPED_PAIRS else None
        for part in filter(None, (word, value if word == "-Xclang" else None)):
            if _LOADS_CODE.fullmatch(part):
                raise InputError(f"is built with `{part}`, and what a compiler's plugin does is not modelled")
        if word in _KEPT_PAIRS:
            kept += word, value or ""
        elif word == "-Xlinker" or word.startswith("-Wl,"):
            parts = [value] if value else word.split(",")[1:]
            kept += [",".join(("-Wl", *parts))] * any(map(meaning.redirects, parts))
        elif word.startswith("-") and word != "-" and value is None and not _DROPPED.fullmatch(word):
            kept.append(word)
    return kept


def _expanded(words: Sequence[str], directory: str, allowance: Iterator[int]) -> list[str]:
    found = []
    for word in words:
        if not word.startswith("@"):
            found.append(word)
            continue
        path = os.path.join(directory, word[1:])
        if next(allowance, None) is None:
            raise InputError(f"{path}: more than {MAX_RESPONSE_FILES} response files are named")
        try:
            found += _expanded(shlex.split(read_text(path)), directory, allowance)
        except ValueError as problem:
            raise InputError(f"{path}: {problem}") from None
    return found


def _unwrapped(words: Sequence[str]) -> list[str]:
    """What is passed on to the preprocessor comes last, as it does there."""
    plain: list[str] = []
    passed: list[str] = []
    rest = iter(words)
    for word in rest:
        if word.startswith("-Wp,"):
            passed += word.split(",")[1:]
        elif word == "-Xpreprocessor":
            passed.append(next(rest, ""))
        elif word == "-Xclang":
            inner = next(rest, "")
            if inner in _KEPT_PAIRS or inner in _DROPPED_PAIRS:
                passed += inner, next(value for value in (*_take(rest, 2), "") if value != "-Xclang")
            elif not _DROPPED.fullmatch(inner):
                plain += word, inner
        else:
            plain += [word, *_take(rest, word in _KEPT_PAIRS or word in _DROPPED_PAIRS)]
    return plain + passed


def _take(words: Iterator[str], count: int) -> list[str]:
    return [next(words, "") for _ in range(count)]


def absolute(flags: Sequence[str], directory: str = "") -> list[str]:
    """The same flags for a compiler that runs in another folder than `directory`."""
    found, rest = [], iter(flags)
    for written in rest:
        long, sign, value = written.partition("=")
        flag = _LONG_PATHS.get(long, long) + sign + value
        name = next((name for name in PATHS if flag.startswith(name)), None)
        if name is None:
            found += [flag, *_take(rest, flag in _KEPT_PAIRS)]
            continue
        path = flag.removeprefix(name).removeprefix("=") or next(rest, "")
        beside = os.path.abspath(os.path.join(directory, path))
        found += name, beside if os.path.exists(beside) else path
    return found
