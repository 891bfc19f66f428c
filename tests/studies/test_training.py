import pytest
import safetensors.torch
import torch

from invgen.studies.errors import InputError
from invgen.studies.training import Job, Schedule, Trainer


def job(calls, stop_after=None, validate=lambda model: 0.0, identity="data"):
    def loss(model, random):
        if len(calls) == stop_after:
            raise KeyboardInterrupt
        calls.append(random.random())
        return (model(torch.randn(4, 2)) - calls[-1]).square().mean()

    return Job("toy", identity, lambda: torch.nn.Linear(2, 1), loss, validate, Schedule(20, 0.1, 4, checks=4))


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path):
    whole, _ = Trainer(tmp_path / "whole").fit(job([]))
    trainer, calls = Trainer(tmp_path / "stopped"), []
    with pytest.raises(KeyboardInterrupt):
        trainer.fit(job([], stop_after=12))
    resumed, _ = trainer.fit(job(calls))
    assert len(calls) == 10
    assert torch.equal(resumed.weight, whole.weight)


def test_a_finished_run_is_reused_only_for_the_same_data_and_seed(tmp_path):
    Trainer(tmp_path).fit(job([]))
    for seed, identity, expected in [(0, "data", 0), (1, "data", 20), (0, "other", 20)]:
        calls = []
        Trainer(tmp_path, seed).fit(job(calls, identity=identity))
        assert len(calls) == expected


def test_the_best_validated_weights_are_returned(tmp_path):
    seen = []

    def validate(model):
        seen.append(model.weight.clone())
        return [1.0, 3.0, 3.0, 2.0][len(seen) - 1]

    model, progress = Trainer(tmp_path).fit(job([], validate=validate))
    assert torch.equal(model.weight, seen[2])
    assert progress.best_score == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"junk", "damaged"),
        (safetensors.torch.save({"x": torch.ones(1)}, {"format": "1"}), "damaged"),
        (safetensors.torch.save({"x": torch.ones(1)}, {"format": "0"}), "format 1"),
    ],
    ids=["junk", "other tensors", "other format"],
)
def test_an_unusable_checkpoint_is_reported(tmp_path, content, message):
    Trainer(tmp_path).fit(job([]))
    next(tmp_path.iterdir()).write_bytes(content)
    with pytest.raises(InputError, match=message):
        Trainer(tmp_path).fit(job([]))
