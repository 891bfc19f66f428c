"""Keeps generated training, validation and test examples apart."""

import hashlib
from collections.abc import Callable
from random import Random
from typing import Literal, TypeVar

Split = Literal["train", "validation", "test"]
Example = TypeVar("Example")

_SHARES: tuple[Split, ...] = ("train", "train", "train", "validation", "test", "test")


def split_of(identity: object) -> Split:
    """The one split that an example can be in, whatever the seed: a hash of its identity decides."""
    digest = hashlib.blake2b(repr(identity).encode(), digest_size=4).digest()
    return _SHARES[int.from_bytes(digest) % len(_SHARES)]


def draw(
    generate: Callable[[Random], Example],
    identity: Callable[[Example], object],
    split: Split,
    count: int,
    seed: int,
) -> list[Example]:
    """The first `count` generated examples that belong to `split`."""
    random = Random(f"{seed} {split}")
    examples: list[Example] = []
    while len(examples) < count:
        example = generate(random)
        if split_of(identity(example)) == split:
            examples.append(example)
    return examples
