"""Reads what a comparison needs of a JSON report. The keys with defaults came after the first release."""

from __future__ import annotations

import json

import msgspec
from msgspec import Struct

from invgen.errors import InputError
from invgen.report.json import SCHEMA
from invgen.results import Verdict
from invgen.storage import StrPath, read_text


class StoredBug(Struct, frozen=True):
    kind: str
    function: str = ""
    failed_allocations: tuple[int, ...] = ()


class StoredContract(Struct, frozen=True):
    function: str
    requires: str
    parameters: tuple[str, ...] = ()


class Stored(Struct, frozen=True, eq=False):
    """One result."""

    file: str
    entry: str | None
    verdict: Verdict
    bug: StoredBug | None
    contracts: tuple[StoredContract, ...]
    build: str = ""
    definitions: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()

    @property
    def contract(self) -> StoredContract | None:
        return next((item for item in self.contracts if item.function == self.entry), None)


class _Report(Struct):
    results: list[Stored]


def read(path: StrPath) -> list[Stored]:
    def refusal(why: str) -> InputError:
        return InputError(f"{path}: a baseline must be a report of `--format json`, but {why}")

    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as problem:
        raise refusal(f"line {problem.lineno} is not JSON: {problem.msg}") from None
    except (RecursionError, ValueError):
        raise refusal("this nests too deeply or holds too long a number") from None
    if not isinstance(document, dict) or type(schema := document.get("schema")) is not int:
        raise refusal("this has no `schema` number")
    if schema != SCHEMA:
        raise InputError(f"{path}: the baseline has schema {schema}, and this invgen reads only {SCHEMA}")
    try:
        results = msgspec.convert(document, _Report).results
    except (msgspec.ValidationError, UnicodeError) as problem:
        raise refusal(f"this is not one: {problem}") from None
    if any("\0" in result.file for result in results):
        raise refusal("the name of a file holds a NUL character")
    return results
