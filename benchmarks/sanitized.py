"""Runs many programs of `pointer_programs` from one binary, under the address and leak sanitizers."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path

from benchmarks.native_heaps import BUILDER
from benchmarks.pointer_programs import EXTERNS, GLOBALS, MAGIC, PRELUDE, Program
from invgen.results import Replay
from invgen.run.arguments import PROGRAM

RUNS = 300
FLAGS = ["-w", "-O0", "-fwrapv", "-fno-builtin", "-fsanitize=address", "-ftrivial-auto-var-init=pattern"]
FLAGS += ["-fsanitize=bounds", "-fsanitize-undefined-trap-on-error"]  # An index may jump over a red zone.
LEAK = "detected memory leaks"
SET_FIRST = ("kept", "ticks")
"""The globals that the input of a function gives values to."""
DRIVER = f"""{BUILDER}#include <setjmp.h>
#include <unistd.h>
{EXTERNS}
extern struct {{ void *(*entry)(); int is_function, has_result, may_fail; }} programs[];
static void *roots[{RUNS}][6];
static char **given, *failing;
static unsigned run, fuel, steps, allocations, may_fail;
static jmp_buf ended;

/* Each call site has a bias of its own in each run, so that some loops are long and some branches rare. */
static long input(void *site) {{
    static const int odds[] = {{2, 2, 3, 5, 12, 60}};
    if (given) return *given ? atol(*given++) : 0;
    unsigned mixed = ((unsigned long)site % 4096 * 2654435761u ^ run * 40503u) * 2246822519u;
    if (!fuel || (fuel--, rand() % odds[(mixed >> 16) % 6] == 0)) return 0;
    return rand() % 16 ? 1 : {MAGIC};
}}
int __VERIFIER_nondet_int(void) {{ return input(__builtin_return_address(0)); }}
long __VERIFIER_nondet_long(void) {{ return input(__builtin_return_address(0)); }}
unsigned char __VERIFIER_nondet_uchar(void) {{ return given ? input(0) : rand() % (run % 3 ? 8 : 256); }}
void reach_error(void) {{ fputs("Sanitizer: assertion\\n", stderr); _exit(1); }}
void step(void) {{ if (++steps > 50000) exit(0); }}

int allocation_fails(void) {{
    static const int odds[] = {{2, 4, 10, 40, 1000}};
    char text[16];
    sprintf(text, " %u ", allocations++);
    return given ? strstr(failing, text) != 0 : may_fail && rand() % odds[run % 5] == 0;
}}

/* Stands for `exit`: the run ends, and the variables in scope keep their blocks. */
void leave(void *x, void *y, void *p, void *q) {{
    memcpy(roots[run] + 2, (void *[]){{x, y, p, q}}, 4 * sizeof x);
    longjmp(ended, 1);
}}

/* Streams are blocks that `free` does not take, since the sanitizers see nothing of real ones. */
void *opened(void) {{ return !allocation_fails() && (given || rand() % 9) ? (char *)malloc(2) + 1 : 0; }}
void used(char *stream) {{ *stream = 0; }}
int closed(char *stream) {{ return used(stream), free(stream - 1), 0; }}

/* Each argument is a block of its own. A replay finds their lengths in the environment. */
static int command_line(void) {{
    char *lengths = getenv("LENGTHS");
    int count = given ? strtol(lengths, &lengths, 10) : 1 + rand() % 4;
    char **words = roots[run][1] = calloc(count + 1, sizeof *words);
    for (int i = 0; i < count; i++) {{
        long length = given ? strtol(lengths, &lengths, 10) : rand() % (run % 2 ? 4 : 50);
        memset(words[i] = calloc(length + 1, 1), 'a', length);
    }}
    return count;
}}

static void call(int index) {{
    fuel = run, steps = ticks = 0, kept = 0, may_fail = programs[index].may_fail;
    if (!programs[index].is_function) {{
        int count = command_line();
        programs[index].entry(count, roots[run][1]);
        return;
    }}
    long *values = roots[run][1] = build(stdin);
    kept = (void *)values[1], ticks = values[2], values[1] = 0;
    void *result = programs[index].entry(values[3], values[4]);
    values[0] = programs[index].has_result ? (long)result : 0;
}}

int main(int argc, char **argv) {{
    if (argc > 2) failing = argv[2], given = argv + 3;
    for (run = 0; run < (given ? 1 : {RUNS}); run++) {{
        if (!setjmp(ended)) call(atoi(argv[1]));
        roots[run][0] = kept;
    }}
}}
"""
_HOOKS = """void step(void), leave(void *, void *, void *, void *); int allocation_fails(void);
void *opened(void), used(void *); int closed(void *);
#define tmpfile opened
#define clearerr used
#define fclose closed
#define strdup(text) (allocation_fails() ? 0 : strdup(text))
#define while(test) while (step(), test)
#define if(test) if (step(), test)
#define exit(status) leave(x, y, p, q)
#define malloc(size) (allocation_fails() ? 0 : malloc(size))
#define calloc(count, size) (allocation_fails() ? 0 : calloc(count, size))
#define realloc(old, size) (allocation_fails() ? 0 : realloc(old, size))
"""


def complaint(command: Sequence[str], environment: Mapping[str, str], given: str = "") -> str | None:
    """What the sanitizers report, or else a status that is not 0."""
    try:
        done = subprocess.run(
            command, input=given, capture_output=True, text=True, env=environment, timeout=60
        )
    except subprocess.TimeoutExpired:
        return "status: still running"
    report = re.search(r"Sanitizer: ([a-zA-Z -]+)", done.stderr)
    return (report[1] if report else f"status {done.returncode}") if done.returncode else None


class Binary:
    """The first files of all programs make one translation unit, and their second files another."""

    def __init__(self, programs: Sequence[Program], folder: Path) -> None:
        units, rows = [PRELUDE + GLOBALS + _HOOKS, PRELUDE + EXTERNS + _HOOKS], []
        for index, (texts, entry, may_fail) in enumerate(programs):
            for number, text in enumerate(texts):
                units[number] += re.sub(r"\b(main|f_\w+)\b", rf"\1_{index}", text)
            rows.append(f"{{{entry}_{index}, {entry != 'main':d}, {'*f_entry' in texts[0]:d}, {may_fail:d}}}")
        units[0] += f"struct {{ void *entry; int flags[3]; }} programs[] = {{{', '.join(rows)}}};\n"
        paths, self.path = [folder / f"unit{number}.c" for number in range(3)], folder / "programs"
        for path, text in zip(paths, (*units, DRIVER), strict=True):
            path.write_text(text)
        subprocess.run(["gcc", *FLAGS, *paths, "-o", self.path], check=True)

    def replayed(self, index: int, replay: Replay, arguments: Sequence[str] = ()) -> str | None:
        """A replay ends soon after its leak, so a stale pointer on the stack must not hide the block."""
        failing = f" {' '.join(map(str, replay.failed_allocations))} "
        lengths = " ".join(map(str, (len(arguments) + 1, len(PROGRAM), *map(len, arguments))))
        return self._run([index, failing, *replay.inputs], "", "use_stacks=0:use_registers=0", lengths)

    def failure(self, index: int, heaps: Sequence[str]) -> str | None:
        """What the sanitizers report in many random runs. A function is given each of `heaps` in turn."""
        failure = self._run([index], "".join(islice(cycle(heaps), RUNS)), "")
        return None if failure and "stack-overflow" in failure else failure

    def _run(
        self, arguments: Sequence[object], heaps: str, leak_options: str, lengths: str = ""
    ) -> str | None:
        environment = {
            "ASAN_OPTIONS": "symbolize=0:detect_stack_use_after_return=1:handle_sigill=1",
            "LSAN_OPTIONS": leak_options,
            "LENGTHS": lengths,
        }
        command = [str(self.path), *map(str, arguments)]
        return complaint(command, environment, heaps)
