"""COCO's average precision, by pycocotools; and the same for resampled photos, from its matches."""

from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO
from typing import Any

import numpy as np

from optibench.core.types import Array
from optibench.experiments.metrics.bootstrap import ratio


def average_precision(
    truths: Sequence[Sequence[dict[str, Any]]], found: Sequence[Array], categories: dict[int, str], weights: Array
) -> dict[str, Array]:
    """For each category that some photo shows: overlaps of 0.5 to 0.95 × rows of weights. The first row must be ones.

    Args:
        truths: Each photo's boxes, as in a scene's labels. A difficult one counts neither way, as a crowd does.
        found: Each photo's detections, as a `Detector` gives them.
    """
    from pycocotools.cocoeval import COCOeval

    numbers = {name: number for number, name in categories.items()}
    boxes = [
        box | {"image_id": photo, "category_id": numbers[box["category"]], "iscrowd": box["crowd"] or box["difficult"]}
        for photo, own in enumerate(truths)
        for box in own
        if box["category"] in numbers
    ]
    guesses = [
        {"image_id": photo, "category_id": int(label), "bbox": box, "area": box[2] * box[3], "score": score}
        for photo, own in enumerate(found)
        for *box, score, label in own.tolist()
        if int(label) in categories
    ]
    with redirect_stdout(StringIO()):
        judge = COCOeval(*(_indexed(notes, len(truths), categories) for notes in (boxes, guesses)), "bbox")
        judge.params.areaRng, judge.params.maxDets = judge.params.areaRng[:1], judge.params.maxDets[-1:]
        judge.evaluate()
        judge.accumulate()
    results = {}
    for place, number in enumerate(judge.params.catIds):
        if (own := judge.eval["precision"][:, :, place, 0, 0].mean(1)).min() >= 0:
            matches = [each for each in judge.evalImgs if each and each["category_id"] == number]
            results[categories[number]] = np.column_stack([own, _weighted(matches, weights[1:], judge.params.recThrs)])
    return results


def _indexed(notes: list[dict[str, Any]], photos: int, categories: dict[int, str]) -> Any:
    from pycocotools.coco import COCO

    whole = COCO()
    whole.dataset = {
        "images": [{"id": photo} for photo in range(photos)],
        "categories": [{"id": number} for number in categories],
        "annotations": [note | {"id": number} for number, note in enumerate(notes, 1)],
    }
    whole.createIndex()
    return whole


def _weighted(matches: list[dict[str, Any]], weights: Array, recalls: Array) -> Array:
    photos = np.array([each["image_id"] for each in matches])
    order = np.argsort(-np.concatenate([each["dtScores"] for each in matches]), kind="stable")
    owners = np.repeat(photos, [len(each["dtScores"]) for each in matches])[order]
    matched, ignored = (np.hstack([each[key] for each in matches])[:, order] > 0 for key in ("dtMatches", "dtIgnore"))
    wanted = weights[:, photos] @ np.array([np.count_nonzero(each["gtIgnore"] == 0) for each in matches])
    results = np.empty((len(matched), len(weights)))
    for result, hit, counts in zip(results, matched & ~ignored, ~ignored, strict=True):
        places, counted = np.flatnonzero(hit[counts]), owners[counts]
        for draw, row in enumerate(weights):
            drawn = row[counted]
            hits = drawn[places].cumsum()
            best = np.maximum.accumulate((hits / np.maximum(drawn.cumsum()[places], 1))[::-1])[::-1]
            result[draw] = np.append(best, 0)[np.searchsorted(ratio(hits, wanted[draw]), recalls)].mean()
    return np.where(wanted > 0, results, np.nan)
