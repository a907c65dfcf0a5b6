"""Captions as numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from optibench.core.types import Array

PAD, START, END, UNKNOWN = range(4)
_MARKS = ("<pad>", "<start>", "<end>", "<unknown>")


def _split(caption: str) -> list[str]:
    return re.findall(r"\w+(?:['-]\w+)*", caption.lower())


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._numbers = {word: number for number, word in enumerate(words)}

    @classmethod
    def of(cls, captions: Iterable[str], least_count: int) -> Self:
        counts = Counter(word for caption in captions for word in _split(caption))
        return cls([*_MARKS, *sorted(word for word, count in counts.items() if count >= least_count)])

    def encode(self, caption: str, longest: int) -> Array:
        """START, so many words at most, END, and PAD up to one length."""
        numbers = [START, *(self._numbers.get(word, UNKNOWN) for word in _split(caption)[:longest]), END]
        return np.pad(numbers, (0, longest + 2 - len(numbers)), constant_values=PAD)

    def decode(self, numbers: Iterable[int]) -> str:
        return " ".join(self.words[number] for number in numbers)
