"""Runs many programs of `pointer_programs` from one binary, under the address and leak sanitizers."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchmarks.pointer_programs import MAGIC, PRELUDE

RUNS = 300
FLAGS = ["-w", "-O0", "-fwrapv", "-fno-builtin", "-fsanitize=address", "-ftrivial-auto-var-init=pattern"]
DRIVER = f"""#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
extern void *kept; extern int ticks; extern int (*programs[])(void);
static void *earlier[{RUNS}];
static char **given;
static unsigned run, fuel, steps;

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
void reach_error(void) {{ fputs("Sanitizer: assertion\\n", stderr); _exit(1); }}
void step(void) {{ if (++steps > 20000) exit(0); }}

int main(int argc, char **argv) {{
    given = argc > 2 ? argv + 3 : 0;
    for (run = 0; run < (given ? 1 : {RUNS}); run++) {{
        fuel = run, steps = ticks = 0, kept = 0;
        programs[atoi(argv[1])]();
        earlier[run] = kept;
    }}
}}
"""
_LOOPS_END = "void step(void);\n#define while(test) while (step(), test)\n"


class Binary:
    def __init__(self, texts: Sequence[str], folder: Path) -> None:
        renamed = [re.sub(r"\b(main|f_\w+)\b", rf"\1_{index}", text) for index, text in enumerate(texts)]
        table = f"int (*programs[])(void) = {{{', '.join(f'main_{i}' for i in range(len(texts)))}}};\n"
        source, driver, self.path = folder / "programs.c", folder / "driver.c", folder / "programs"
        source.write_text(PRELUDE + _LOOPS_END + "".join(renamed) + table)
        driver.write_text(DRIVER)
        subprocess.run(["gcc", *FLAGS, source, driver, "-o", self.path], check=True)

    def failure(self, index: int, inputs: Sequence[int] | None = None) -> str | None:
        """What the sanitizers report on these inputs, or else on many random ones.

        A replay ends soon after its leak, so there a stale pointer on the stack must not hide the block.
        """
        replay = [] if inputs is None else ["replay", *map(str, inputs)]
        environment = {
            "ASAN_OPTIONS": "symbolize=0:detect_stack_use_after_return=1",
            "LSAN_OPTIONS": "use_stacks=0:use_registers=0" if replay else "",
        }
        command = [self.path, str(index), *replay]
        done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=60)
        report = re.search(r"Sanitizer: ([a-zA-Z -]+)", done.stderr)
        failure = (report[1] if report else f"status {done.returncode}") if done.returncode else None
        return None if failure and "stack-overflow" in failure and not replay else failure
