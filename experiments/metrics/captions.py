"""BLEU, ROUGE-L and CIDEr as COCO's caption toolkit defines them, counted for all images at once; and its METEOR."""

import shutil
from collections.abc import Iterator, Sequence
from itertools import chain
from threading import RLock
from typing import NamedTuple

import numpy as np

from optibench.core.errors import InputError, ModelUnavailableError
from optibench.core.types import Array
from optibench.experiments.metrics.tokens import tokenize

_LONGEST = 4
_BLEU = [f"bleu_{n + 1}" for n in range(_LONGEST)]
_TINY, _SMALL = 1e-15, 1e-9  # the toolkit's guards against zero, which show in one image's BLEU
_ROUGE_BETA, _CIDER_SIGMA = 1.2, 6.0


class CaptionScores(NamedTuple):
    """By metric: `bleu_1` to `bleu_4`, `rouge_l` and `cider`.

    CIDEr weighs each phrase by how rare it is among these images' references, so it depends on them all.
    """

    whole: dict[str, float]
    per_image: dict[str, Array]
    tallies: tuple[Array, ...]

    def weighted(self, weights: Array) -> dict[str, Array]:
        """The whole's scores for each row of weights on the images."""
        bleu = _bleu(*(tally @ weights.T for tally in self.tallies))
        means = {name: weights @ self.per_image[name] / weights.sum(1) for name in ("rouge_l", "cider")}
        return dict(zip(_BLEU, bleu, strict=True)) | means


class _Grams(NamedTuple):
    """Each phrase of n words that a sentence has, once, sorted by sentence and phrase. `kinds` phrases are known."""

    sentence: Array
    phrase: Array
    times: Array
    kinds: int


def score_captions(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> CaptionScores:
    """One caption for each image, against that image's references."""
    if not candidates or len(candidates) != len(references) or not all(references):
        raise InputError("each image needs one caption and at least one reference")
    images, counts = len(candidates), np.array([len(own) for own in references])
    words = [tokenize(text) for text in chain(candidates, *references)]
    owner = np.concatenate([np.arange(images), np.repeat(np.arange(images), counts)])
    lengths = np.array([len(sentence) for sentence in words])
    correct, similar = np.stack([_compare(grams, owner, images) for grams in _grams(words, lengths)], 1)
    own, theirs, firsts = lengths[:images], lengths[images:], np.cumsum(counts) - counts

    apart = np.maximum(own - 1, 0)[owner[images:]] - np.maximum(theirs - 1, 0)
    cider = (
        10 * np.add.reduceat(similar.mean(0)[images:] * np.exp(-(apart**2) / (2 * _CIDER_SIGMA**2)), firsts) / counts
    )
    step = lengths.max() + 1
    nearest = np.minimum.reduceat(np.abs(theirs - own[owner[images:]]) * step + theirs, firsts) % step
    tallies = correct[:, :images], np.maximum(own - np.arange(_LONGEST)[:, None], 0), own, nearest
    rouge = np.array(
        [
            _rouge(words[i], words[images + first : images + first + count])
            for i, (first, count) in enumerate(zip(firsts.tolist(), counts.tolist(), strict=True))
        ]
    )

    per_image = dict(zip(_BLEU, _bleu(*tallies), strict=True)) | {"rouge_l": rouge, "cider": cider}
    scores = CaptionScores({}, per_image, tallies)
    scores.whole.update({name: values.item() for name, values in scores.weighted(np.ones((1, images))).items()})
    return scores


def _grams(words: list[list[str]], lengths: Array) -> Iterator[_Grams]:
    numbers: dict[str, int] = {}
    flat = np.array([numbers.setdefault(word, len(numbers)) for sentence in words for word in sentence], np.int64)
    sentence, starts, phrase = np.repeat(np.arange(len(words)), lengths), np.arange(len(flat)), np.zeros_like(flat)
    ends = np.cumsum(lengths)[sentence]
    for n in range(_LONGEST):
        fits = starts + n < ends[starts]
        starts = starts[fits]
        known, phrase = np.unique(phrase[fits] * len(numbers) + flat[starts + n], return_inverse=True)
        kinds = max(len(known), 1)
        keys, times = np.unique(sentence[starts] * kinds + phrase, return_counts=True)
        yield _Grams(keys // kinds, keys % kinds, times, kinds)


def _compare(grams: _Grams, owner: Array, images: int) -> Array:
    """For each sentence: how many of a candidate's phrases its references bear out; and a reference's clipped
    cosine with its candidate, in TF-IDF.
    """
    sentence, phrase, times, kinds = grams
    split, keys = int(np.searchsorted(sentence, images)), owner[sentence] * kinds + phrase
    spread = np.bincount(np.unique(keys[split:], return_counts=True)[0] % kinds, minlength=kinds)
    weight = times * (np.log(images) - np.log(np.maximum(spread, 1)))[phrase]
    norm = np.sqrt(np.bincount(sentence, weight**2, len(owner)))
    place = np.searchsorted(keys[:split], keys[split:])
    shared = np.append(keys[:split], -1)[place] == keys[split:]
    ours, theirs = place[shared], np.flatnonzero(shared) + split
    most = np.zeros(split, int)
    np.maximum.at(most, ours, times[theirs])
    correct = np.bincount(sentence[:split], np.minimum(times[:split], most), len(owner))
    overlap = np.bincount(sentence[theirs], np.minimum(weight[ours], weight[theirs]) * weight[theirs], len(owner))
    return np.stack([correct, overlap / np.maximum(norm * norm[owner], 1e-300)])


def _bleu(correct: Array, guessed: Array, length: Array, nearest: Array) -> Array:
    precision = np.cumprod((correct + _TINY) / (guessed + _SMALL), 0) ** (1 / np.arange(1, _LONGEST + 1))[:, None]
    return np.asarray(precision * np.exp(np.minimum(1 - (nearest + _SMALL) / (length + _TINY), 0)))


def _rouge(candidate: list[str], references: list[list[str]]) -> float:
    """The longest common subsequence is found with one bit for each word of the candidate."""
    candidate, places, precision, recall = candidate or [""], dict[str, int](), 0.0, 0.0
    for place, word in enumerate(candidate):
        places[word] = places.get(word, 0) | 1 << place
    full = (1 << len(candidate)) - 1
    for reference in references:
        unmatched = full
        for word in reference or [""]:
            if found := unmatched & places.get(word, 0):
                unmatched = ((unmatched + found) | (unmatched - found)) & full
        common = len(candidate) - unmatched.bit_count()
        precision, recall = max(precision, common / len(candidate)), max(recall, common / max(len(reference), 1))
    return precision and (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def meteor(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> tuple[float, Array]:
    """Of the whole, and of each image, by the official METEOR 1.5."""
    try:
        from pycocoevalcap.meteor.meteor import Meteor
    except ImportError as error:
        raise ModelUnavailableError(
            'METEOR needs the extra "meteor": in the checkout, pip install ".[meteor]"'
        ) from error
    if not shutil.which("java"):
        raise ModelUnavailableError("METEOR needs Java")
    theirs, ours = (
        {image: [" ".join(tokenize(text)) for text in texts] for image, texts in enumerate(side)}
        for side in (references, [[text] for text in candidates])
    )
    try:
        scorer = Meteor()
        scorer.lock = RLock()  # its own stays held after an error, and its destructor would wait for ever
        with scorer.meteor_p:
            whole, each = scorer.compute_score(theirs, ours)
    except (OSError, ValueError) as error:
        raise ModelUnavailableError(f"METEOR's Java program failed: {error}") from error
    return float(whole), np.array(each)
