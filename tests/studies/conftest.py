from random import Random

import pytest
import torch


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def moves(stories, seed, pronouns):
    """Text in the format of bAbI task 1 or, with pronouns, task 11."""
    random = Random(seed)
    lines = []
    for _ in range(stories):
        where = {}
        for number in (1, 2, 3):
            if pronouns and number == 3:
                subject = "Then she"
            else:
                subject = actor = random.choice(["Ada", "Bea", "Cleo"])
            where[actor] = random.choice(["attic", "cellar", "porch", "shed"])
            lines.append(f"{number} {subject} went to the {where[actor]}.")
        asked = random.choice(sorted(where))
        lines.append(f"4 Where is {asked}? \t{where[asked]}\t1")
    return "\n".join(lines) + "\n"


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "data"
    (folder / "en").mkdir(parents=True)
    for task in (1, 11):
        for seed, (part, stories) in enumerate([("train", 150), ("test", 50)]):
            (folder / "en" / f"qa{task}_moves_{part}.txt").write_text(moves(stories, seed, task == 11))
    return folder
