"""Trains the GGS-NN on a formula set and writes it as an ONNX model."""

from __future__ import annotations

import hashlib
import logging
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from random import Random

import onnx
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from invgen.errors import InputError
from invgen.learn import dataset, runtime
from invgen.learn.batch import Batch, batch
from invgen.learn.graph import FORMAT_KEY, VOCABULARY, Graph, Outputs
from invgen.learn.network import HeapNetwork
from invgen.learn.teacher import UNUSED, Lesson, lessons
from invgen.nn.heads import segment_log_softmax
from invgen.nn.segments import segment_sum
from invgen.storage import writing

STEPS = 6000
LESSONS_PER_STEP = 40
SETS_PER_FORMULA = 4
RATE = 0.006
FURTHER_STEPS, FURTHER_RATE = 400, 0.002
"""For a model that is already trained."""
REHEARSED = 400
LEAST_DRAWS = 100
SAVE_EVERY = 250


def train(
    formulas: str | Path,
    output: str | Path = "model.onnx",
    steps: int | None = None,
    seed: int = 0,
    start: Path | None = None,
) -> None:
    """Train from scratch, or from the model `start`. A stopped run resumes from `OUTPUT.partial`."""
    steps = (FURTHER_STEPS if start else STEPS) if steps is None else steps
    if not Path(output).parent.is_dir() or Path(output).is_dir():
        raise InputError(f"{output}: cannot write the model there")
    examples = [item for family in dataset.read(formulas, "train").values() for item in family]
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # The graphs are too small to gain from more, and one thread repeats exactly.
    network, origin = HeapNetwork(), b""
    if start:
        origin = _load(network, start)
    partial = Path(f"{output}.partial")
    if steps:
        rng = Random(seed)
        courses = [_course(examples, steps, rng)]
        if not courses[0]:
            raise InputError(f"{formulas}: no training formula has a heap")
        if start:  # Half of each step repeats the recipes, lest a few formulas push out all else.
            known = [text for splits in dataset.families().values() for text in splits["train"]]
            courses.append(_course(list(map(dataset.example, rng.sample(known, REHEARSED))), steps, rng))
        run = hashlib.sha256(
            repr((VOCABULARY, steps, seed, [item.text for item in examples])).encode() + origin
        )
        _fit(network, courses, steps, FURTHER_RATE if start else RATE, seed, partial, run.hexdigest())
    with writing(output) as stream:
        stream.buffer.write(_exported(network.cpu().eval()))
    partial.unlink(missing_ok=True)


def _load(network: HeapNetwork, path: Path) -> bytes:
    """Take the weights of a model's file, and give the file."""
    runtime.Model(path)  # It refuses what is not a model of this format.
    content = path.read_bytes()
    stored = onnx.load_from_string(content).graph.initializer
    weights = {item.name: torch.tensor(onnx.numpy_helper.to_array(item)) for item in stored}
    try:
        network.load_state_dict({key: weights[key] for key in network.state_dict()})
    except (KeyError, RuntimeError):
        raise InputError(
            f"{path}: its weights are not those of the network that `invgen train` makes"
        ) from None
    return content


def _course(examples: Sequence[dataset.Example], steps: int, rng: Random) -> list[Lesson]:
    """A few formulas are each drawn several times."""
    wanted = rng.sample(examples, min(len(examples), steps))
    drawn = tqdm(wanted * max(1, LEAST_DRAWS // len(wanted)), "drawing heaps", unit="formula", disable=None)
    return [_distinct(lesson) for item in drawn for lesson in lessons(item, SETS_PER_FORMULA, rng)]


def _distinct(lesson: Lesson) -> Lesson:
    """Decoding counts each distinct graph once, so training does too."""
    if lesson.explained:
        return lesson
    keys = [
        (tuple(g.bits), tuple(g.edges), *(lesson.ends[row] if lesson.ends else ()))
        for row, g in enumerate(lesson.graphs)
    ]
    rows = list({key: row for row, key in enumerate(keys)}.values())
    return lesson._replace(
        graphs=[Graph(lesson.graphs[row].bits, lesson.graphs[row].edges, [], {}) for row in rows],
        witnesses=lesson.witnesses and [lesson.witnesses[row] for row in rows],
        ends=lesson.ends and [lesson.ends[row] for row in rows],
    )


def _fit(
    network: HeapNetwork,
    courses: Sequence[Sequence[Lesson]],
    steps: int,
    rate: float,
    seed: int,
    partial: Path,
    run: str,
) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device)
    optimizer = torch.optim.Adam(network.parameters(), rate)
    done = _resume(network, optimizer, partial, run)
    with tqdm(range(done, steps), "training", total=steps, initial=done, unit="step", disable=None) as bar:
        for step in bar:
            optimizer.param_groups[0]["lr"] = rate * min((step + 1) / 100, 1 - step / steps)
            rng, share = Random(f"{seed}/{step}"), LESSONS_PER_STEP // len(courses)
            loss = _loss(
                network, [item for course in courses for item in rng.choices(course, k=share)], device
            )
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            if (step + 1) % SAVE_EVERY == 0:
                bar.set_postfix(loss=loss.item())
                _save(network, optimizer, partial, {"run": run, "step": str(step + 1)})


def _loss(network: HeapNetwork, chosen: Sequence[Lesson], device: torch.device) -> Tensor:
    """Cross-entropy of each decision, with the scores of its graphs added as in decoding."""

    def tensor(values: object) -> Tensor:
        return torch.as_tensor(values, dtype=torch.int64, device=device)

    arrays = batch([graph for lesson in chosen for graph in lesson.graphs])
    inputs = [torch.from_numpy(array).to(device) for array in arrays]
    needed, predicate, witness, end, explained = network(*inputs)
    owner, witnesses, end_nodes, end_names, name_owner, right, marked, marks = ([] for _ in range(8))  # type: ignore[var-annotated]
    firsts = iter(arrays.first.tolist())
    for index, lesson in enumerate(chosen):
        for row in range(len(lesson.graphs)):
            first = next(firsts)
            owner.append(index)
            if lesson.witnesses:
                witnesses.append(first + lesson.witnesses[row])
            for name, node in enumerate(lesson.ends[row] if lesson.ends else ()):
                end_nodes.append(first + node)
                end_names.append(len(name_owner) + name)
            for node, mark in enumerate(lesson.explained[row] if lesson.explained else ()):
                marked.append(first + node)
                marks.append(mark)
        if lesson.ends:
            right.append(len(name_owner))
            name_owner += [index] * len(lesson.ends[0])

    def classify(logits: Tensor, labels: Sequence[int]) -> Tensor:
        added = segment_sum(logits, tensor(owner), len(chosen))
        return functional.cross_entropy(added, tensor(labels), ignore_index=UNUSED, reduction="sum")

    by_name = segment_sum(end[tensor(end_nodes), None], tensor(end_names), len(name_owner))[:, 0]
    return (
        classify(needed, [lesson.needed for lesson in chosen])
        + classify(predicate, [lesson.predicate for lesson in chosen])
        - segment_log_softmax(witness, inputs[4], len(owner))[tensor(witnesses)].sum() / 3
        - segment_log_softmax(by_name, tensor(name_owner), len(chosen))[tensor(right)].sum()
        + functional.binary_cross_entropy_with_logits(
            explained[tensor(marked)], tensor(marks).float(), reduction="sum"
        )
        / 3
    ) / len(chosen)


def _save(
    network: HeapNetwork, optimizer: torch.optim.Optimizer, path: Path, metadata: dict[str, str]
) -> None:
    tensors = dict(network.state_dict())
    for index, state in optimizer.state_dict()["state"].items():
        tensors.update((f"adam/{index}/{key}", value) for key, value in state.items())
    with writing(path) as stream:
        stream.buffer.write(save(tensors, metadata))


def _resume(network: HeapNetwork, optimizer: torch.optim.Optimizer, path: Path, run: str) -> int:
    """Load the state of the same run if it was saved, and give the number of steps it had taken."""
    with suppress(FileNotFoundError, SafetensorError), safe_open(path, "pt") as file:
        if (file.metadata() or {}).get("run") == run:
            network.load_state_dict({key: file.get_tensor(key) for key in network.state_dict()})
            state = optimizer.state_dict()
            for _, index, key in (name.split("/") for name in file.keys() if name.startswith("adam/")):  # noqa: SIM118
                state["state"].setdefault(int(index), {})[key] = file.get_tensor(f"adam/{index}/{key}")
            optimizer.load_state_dict(state)
            return int(file.metadata()["step"])
    return 0


def _exported(network: HeapNetwork) -> bytes:
    example = batch([Graph([1, 2, 4], [(0, 1, 0), (1, 2, 1)], [], {})] * 2)
    nodes, edges, graphs = (torch.export.Dim(name) for name in ("nodes", "edges", "graphs"))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            tuple(map(torch.from_numpy, example)),
            input_names=Batch._fields,
            output_names=Outputs._fields,
            dynamic_shapes=tuple({0: dim} for dim in (nodes, edges, edges, edges, nodes, graphs)),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]  # Stack traces, with the paths of the machine that trained it.
    onnx.helper.set_model_props(proto, {FORMAT_KEY: str(VOCABULARY)})
    return bytes(proto.SerializeToString())
