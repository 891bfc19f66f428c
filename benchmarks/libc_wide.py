"""Calls on wide strings, for the comparison with glibc."""

from __future__ import annotations

from benchmarks.libc_cases import Case, makes


def _text(c: Case) -> str:
    text = (
        'L"' + "".join(c.rng.choices(["a", "a", "b", r"\u0100", r"\U00010061"], k=c.rng.randint(0, 4))) + '"'
    )
    return text if c.rng.random() < 0.5 else c.variable("wchar_t", text, "[]")


def _buffer(c: Case) -> str:
    return c.variable("wchar_t", f'L"{"xyz"[: c.rng.randint(0, 3)]}\\0########"', "[14]")


def _show(c: Case, buffer: str, found: str = "0") -> None:
    c.place(f"(char *){found}", f"(char *){buffer}")
    for index in range(12):
        c.look(f"{buffer}[{index}]")


@makes("wcslen wcsnlen wcscmp wcsncmp wmemcmp")
def _measures(c: Case, name: str) -> None:
    texts = [_buffer(c) if "mem" in name else _text(c) for _ in range(1 + ("cmp" in name))]
    args = ", ".join([*texts, *[c.size(5)] * (name[3] in "nm")])
    c.look(f"{name}({args})", "sign" if "cmp" in name else "exact")


@makes("wcscpy wcpcpy wcsncpy wcscat wcsncat wmemcpy wmemmove wmemset")
def _copies(c: Case, name: str) -> None:
    target = _buffer(c)
    sources = {
        "wmemset": c.number(c.rng.choice([0, 97, -1])),
        "wmemmove": f"{target} + 1",
        "wmemcpy": _buffer(c),
    }
    args = ", ".join([target, sources.get(name) or _text(c), *[c.size(6)] * (name[3] in "nm")])
    _show(c, target, f"{name}({args})")


@makes("wcschr wcsrchr wcsdup")
def _searches(c: Case, name: str) -> None:
    text = c.variable("const wchar_t *", _text(c))
    if name == "wcsdup":
        copy = c.variable("wchar_t *", f"wcsdup({text})")
        c.look(f"{copy}[wcslen({copy}) / 2]")
        c.do(f"free({copy});")
    else:
        c.place(f"(char *){name}({text}, {c.number(c.rng.choice([0, 97, 256]))})", f"(char *){text}")


@makes("swprintf vswprintf")
def _into_memory(c: Case, name: str) -> None:
    target, rng, name = _buffer(c), c.rng, name.replace("v", "through_v")
    format, value = rng.choice(
        [("%ls", _text(c)), ("%5.2ls", _text(c)), ("%s", '"ab"'), ("%03zu", c.size(9))]
    )
    c.look(f'{name}({target}, 12, L"<{format}>", {value})')
    _show(c, target)
    c.look(f'{name}({target}, 2, L"abc")')


_SHOWN = 'L"%ls %s", L"a", "b"'
_OUTPUT = {
    "wprintf": _SHOWN,
    "fwprintf": f"stdout, {_SHOWN}",
    "vwprintf": f"0, 0, {_SHOWN}",
    "vfwprintf": f"stdout, 0, {_SHOWN}",
    "fputws": "{}, stdout",
    "fputwc": "L'a', stdout",
    "putwc": "L'a', stdout",
    "putwchar": "L'a'",
}


@makes(" ".join(_OUTPUT))
def _output(c: Case, name: str) -> None:
    c.look("1")
    c.look(f"{name.replace('v', 'through_v')}({_OUTPUT[name].format(_text(c))})")


@makes("wscanf fwscanf swscanf")
def _scans(c: Case, name: str) -> None:
    c.reads, first, second = name != "swscanf", c.variable("int", "-1"), c.variable("int", "-1")
    text = c.rng.choice(["12 ff", " -3", "", "x", r"7\u0100"])
    source = {"wscanf": "", "fwscanf": "stdin, ", "swscanf": f'L"{text}", '}[name]
    for value in (f'{name}({source}L"%d%2x", &{first}, &{second})', first, second):
        c.look(value)


@makes("mbstowcs wcstombs")
def _conversions(c: Case, name: str) -> None:
    text, widens = "abcde"[: c.rng.randint(0, 5)], name == "mbstowcs"
    target, source = (_buffer(c), c.text(text)) if widens else (c.buffer(12), f'L"{text}"')
    c.look(f"{name}({c.rng.choice([target, target, '0'])}, {source}, {c.size(7)})")
    _show(c, target)


@makes("fgetws")
def _input(c: Case, name: str) -> None:
    c.reads, line = True, _buffer(c)
    c.look(f"!fgetws({line}, {c.rng.randint(2, 6)}, stdin)")
    c.look(f"wcslen({line}) < 7")


@makes("iswalpha iswdigit iswxdigit iswalnum iswupper iswlower iswspace towlower towupper")
def _classes(c: Case, name: str) -> None:
    for value in (c.rng.choice([-1, 0xE9, 0x2003]), *(c.rng.randint(0, 127) for _ in range(5))):
        c.look(f"{'!' * (name[0] == 'i')}({name})({c.number(value)})")
