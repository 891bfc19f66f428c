import time

import pytest
from c.helpers import NEVER_FAILS, explored, in_main, lowered, outcome

from invgen.errors import Deadline, OutOfTime
from invgen.heap.snapshot import Block, Snapshot, is_junk
from invgen.ir.points import EXIT
from invgen.layout import BYTES, STRING
from invgen.logic.terms import NULL, Term
from invgen.results import Replay
from invgen.run.interpreter import Finished, Interpreter
from invgen.settings import Settings

BUILD = "struct node *l = 0; while (ANY) { struct node *n = malloc(sizeof *n); n->next = l; l = n; }"
DISPOSE = "while (l) { struct node *n = l->next; free(l); l = n; }"


def test_a_leak_is_placed_where_the_block_is_lost(tmp_path):
    text = """void reset(void **p) {
        *p = 0;
    }
    int main(void) {
        void *p = malloc(1);
        reset(&p);
        for (int i = 0; i < 5000; i++);
    }"""
    bug = outcome(tmp_path, text)
    assert (bug.kind, bug.span.line) == ("leak", 2)
    assert [(span.line, note) for span, note in bug.notes] == [
        (5, "allocated here"),
        (6, "in the call of `reset`"),
    ]
    assert [span.line for span in bug.trace] == [5, 6, 2]


def test_a_use_after_free_says_where_the_block_was_freed(tmp_path):
    bug = outcome(tmp_path, in_main("int *p = malloc(4);\n free(p);\n *p = 1;"))
    assert (bug.span.line, [span.line for span, _ in bug.notes]) == (3, [1, 2])


def test_under_the_memory_property_an_assertion_only_ends_the_run(tmp_path):
    settings = Settings(malloc_never_fails=True, property="memory")
    assert explored(tmp_path, in_main("void *p = malloc(1); assert(0);"), settings).bug is None
    assert explored(tmp_path, in_main("malloc(1); assert(0);"), settings).bug.kind == "leak"


def test_a_bug_is_shrunk_and_replays(tmp_path):
    text = in_main(BUILD + "if (l && l->next && ANY == 123456789) l = l->next;" + DISPOSE)
    bug = explored(tmp_path, text, effort=2).bug
    assert bug.replay == Replay((1, 1, 0, 123456789))
    assert outcome(tmp_path, text, *bug.replay.inputs) == bug


@pytest.mark.parametrize(("cell", "effort"), [(50, 2), (300, 3)])
def test_more_effort_reaches_late_cells(tmp_path, cell, effort):
    walk = f"int k = {cell}; for (struct node *p = l; p; p = p->next) if (!--k) p->next = 0;"
    bug = explored(tmp_path, in_main(BUILD + walk + DISPOSE), effort=effort).bug
    assert bug.kind == "leak" and len(bug.replay.inputs) == cell + 2


def test_allocation_fails_unless_that_is_ruled_out(tmp_path):
    text = in_main(BUILD + DISPOSE)
    assert explored(tmp_path, text).bug is None
    assert explored(tmp_path, text, Settings()).bug.replay.failed_allocations == (0,)
    assert not explored(tmp_path, in_main(BUILD), Settings()).bug.replay.failed_allocations


def test_snapshots_are_small_varied_and_repeatable(tmp_path):
    result = explored(tmp_path, in_main(BUILD + DISPOSE))
    assert result == explored(tmp_path, in_main(BUILD + DISPOSE))
    assert len(result.snapshots) == 2 and not result.deterministic
    for heaps in result.snapshots.values():
        assert [len(heap.blocks) for heap in heaps][:9] == list(range(9))
        two = heaps[2]
        assert two.values == {"l": Term("@1")}
        assert [block.fields[0] for block in two.blocks.values()] == [Term("@2"), NULL]
        assert is_junk(two.blocks["@1"].fields[8])
    limited = explored(tmp_path, in_main(BUILD + DISPOSE), max_snapshots=3, max_blocks=1)
    assert [len(heaps) for heaps in limited.snapshots.values()] == [2, 2]


def test_snapshots_name_callers_and_untyped_blocks(tmp_path):
    before = "void spin(int n, int *at) { while (n--); } void deep(int n) { if (n) deep(n - 1); spin(1, 0); }"
    body = 'int x = 4; char *s = strdup("a"); void *raw = malloc(3), *box = malloc(16); memcpy(box, &raw, 8);'
    result = explored(tmp_path, in_main(body + "deep(1); spin(2, &x); exit(0);", before))
    ((point, heaps),) = result.snapshots.items()
    assert [name for name, _ in point] == ["main", "spin"]
    assert len(heaps) == 3 and result.deterministic
    values = heaps[0].values
    assert (values["at"], values["main::x"]) == (Term("&main::x"), Term("", 4))
    layouts = [heaps[0].blocks[values["main::" + name].sym].layout for name in ("s", "raw", "box")]
    assert layouts[:2] == [STRING, BYTES] and layouts[2].name == "void *[2]"


def test_an_input_that_reaches_no_branch_leaves_a_program_deterministic(tmp_path):
    assert explored(
        tmp_path, in_main("struct node n; for (int i = 0; i < 3; i++) n.key = ANY;")
    ).deterministic
    assert not explored(
        tmp_path, in_main("struct node n; n.key = ANY; if (n.key * 3 == 999) abort();")
    ).deterministic


def cell(program, following):
    layout = program.layouts.named["struct node"]
    return Block(layout, layout.size, {0: following, 8: Term("?9")})


def test_a_function_on_its_own_shows_its_input_and_the_heap_at_its_exit(tmp_path):
    text = """struct node *push(struct node *l) {
        struct node *n = malloc(sizeof *n); *n = *l; n->next = l; return n; }"""
    program = lowered(tmp_path, text, "push")
    start = Snapshot({"l": Term("@1")}, {"@1": cell(program, Term("?1"))})
    run = Interpreter(program, NEVER_FAILS).replay(Replay(garbage=(5,)), start)
    assert run.outcome == Finished()
    assert run.start.blocks["@1"].fields == {0: Term("?1"), 8: Term("", 5)}
    values, blocks, _ = explored(tmp_path, text, entry="push", starts=[start]).snapshots[(("push", EXIT),)][0]
    assert values == {"l": Term("@1"), "result": Term("@2")}
    assert blocks["@2"].fields == {0: Term("@1"), 8: blocks["@1"].fields[8]}


def test_starts_give_bugs_and_unknown_pointers_give_none(tmp_path):
    text = "int second(struct node *l) { return l->next->key; }"
    program = lowered(tmp_path, text, "second")
    opaque, short = (Snapshot({"l": Term("@1")}, {"@1": cell(program, end)}) for end in (Term("?1"), NULL))
    result = explored(tmp_path, text, entry="second", starts=[opaque, short])
    assert result.stuck and (result.bug.kind, result.bug_start) == ("deref", short)


def test_unknown_callees_go_to_the_hook(tmp_path):
    program = lowered(tmp_path, "int apply(int (*f)(int)) { return f(20) + 1; }", "apply")
    start = Snapshot({"f": Term("?1")}, {})
    assert "function pointer" in Interpreter(program, NEVER_FAILS).replay(Replay(), start).outcome.reason
    doubling = Interpreter(program, NEVER_FAILS, lambda machine, extern, args: 2 * args[0])
    assert doubling.replay(Replay(), start).result == 41


def test_an_endless_loop_meets_the_deadline(tmp_path):
    interpreter = Interpreter(lowered(tmp_path, in_main("for (long n = 0;; n++);")), NEVER_FAILS)
    began = time.monotonic()
    with pytest.raises(OutOfTime):
        interpreter.replay(Replay(), deadline=Deadline.after(0.02))
    assert time.monotonic() - began < 1


@pytest.mark.parametrize(("step", "long_run"), [("n++;", True), ("if (ANY) n++;", False)])
def test_only_a_run_that_inputs_do_not_steer_is_followed_far(tmp_path, monkeypatch, step, long_run):
    limits, run = [], Interpreter.run
    monkeypatch.setattr(Interpreter, "run", lambda *a, **k: limits.append(k["steps"]) or run(*a, **k))
    assert not explored(tmp_path, in_main(f"for (unsigned n = 0;;) {step}")).deterministic
    assert (max(limits) > min(limits)) == long_run
