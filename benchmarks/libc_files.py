"""Calls that read input and work on files, for the comparison with glibc."""

from __future__ import annotations

import random

from benchmarks.libc_cases import MODIFIED, Case, formatted, makes, quoted

_WORDS = (
    "0 7 -3 +12 007 0x1F 0x - 99999999999 -99999999999999999999 1.5 1e3 1e nan inf abc a-z ] , : % \0 \xe9"
)

_READS = ["fscanf", "fgets", "fgetc", "fread", "ungetc", "getline", "getdelim"]
_WRITES = ["fprintf", "fputs", "fputc", "fwrite"]
_STATES = ["feof", "ferror", "clearerr", "ftell", "ftello", "fileno", "fseek", "fseeko", "rewind", "fflush"]
_PATHS = ["remove", "unlink", "rename", "access"]
_DESCRIPTORS = ["read", "write", "lseek", "fsync", "fchmod", "isatty", "tcgetattr", "tcsetattr", "ioctl"]


def _scanned(c: Case, name: str, source: str) -> None:
    rng, text, targets = c.rng, "", []
    for _ in range(rng.randint(1, 3)):
        text += rng.choice(["", "", "", " ", ",", ":", "%%", "a", "\n"])
        letter = rng.choice([*"dddiuoxsscccfn", "lf", "[a-c]", "[^\n]", "[]0-9-]", "[^, ]", "[ a]"])
        modifier = rng.choice(list(MODIFIED)) if letter in "diuox" else ""
        width = rng.choice(["1", "2", "5"] + [""] * 4 * (letter[0] not in "s["))
        width, is_dropped = width * (letter != "n"), rng.random() < 0.15
        text += f"%{'*' * is_dropped}{width}{modifier}{letter}"
        kind = {"f": "float", "lf": "double"}.get(letter, MODIFIED[modifier])
        if not is_dropped and letter[0] in "cs[":
            targets.append((c.buffer(6), "", 6))
        elif not is_dropped:
            targets.append((c.variable(f"union {{ long long bits; {kind} field; }}", "{77}"), ".field", 0))
    text += rng.choice(["", "", "", " ", ":"])
    args = [source] * (name != "scanf") + [
        quoted(text),
        *("&" * (not n) + v + end for v, end, n in targets),
    ]
    c.look(f"{name}({', '.join(args)})")
    for target, _, size in targets:
        c.show(target, size) if size else c.look(f"{target}.bits")


def _read(c: Case, name: str, stream: str) -> None:
    if "scanf" in name:
        _scanned(c, name, stream)
    elif name in ("fgets", "fread"):
        line = c.buffer(6)
        if name == "fread":
            c.look(f"fread({line}, {c.size(3)}, {c.size(2)}, {stream})")
        else:
            c.place(f"fgets({line}, {c.number(c.rng.randint(0, 6))}, {stream})", line)
        c.show(line, 6)
    elif name in ("getline", "getdelim"):
        size = c.rng.choice([0, 1, 3])
        line, room = c.variable("char *", f"malloc({size})" if size else "0"), c.variable("size_t", str(size))
        count = c.variable("long", f"{name}(&{line}, &{room}, {'58, ' * (name == 'getdelim')}{stream})")
        for value in (
            count,
            f"{room} > {count}",
            f"!{line}",
            f"{count} > 0 ? {line}[{count} - 1] + {line}[{count}] : 0",
        ):
            c.look(value)
        c.do(f"free({line});")
    elif name == "ungetc":
        byte = c.variable("int", f"fgetc({stream})")
        c.look(f"ungetc({c.rng.choice([byte, byte, '55', '-1'])}, {stream})")
    else:
        c.look("getchar()" if name == "getchar" else f"fgetc({stream})")


@makes("scanf getchar")
def _standard_input(c: Case, name: str) -> None:
    """Each read leaves the stream in a state that the next one shows."""
    c.reads = True
    for function in c.rng.sample([name, *c.rng.choices([name, "scanf", *_READS], k=2)], 3):
        _read(c, function, "stdin")
        c.look("feof(stdin)" if c.rng.random() < 0.3 else "1")


@makes("sscanf")
def _text_input(c: Case, name: str) -> None:
    _scanned(c, name, c.text(any_input(c.rng).decode("latin-1").replace("\0", "")))


def _step(c: Case, name: str, stream: str) -> None:
    rng = c.rng
    if name in _READS:
        _read(c, name, stream)
    elif name in _WRITES:
        text = c.text(rng.choice(["12 ab\n", "x", "-7:1.5"]))
        args = {
            "fprintf": f"{stream}, {formatted(c)}" if name == "fprintf" else "",
            "fputs": f"{text}, {stream}",
        }
        args |= {"fputc": f"{rng.randint(0, 300)}, {stream}", "fwrite": f"{text}, 1, {c.size(2)}, {stream}"}
        c.look(f"{name}({args[name]})")
    elif name.startswith("fseek"):
        c.look(f"{name}({stream}, {c.number(rng.randint(-2, 4))}, {rng.choice([0, 0, 1, 2, 2, 7])})")
    elif name in ("rewind", "clearerr"):
        c.do(f"{name}({stream});")
    else:
        c.look(f"{name}({stream})")


def _path(c: Case) -> str:
    return quoted(c.rng.choice(["a", "a", "a", "a", "a", "b"]))


def _mode(c: Case) -> str:
    return quoted(c.rng.choice(["r", "r", "rb", "r+", "r+", "w", "w+", "w+", "a", "a+", "wx", "q"]))


def _session(c: Case, opening: str, name: str) -> None:
    stream = c.variable("FILE *", opening)
    c.look(f"!{stream}")
    c.do(f"if (!{stream}) return;")
    steps = c.rng.choices([*_READS, *_WRITES, *_STATES, "rewind", "fseek", "feof"], k=5)
    if name in ("setvbuf", "setbuf", "setlinebuf"):
        rest = {"setvbuf": f", 0, {c.rng.randint(0, 3)}, 64", "setbuf": ", 0"}.get(name, "")
        c.look(f"{name}({stream}{rest})") if name == "setvbuf" else c.do(f"{name}({stream}{rest});")
    elif name == "freopen":
        c.look(f"!({stream} = freopen({_path(c)}, {_mode(c)}, {stream}))")
        c.do(f"if (!{stream}) return;")
    elif name in (*_READS, *_WRITES, *_STATES):
        steps[c.rng.randrange(5)] = name
    for step in steps:
        _step(c, step, stream)
    c.look(f"fclose({stream})")


@makes(" ".join([*_READS, *_STATES[:-1], *_PATHS]))
@makes("fopen fclose freopen tmpfile fdopen setvbuf setbuf setlinebuf")
def _streams(c: Case, name: str) -> None:
    """A second opening shows what the first has left in the file."""
    c.reads, opening = True, f"fopen({_path(c)}, {_mode(c)})"
    if name in _PATHS:
        opening = f'fopen({_path(c)}, "r+")'
        c.look(f"{name}({_path(c)}{ {'rename': f', {_path(c)}', 'access': ', R_OK'}.get(name, '') })")
    if name == "fdopen":
        flags, mode = c.rng.choice([("O_RDONLY", "r"), ("O_RDWR", "r"), ("O_RDWR", "w+"), ("O_RDONLY", "w")])
        opening = f'fdopen(open("a", {flags}), "{mode}")'
    _session(c, "tmpfile()" if name == "tmpfile" else opening, name)
    again = c.variable("FILE *", 'fopen("a", "r")')
    c.look(f"!{again}")
    c.do(f"if (!{again}) return;")
    _read(c, c.rng.choice(["fread", "fscanf"]), again)
    c.do(f"fclose({again});")


@makes(" ".join(["open", "creat", "close", *_DESCRIPTORS]))
def _descriptors(c: Case, name: str) -> None:
    c.reads, rng = True, c.rng
    flags = rng.choice(
        ["O_RDONLY", "O_RDWR", "O_RDWR | O_CREAT", "O_WRONLY | O_CREAT | O_EXCL", "O_RDWR | O_APPEND"]
    )
    number = c.variable("int", 'creat("a", 0644)' if name == "creat" else f'open("a", {flags}, 0644)')
    c.look(number)
    data, terminal = c.buffer(6, "abc"), c.variable("struct termios", "{0}")
    for step in [name] * (name in _DESCRIPTORS) + rng.choices(_DESCRIPTORS[:3], k=4):
        rest = {
            **dict.fromkeys(["read", "write"], f", {data}, {c.size(6)}"),
            **{"lseek": f", {rng.randint(-2, 4)}, {rng.randint(0, 2)}", "fchmod": ", 0600"},
            **{
                "tcgetattr": f", &{terminal}",
                "tcsetattr": f", 0, &{terminal}",
                "ioctl": f", TIOCGWINSZ, &{terminal}",
            },
        }
        c.look(f"{step}({number}{rest.get(step, '')})")
    c.show(data, 6)
    c.look(f"close({number})")


def any_input(rng: random.Random) -> bytes:
    words = rng.choices(_WORDS.split(), k=rng.randint(0, 8))
    return "".join(word + rng.choice(["", " ", " ", "\n", ","]) for word in words).encode("latin-1")
