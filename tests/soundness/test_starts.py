"""A function is run only on inputs that its written precondition allows."""

from random import Random

import pytest
from soundness.twins import source

from invgen.c import frontend
from invgen.errors import Deadline
from invgen.inference import steer
from invgen.inference.starts import starts
from invgen.inference.written import Written
from invgen.kernel.execution.naming import Naming
from invgen.results import Bug
from invgen.run import choices
from invgen.run.interpreter import Interpreter
from invgen.settings import Settings

DECLARATIONS = "int table[4]; Node *buckets[100]; struct name { int id; char text[8]; };"
INTS = "a |-> lent array(int, n) * n > 0 * "
DRAWN = {
    "no item is zero": (INTS + r"each(a, 0, n, \t. t != 0)", "if (!a[0]) FAIL;"),
    "a number is not zero": ("n != 0", "if (!n) FAIL;"),
    "items differ from a number": (INTS + r"each(a, 0, n, \t. t != k)", "if (a[0] == k) FAIL;"),
    "items equal a number": (INTS + r"each(a, 0, n, \t. t == k)", "if (a[n - 1] != k) FAIL;"),
    "items equal a pointer": (
        r"p |-> lent array(void *, 2) * each[void *](p, 0, 2, \t. t == a)",
        "if (((void **)p)[1] != a) FAIL;",
    ),
    "a field is not zero": ("p |-> lent struct node {key: v} * v != 0", "if (!((Node *)p)->key) FAIL;"),
    "items are bounded": (INTS + r"each(a, 0, n, \t. 0 <= t * t < n)", "a[a[n - 1]] = 0;"),
    "a string has no earlier zero": (
        r"s |-> lent bytes(9) * each[char](s, 0, 8, \c. c != 0) * nul(s, 8)",
        "if (strlen(s) != 8) FAIL;",
    ),
    "a member ends": (
        "p |-> lent struct name {} * nul(p + 4, n) * n < 8",
        "if (strlen(((struct name *)p)->text) > n) FAIL;",
    ),
    "items have strings": (
        r"p |-> lent array(struct name, n) * n > 0 * each[struct name](p, 0, n, \{}. nul(&this->text, _))",
        "strlen(((struct name *)p)[n - 1].text);",
    ),
    "a constant string has its size": ("s |-> const string(n)", "if (s[n - 1]) FAIL;"),
    "a global owns lists": (
        r"each(&buckets, 0, 100, \t. ls(t, NULL))",
        "if (buckets[99]) buckets[99]->key = 0; if (buckets[5]) buckets[5]->key = 0;",
    ),
    "a long range is zero": (
        r"a |-> lent array(int, 500) * each(a, 0, 500, \t. t == 0)",
        "if (a[0] || a[499]) FAIL;",
    ),
    "the caller keeps what it lends": (
        r"p |-> lent array(struct node *, 1) * each[struct node *](p, 0, 1, \t. t |-> read struct node {})",
        "*(Node **)p = 0;",
    ),
    "a tail has room": (
        "p |-> lent struct node {sizeof: n} * n >= 20",
        "((char *)p)[n - 1] = ((char *)p)[19] = 0;",
    ),
    "an item of a global has a name": (
        r"table[1] > 0 * each(&table, 0, 4, \t. t < 9)",
        "if (table[1] <= 0 || table[2] > 8) FAIL;",
    ),
}
CLASHING = {
    "bytes hold pointers": (
        r"p |-> lent bytes(16) * each[struct node *](p, 0, 2, \t. t |-> {})",
        "((Node **)p)[1]->key = 0;",
    ),
    "bytes hold wide numbers": (
        r"p |-> lent bytes(8) * each[int](p, 0, 2, \t. t == 300)",
        "if (*(int *)p != 300) FAIL;",
    ),
    "two widths describe one place": (
        INTS + r"each(a, 0, 1, \t. t > 256) * each[char](a, 0, 1, \c. c > 0)",
        "if (a[0] <= 256 || *(char *)a <= 0) FAIL;",
    ),
    "a terminator lies in an item": (
        INTS + r"each(a, 0, 1, \t. t > 0) * nul(a, 0)",
        "if (*(char *)a || !a[0]) FAIL;",
    ),
    "a terminator lies in a field": (
        "p |-> lent struct node {} * nul(p, 9)",
        "if (((char *)p)[9]) FAIL;",
    ),
    "a value does not fit": (r"s |-> lent bytes(1) * each[char](s, 0, 1, \c. c == 300)", "FAIL;"),
}


def function(folder, requires, body):
    path, header = folder / "f.c", "void f(int *a, long n, int k, char *s, void *p, Node *unused)"
    path.write_text(source(f"{DECLARATIONS}\n/*@ requires {requires}; */\n{header} {{ {body} }}\n// main("))
    naming = Naming(frontend.load(str(path), Settings()).program("f"))
    return naming, Written(naming, str(path), Settings()).contract("f")[0]


def outcomes(folder, requires, body):
    naming, formula = function(folder, requires, body)
    interpreter = Interpreter(naming.program, Settings())
    for start in starts(naming, formula, 0):
        for seed in range(4):
            chooser = choices.RandomChooser(Random(seed), choices.uses(naming.program), 2)
            yield interpreter.run(chooser, start=start).outcome


@pytest.mark.parametrize("name", DRAWN)
def test_inputs_are_drawn_and_meet_the_precondition(tmp_path, name):
    found = list(outcomes(tmp_path, *DRAWN[name]))
    assert found and [outcome.message for outcome in found if isinstance(outcome, Bug)] == []


@pytest.mark.parametrize("name", CLASHING)
def test_no_input_breaks_a_precondition_that_is_hard_to_meet(tmp_path, name):
    assert [
        outcome.message for outcome in outcomes(tmp_path, *CLASHING[name]) if isinstance(outcome, Bug)
    ] == []


@pytest.mark.parametrize(("body", "fails"), [("table[2] != 5", False), ("k == table[2] + 4321", True)])
def test_the_search_for_inputs_meets_what_is_said_of_a_global(tmp_path, body, fails):
    naming, formula = function(tmp_path, r"each(&table, 0, 4, \t. t == 5)", f"if ({body}) FAIL;")
    interpreter = Interpreter(naming.program, Settings())
    found = steer.suspects(naming, Settings(), formula, Deadline(), 10_000)
    assert any(isinstance(interpreter.replay(*inputs).outcome, Bug) for inputs in found) is fails
