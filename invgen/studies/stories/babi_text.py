"""Reads the public bAbI files (Weston et al. 2015)."""

import re
from dataclasses import replace
from pathlib import Path

from invgen.studies.errors import InputError
from invgen.studies.stories.story import Question, Step, Story, Words

_TOKEN = re.compile(r"box of chocolates|(?:red|blue|pink|yellow) (?:square|sphere|rectangle)|\w+")
_SINGULAR = {"mice": "mouse", "cats": "cat", "wolves": "wolf"}
_LINE = re.compile(r"(\d{1,9}) +([^\t]*)(?:\t([^\t]*)(?:\t[\d ]*)?)?")


def tokens(text: str) -> Words:
    """Lower-case words, with each entity as the one token that direct reference looks for."""
    found = _TOKEN.findall(" ".join(text.lower().split()))
    return tuple(_SINGULAR.get(token, token).replace(" ", "_") for token in found)


def find(folder: Path, task: int, part: str) -> Path:
    """The `train` or `test` file of a task, in the folder or in its `en` subfolder."""
    pattern = f"qa{task}_*_{part}.txt"
    for place in (folder, folder / "en"):
        if found := sorted(place.glob(pattern)):
            return found[0]
    raise InputError(f"{folder}: no file {pattern} there or under en/")


def read(path: Path) -> list[Story]:
    """The stories of a file, without graphs. The supporting facts are ignored."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text") from error
    stories: list[list[Step]] = []
    previous = 0
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        match = _LINE.fullmatch(line.strip())
        if not match or not (words := tokens(match[2])):
            raise InputError(f"{path}:{number}: expected 'N statement' or 'N question<tab>answer<tab>facts'")
        if int(match[1]) not in (1, previous + 1):
            raise InputError(f"{path}:{number}: sentence {match[1]} follows sentence {previous}")
        previous = int(match[1])
        if previous == 1:
            stories.append([])
        story = stories[-1]
        if match[3] is None and not match[2].endswith("?"):
            story.append(Step(words))
        elif story and (answer := tokens(match[3] or "")):
            story[-1] = replace(story[-1], questions=(*story[-1].questions, Question(words, answer)))
        else:
            raise InputError(f"{path}:{number}: a question needs a statement before it and an answer")
    asked = [tuple(story) for story in stories if any(step.questions for step in story)]
    if not asked:
        raise InputError(f"{path}: no questions")
    return asked
