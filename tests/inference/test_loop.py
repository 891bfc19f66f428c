"""What the inference loop does beyond the verdict."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import invgen
from invgen.errors import Deadline

PROGRAMS = Path(__file__).parents[2] / "programs"
PRELUDE = """
#include <stdlib.h>
int __VERIFIER_nondet_int(void);
struct node { struct node *next; int data; };
"""
BUILD = """
    struct node *list = NULL;
    while (__VERIFIER_nondet_int()) { struct node *n = malloc(sizeof *n); n->next = list; list = n; }
"""
FREE = "while (list) { struct node *n = list; list = n->next; free(n); }"


@pytest.fixture
def infer(tmp_path):
    def run(source, malloc_never_fails=True, **options):
        (tmp_path / "program.c").write_text(PRELUDE + source)
        (result,) = invgen.infer(tmp_path / "program.c", malloc_never_fails=malloc_never_fails, **options)
        return result

    return run


def test_a_failed_allocation_is_reported_and_the_rest_is_proved(infer):
    result = infer(f"int main(void) {{ {BUILD} {FREE} }}", malloc_never_fails=False)
    assert (result.verdict, result.bug.kind, result.bug.replay.failed_allocations) == (
        "unsafe",
        "deref",
        (0,),
    )
    assert [(item.formula, item.proved) for item in result.invariants] == [("ls(list, NULL)", True)] * 2
    assert "--malloc-never-fails" in result.notes[0]


def test_a_written_invariant_is_used_and_the_others_are_inferred(infer):
    written = "list == NULL * emp || list != NULL * ls(list, NULL)"
    result = infer(f"int main(void) {{ {BUILD} /*@ invariant {written}; */ {FREE} }}")
    assert result.verdict == "safe"
    assert [item.formula for item in result.invariants] == ["ls(list, NULL)", written]


def test_a_wrong_written_invariant_is_not_repaired(infer):
    result = infer(f"int main(void) {{ {BUILD} /*@ invariant list != NULL * ls(list, NULL); */ {FREE} }}")
    assert result.verdict == "unknown"
    assert "on entry" in result.reason
    assert not any(item.proved for item in result.invariants)


def test_a_counter_that_wraps_does_not_prove_that_all_cells_are_freed(infer):
    result = infer("""
        int main(void) {
            struct node *list = NULL;
            unsigned count = 0;
            while (__VERIFIER_nondet_int()) {
                struct node *n = malloc(sizeof *n); n->next = list; list = n; count++;
            }
            while (count--) { struct node *n = list; list = n->next; free(n); }
        }""")
    assert result.verdict == "unknown"
    assert "could not rule out" in result.reason


def test_a_recursive_function_gets_a_contract():
    (result,) = invgen.infer(PROGRAMS / "append_recursive.c")
    (contract,) = result.contracts
    assert (contract.requires, contract.ensures) == ("ls(a, NULL) * ls(b, NULL)", "ls(result, NULL)")


def test_what_is_not_modelled_is_named(infer):
    result = infer("void keep(void *); int main(void) {\n keep(malloc(1)); }")
    assert (result.verdict, result.reason_span.line) == ("unknown", 6)
    assert "keep" in result.reason


def test_the_same_seed_gives_the_same_formulas_in_any_process():
    def formulas(hash_seed):
        command = [sys.executable, "-m", "invgen", "infer", PROGRAMS / "styles" / "parent_links.c"]
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        return subprocess.run(command, capture_output=True, text=True, env=environment, check=True).stdout

    assert formulas("1") == formulas("2")


def test_infer_does_not_import_torch():
    code = f"import sys, invgen; invgen.infer({str(PROGRAMS / 'dispose.c')!r}); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


MAYBE = "if (__VERIFIER_nondet_int()) "
PUSH = "{{ struct node *n = malloc(sizeof *n); n->next = {0}; {0} = n; }}"


@pytest.mark.parametrize(
    "step",
    [
        MAYBE + PUSH.format("list") + "else if (list) { struct node *n = list; list = n->next; free(n); }",
        "if (p && __VERIFIER_nondet_int()) p = p->next;",
        MAYBE + "sum += __COUNTER__ * __COUNTER__;",
        MAYBE + PUSH.format("list") + MAYBE + PUSH.format("other"),
    ],
)
def test_branches_in_sequence_cost_work_in_proportion(infer, monkeypatch, step):
    work = []
    monkeypatch.setattr(Deadline, "check", lambda _, amount=0: work.append(amount))

    def cost(count):
        work.clear()
        start = f"{BUILD} struct node *p = list, *other = NULL; int sum = 0;"
        end = f"{FREE} {FREE.replace('list', 'other')} return sum;"
        assert infer(f"int main(void) {{ {start} {step * count} {end} }}").verdict == "safe"
        return sum(work)

    assert cost(60) < 4 * cost(20)


def test_an_attempt_that_uses_up_its_work_says_so(infer, monkeypatch):
    monkeypatch.setattr("invgen.inference.attempt.WORK", -(10**9))
    result = infer(f"int main(void) {{ {BUILD} {FREE} }}")
    assert result.verdict == "unknown" and "a longer --timeout allows more work" in result.reason


def test_a_program_whose_run_does_not_end_is_not_unrolled(infer):
    grow = f"for (unsigned i = 1; i; i++) {PUSH.format('list')}"
    result = infer(f"int main(void) {{ struct node *list = NULL; {grow} list = NULL; }}")
    assert result.verdict == "unknown" and "in full" not in result.notes[0]


def test_many_places_that_allocate_one_struct_count_as_one(tmp_path):
    push = "{ struct node *n = malloc(sizeof *n); n->next = l; l = n; }\n"
    free = "while (l) { struct node *n = l; l = n->next; free(n); }"
    head = "#include <stdlib.h>\nstruct node { struct node *next; };\nint main(void) { struct node *l = 0;\n"
    (tmp_path / "long.c").write_text(f"{head}{push * 600}{free} }}")
    assert invgen.infer(tmp_path / "long.c", malloc_never_fails=True)[0].verdict == "safe"


@pytest.mark.parametrize(("extra", "verdict"), [(1, "safe"), (0, "unsafe")])
def test_bounded_loops_are_unrolled_although_an_allocation_may_fail(infer, extra, verdict):
    source = f"""#include <wchar.h>
    int main(void) {{
        wchar_t from[] = L"some text", *to = malloc(sizeof from);
        if (!to) return 1;
        for (size_t i = 0, n = wcslen(from); i < n + {extra}; i++) to[i] = from[i];
        size_t n = wcslen(to);
        free(to);
        return n;
    }}"""
    result = infer(source, malloc_never_fails=False)
    assert (result.verdict, bool(result.unrolled)) == (verdict, verdict == "safe")
