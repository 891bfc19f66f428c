import json

import pytest

import invgen

HEAD = "#include <stdlib.h>\n#include <string.h>\n"
MAIN = "void drop(void *); int main(void) { void *p = malloc(1); drop(p); return 0; }"
FREES, KEEPS = "void drop(void *p) { free(p); }", "void drop(void *p) {}"


def write(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.c").write_text(HEAD + text)


def mains(*paths, **options):
    return [r for r in invgen.infer(*paths or ["src"], **options) if r.entry == "main"]


@pytest.mark.parametrize(("body", "verdict"), [(FREES, "safe"), (KEEPS, "unsafe")])
def test_a_call_reaches_the_next_file(folder, body, verdict):
    write(folder, main=MAIN, lib=body)
    assert [r.verdict for r in mains()] == [r.verdict for r in mains("src/main.c", "src/lib.c")] == [verdict]


def test_several_definitions_are_named(folder):
    write(folder, main=MAIN, one=FREES, two=KEEPS)
    (result,) = mains()
    assert result.verdict == "unknown" and "src/one.c and in src/two.c" in result.reason


def test_a_file_prefers_its_own_definition(folder):
    lib = "int size(void) { return 2; } int theirs(void) { return size(); }"
    main = "int size(void) { return 1; } int theirs(void); int main(void) { return 1 / (theirs() - size()); }"
    write(folder, main=main, lib=lib)
    assert [r.verdict for r in mains()] == ["safe"]


def test_unrelated_programs_share_nothing(folder):
    own = "int n = 1; char *strdup(const char *s) { return 0; } int main(void) { return 1 / n; }"
    write(folder, a=own, b='int n; int main(void) { char *s = strdup("b"); if (s) s[1 + n] = 0; free(s); }')
    assert [r.verdict for r in mains()] == ["safe", "safe"]


@pytest.mark.parametrize("declaration", ["int n;", "extern int n;"])
def test_a_variable_has_the_value_that_another_file_gives_it(folder, declaration):
    write(
        folder,
        lib="int n = 4; void f(void) {}",
        main=declaration + "void f(void); int main(void) { int d = 1 / n; f(); }",
    )
    assert [r.verdict for r in mains()] == ["safe"]


def test_a_constructor_in_another_file_counts(folder):
    early = "extern int n; __attribute__((constructor)) static void early(void) { n = 0; }"
    write(folder, main="int n = 1; int main(void) { return 1 / n; }", early=early)
    assert [r.verdict for r in mains()] == ["unknown"]


def test_with_takes_a_folder_and_gives_it_no_verdicts(folder):
    write(folder, lib=FREES, test="int main(void) { return *(int *)0; }")
    (folder.parent / "main.c").write_text(HEAD + MAIN)
    results = invgen.infer("main.c", units=["src", "src/lib.c", "main.c"])
    assert [(r.file, r.verdict) for r in results] == [("main.c", "safe")]


def test_each_build_of_a_file_is_labelled_and_linked_with_its_like(folder):
    write(folder, main=MAIN, lib=f"#ifdef LEAKY\n{KEEPS}\n#else\n{FREES}\n#endif")
    entries = [
        {"directory": "src", "file": name, "arguments": ["cc", "-O1", flag, "-c", name]}
        for flag in ("-DLEAKY", "-DTIDY")
        for name in ("main.c", "lib.c")
    ]
    (folder.parent / "compile_commands.json").write_text(json.dumps(entries))
    assert [(r.build, r.verdict) for r in mains("compile_commands.json")] == [
        ("-DLEAKY", "unsafe"),
        ("-DTIDY", "safe"),
    ]


def test_an_edit_to_a_linked_file_is_not_hidden_by_the_cache(folder):
    write(folder, main=MAIN, lib=FREES)
    assert [r.verdict for r in mains(cache="cache")] == ["safe"]
    assert mains(cache="cache")[0].stats["cached"]
    write(folder, lib=KEEPS)
    assert [r.verdict for r in mains(cache="cache")] == ["unsafe"]


def test_a_library_reaches_only_so_far_into_other_files(folder, monkeypatch):
    steps = "int c(int n) { return n; } int b(int n) { return c(n); } int a(int n) { return n ? b(n) : 0; }"
    write(
        folder, far=steps, lib="int a(int); int deep(void) { return a(1); } int near(void) { return a(0); }"
    )
    monkeypatch.setattr("invgen.c.assembly.REACH", 1)
    deep, near = invgen.infer("src", functions=["deep", "near"])
    assert (deep.verdict, near.verdict) == ("unknown", "safe") and "`b`, which lies too far" in deep.reason
