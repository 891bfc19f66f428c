"""Measures how time grows when an input grows tenfold.

python -m benchmarks.scaling [--only REGEX]
"""

from __future__ import annotations

import re
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

import invgen
from invgen.report.terminal import table

PRELUDE = """#include <stdlib.h>
int __VERIFIER_nondet_int(void);
struct node { struct node *next; int data; };
#define PUSH(l) { struct node *n = malloc(sizeof *n); n->next = l; l = n; }
#define POP(l) { struct node *n = l; l = n->next; free(n); }
"""
BUILD = "while (__VERIFIER_nondet_int()) PUSH({0})\n"
FREE = "while ({0}) POP({0})\n"


def _main(lists: list[str], body: str) -> str:
    start = "".join(f"struct node *{name} = NULL;\n" for name in lists)
    return f"int main(void) {{\n{start}{body}{''.join(map(FREE.format, lists))}}}\n"


def functions(count: int) -> str:
    return "".join(
        f"int length{i}(struct node *l) {{ int n = {i}; for (; l; l = l->next) n += l->data; return n; }}\n"
        for i in range(count)
    )


def callees(count: int) -> str:
    calls = "".join(f"length{i}(l);\n" for i in range(count))
    return functions(count) + _main(["l"], BUILD.format("l") + calls)


def loops(count: int) -> str:
    walk = "for (struct node *p = l; p; p = p->next) p->data = 0;\n"
    return _main(["l"], (BUILD.format("l") + walk) * (count // 2))


def lists(count: int) -> str:
    """Two loops, whatever the number of lists."""
    names = [f"l{i}" for i in range(count)]
    start = "".join(f"struct node *{name} = NULL;\n" for name in names)
    pushes = "".join(f"if (__VERIFIER_nondet_int()) PUSH({name}) else\n" for name in names)
    pops = "".join(f"if ({name}) POP({name}) else\n" for name in names)
    return (
        f"int main(void) {{ {start} while (__VERIFIER_nondet_int()) {pushes};\nfor (;;) {pops} return 0; }}"
    )


def lists_and_loops(count: int) -> str:
    """Two loops for each list, so the invariants alone grow with the square."""
    names = [f"l{i}" for i in range(count)]
    return _main(names, "".join(map(BUILD.format, names)))


def branches(count: int) -> str:
    step = "if (__VERIFIER_nondet_int()) PUSH(l) else if (l) POP(l)\n"
    return _main(["l"], BUILD.format("l") + step * count)


def sums(count: int) -> str:
    steps = "".join(f"if (__VERIFIER_nondet_int()) l->data += {i};\n" for i in range(count))
    return _main(["l"], BUILD.format("l") + "PUSH(l) l->data = 0;\n" + steps)


def straight(count: int) -> str:
    steps = "PUSH(l) l->data = 1;\nPUSH(l)\nl->data = l->next->data;\nPOP(l)\n" * (count // 4)
    return _main(["l"], steps)


def locals_(count: int) -> str:
    cells = "".join(f"struct node *c{i} = malloc(sizeof *c{i});\n" for i in range(count))
    frees = "".join(f"free(c{i});\n" for i in range(count))
    return _main(["l"], cells + BUILD.format("l") + frees)


def chain(count: int) -> str:
    """Each function calls the one before it, and there is no `main`."""
    first = "int step0(struct node *l) { int n = 0; for (; l; l = l->next) n += l->data; return n; }\n"
    return first + "".join(
        f"int step{i + 1}(struct node *l) {{ return l ? step{i}(l) : {i}; }}\n" for i in range(count - 1)
    )


def buckets(count: int) -> str:
    fill = f"while (__VERIFIER_nondet_int()) {{ unsigned i = __VERIFIER_nondet_int(); PUSH(table[i % {count}]) }}"
    empty = f"for (int i = 0; i < {count}; i++) {FREE.format('table[i]')}"
    return f"struct node *table[{count}];\nint main(void) {{ {fill}\n{empty} }}"


def strings(length: int) -> str:
    copy = "for (i = 0; from[i]; i++) to[i] = from[i];\nto[i] = 0;"
    return (
        f'char from[] = "{"a" * length}", to[sizeof from];\nint main(void) {{ int i; {copy} return to[0]; }}'
    )


def interface(count: int) -> str:
    """Many functions of one type."""
    start = """struct stack { struct node *top; };
struct stack *make(void) { return calloc(1, sizeof(struct stack)); }
void drop(struct stack *s) { while (s->top) POP(s->top) free(s); }
"""
    push = "void push{0}(struct stack *s) {{ PUSH(s->top) s->top->data = {0}; }}\n"
    pop = "int pop{0}(struct stack *s) {{ if (!s->top) return {0}; POP(s->top) return 0; }}\n"
    return start + "".join((push + pop).format(i) for i in range(count // 2))


def infer(source: Callable[[int], str], size: int) -> Callable[[], bool]:
    def work() -> bool:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "input.c").write_text(PRELUDE + source(size))
            results = invgen.infer(Path(folder, "input.c"), malloc_never_fails=True, jobs=1)
        return all(result.verdict == "safe" for result in results)

    return work


INPUTS: dict[str, tuple[int, Callable[[int], Callable[[], bool]]]] = {
    "functions, each on its own": (1000, lambda size: infer(functions, size)),
    "functions that main calls": (1000, lambda size: infer(callees, size)),
    "loops in sequence": (200, lambda size: infer(loops, size)),
    "independent lists": (20, lambda size: infer(lists, size)),
    "independent lists with their own loops": (20, lambda size: infer(lists_and_loops, size)),
    "branches that push or pop": (100, lambda size: infer(branches, size)),
    "branches that add": (100, lambda size: infer(sums, size)),
    "lines of a straight main": (5000, lambda size: infer(straight, size)),
    "locals": (200, lambda size: infer(locals_, size)),
    "a chain of calls": (300, lambda size: infer(chain, size)),
    "buckets": (1000, lambda size: infer(buckets, size)),
    "characters of a string": (2000, lambda size: infer(strings, size)),
    "functions of one type": (200, lambda size: infer(interface, size)),
}


def measure(name: str, size: int) -> tuple[bool, float, float]:
    """Whether it succeeded, the CPU seconds and the peak megabytes, after a run that loads everything."""
    INPUTS[name][1](4)()
    work = INPUTS[name][1](size)
    start = time.process_time()
    return work(), time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


@click.command(help=__doc__)
@click.option("--only", default="", metavar="REGEX", help="Only the inputs whose name matches.")
def main(only: str) -> None:
    lines = [("input", "size", "done", "a tenth: s", "whole: s", "time ratio", "peak MB", "memory ratio")]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name, (size, _) in INPUTS.items():
            if re.search(only, name):
                small, large = pool.map(measure, [name] * 2, (size // 10, size))
                figures = small[1], large[1], large[1] / small[1], large[2], large[2] / small[2]
                lines.append((name, str(size), str(small[0] and large[0]), *(f"{n:.2f}" for n in figures)))
    print(*table(lines), sep="\n")


if __name__ == "__main__":
    main()
