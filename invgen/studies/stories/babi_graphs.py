"""True graphs for bAbI training stories, from their statements alone. Test stories never come here."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from invgen.studies.errors import InputError
from invgen.studies.stories.story import Story, Words, World

_WHERE = ("in", "not-in", "maybe-in")
_DIRECTIONS = {
    **dict.fromkeys(["north", "above"], ("north", True)),
    **dict.fromkeys(["south", "below"], ("north", False)),
    **dict.fromkeys(["west", "left"], ("west", True)),
    **dict.fromkeys(["east", "right"], ("west", False)),
}
_GO = r"(?:moved|went|went back|journeyed|travelled) to the"
_TIME = r"(?:this )?(?P<time>yesterday|morning|afternoon|evening)"
_KINDS = ("actor", "place", "thing", "species", "colour")


class _Scribe(World):
    """Has one method per form of sentence; `_RULES` gives the forms."""

    def __init__(self, task: int) -> None:
        super().__init__()
        self.task = task
        self.last_actors: list[str] = []

    def move(self, place: str, actor: str | None = None, actor2: str | None = None) -> None:
        self.last_actors = [each for each in (actor, actor2) if each] or self.last_actors
        for each in self.last_actors:
            for thing in self.subjects("held-by", each):
                self._trail(thing, self.get(each, "in"), place)
            self.forget(each, *_WHERE)
            self.add(each, "in", place)

    def _trail(self, thing: str, origin: str | None, place: str) -> None:
        """Task 3 asks about the past, so a place remembers where each thing last came to it from."""
        if self.task == 3 and origin != place:
            self.put(place, f"{thing}-came-from", origin)

    def deny(self, actor: str, place: str) -> None:
        self.forget(actor, *_WHERE)
        self.add(actor, "not-in", place)

    def hedge(self, actor: str, place: str, place2: str) -> None:
        self.forget(actor, *_WHERE)
        self.add(actor, "maybe-in", place)
        self.add(actor, "maybe-in", place2)

    def visit(self, actor: str, place: str, time: str) -> None:
        self.put(actor, time, place)

    def take(self, actor: str, thing: str) -> None:
        self.forget(thing, "lies-in")
        self.put(thing, "held-by", actor)

    def drop(self, actor: str, thing: str) -> None:
        self.forget(thing, "held-by")
        self.put(thing, "lies-in", self.get(actor, "in"))

    def give(self, actor: str, thing: str, actor2: str) -> None:
        self.take(actor2, thing)
        if self.task == 5:
            self.put(thing, "last-given-by", actor)
            self.put(thing, "last-given-to", actor2)
            self.put(actor, "last-gave", thing)

    def locate(self, place: str, direction: str, place2: str) -> None:
        relation, forward = _DIRECTIONS[direction]
        source, target = (place2, place) if forward else (place, place2)
        self.add(source, relation, target)

    def compare(self, thing: str, thing2: str) -> None:
        self.add(thing, "bigger", thing2)

    def fear(self, species: str, species2: str) -> None:
        self.put(species, "fears", species2)

    def classify(self, actor: str, species: str) -> None:
        self.put(actor, "is", species)

    def paint(self, actor: str, colour: str) -> None:
        self.put(actor, "has-colour", colour)
        if species := self.get(actor, "is"):  # members may disagree, and a graph has no other sense of order
            self.put(species, "last-seen-in", colour)

    def feel(self, actor: str, motive: str) -> None:
        self.put(actor, "feels", motive)


_FORMS: list[tuple[str, Callable[..., None]]] = [
    (rf"(?:then|afterwards|after that|following that) (?:he|she|they) {_GO} <place>", _Scribe.move),
    (rf"<actor>(?: and <actor2>)? (?:{_GO}|is in the) <place>", _Scribe.move),
    (r"<actor> is (?:not|no longer) in the <place>", _Scribe.deny),
    (r"<actor> is either in the <place> or the <place2>", _Scribe.hedge),
    (rf"{_TIME} <actor> {_GO} <place>", _Scribe.visit),
    (rf"<actor> {_GO} <place> {_TIME}", _Scribe.visit),
    (r"<actor> (?:got|grabbed|took|picked up) the <thing>(?: there)?", _Scribe.take),
    (r"<actor> (?:dropped|discarded|left|put down) the <thing>(?: there)?", _Scribe.drop),
    (r"<actor> (?:gave|handed|passed) the <thing> to <actor2>", _Scribe.give),
    (
        rf"the <place> is (?:to the )?(?P<direction>{'|'.join(_DIRECTIONS)})(?: of)? the <place2>",
        _Scribe.locate,
    ),
    (r"the <thing> is bigger than the <thing2>", _Scribe.compare),
    (r"the <thing2> fits inside the <thing>", _Scribe.compare),
    (r"<species> are afraid of <species2>", _Scribe.fear),
    (r"<actor> is a <species>", _Scribe.classify),
    (r"<actor> is (?P<motive>bored|hungry|thirsty|tired)", _Scribe.feel),
    (r"<actor> is <colour>", _Scribe.paint),
]
_RULES = [(re.compile(re.sub(r"(?<!P)<(\w+)>", r"(?P<\1>\\w+)", form)), rule) for form, rule in _FORMS]


def _parse(words: Words) -> tuple[Callable[..., None], dict[str, str]]:
    sentence = " ".join(words)
    for pattern, rule in _RULES:
        if match := pattern.fullmatch(sentence):
            return rule, {role: word for role, word in match.groupdict().items() if word}
    raise InputError(f"no rule gives the graph after '{sentence}'")


def annotate(stories: Sequence[Story], task: int) -> tuple[list[Story], dict[str, str]]:
    """The stories with their true graphs, and the kind of each name that is interchangeable with others."""
    distinct = {3: "thing", 20: "place"}.get(task)  # these have their own edge types, or their own motives
    kinds: dict[str, str] = {}
    annotated = []
    for story in stories:
        scribe = _Scribe(task)
        steps = []
        for step in story:
            rule, roles = _parse(step.words)
            rule(scribe, **roles)
            steps.append(replace(step, graph=scribe.snapshot()))
            for role, word in roles.items():
                if (kind := role.removesuffix("2")) in _KINDS and kind != distinct:
                    kinds[word] = kind
        annotated.append(tuple(steps))
    return annotated, kinds
