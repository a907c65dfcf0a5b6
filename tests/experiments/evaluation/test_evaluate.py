import json
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from benches import DLIB_MODELS, torchrun
from optibench import Run
from optibench.core.errors import InputError
from optibench.core.resampling import to_linear
from optibench.core.types import silent
from optibench.experiments.capture import import_run
from optibench.experiments.datasets import EXAMPLE_PHOTOS, Source, find_photos, read_photo
from optibench.experiments.evaluation import Evaluator, Score, Settings, evaluate, restoring
from optibench.experiments.evaluation.protections import Blurred, LowResolution, Noise
from optibench.experiments.evaluation.scenes import Scenes
from optibench.experiments.metrics import mean_of
from standins.adaface import adaface_checkpoint

QUICK = {"only": "reconstruction", "baselines": False, "gallery": 1}


def vispr(crops, name="test.txt"):
    return {"format": "vispr", "photos": crops, "labels": crops / name}


def figures(results, title, metric):
    """By view and way."""
    (section,) = (section for section in results.sections if section.title == title)
    return {(entry.view, entry.way): entry for entry in section.entries if entry.metric == metric}


def why_not(results):
    return {each.what: each.why for each in results.not_run}


class Contrast(Evaluator):
    title, kind, headline = "Contrast", "utility", "spread"

    def score(self, pictures):
        found = pictures.map("Spread", 1, self.scenes, lambda some: map(np.std, pictures.take(some)))
        yield Score("spread", mean_of(found), chance=0)


def test_an_evaluator_of_ones_own_meets_every_view(simulate, crops):
    results = evaluate(simulate(vispr(crops), lens="defocus", flat=True), Settings(only=Contrast))
    kept = {view: entry for (view, _), entry in figures(results, "Contrast", "kept").items()}
    assert list(kept) == ["original", "flat", "defocus", "defocus (2)", "16 × 16 pixels"]
    assert (kept["original"].value, kept["original"].interval) == (1, (1, 1))
    assert 0 == kept["defocus"].chance < kept["defocus"].interval[1] < kept["flat"].interval[0] < 1
    assert kept["defocus (2)"].value == pytest.approx(kept["defocus"].value, abs=0.03)
    assert results.views[3].blur == pytest.approx(results.views[2].blur, rel=0.15)
    assert why_not(results)["Faces"] == "it was not asked for"


def test_the_network_learns_from_other_photos_without_the_psf(simulate, crops):
    run, recipe = simulate(vispr(crops)), {"steps": 150, "batch": 8, "crop": 24, "checks": 3, "network": {"width": 16}}
    assert "has 20; give more with --train" in why_not(evaluate(run, Settings(**QUICK)))["Restoration network"]
    results = evaluate(run, Settings(**QUICK, train=vispr(crops, "all.txt"), restorer=recipe))
    scores = {way: entry.value for (_, way), entry in figures(results, "Reconstruction", "PSNR, dB").items()}
    assert scores["restoration network"] > scores[""] + 6
    assert [(each.photos <= 120, each.steps) for each in results.learning] == [(True, [0, 50, 100, 150])] * 2
    assert all(each.values[-1] > each.values[0] for each in results.learning)
    strongest = results.headline("lens")["Reconstruction"]
    assert strongest.value == max(entry.value for entry in figures(results, "Reconstruction", "SSIM").values())


def test_the_attributes_of_vispr(simulate, crops):
    run = simulate(vispr(crops))
    results = evaluate(run, Settings(**QUICK | {"only": "attributes"}, train=vispr(crops, "all.txt"), train_photos=30))
    if "could not be downloaded" in why_not(results).get("Attributes", ""):
        pytest.skip(why_not(results)["Attributes"])
    (section,) = results.sections
    assert {line.name for line in section.curves} == {"age", "weight"}
    for entry in figures(results, "Attributes", "mean AP").values():
        assert entry.value > 0.8 > 0.3 > entry.chance > 0.2
    with pytest.raises(InputError, match="did you mean 'weight'"):
        evaluate(run, Settings(only="attributes", attributes="wieght"))


def test_no_attacker_learns_from_whom_it_is_tested_on(simulate, crops, tmp_path):
    for number in range(16):
        (folder := tmp_path / "faces" / f"P{number // 2}").mkdir(parents=True, exist_ok=True)
        Image.open(crops / f"{number}.png").save(folder / f"P{number // 2}_{number % 2 + 1:04d}.jpg")
    (tmp_path / "pairs.txt").write_text("P0 1 2\nP1 1 2\nP2 1 P3 1\nP3 2 P4 1\nP5 1 2\n")
    (tmp_path / "more.txt").write_text("P2 2 P6 1\nP6 2 P7 1\n")
    (tmp_path / "copies").mkdir()
    shutil.copy(tmp_path / "faces/P0/P0_0001.jpg", tmp_path / "copies/renamed.jpg")
    shutil.copy(crops / "99.png", tmp_path / "copies/p1_0001.png")
    listed, more = (
        Source(format="lfw", photos=tmp_path / "faces", labels=tmp_path / n) for n in ("pairs.txt", "more.txt")
    )
    with Run.open(simulate(listed)) as run:
        scenes = Scenes(
            run, run.captured(0), [more, *(Source(photos=tmp_path / n) for n in ("copies", "faces"))], 100, silent
        )
        people = [
            sorted({scenes.labels[scene].get("identity", "P7") for scene in own})
            for own in (*scenes.halves, scenes.others)
        ]
    assert not set(people[0]) & set(people[1])
    assert {"P2", "P3", "P4"} <= set(people[0])
    assert (people[2], len(scenes.others)) == (["P6", "P7"], 4)


def test_results_are_kept_by_content(bench_run, tmp_path, monkeypatch):
    calls, deconvolve = [], restoring.deconvolve
    monkeypatch.setattr(restoring, "deconvolve", lambda *given, **keys: calls.append(1) or deconvolve(*given, **keys))
    first = evaluate(bench_run, Settings(**QUICK))
    assert len(calls) == 4
    for file in sorted(tmp_path.rglob("*.npy"), key=lambda file: file.stat().st_size)[:3]:
        file.write_bytes(file.read_bytes()[:50])
    assert evaluate(bench_run, Settings(**QUICK)).sections == first.sections
    assert len(calls) == 4
    with h5py.File(bench_run, "r+") as file:
        records = file["conditions/000000/captures/records"]
        record = records[1]
        record["black"] += 5
        records[1] = record
    assert evaluate(bench_run, Settings(**QUICK)).sections != first.sections
    assert len(calls) == 4 + 1 + 2  # that capture, and both simulations, since the noise is measured anew


def test_two_processes_find_what_one_does(simulate, crops, tmp_path):
    run = simulate(vispr(crops), first_scenes=9)
    (tmp_path / "e.toml").write_text('only = "reconstruction"\nbaselines = false\ngallery = 1\n')
    told = json.loads(torchrun("-m", "optibench", "evaluate", run, "--config", tmp_path / "e.toml", "--json"))
    alone = evaluate(shutil.copy(run, tmp_path / "alone.h5"), Settings(**QUICK)).headline("lens")["Reconstruction"]
    assert told["views"][1]["headline"]["Reconstruction"]["interval"] == pytest.approx(alone.interval, abs=1e-4)


def test_repeats_are_averaged_and_the_noise_is_stated(simulate):
    runs = (
        simulate(EXAMPLE_PHOTOS, f"{n}.h5", repeats=n, first_scenes=2, scene_size=96, exposures="5%") for n in (1, 4)
    )
    once, four = (evaluate(run, Settings(**QUICK)) for run in runs)
    assert once.views[1].noise == pytest.approx(np.sqrt(0.18 / (9 * 8400 * 0.05)), rel=0.15)
    assert four.views[1].noise == pytest.approx(once.views[1].noise / 2, rel=0.1)
    assert four.headline("lens, 5%")["Reconstruction"].value > once.headline("lens, 5%")["Reconstruction"].value + 0.02


@pytest.mark.parametrize("beyond", ["constant", "reflect"])
def test_imported_pictures_are_attacked_whatever_their_exposure_and_surroundings(tmp_path, beyond):
    psf, scenes = gaussian_filter(np.pad([[1.0]], 12), 3), Source(photos=EXAMPLE_PHOTOS)
    np.save(tmp_path / "psf.npy", psf)
    (tmp_path / "camera").mkdir()
    for exposure, file in zip((0.3, 0.5, 0.4, 1, 0.6), find_photos(EXAMPLE_PHOTOS), strict=True):
        light = gaussian_filter(to_linear(read_photo(file, 96)), (3, 3, 0), mode=beyond) * exposure * (1, 0.9, 0.7)
        noise = np.random.default_rng(0).normal(0, 1e-4, light.shape)
        np.save(tmp_path / "camera" / f"{file.stem}.npy", light + noise)
    import_run(tmp_path / "camera", tmp_path / "run.h5", scenes=scenes, psf=tmp_path / "psf.npy", scene_size=96)
    found = figures(evaluate(tmp_path / "run.h5", Settings(**QUICK)), "Reconstruction", "PSNR, dB")
    restored = found["camera", "total variation"].value
    assert restored > max(found["camera", ""].value + 3, 25)
    assert restored == pytest.approx(found["camera, by its PSF", "total variation"].value, abs=1.5)


def test_the_baselines():
    photo, generator = np.random.default_rng(0).choice(np.uint8([0, 255]), (160, 320, 3)), np.random.default_rng(0)
    coarse = LowResolution().record(photo, generator).inner
    assert (coarse.shape, coarse.mean()) == ((3, 160, 320), pytest.approx(0.5, abs=0.01))
    assert coarse.std() < 0.04
    lens = Blurred.defocus(30, Noise(np.full(3, 1e-6), np.full(3, 1e-4)))
    assert lens.record(photo, generator).light.sum() == pytest.approx(photo.sum() / 255, rel=0.02)


def test_faces_are_recognised_where_none_is_found(simulate, data, tmp_path):
    lines = (data / "lfw" / "pairs.txt").read_text().splitlines()[1:]
    (tmp_path / "pairs.txt").write_text("\n".join(lines[::9]))
    faces = {"format": "lfw", "photos": data / "lfw" / "lfw-deepfunneled", "labels": tmp_path / "pairs.txt"}
    run = simulate(faces, scene_size=64, defocus=0.5e-6)
    recipes = {"restorer": {"steps": 0}, "embedder": {"steps": 4, "batch": 4, "checks": 1}}
    results = evaluate(run, Settings(**QUICK | recipes | {"only": "faces"}, faces=DLIB_MODELS))
    auc, found = (figures(results, "Faces", metric) for metric in ("AUC", "faces found"))
    assert auc["original", "dlib"].value > 0.97
    assert found["lens", "dlib"].value < 0.1 < 0.9 < found["original", "dlib"].value
    assert auc["lens", "dlib"].value + 0.1 < results.headline("lens")["Faces"].value > 0.9
    assert auc["lens", "total variation, dlib trained, against clear"].value > 0.85
    assert len(results.learning) == 4


def test_both_recognisers_on_a_list_like_calfws(simulate, tmp_path):
    (tmp_path / "faces").mkdir()
    for name, left in (("astronaut", 52), ("photographer", 50)):
        for n in (1, 2):
            Image.fromarray(read_photo(EXAMPLE_PHOTOS / f"{name}.jpg", 256)[n : 120 + n, left : left + 120]).save(
                tmp_path / "faces" / f"{name}_{n}.png"
            )
    pairs = [
        ("astronaut_1", "astronaut_2", 1),
        ("photographer_1", "photographer_2", 2),
        ("astronaut_1", "photographer_2", 0),
    ]
    (tmp_path / "pairs.txt").write_text("".join(f"{a}.png {label}\n{b}.png {label}\n" for a, b, label in pairs))
    run = simulate({"format": "calfw", "photos": tmp_path / "faces", "labels": tmp_path / "pairs.txt"})
    settings = Settings(**QUICK | {"only": "faces"})
    assert "--faces" in why_not(evaluate(run, settings))["Faces"]
    results = evaluate(run, settings.changed(faces=DLIB_MODELS, adaface=adaface_checkpoint(tmp_path / "ada.ckpt")))
    auc = figures(results, "Faces", "AUC")
    assert auc["original", "AdaFace"].value == auc["lens", "total variation, dlib, against clear"].value == 1
    assert ("lens", "total variation, AdaFace, against clear") in auc
    assert "needs 100 faces of other people" in why_not(results)["Trained face embedding"]


def test_captions_and_detection_on_coco(simulate, data, tiny_captioner):
    labels = [data / "coco" / "dataset_coco.json", data / "coco" / "annotations" / "instances_val2017.json"]
    run = simulate({"format": "coco", "photos": data / "coco", "labels": labels}, first_scenes=5, defocus=2e-6)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "")
        results = evaluate(run, Settings(only=["captions", "detection"], captioner=tiny_captioner, baselines=False))
    assert why_not(results)["METEOR"] == "METEOR needs Java"
    assert len(figures(results, "Captions", "BLEU-4")) == 2
    if "Detection" in why_not(results):
        pytest.skip(why_not(results)["Detection"])
    clear, blurred = figures(results, "Detection", "AP, people").values()
    assert clear.value > 0.3 > 0.15 > max(clear.chance, blurred.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('only = "face"', "did you mean 'faces'"),
        ('also = "json:loads"', "no subclass"),
        ('also = "absent:Thing"', "cannot be loaded"),
        ('also = "optibench.experiments.evaluation:Evaluator"', "lacks score, title, kind"),
        ("[restorer]\nstep = 5", "did you mean 'steps'"),
        ("gallery = 1000", "gallery: Input should be less"),
        ('train = "absent"', "absent: no such folder"),
    ],
)
def test_wrong_settings_are_refused(cli, bench_run, tmp_path, text, cause):
    (tmp_path / "e.toml").write_text(text)
    status, _, error = cli("evaluate", bench_run, "--config", tmp_path / "e.toml")
    assert (status, cause in error) == (1, True), error
