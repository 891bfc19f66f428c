"""The build's own compiler reads the program, with all its flags."""

import json
import os
from pathlib import Path

import compilers
import emitting
import pytest

import invgen
from invgen.c.read import flags

PROGRAM = """void *malloc(__SIZE_TYPE__); void free(void *);
int main(void) {
    void *block = malloc(1);
#if defined TWICE || defined __OPTIMIZE__ || defined _REENTRANT
    free(block);
#endif
    free(block);
    return 0;
}
"""


@pytest.fixture(autouse=True)
def build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CC", raising=False)
    Path("build").mkdir()
    files = {"a.c": PROGRAM, "twice.h": "#define TWICE\n", "inner": "'-DTWICE=a b'", "outer": "-Wall @inner"}
    for name, text in (files | {"circle": "@circle"}).items():
        Path("build", name).write_text(text)


def built(command, **options):
    entry = {"directory": "build", "file": "a.c", "command": f"{command} -c a.c"}
    Path("compile_commands.json").write_text(json.dumps([entry]))
    (result,) = invgen.check("compile_commands.json", **options)
    return result


def script(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)
    return os.path.abspath(name)


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        ("gcc", "safe"),
        ("gcc @outer", "unsafe"),
        ("gcc @outer -UTWICE", "safe"),
        ("gcc -Wp,-DTWICE", "unsafe"),
        ("gcc -Wp,-D,TWICE -UTWICE", "unsafe"),
        ("gcc -Xpreprocessor -DTWICE", "unsafe"),
        ("gcc --include=twice.h", "unsafe"),
        ("gcc --include twice.h", "unsafe"),
        ("gcc -imacros twice.h", "unsafe"),
        ("gcc -O2", "unsafe"),
        ("gcc -O2 -O0", "safe"),
        ("gcc -pthread", "unsafe"),
        ("gcc -MT -DTWICE -MD -o -O2", "safe"),
        ("gcc -Wall -Wextra -Werror -pedantic-errors", "safe"),
        ("ccache gcc -DTWICE", "unsafe"),
        ("/usr/bin/env CCACHE_DIR=x sccache distcc gcc", "safe"),
        ("CPATH=. gcc -include twice.h", "unsafe"),
        ("clang -Xclang -include -Xclang twice.h", "unsafe"),
        ("clang -Xclang -include-pch -Xclang a.pch -Xclang -fno-pch-timestamp", "safe"),
        ("clang -Xclang -DTWICE", "unsafe"),
    ],
)
def test_a_database_gives_the_compiler_and_its_flags(command, verdict):
    if command.startswith("clang"):
        compilers.clang()
    result = built(command)
    assert result.verdict == verdict, result.reason


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("riscv99-none-elf-gcc", "cannot run the C compiler `riscv99-none-elf-gcc`"),
        ("ccache riscv99-none-elf-gcc", "cannot run the C compiler `riscv99-none-elf-gcc`"),
        ("touch ran", "`touch`, which is not known as a C compiler"),
        ("gcc @missing", "missing: cannot be read"),
        ("gcc @circle", "response files"),
        ("gcc -fno-such-flag", "-fno-such-flag"),
        ("gcc -fplugin=./p.so", "plugin"),
    ],
)
def test_a_build_that_cannot_be_followed_says_why(command, words):
    result = built(command)
    assert (result.verdict, result.fault) == ("error", False) and words in result.reason
    assert not Path("build/ran").exists()


@pytest.mark.parametrize(
    "command",
    [
        "gcc -o a.o -MD -MP -MF a.d -save-temps=obj --coverage -fstack-usage -fdump-tree-all -aux-info a.txt",
        "gcc -oa.o -Wp,-MMD,a.d -gsplit-dwarf -fopt-info-all=a.txt -fcallgraph-info",
        "clang -MJ a.json --serialize-diagnostics a.dia -ftime-trace -Xclang -dependency-file -Xclang a.d",
    ],
)
def test_the_builds_outputs_are_not_written(command, monkeypatch):
    if command.startswith("clang"):
        compilers.clang()
    monkeypatch.setenv("DEPENDENCIES_OUTPUT", "b.d")
    before = {*Path().rglob("*"), Path("compile_commands.json")}
    assert built(command).verdict == "safe"
    assert set(Path().rglob("*")) == before


def test_the_option_comes_before_the_database_and_that_before_the_variable(monkeypatch):
    twice = script("my cc", 'exec gcc -DTWICE "$@"')
    assert invgen.check("build/a.c", cc=twice)[0].verdict == "unsafe"
    assert built("riscv99-none-elf-gcc", cc=twice).verdict == "unsafe"
    assert built("riscv99-none-elf-gcc -DTWICE", cc="gcc").verdict == "unsafe"
    monkeypatch.setenv("CC", "ccache gcc -DTWICE")
    assert invgen.check("build/a.c")[0].verdict == "unsafe"
    assert invgen.check("build/a.c", cc="gcc")[0].verdict == built("gcc").verdict == "safe"


def test_a_database_may_name_its_compiler_from_its_own_folder():
    script("build/local-gcc", 'exec gcc -DTWICE "$@"')
    assert built("./local-gcc").verdict == "unsafe"


def test_flags_keep_their_values_and_their_order():
    words = "-c a.c -I inc -o a.o -Wp,-UA,-MD,a.d -DA -Wall -m32 -lm -L lib -target arm -g3"
    assert flags.essential(words.split()) == ["-I", "inc", "-DA", "-m32", "-target", "arm", "-UA"]


@pytest.mark.parametrize(
    ("macros", "words"),
    [
        ("-U__BYTE_ORDER__ -D__BYTE_ORDER__=4321", "big-endian"),
        ("-U__SIZEOF_LONG__ -D__SIZEOF_LONG__=4", "LLP64"),
        ("-U__CHAR_BIT__", "does not describe its target"),
        ("-D__CHAR_UNSIGNED__", "basic types"),
        ("-fexec-charset=IBM1047", "character set"),
    ],
)
def test_a_compiler_that_describes_another_target_is_refused(macros, words):
    (result,) = invgen.check("build/a.c", cc=script("cross", f'exec gcc {macros} "$@"'))
    assert (result.verdict, result.fault) == ("error", False) and words in result.reason


@pytest.mark.parametrize(
    ("target", "words"),
    [("powerpc64-linux-gnu", "big-endian"), ("x86_64-w64-mingw32", "LLP64"), ("msp430", "I16L32P16")],
)
def test_other_targets_are_refused_by_name(target, words):
    (result,) = invgen.check("build/a.c", cc=compilers.clang(), cpp_flags=[f"--target={target}"])
    assert (result.verdict, result.fault) == ("error", False) and words in result.reason


@pytest.mark.parametrize("how", ["-isystem", "C_INCLUDE_PATH", "pragma"])
def test_the_cache_notices_a_change_in_a_system_header(how, monkeypatch):
    Path("vendor").mkdir()
    start = (
        "#pragma GCC system_header\n" * (how == "pragma")
        + "void *malloc(__SIZE_TYPE__); void free(void *);\n"
    )
    Path("b.c").write_text("#include <pool.h>\nint main(void) { drop(malloc(1)); }\n")
    monkeypatch.setenv("C_INCLUDE_PATH", "vendor" * (how == "C_INCLUDE_PATH"))
    found = {"-isystem": ["-isystem", "vendor"], "pragma": ["-Ivendor"]}.get(how, [])

    def checked():
        (result,) = invgen.check("b.c", cache="cache", cpp_flags=found)
        return result.verdict, "cached" in result.stats

    Path("vendor/pool.h").write_text(start + "static void drop(void *p) { free(p); free(0); }\n")
    written = os.stat("vendor/pool.h")
    assert [checked(), checked()] == [("safe", False), ("safe", True)]
    Path("vendor/pool.h").write_text(start + "static void drop(void *p) { free(p); free(p); }\n")
    os.utime("vendor/pool.h", ns=(written.st_atime_ns, written.st_mtime_ns))
    assert checked() == ("unsafe", False)


def test_the_cache_notices_another_compiler_under_the_same_name():
    cc = script("mycc", 'exec gcc "$@"')
    assert invgen.check("build/a.c", cache="cache", cc=cc)[0].verdict == "safe"
    script("mycc", 'exec gcc -DTWICE "$@"')
    assert invgen.check("build/a.c", cache="cache", cc=cc)[0].verdict == "unsafe"


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--cc", "gcc"], 0),
        (["--cc", "gcc -DTWICE"], 1),
        (["-O2"], 1),
        (["-pthread"], 1),
        (["--cc=no-gcc"], 2),
    ],
)
def test_the_command_takes_a_compiler_and_its_flags(options, status):
    assert emitting.invgen("check", "build/a.c", *options).exit_code == status
