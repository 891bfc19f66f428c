import json
from pathlib import Path
from random import Random
from unittest import mock

import pytest

import invgen
from invgen.errors import InputError
from invgen.heap import files
from invgen.heap.evaluate import satisfies
from invgen.heap.sample import small
from invgen.heap.snapshot import is_junk
from invgen.layout import POINTER, Field, Layouts
from invgen.learn import dataset, runtime
from invgen.learn.cover import Cover, Learner
from invgen.learn.evaluation import skeleton
from invgen.learn.excerpt import excerpt
from invgen.learn.graph import contract, forests
from invgen.learn.predict import predict
from invgen.learn.roles import Roles
from invgen.logic.formula import Cell
from invgen.logic.printer import show
from invgen.logic.scope import Scope
from invgen.logic.terms import Term
from invgen.project.tracing import trace
from invgen.settings import Settings

DATA = Path(__file__).parents[2] / "data"
FORMULAS = [
    "ls(x, y) * ls(y, NULL) * tree(z)",
    "exists t. x != t * y != t * t != NULL * ls(x, t) * ls(y, t) * ls(t, NULL)",
    "exists p, n. x != p * ls(x, p) * p |-> {next: n} * ls(n, p)",
    "tree(x, y) * tree(y)",
    r"ls(x, NULL, \t. tree(t, \u. ls(u, NULL, \v. ls(v, NULL))))",
]


def snapshots(item, sizes, count=16):
    return [model.snapshot for model in dataset.heaps(item, count, sizes, Random(0))]


def names(item):
    return [Field(name, 0, POINTER) for name in item.names]


@pytest.mark.parametrize("search", [False, True])
@pytest.mark.parametrize("model", [None, "none"])
@pytest.mark.parametrize("text", FORMULAS)
def test_a_formula_is_recovered_from_its_heaps(text, model, search):
    item = dataset.example(text)
    rng = Random(1)
    heaps = snapshots(item, lambda segment, depth: rng.randint(0, 3))
    cover = Cover(Learner(runtime.load(model), Roles(heaps), search=search), names(item))
    cover.add(heaps)
    assert [skeleton(case) for case in cover.formula] == [skeleton(item.case)]


@pytest.mark.parametrize("text", FORMULAS[:4])
def test_a_graph_does_not_grow_with_its_heap(text):
    item = dataset.example(text)
    (heap,) = snapshots(item, lambda segment, depth: 500, count=1)
    (forest,) = forests([heap], Roles([heap]), item.names)
    graph = contract(forest, ("", *(v.sym for v in heap.values.values())))
    assert len(heap.blocks) >= 1000
    assert len(graph.bits) <= 12


@pytest.mark.parametrize("text", FORMULAS)
def test_an_excerpt_is_small_and_shaped_like_its_heap(text):
    item = dataset.example(text)
    (heap,) = snapshots(item, lambda segment, depth: 2 if depth else 1000, count=1)
    part = excerpt(heap, 20)
    assert len(part.blocks) < len(heap.blocks) / 10 and satisfies(part, (item.case,))


def test_a_prediction_holds_of_a_cell_that_the_excerpt_leaves_out():
    item = dataset.example(r"ls(x, NULL, \t. ls(t, NULL))")
    inner = iter([0] * 1500 + [3] + [0] * 1500)
    heaps = snapshots(item, lambda segment, depth: next(inner) if depth else 3001, count=1)
    formula = predict(heaps, Scope({name.name: name for name in names(item)}, Layouts()))
    assert len(heaps[0].blocks) == 3004 and satisfies(heaps[0], formula)


def test_heaps_that_no_one_case_fits_get_a_disjunction():
    forwards, backwards = (
        dataset.example(f"{a} != {b} * {b} != NULL * ls({a}, {b}) * ls({b}, NULL)") for a, b in ("xy", "yx")
    )
    heaps = snapshots(forwards, small(Random(0))) + snapshots(backwards, small(Random(0)))
    formula = predict(heaps, Scope({name.name: name for name in names(forwards)}, Layouts()))
    assert {skeleton(case) for case in formula} == {skeleton(forwards.case), skeleton(backwards.case)}
    assert all(satisfies(heap, formula) for heap in heaps)


def test_the_formula_set_in_the_repository_holds_what_generate_writes(tmp_path):
    dataset.generate(tmp_path)
    for file in tmp_path.glob("*/*.txt"):
        assert file.read_text() == (DATA / file.relative_to(tmp_path)).read_text()
    for family in DATA.glob("*/"):
        lines = [
            line
            for split in dataset.SPLITS
            for line in (family / f"{split}.txt").read_text().splitlines()[1:]
        ]
        assert len(lines) == len(set(lines)) >= 300


def test_a_packed_snapshot_reads_as_the_plain_one(tmp_path):
    fields = [{"name": "next", "to": "n"}, {"name": "key", "type": "uint64"}]
    cells = [("a", ["c", 8], 2**64 - 1), ("b", "gone", -3), ("c", "&head", 0), ("d", None, "?")]
    records = [
        {"format": "invgen-heaps", "version": 1},
        {"struct": "n", "fields": fields},
        {"point": "p", "names": [{"name": "x"}, {"name": "y"}, {"name": "&head"}]},
        {"snapshot": "p", "values": {"x": "a", "y": "gone"}},
        *({"block": name, "type": "n", "fields": {"next": to, "key": key}} for name, to, key in cells),
    ]
    path = tmp_path / "heaps"
    path.write_text("\n".join(map(json.dumps, records)))
    (heap,) = files.read(path, packed_from=2)[0].snapshots
    first = heap.blocks[heap.values["x"].sym].fields
    assert len(heap.blocks) == 4 and (first[0].off, first[8]) == (8, Term("", 2**64 - 1))
    assert heap.blocks[first[0].sym].fields == {0: Term("&head"), 8: Term("")}
    assert is_junk(lost := heap.values["y"]) and lost.sym not in heap.blocks
    assert {0: lost, 8: Term("", -3)} in [dict(block.fields) for block in heap.blocks.values()]
    path.write_text("\n".join(map(json.dumps, records + records[-1:])))
    with pytest.raises(InputError, match="not a new name"):
        files.read(path, packed_from=2)


def test_a_traced_program_gets_the_formulas_that_infer_proves(tmp_path):
    source = str(DATA.parent / "programs" / "concat.c")
    files.write(tmp_path / "heaps", trace(source, Settings()).traces)
    predicted = [show(predict(t.snapshots, t.scope), t.scope) for t in files.read(tmp_path / "heaps")]
    proved = [invariant.formula for invariant in invgen.infer(source)[0].invariants]
    assert [set(text.split(" * ")) for text in predicted] == [set(text.split(" * ")) for text in proved]


@pytest.mark.parametrize(
    ("text", "is_asked"),
    [("ls(x, y) * ls(y, NULL) * tree(z)", False), ("x != NULL * ls(x, NULL)", True), (FORMULAS[1], True)],
)
def test_the_network_is_asked_only_where_there_is_a_choice(text, is_asked):
    item, model = dataset.example(text), mock.Mock(wraps=runtime.load(None))
    heaps = [heap for size in (0, 1, 3) for heap in snapshots(item, lambda *_, size=size: size, count=2)]
    cover = Cover(Learner(model, Roles(heaps)), names(item))
    cover.add(heaps)
    assert [skeleton(case) for case in cover.formula] == [skeleton(item.case)]
    assert model.run.called == is_asked


@pytest.mark.parametrize("model", [None, "none"])
def test_a_dummy_cell_is_described_apart_from_those_that_own_something(model):
    item = dataset.example(r"exists n. x |-> {next: n} * ls(n, NULL, \t. t |-> {val: NULL})")
    heaps = snapshots(item, small(Random(0)))
    (case,) = predict(heaps, Scope({name.name: name for name in names(item)}, Layouts()), model)
    dummy, rest = case.atoms
    assert isinstance(dummy, Cell) and rest.shape.owns and len(rest.shape.body) == 1
