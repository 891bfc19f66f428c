"""A loop that leaves the shape of the heap alone keeps what held when it was entered."""

import pytest
from emitting import invgen, results, written

from invgen.inference import proving, strategies

TABLE = """#include <string.h>
/*@ requires exists m. 0 <= n * n <= m * at |-> array(int, k) * names |-> array(char *, m) * key |-> string
      * each(at, 0, k, \\i. 0 <= i * i < n) * each(names, 0, n, \\s. s |-> string); */
int f(int *at, int k, char **names, int n, const char *key) {
    int found = 0;
    for (const char *c = key; *c; c++) found ^= *c;
    for (int i = 0; i < k; i++)
        for (int j = i; j < k; j++) found ^= !strcmp(names[at[j] + %d], key);
    return found;
}"""


@pytest.fixture(autouse=True)
def only_carrying(monkeypatch):
    monkeypatch.setattr(proving.prospects, "may_help", lambda strategy, *_: strategy is strategies.CARRYING)


@pytest.mark.parametrize(("shift", "verdict"), [(0, "safe"), (1, "unsafe")])
def test_ranges_that_are_only_read_are_kept(tmp_path, shift, verdict):
    assert results("infer", written(tmp_path, TABLE % shift))[0]["verdict"] == verdict


def test_a_terminator_that_is_written_over_is_given_up(tmp_path):
    source = """//@ requires 0 < n * n < 100 * s |-> string(n);
    void f(char *s, int n) { for (int i = 0; i < n; i++) s[i] = 'x'; }"""
    (result,) = results("infer", written(tmp_path, source))
    assert result["verdict"] == "safe" and "nul" not in result["invariants"][0]["formula"]


def test_two_indices_keep_their_sum(tmp_path):
    source = """//@ requires 0 < n * a |-> array(int, n);
    void f(int *a, int n) { for (int i = 0, j = n - 1; i < n; i++, j--) a[i] = a[j]; }"""
    assert results("infer", written(tmp_path, source))[0]["verdict"] == "safe"


def test_the_invariants_can_be_written_out_and_checked(tmp_path):

    path = written(tmp_path, TABLE % 0)
    assert invgen("infer", path, "--emit", "c", "--in-place").exit_code == 0
    assert results("check", path)[0]["verdict"] == "safe"
