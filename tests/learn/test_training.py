import shutil
from pathlib import Path

import pytest
import torch

from invgen.errors import InputError
from invgen.learn import dataset, evaluation, runtime, training
from invgen.learn.batch import batch
from invgen.learn.graph import Graph
from invgen.learn.network import HeapNetwork

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture
def formulas(tmp_path):
    shutil.copytree(DATA / "paper", tmp_path / "set" / "paper")
    return tmp_path / "set"


def test_training_lowers_the_loss_and_a_stopped_run_resumes_to_the_same_model(
    formulas, tmp_path, monkeypatch
):
    trained, resumed = tmp_path / "trained.onnx", tmp_path / "resumed.onnx"
    save, loss, losses = training._save, training._loss, []

    def keep_a_copy(network, optimizer, path, metadata):
        save(network, optimizer, path, metadata)
        if metadata["step"] == "70":
            shutil.copy(path, f"{resumed}.partial")

    def record(*args):
        losses.append(loss(*args))
        return losses[-1]

    monkeypatch.setattr(training, "SAVE_EVERY", 70)
    monkeypatch.setattr(training, "_save", keep_a_copy)
    monkeypatch.setattr(training, "_loss", record)
    training.train(formulas, trained, steps=80)
    assert sum(losses[-10:]) < sum(losses[:10]) / 2

    losses.clear()
    training.train(formulas, resumed, steps=80)
    assert len(losses) == 10
    assert resumed.read_bytes() == trained.read_bytes()
    assert not list(tmp_path.glob("*.partial"))


def test_the_shipped_model_is_right_on_the_test_formulas_of_the_paper(formulas, monkeypatch):
    monkeypatch.setattr(evaluation, "PREDICTIONS", 61)
    monkeypatch.setattr(evaluation, "LARGE_PREDICTIONS", 2)
    small, large = evaluation.evaluate(formulas)
    assert (small.name, small.formulas, large.formulas) == ("paper", 61, 2)
    assert min(small.first_choice, small.with_search, large.first_choice) > 0.98


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "not a model"), (runtime.SHIPPED.read_bytes()[:5000], "cut short"), (None, "cannot read")],
    ids=["empty", "cut", "missing"],
)
def test_a_bad_model_file_is_refused_with_its_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        runtime.Model(tmp_path / "model.onnx")


def test_a_model_of_a_newer_format_is_refused(monkeypatch):
    monkeypatch.setattr("invgen.learn.session.VOCABULARY", 0)
    with pytest.raises(InputError, match="model format 1"):
        runtime.Model(runtime.SHIPPED)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", ":1: not a formula set"),
        (dataset.HEADER + "2\n", "version 2"),
        (dataset.HEADER + "1\n\nls(x,\n", ":3: "),
    ],
)
def test_a_bad_formula_set_is_refused_with_its_place(formulas, text, cause):
    (formulas / "paper" / "train.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        dataset.read(formulas, "train")


def test_a_formula_set_saved_on_windows_reads_the_same(formulas):
    file = formulas / "paper" / "test.txt"
    clean = dataset.read(formulas, "test")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert dataset.read(formulas, "test") == clean


def test_one_family_is_a_set_too(formulas):
    assert dataset.read(formulas / "paper", "test") == dataset.read(formulas, "test")


def test_training_can_start_from_the_weights_of_a_model(tmp_path):
    network = HeapNetwork()
    training._load(network, runtime.SHIPPED)
    graph = Graph([65, 259, 2304], [(1, 2, 0), (2, 0, 0)], [], {})
    _, predicate, *_ = network(*map(torch.from_numpy, batch([graph])))
    assert predicate[0].tolist() == pytest.approx(runtime.Model().run([graph])[0].predicate, abs=0.01)
    (tmp_path / "cut.onnx").write_bytes(runtime.SHIPPED.read_bytes()[:5000])
    with pytest.raises(InputError, match="cut short"):
        training._load(network, tmp_path / "cut.onnx")
