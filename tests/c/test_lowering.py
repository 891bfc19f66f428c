import pytest
from c.helpers import in_main, instructions, load, lowered

from invgen import ir
from invgen.ir import facts, integers
from invgen.layout import INT, POINTER


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("while (ANY) {\n for (;ANY;) {} }", [1, 2]),
        ("do {\n } while (ANY);", [1]),
        ("do { } while (0); while (0) {} while (1) { break; }", []),
        ("while (ANY) {\n do { } while (0); }", [1]),
        ("goto out;\n back: return 1;\n out: goto back;", []),
        ("\n again:\n if (ANY) goto again;", [2]),
        ("for (;;);", [1]),
    ],
)
def test_heads_cut_exactly_the_cycles(tmp_path, body, lines):
    main = lowered(tmp_path, in_main(body)).functions["main"]
    assert [
        span.line for i, span in zip(main.code, main.spans, strict=True) if isinstance(i, ir.Head)
    ] == lines


def test_loops_on_one_line_are_numbered(tmp_path):
    main = lowered(tmp_path, in_main("while (ANY); while (ANY);")).functions["main"]
    assert instructions(main, ir.Head) == [ir.Head(0), ir.Head(1)]


def test_a_traversal_is_compact(tmp_path):
    function = lowered(tmp_path, "void f(struct node *p) { while (p) p = p->next; }", "f").functions["f"]
    p = ir.Reg(function.params[0])
    assert function.code == (
        ir.Head(0),
        ir.Branch(ir.Compare("!=", POINTER, p, ir.Const(0)), 2, 4),
        ir.Load(p.var, p, POINTER, "pointer/struct node.next/", 8),
        ir.Jump(0),
        ir.Return(None),
    )


@pytest.mark.parametrize(
    "container",
    [
        "(char *)k - offsetof(struct node, key)",
        "(unsigned long)k - (unsigned long)&((struct node *)0)->key",
    ],
)
def test_container_of_folds_to_an_offset(tmp_path, container):
    function = lowered(
        tmp_path, f"void *f(int *k) {{ return (struct node *)({container}); }}", "f"
    ).functions["f"]
    code = [instruction for instruction in function.code if not isinstance(instruction, ir.Label)]
    assert code == [ir.Return(ir.Offset(ir.Reg(function.params[0]), ir.Const(-8), 1))]


def test_every_edge_declares_and_releases_what_its_scopes_differ_in(tmp_path):
    body = """
        while (ANY) { int a[2]; if (ANY) break; { int b[2]; if (ANY) continue; if (ANY) goto in; } }
        switch (ANY) { int c[2]; case 1: c[0] = 1; break; default: { int d[2]; in: d[0] = 0; } }"""
    main = lowered(tmp_path, in_main(body)).functions["main"]

    def blocks(pc):
        return {key for key in main.scope[pc] if main.variables[key].in_memory}

    assert len(instructions(main, ir.Release)) >= 8
    for pc, instruction in enumerate(main.code):
        after = blocks(pc)
        if isinstance(instruction, ir.Declare | ir.Release):
            assert (instruction.var in after) == isinstance(instruction, ir.Release)
            after ^= {instruction.var}
        assert all(blocks(target) == after for target in facts.successors(instruction, pc))


def test_arguments_are_roots_during_a_call_and_a_discarded_result_is_not(tmp_path):
    main = lowered(tmp_path, in_main("id(malloc(4));", "void *id(void *p) { return p; }")).functions["main"]
    (call,) = instructions(main, ir.Call)
    pc = main.code.index(call)
    assert (call.dst, main.scope[pc], main.scope[pc + 1]) == (None, (call.args[0].var,), ())


def test_a_parameter_whose_address_is_taken_moves_to_memory(tmp_path):
    function = lowered(tmp_path, "int f(int x) { int *p = &x; return *p; }", "f").functions["f"]
    in_scope = [function.variables[key] for key in function.scope[-1]]
    assert function.variables[function.params[0]].name == "x"
    assert [variable.in_memory for variable in in_scope if variable.name == "x"] == [True]


def test_layouts_are_labelled_and_closed_under_targets(tmp_path):
    types = "typedef struct { union { long n; struct node **p; } u; char c[2]; int *q; } box;"
    program = lowered(tmp_path, in_main("void *v = malloc(2 * sizeof(box)); long *n = v;", types))
    assert [label.layout.name for label in instructions(program.functions["main"], ir.Label)] == [
        "box",
        "long",
    ]
    box = program.layouts.named["box"]
    assert [(f.name, f.offset, f.target) for f in box.fields] == [
        ("u.p", 0, "struct node *"),
        ("q", 16, "int"),
    ]
    assert {"struct node *", "struct node", "int"} <= program.layouts.named.keys()


def test_only_what_the_entry_reaches_is_lowered(tmp_path):
    unit = load(
        tmp_path, "int a, b; int f(void) { return a; } int g(void) { return b; } int h(void) { return f(); }"
    )
    program = unit.program("h")
    assert unit.defined == ("f", "g", "h")
    assert (unit.has("g"), unit.has("a"), unit.has("malloc")) == (True, False, False)
    assert (set(program.functions), set(program.globals)) == ({"h", "f"}, {"a"})
    assert unit.program("f").functions["f"] is program.functions["f"]


def test_functions_without_a_body(tmp_path):
    program = lowered(
        tmp_path, in_main("keep(0); return count(1);", "int count(int); void keep(struct node *);")
    )
    main = program.functions["main"]
    assert program.externs["keep"].params[0].target == "struct node"
    assert len(instructions(main, ir.Input)) == 1
    assert "`count`" in main.assumptions[0]


def test_constants_and_recursion(tmp_path):
    text = """void b(int); void a(int n) { if (n > 7) b(n); } void b(int n) { a(n); }
        void (*hook)(void); void c(void) { hook(); } void leaf(void) {}"""
    program = lowered(tmp_path, in_main("hook = c; leaf(); if (ANY == 123) a(5);", text))
    assert facts.constants(program) == (7, 123)
    assert facts.recursive(program) == {"a", "b", "c"}


def test_integers_wrap_and_divide_towards_zero():
    assert integers.binary("+", INT, INT.high, 1) == INT.low
    assert (integers.binary("/", INT, -7, 2), integers.binary("%", INT, -7, 2)) == (-3, -1)
    assert integers.compare("<", -1, 0) and not integers.compare("!=", 3, 3)
