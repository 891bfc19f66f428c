import json
from dataclasses import replace

import pytest

import invgen


def define(path, *names):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"void {name}(void) {{}}\n" for name in names))


def timeless(results):
    return [replace(result, stats={}) for result in results]


def test_a_folder_gives_its_functions_in_order_for_any_number_of_jobs(folder, checked):
    define(folder / "b.c", "helper", "main")
    define(folder / "a.c", "f", "g", "h")
    define(folder / "sub" / "c.c", "k")
    define(folder / ".git" / "d.c", "hidden")
    (folder / "data.c").write_text("int table[3];")
    results = invgen.check("src", "src/a.c")
    assert [(result.file, result.entry) for result in results] == [
        *(("src/a.c", name) for name in "fgh"),
        ("src/b.c", "main"),
        ("src/sub/c.c", "k"),
    ]
    assert timeless(invgen.check("src", jobs=2)) == timeless(results)
    assert timeless(invgen.check("src/a.c", jobs=2)) == timeless(results[:3])


def test_a_fault_or_a_bad_file_does_not_stop_the_rest(folder, checked):
    define(folder / "a.c", "crash", "f")
    (folder / "b.c").write_text("void f( {")
    results = invgen.check("src", "missing.c")
    assert [(result.verdict, result.fault) for result in results] == [
        ("error", True),
        ("unsafe", False),
        ("error", False),
        ("error", False),
    ]
    assert "KeyError: 'boom'" in results[0].reason and results[2].reason.startswith("src/b.c:1")


def test_a_named_function_must_be_in_some_file(folder, checked):
    define(folder / "a.c", "f")
    define(folder / "b.c", "g")
    results = invgen.check("src", functions=["g", "typo"])
    assert {(result.entry, result.verdict) for result in results} == {("g", "unsafe"), ("typo", "error")}


def test_a_compilation_database_gives_each_file_its_flags(folder, checked):
    (folder / "my inc").mkdir()
    (folder / "my inc" / "h.h").write_text("#define OTHER from_header\n")
    (folder / "a.c").write_text('#include "h.h"\nvoid NAME(void) {}\nvoid OTHER(void) {}\n')
    entries = [
        {"directory": str(folder), "file": "a.c", "command": "cc -c -I 'my inc' -DNAME=one -o a.o a.c"},
        {"directory": "src", "file": "a.c", "arguments": ["cc", "-Imy inc", "-D", "NAME=two", "a.c"]},
        {"directory": "src", "file": "a.c", "arguments": ["no-such-gcc", "a.c"]},
        {"directory": "src", "file": "c.cpp", "arguments": ["c++", "c.cpp"]},
    ]
    (folder.parent / "compile_commands.json").write_text(json.dumps(entries))
    results = invgen.check("compile_commands.json")
    assert [result.entry for result in results] == ["one", "from_header", "two", "from_header", None]
    assert "no-such-gcc" in results[-1].reason


@pytest.mark.parametrize("text", ["", "{}", "[]", "[1]", '[{"file": "a.c"', "[" * 100_000], ids=range(6))
def test_a_malformed_database_is_an_error(folder, text):
    (folder / "db.json").write_text(text)
    (result,) = invgen.check("src/db.json")
    assert (result.verdict, result.fault) == ("error", False) and result.reason.startswith("src/db.json:")


def test_the_cache_repeats_only_what_changed(folder, checked):
    (folder / "h.h").write_text("//@ requires emp;\nvoid outside(void);\n")
    (folder / "a.c").write_text('#include "h.h"\nvoid a(void) {}\n')
    (folder / "b.c").write_text("//@ requires emp;\nvoid b(void) {}\n")

    def analysed(**options):
        checked.clear()
        assert timeless(invgen.check("src", cache="cache", **options)) == expected
        return checked

    expected = timeless(invgen.check("src"))
    assert analysed() == ["a", "b"]
    assert analysed() == []
    (folder / "b.c").write_text("//@ requires false;\nvoid b(void) {}\n")
    assert analysed() == ["b"]
    (folder / "h.h").write_text("//@ requires false;\nvoid outside(void);\n")
    assert analysed() == ["a"]
    assert analysed(malloc_never_fails=True) == ["a", "b"]
    for entry in (folder.parent / "cache").iterdir():
        entry.write_text(entry.read_text()[:40])
    assert analysed() == ["a", "b"]
    assert invgen.check("src", cache="cache")[0].stats["cached"] == 1


def test_an_unchanged_file_is_not_preprocessed_unless_a_new_header_hides_one(folder, checked, monkeypatch):
    for name in ("near/sub", "far/sub"):
        (folder.parent / name).mkdir(parents=True)
    (folder.parent / "far/sub/h.h").write_text("#define NAME far\n")
    (folder / "a.c").write_text('#include "sub/h.h"\nvoid NAME(void) {}\n')

    def entries():
        return [r.entry for r in invgen.check("src", cache="cache", cpp_flags=["-Inear", "-I", "far"])]

    assert entries() == ["far"]
    with monkeypatch.context() as patch:
        patch.setattr("invgen.c.read.compiler.Compiler.preprocess", None)
        assert entries() == ["far"]
    (folder.parent / "near/sub/h.h").write_text("#define NAME near\n")
    assert entries() == ["near"]


def test_faults_are_not_cached(folder, checked):
    define(folder / "a.c", "crash")
    invgen.check("src", cache="cache")
    invgen.check("src", cache="cache")
    assert checked == ["crash", "crash"]


@pytest.mark.parametrize("options", [{"timeout": float("nan")}, {"jobs": 0}, {"property": "leaks"}])
def test_bad_options_raise(options):
    with pytest.raises(invgen.InputError):
        invgen.infer("a.c", **options)
