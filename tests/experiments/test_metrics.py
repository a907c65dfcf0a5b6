"""A row of weights must give what the library gives on a sample that repeats each item so often."""

import json
from collections import defaultdict

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from optibench.experiments.datasets.scenes import box
from optibench.experiments.metrics import mean_of, score_captions
from optibench.experiments.metrics.bootstrap import interval, resampled, resampled_pairs
from optibench.experiments.metrics.detection import average_precision
from optibench.experiments.metrics.ranking import Ranking, chance_precision, fold_accuracy

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.random(400) < 0.4
CONFIDENCE = (TRUTH + RANDOM.normal(size=400)).round(1)  # with ties


def repeated(items, weights):
    return [item for item, times in zip(items, weights, strict=True) for _ in range(int(times))]


def test_ranking_equals_scikit_learn():
    weights = resampled(400)[:4]
    ranking = Ranking(CONFIDENCE, TRUTH, weights)
    for row, own in enumerate(weights):
        sample = repeated(TRUTH, own), repeated(CONFIDENCE, own)
        false, true, _ = roc_curve(*sample, drop_intermediate=False)
        assert ranking.auc()[row] == pytest.approx(roc_auc_score(*sample))
        assert ranking.average_precision()[row] == pytest.approx(average_precision_score(*sample))
        assert ranking.true_accepts(0.05)[row] == pytest.approx(true[false <= 0.05].max())


def test_equal_confidences_are_chance():
    ranking = Ranking(np.zeros(400), TRUTH, resampled(400)[:1])
    assert (ranking.auc(), ranking.true_accepts(0.01)) == (0.5, 0)


def test_the_chance_of_average_precision():
    truth, generator = np.arange(40) < 4, np.random.default_rng(1)
    found = [Ranking(generator.random(40), truth, np.ones((1, 40))).average_precision() for _ in range(2000)]
    assert chance_precision(truth) == pytest.approx(np.mean(found), abs=0.006)
    assert chance_precision(truth) > 0.17


def test_each_fold_is_judged_at_the_others_threshold():
    folds, right = np.arange(400) % 10, []
    for fold in range(10):
        own, levels = folds == fold, np.arange(-5, 5, 0.1) + 0.05
        best = max(levels, key=lambda level: ((level < CONFIDENCE) == TRUTH)[~own].mean())
        right.append(((best < CONFIDENCE) == TRUTH)[own].mean())
    assert fold_accuracy(CONFIDENCE, TRUTH, folds, resampled(400))[0] == pytest.approx(np.mean(right))
    assert np.isnan(fold_accuracy(CONFIDENCE, TRUTH, folds * 0, resampled(400))[0])


def test_intervals_cover_as_they_claim_and_need_a_few_scenes():
    spans = [interval(mean_of(sample)) for sample in np.random.default_rng(2).normal(size=(400, 100))]
    assert np.mean([low < 0 < high for low, high in spans]) == pytest.approx(0.95, abs=0.03)
    assert interval(mean_of([1, 2, 3])) is None


def test_many_pairs_of_one_person_count_as_that_person():
    values, people = np.random.default_rng(3).normal(size=20).repeat(25), np.arange(20).repeat(25)
    by_person = interval(mean_of(values, resampled_pairs(np.column_stack([people, people]))))
    assert by_person == pytest.approx(interval(mean_of(values[::25])))
    assert np.ptp(by_person) > 4 * np.ptp(interval(mean_of(values)))


def test_weighted_bleu_and_rouge():
    words = np.random.default_rng(4).choice(["a", "cat", "on", "the", "mat"], (6, 3, 9))
    candidates, references = (
        [" ".join(w[0, : 4 + n]) for n, w in enumerate(words)],
        [[*map(" ".join, w[1:])] for w in words],
    )
    found, weights = score_captions(candidates, references).weighted(resampled(6)[:3]), resampled(6)[2]
    expected = score_captions(repeated(candidates, weights), repeated(references, weights)).whole
    for metric in ("bleu_1", "bleu_4", "rouge_l"):
        assert found[metric][2] == pytest.approx(expected[metric], abs=1e-6)


def test_average_precision_on_worked_cases():
    person, crowd = box(0, 0, 10, 10, "person"), box(50, 50, 40, 40, "person", difficult=True)
    found = [np.array([[30, 0, 10, 10, 0.9, 1], [0, 0, 10, 10, 0.8, 1], [55, 55, 9, 9, 0.95, 1]]), np.zeros((0, 6))]
    weights = np.array([[1, 1], [2, 0], [0, 2]])
    each = average_precision([[person, crowd], [person]], found, {1: "person", 3: "car"}, weights)
    assert list(each) == ["person"]
    assert each["person"].mean(0) == pytest.approx([0.5 * 51 / 101, 0.5, 0])
    assert not average_precision([[person]], found[1:], {1: "person"}, np.ones((2, 1)))["person"].any()


def test_average_precision_equals_the_golden_figure(data):
    known, guesses = (
        json.loads((data / "golden_detection" / name).read_bytes())
        for name in ("sampled_gts_bbox_area.json", "cocoapi_results.json")
    )
    names, truths, found = {c["id"]: c["name"] for c in known["categories"]}, defaultdict(list), defaultdict(list)
    for note in known["annotations"]:
        truths[note["image_id"]].append(box(*note["bbox"], names[note["category_id"]], crowd=bool(note["iscrowd"])))
    for guess in guesses:
        found[guess["image_id"]].append([*guess["bbox"], guess["score"], guess["category_id"]])
    photos = sorted(image["id"] for image in known["images"])
    sample, weights = ([truths[n] for n in photos], [np.array(found[n]) for n in photos]), resampled(100)[[0, 0, 1]]
    each = average_precision(*sample, names, weights)
    assert np.mean([own[:, :2].mean(0) for own in each.values()], 0) == pytest.approx([0.5036] * 2, abs=1e-4)
    again = average_precision(*(repeated(side, weights[2]) for side in sample), {1: "person"}, np.ones((1, 100)))
    assert each["person"][:, 2] == pytest.approx(again["person"][:, 0], abs=2e-3)
