from dataclasses import replace

import pytest

from invgen.studies.errors import InputError
from invgen.studies.stories import automata, babi_graphs, babi_text
from invgen.studies.stories.experiments import babi_course, rule30_course
from invgen.studies.stories.story import Step
from invgen.studies.stories.teaching import teach
from invgen.studies.stories.vocabulary import Vocabulary
from invgen.studies.training import Trainer


def facts(graph):
    return {f"{graph.nodes[a]} {relation} {graph.nodes[b]}" for a, relation, b in graph.edges}


@pytest.mark.parametrize(
    ("task", "text", "expected"),
    [
        (13, "Ann and Bo went to the den. Then they moved to the hall", {"ann in hall", "bo in hall"}),
        (
            2,
            "Ann got the key there. Ann went to the den. Ann left the key",
            {"ann in den", "key lies-in den"},
        ),
        (
            3,
            "Ann went to the den. Ann took the key. Ann went back to the hall",
            {"ann in hall", "key held-by ann", "hall key-came-from den"},
        ),
        (7, "Ann took the key. Ann passed the key to Bo", {"key held-by bo"}),
        (9, "Ann is in the den. Ann is no longer in the den", {"ann not-in den"}),
        (10, "Ann is either in the den or the hall", {"ann maybe-in den", "ann maybe-in hall"}),
        (
            14,
            "This morning Ann went to the den. Ann went to the hall yesterday",
            {"ann morning den", "ann yesterday hall"},
        ),
        (15, "Mice are afraid of wolves. Ann is a mouse", {"mouse fears wolf", "ann is mouse"}),
        (17, "The red square is to the right of the triangle", {"red_square west triangle"}),
        (18, "The box of chocolates fits inside the box", {"box bigger box_of_chocolates"}),
    ],
)
def test_true_graphs_of_babi_statements(task, text, expected):
    story = tuple(Step(babi_text.tokens(sentence)) for sentence in text.split("."))
    (annotated,), _ = babi_graphs.annotate([story], task)
    assert facts(annotated[-1].graph) == expected


def test_windows_files_read_the_same(data):
    path = babi_text.find(data, 1, "train")
    plain = babi_text.read(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert babi_text.read(path) == plain


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no questions"),
        (b"\xff\xfe1", "not UTF-8"),
        (b"Ann went to the den.", ":1: expected"),
        (b"2 Ann went to the den.", ":1: sentence 2 follows"),
        (b"1 Where is Ann?\tden\t1", ":1: a question needs"),
        (b"1 Ann went to the den.\n2 Where is Ann?", ":2: a question needs"),
        (b"1 Ann went to the den.\n2 Where is Ann?\tden\t1\n", "one story for validation"),
        (b"1 Ann sang.\n2 Where is Ann?\tden\t1\n" * 2, "no rule gives the graph after 'ann sang'"),
        (b"1 Then she went to the den.\n2 Where is Ann?\tden\t1\n" * 2, "no facts"),
    ],
)
def test_malformed_training_files_are_reported(tmp_path, content, message):
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        babi_course(1, tmp_path / "bad.txt")


def row_of(graph, relation):
    """The values of the cells, from the one that no edge of the relation enters."""
    links = {a: b for a, r, b in graph.edges if r == relation}
    values = {a: graph.nodes[b][-1] for a, r, b in graph.edges if r == "value"}
    (cell,) = values.keys() - links.values()
    row = values[cell]
    while cell in links:
        cell = links[cell]
        row += values[cell]
    return row


def test_rule_30_grows_its_known_triangle():
    rows = [row_of(step.graph, "next") for step in automata.rule30_story((1,), 4)]
    assert rows == ["1", "111", "11001", "1101111", "110010001"]


def test_the_two_state_busy_beaver_writes_four_ones():
    (a, b, halt, _), (zero, one) = automata.STATES, automata.SYMBOLS
    rules = ((a, zero, one, b, "R"), (a, one, one, b, "L"), (b, zero, one, a, "L"), (b, one, one, halt, "R"))
    last = automata.turing_story(automata.Machine(rules, a, (zero,), 0), 6)[-1].graph
    assert row_of(last, "left") == "1111"
    assert f"head state {halt}" in facts(last)


def test_graphs_survive_the_trip_through_tensors():
    stories = automata.turing_stories("train", 20, 3, 0)
    vocabulary = Vocabulary(stories, {})
    graphs = [step.graph for step in stories[0]]
    assert vocabulary.decode_graphs(vocabulary.encode_graphs(graphs, 1)) == graphs


def test_memory_resolves_pronouns(data, tmp_path):
    reader, _ = teach(babi_course(11, babi_text.find(data, 11, "train")), Trainer(tmp_path, updates=150))
    assert reader.answer_accuracy(babi_text.read(babi_text.find(data, 11, "test"))) >= 95
    (story,) = reader.retell([[(("zed", "sang"), [("who",)])]])  # unknown words are no crash
    assert len(story[0].questions) == 1


def test_a_model_learns_to_lay_out_a_longer_row_than_it_has_seen(tmp_path):
    def rows(split, count):
        return automata.rule30_stories(split, count, 0, 0)

    course = replace(
        rule30_course(0),
        stories=[story[:5] for story in rows("train", 100)],
        validate=lambda reader: reader.graph_accuracy(rows("validation", 10)),
    )
    reader, _ = teach(course, Trainer(tmp_path, updates=150))
    assert reader.graph_accuracy(rows("test", 30)) >= 90
