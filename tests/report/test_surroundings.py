"""A bug's files and variables are those on which the compiled program fails."""

import subprocess

import pytest
from emitting import invgen, results, written

HEAD = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#define CRASH *(volatile int *)0 = 1\n"
OPEN = 'FILE *f = fopen("in", "r+"); if (!f) return 0; '
BODIES = {
    "missing": 'fgetc(fopen("in", "r"));',
    "fields": OPEN + 'int a; char w[4]; if (fscanf(f, "%d,%3s", &a, w) == 2 && a == 7) CRASH; fclose(f);',
    "not at the end": OPEN + 'int a; if (fscanf(f, "%d", &a) == 1 && !feof(f)) CRASH; fclose(f);',
    "at the end": OPEN + 'int a; if (fscanf(f, "%d", &a) == 1 && feof(f)) CRASH; fclose(f);',
    "size": OPEN + "fseek(f, 0, SEEK_END); if (ftell(f) == 5) CRASH; fclose(f);",
    "overwritten": OPEN
    + "int c = fgetc(f); rewind(f); fputc(0, f); fflush(f); if (c == 9) CRASH; fclose(f);",
    "own output": 'FILE *f = fopen("out", "w+"); int a = 0; if (!f) return 0; fprintf(f, "%x", 18); rewind(f);'
    'fscanf(f, "%d", &a); if (a == 12) CRASH; fclose(f);',
    "variables": 'char *p = getenv("A"); if (p && strlen(p) == 3 && !getenv("B")) CRASH;',
}


@pytest.mark.parametrize("name", BODIES)
def test_the_compiled_program_fails_on_them(tmp_path, name):
    path = written(tmp_path, f"{HEAD}int main(void) {{ {BODIES[name]} return 0; }}\n")
    (result,) = results("infer", path)
    for file in result["bug"]["files"]:
        if file["state"] == "present":
            (tmp_path / file["name"]).write_bytes(file["text"].encode("latin-1"))
    variables = {key: value for key, value in result["bug"]["environment"].items() if value is not None}
    subprocess.run(["cc", path, "-o", tmp_path / "a"], check=True)
    assert subprocess.run([tmp_path / "a"], cwd=tmp_path, env=variables).returncode < 0


def test_the_text_names_each_file(tmp_path):
    body = OPEN + 'if (fgetc(f) == 65 && !fopen("out", "w")) CRASH; exit(0);'
    text = invgen("infer", written(tmp_path, f"{HEAD}int main(void) {{ {body} }}\n")).stdout
    assert '  files:\n    "in" holds "A"\n    "out" does not exist and cannot be created\n' in text
    assert "standard input" not in text and "replay" not in text
