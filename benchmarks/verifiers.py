"""Runs Viper and VeriFast on exported text. Each verdict is None for accepted, or else the first error."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

SILICON = os.environ.get("SILICON_JAR")
VERIFAST = shutil.which("verifast")
SECONDS_EACH = 60
BATCH = 20
"""Silicon's time grows faster than the length of a file."""
_IMPORT = re.compile(r"^import .*$", re.MULTILINE)
_DECLARED = re.compile(r"(?:^field|^predicate|^method|\bfunction|^define|^domain) (\w+)", re.MULTILINE)
_ERROR = re.compile(r"^ +\[ *\d+\] (.*?) \([^()]*\.vpr@(\d+)\.[^()]*\)", re.MULTILINE | re.DOTALL)
_FREE = re.compile(r"(?<=  |\{ )free(_\w+)?\((?:[^;\n]*;|.*$)", re.MULTILINE)
_REFUTED = "might (not|fail)|leaks heap chunks|No matching (heap|points-to) chunk|Cannot prove"


def _run(command: Sequence[str], name: str, text: str, seconds: float) -> tuple[int, str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(text, encoding="utf-8")
        done = subprocess.run([*command, name], cwd=folder, capture_output=True, text=True, timeout=seconds)
    return done.returncode, done.stdout + done.stderr


def verifast(texts: Sequence[str]) -> list[str | None]:
    """Each file is checked with the command that its first comment gives."""
    verdicts: list[str | None] = []
    for text in texts:
        (flags,) = re.findall(r"Check it with: verifast (.*) FILE", text)
        try:
            status, output = _run([str(VERIFAST), *flags.split()], "export.c", text, SECONDS_EACH)
        except subprocess.TimeoutExpired:
            status, output = 1, "out of time"
        error = re.search(r"^export\.c\(.*", output, re.MULTILINE)
        verdicts.append(None if status == 0 and "0 errors found" in output else error[0] if error else output)
    return verdicts


def _apart(text: str, number: int) -> str:
    names = "|".join(_DECLARED.findall(text))
    return re.sub(rf"\b({names})\b", rf"\1_f{number}", _IMPORT.sub("", text))


def viper(texts: Sequence[str]) -> list[str | None]:
    """Java is slow to start, so the files are checked as one, with their declarations renamed apart.

    One ill-formed file hides the errors of the rest, so a file is accepted only by a run that finds none.
    """
    if not 0 < len(texts) <= BATCH:
        return [verdict for at in range(0, len(texts), BATCH) for verdict in viper(texts[at : at + BATCH])]
    parts = [_apart(text, number) for number, text in enumerate(texts)]
    imports = " ".join(sorted({line for text in texts for line in _IMPORT.findall(text)}))
    z3 = shutil.which("z3", path=sysconfig.get_path("scripts")) or "z3"
    command = ["java", "-Xss128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", str(SILICON)]
    command += ["viper.silicon.SiliconRunner", "--z3Exe", z3, "--numberOfParallelVerifiers", "1"]
    command += ["--assertTimeout", str(1000 * SECONDS_EACH // 3)]
    status, output = _run(command, "export.vpr", imports + "\n" + "".join(parts), SECONDS_EACH * len(texts))
    starts = list(accumulate((part.count("\n") for part in parts), initial=2))
    errors = _ERROR.findall(output)
    if (status != 0 or "finished verification successfully" not in output) and not errors:
        raise RuntimeError(f"Silicon failed: {output}")
    failed: dict[int, str] = {}
    for message, line in errors:
        number = bisect_right(starts, int(line)) - 1
        failed.setdefault(number, f"line {int(line) - starts[number] + 1}: {' '.join(message.split())}")
    if not failed:
        return [None] * len(texts)
    rest = iter(viper([text for number, text in enumerate(texts) if number not in failed]))
    return [failed[n] if n in failed else next(rest) for n in range(len(texts))]


def damaged(text: str) -> Iterator[tuple[str, str]]:
    """The export with a bug put into the program and the proof left as it is."""
    for free in list(_FREE.finditer(text))[-1:]:
        yield "leak", text[: free.start()] + text[free.end() :]
        yield "double free", text[: free.end()] + "\n" + text[free.start() :]


def is_refuted(verdict: str | None) -> bool:
    """The verifier read the file and found that it does not hold."""
    return verdict is not None and re.search(_REFUTED, verdict) is not None
