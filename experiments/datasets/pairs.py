"""Lists of face pairs: LFW's, and those of CALFW and CPLFW."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from optibench.core.errors import InputError
from optibench.experiments.datasets.reading import lines, parsing, words
from optibench.experiments.datasets.scenes import Scene, SceneSet

_FOLDS = 10
_Pair = tuple[str, str, bool]


def read_lfw(photos: Path, labels: Sequence[Path]) -> SceneSet:
    """A line is `name i j` for one person, or `name i other j` for two. The first may count folds and pairs."""
    with parsing(_only(labels), "LFW's list of pairs"):
        rows, pairs = [(number, words(line)) for number, line in lines(labels[0])], []
        counts = [int(word) for word in rows.pop(0)[1]] if all(word.isdecimal() for word in rows[0][1]) else []
        for number, row in rows:
            sides = [row[:2], row[::2]] if len(row) == 3 else [row[:2], row[2:]]
            if not all(len(side) == 2 and side[1].isdecimal() for side in sides):
                raise InputError(f"line {number} is neither `name i j` nor `name i other j`")
            first, second = (f"{name}/{name}_{int(index):04d}.jpg" for name, index in sides)
            pairs.append((first, second, sides[0][0] == sides[1][0]))
        folds = counts[0] if len(counts) == 2 else 1 if counts else _FOLDS
        if counts and len(pairs) != 2 * folds * counts[-1]:
            raise InputError(f"its first line promises {2 * folds * counts[-1]} pairs, and {len(pairs)} follow")
        return _scenes(photos, pairs, folds)


def read_two_lines(photos: Path, labels: Sequence[Path]) -> SceneSet:
    """Two lines of `file label` are a pair. Label 0 is two people, and any other is one person."""
    with parsing(_only(labels), "a list of pairs as CALFW's and CPLFW's"):
        rows, pairs = [(number, words(line)) for number, line in lines(labels[0])], []
        for number, row in rows:
            if len(row) != 2 or not row[1].isdecimal():
                raise InputError(f"line {number} is not `file label`")
        if len(rows) % 2:
            raise InputError("its last pair has only one line")
        for (_, (first, label)), (number, (second, other)) in zip(rows[::2], rows[1::2], strict=True):
            if bool(int(label)) != bool(int(other)):
                raise InputError(f"line {number} has another label than the line before, which is its pair")
            pairs.append((first, second, bool(int(label))))
        return _scenes(photos, pairs, _FOLDS)


def _only(labels: Sequence[Path]) -> Path:
    if len(labels) != 1:
        raise InputError("faces take one list of pairs as their labels")
    return labels[0]


def _scenes(photos: Path, pairs: list[_Pair], folds: int) -> SceneSet:
    """Each kind of pair is shared out among the folds in its order, as the official lists are."""
    totals, seen = Counter(same for _, _, same in pairs), Counter[bool]()
    listed: list[dict[str, Any]] = []
    for first, second, same in pairs:
        listed.append({"first": first, "second": second, "same": same, "fold": seen[same] * folds // totals[same]})
        seen[same] += 1
    names = dict.fromkeys(name for first, second, _ in pairs for name in (first, second))
    scenes = [Scene(name, photos / name, {"identity": Path(name).stem.rpartition("_")[0] or name}) for name in names]
    return SceneSet(scenes, {"pairs": listed})
