"""The compilers and targets that a machine may lack. A test that asks for a missing one is skipped."""

import os
import shutil
import subprocess
import tempfile
from functools import cache

import pytest


def newer():
    """A compiler whose default is C23."""
    return os.environ.get("NEWER_CC") or pytest.skip("NEWER_CC is not set; see .ci/compilers")


def clang():
    return shutil.which("clang") or pytest.skip("clang is not on the PATH")


@cache
def _builds_32_bits():
    with tempfile.TemporaryDirectory() as folder:
        text = b"#include <errno.h>\nint main(void) { return 0; }"
        command = ["gcc", "-m32", "-x", "c", "-", "-o", f"{folder}/a"]
        return subprocess.run(command, input=text, capture_output=True).returncode == 0


def usable(build):
    if "-m32" in build.split() and not _builds_32_bits():
        pytest.skip("gcc cannot build with -m32; see .ci/compilers")
    return build


def named(build):
    """The compiler, if `NEWER` or `CLANG` stands among these flags, and the others."""
    words, others = usable(build).split(), {"NEWER": newer, "CLANG": clang}
    cc = next((others[word]() for word in words if word in others), None)
    return cc, tuple(word for word in words if word not in others)
