"""Inputs of many shapes, each cut from one that is the largest on every axis."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

from bench import feeds
from bench.feeds import Feeds

Size = tuple[int, int]


@dataclass(frozen=True)
class Varied:
    """The last two axes of every input vary."""

    make: Callable[[int, int], Feeds]
    rows: Sequence[int]
    columns: Sequence[int]

    def largest(self) -> Feeds:
        return self.make(max(self.rows), max(self.columns))

    def smaller_sizes(self) -> list[Size]:
        """Each once, in a seeded random order."""
        sizes = list(product(self.rows, self.columns))[:-1]
        random.Random(0).shuffle(sizes)
        return sizes


def cut(largest: Feeds, size: Size) -> Feeds:
    return {name: x[..., : size[0], : size[1]].copy() for name, x in largest.items()}


def _sides(longest: int) -> range:
    return range(32, longest + 1, 32)


# The range of ordinary use.
ORDINARY = {
    "minilm": Varied(feeds.sentences, [1], range(4, 129)),
    "ocr-rec": Varied(feeds.page, [48], range(64, 321)),
    "ocr-det": Varied(feeds.page, _sides(480)[4:], _sides(640)[4:]),
}

# Quick enough for thousands of calls.
SMALL = {
    "minilm": Varied(feeds.sentences, range(1, 4), range(4, 33)),
    "ocr-rec": Varied(feeds.page, [48], range(16, 161)),
    "ocr-det": Varied(feeds.page, _sides(256), _sides(320)),
}
