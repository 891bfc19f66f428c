import sys
from types import SimpleNamespace

import pytest

from invgen.errors import Span
from invgen.results import Bug, Invariant, Replay, Result


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src").mkdir()
    return tmp_path / "src"


@pytest.fixture
def checked(monkeypatch):
    """Replaces the checker by one that acts on the function's name, and lists the calls in this process."""
    calls = []

    def check_entry(unit, path, entry, settings):
        calls.append(entry)
        if entry == "crash":
            raise KeyError("boom")
        span = Span(path, 1)
        bug = Bug("leak", span, "lost", Replay((1, 2)), ((span, "here"),), (span,))
        return Result(
            path, entry, "unsafe", None, span, bug=bug, invariants=(Invariant(entry, span, "emp", False, 1),)
        )

    monkeypatch.setitem(sys.modules, "invgen.inference.annotated", SimpleNamespace(check_entry=check_entry))
    return calls
