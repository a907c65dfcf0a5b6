import json

import numpy as np
import pytest
import tomlkit
import torch

import optibench as ob
from benches import ROOT, write_bench
from optibench.core.errors import InputError
from optibench.core.optics.imaging import radial_mtf
from optibench.core.optics.warping import scene_kernel
from optibench.core.twin import Twin
from optibench.experiments.capture import Plan, run_plan
from optibench.experiments.design import Design, design
from optibench.experiments.design.lenses import Glass, Mirror
from optibench.experiments.evaluation import Settings, evaluate
from optibench.experiments.networks.weights import load_weights

LEARN = {"steps": 110, "batch": 8, "rate": 0.02, "encoder_rate": 0.002, "captions_each": 1, "checks": 1}
GLANCE = LEARN | {"steps": 2}


@pytest.mark.parametrize("decoder", ["attention", "double"])
def test_a_captioner_learns_what_it_sees_and_not_what_it_does_not(decoder, config, tmp_path):
    seeing = design(config(decoder, together=LEARN), tmp_path / "seeing")
    assert seeing["validation"]["bleu_4"] == pytest.approx(1)
    assert (
        json.loads((tmp_path / "seeing" / "captions-validation.json").read_text())["49.png"]
        == "a wall that is green all over"
    )
    blind = design(config(start=tmp_path / "seeing", camera={"kind": "blank"}), tmp_path / "blind")
    assert blind["validation"]["bleu_4"] < 0.7


def test_a_run_s_captures_and_psf_train_a_captioner_that_evaluates_it(config, walls, tmp_path):
    for split in ("train", "test"):
        plan = Plan(bench=write_bench(tmp_path), lenses=ob.Lens({(2, 0): 0.3e-6}), scenes=walls(split), scene_size=32)
        run_plan(plan, tmp_path / f"{split}.h5", through="ideal")
    run = tmp_path / "train.h5"
    design(config(camera={"kind": "psf", "file": run}, together=LEARN), tmp_path / "behind")
    tuned = design(
        config(
            start=tmp_path / "behind", train={"run": run}, validation=[], together=LEARN | {"steps": 5, "rate": 1e-3}
        ),
        tmp_path / "tuned",
    )
    assert (tuned["simulated"], tuned["photos"], tuned["validation"]["photos"]) == (True, 43, 5)
    results = evaluate(tmp_path / "test.h5", Settings(only="captions", captioner=tmp_path / "tuned", baselines=False))
    assert results.sections[0].leading("lens", "BLEU-4").value > 0.9


@pytest.mark.parametrize(
    "camera", [{"kind": "defocus", "blur": 8}, {"kind": "low-resolution", "pixels": 4, "noise": 0.01}, {"noise": 0.01}]
)
def test_a_fixed_camera_changes_what_is_learned_and_makes_no_lens(camera, config, tmp_path):
    clear, behind = (design(config(camera=c, together=GLANCE), tmp_path / str(n)) for n, c in enumerate([{}, camera]))
    assert (
        list(behind["files"]),
        clear["history"]["together"][1]["loss"] != behind["history"]["together"][1]["loss"],
    ) == (["captioner"], True)


def test_the_lens_that_is_learned_hides_more_and_is_the_lens_on_the_bench(config, calibrated, tmp_path, cli):
    camera, together = {"kind": "mirror", "bench": calibrated, "noise": 0.01}, LEARN | {"steps": 20, "lens_rate": 0.02}
    found = design(config(camera=camera, loss={"privacy": 100}, together=together), tmp_path / "out")
    first, last = (row["recoverable"] for row in found["history"]["together"])
    assert (last < 0.8 * first, (tmp_path / "out" / found["files"]["psfs"]).exists()) == (True, True)
    status, out, _ = cli("load", tmp_path / "out" / "lens.json", "--bench", calibrated, "--hold", "0s", "--json")
    loaded = json.loads(out)
    assert (status, loaded["residual_nm"] < 0.005 * loaded["designed_rms_nm"], loaded["psf_correlation"] > 0.98) == (
        0,
        True,
        True,
    )


def test_the_mirror_s_psf_is_the_one_that_a_run_gets(calibrated):
    twin = Twin.load(calibrated)
    mirror = Mirror(twin, None, ob.Lens({(2, 0): 1.5e-6, (3, 1): 0.3e-6})).eval()
    fit = twin.fit(mirror.lens("learned"))
    kernels = (
        mirror.psf().detach(),
        torch.from_numpy(scene_kernel(twin.psf(fit.used.volts, "screen").image, twin.screen_scale)),
    )
    for colours in zip(*kernels, strict=True):
        ours, theirs = (radial_mtf(np.pad(kernel, (0, 256 - len(kernel))))[1][:80] for kernel in colours)
        assert ours == pytest.approx(theirs, rel=0.15)


def test_two_stages_keep_the_lens_that_is_most_like_another(config, tmp_path):
    glass, loss = {"kind": "glass", "terms": 15}, {"captions": 0.4, "difference": 6, "core": 30}
    alone = GLANCE | {"steps": 3, "checks": 3, "lens_rate": 0.1}
    last = design(config(camera=glass, loss=loss, lens_alone=alone, together=GLANCE), tmp_path / "last")
    blurs = [row["blur_pixels"] for row in last["history"]["lens-alone"]]
    assert (blurs[0] < blurs[1] < blurs[3], last["validation"]["blur_pixels"]) == (True, blurs[3])
    lens = Glass(15, None, torch.device("cpu"))
    lens.load_state_dict(load_weights(tmp_path / "last/lens-alone/checks/000000001.safetensors")[0], strict=False)
    lens.lens("first").save(tmp_path / "first.json")
    like = design(
        config(camera=glass, loss=loss, lens_alone=alone | {"like": tmp_path / "first.json"}, together=GLANCE),
        tmp_path / "like",
    )
    assert like["validation"]["blur_pixels"] == pytest.approx(blurs[1])
    assert ob.Lens.load(tmp_path / "like" / "lens.json").scale.f_number == pytest.approx(9.31, abs=0.01)


def test_a_stopped_design_ends_as_an_unbroken_one(config, tmp_path):
    camera = {"kind": "mirror", "bench": write_bench(tmp_path)}
    settings = config(camera=camera, loss={"privacy": 1}, clear=GLANCE, together=LEARN | {"steps": 4, "checks": 2})

    def stop(task, done, total):
        if "behind" in task and done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        design(settings, tmp_path / "broken", stop)
    assert design(settings, tmp_path / "broken") == design(settings, tmp_path / "whole")
    assert ob.Lens.load(tmp_path / "broken" / "lens.json") == ob.Lens.load(tmp_path / "whole" / "lens.json")
    with pytest.raises(InputError, match="another loss"):
        design(
            settings.model_copy(update={"loss": settings.loss.model_copy(update={"privacy": 2})}), tmp_path / "whole"
        )


def test_the_command(walls, tiny_encoder, tmp_path, cli):
    keys = {"train": walls("train"), "test": walls("test"), "scene_size": 32, "together": GLANCE}
    (tmp_path / "mine.toml").write_text(
        tomlkit.dumps(keys | {"captioner": {"encoder": tiny_encoder, "sees": 32, "width": 8}})
    )
    status, out, _ = cli("design", tmp_path / "mine.toml")
    assert (status, "test, 8 pictures: CIDEr" in out) == (0, True)
    assert json.loads(cli("design", tmp_path / "mine.toml", "--json")[1])["files"]["captioner"].startswith(
        str(tmp_path / "mine.design")
    )
    assert "not an empty folder" in cli("design", tmp_path / "mine.toml", "--out", tmp_path)[2]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"together": {}}, "nothing would be learned"),
        ({"camera": {"kind": "glass"}}, "would learn to hide nothing"),
        ({"camera": {"kind": "mirror"}}, "needs its bench"),
        ({"camera": {"blur": 8}}, "'clear' has no blur"),
        ({"loss": {"privacy": 1}}, "only a camera of glass or a mirror"),
        ({"train": {"run": "run.h5"}}, "cannot be mixed"),
        ({"test": "train"}, "is in two of train"),
        ({"train": "folder"}, "none of its pictures has a caption"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(keys, message, config, walls, tmp_path):
    named = {"train": walls("train"), "folder": walls("train")["photos"]}
    with pytest.raises(InputError, match=message):
        design(
            config(**{"together": GLANCE} | {k: named[v] if isinstance(v, str) else v for k, v in keys.items()}),
            tmp_path / "out",
        )
    assert not (tmp_path / "out").exists()


def test_flickr8k(data, config, tmp_path):
    text = data / "flickr8k" / "Flickr8k_text"
    train, validation = (
        {
            "format": "flickr8k",
            "photos": data / "flickr8k" / "Flicker8k_Dataset",
            "labels": [text / "Flickr8k.token.txt", text / name],
        }
        for name in ("Flickr_8k.trainImages.txt", "Flickr_8k.devImages.txt")
    )
    found = design(config(train=train, validation=validation, square=True, together=GLANCE), tmp_path / "out")
    assert (found["photos"], found["validation"]["photos"], np.isfinite(found["validation"]["cider"])) == (72, 9, True)


@pytest.mark.parametrize("file", sorted((ROOT / "docs" / "examples").glob("design-*.toml")), ids=lambda file: file.stem)
def test_the_manual_s_examples_are_read(file):
    assert Design.load(file).camera.learns
