import contextlib
import re

import dlib
import numpy as np
import pytest
import torch
from torchvision.models.detection import fasterrcnn_resnet50_fpn

from benches import DLIB_MODELS
from optibench.core.errors import InputError, ModelUnavailableError
from optibench.experiments.datasets import EXAMPLE_PHOTOS, read_photo
from optibench.experiments.networks import DEFAULT_DETECTOR, HubCaptioner, UNet, UNetShape, load_detector
from optibench.experiments.networks.faces import AdaFace, DlibResNet, FaceFinder
from optibench.experiments.networks.faces.dlib_resnet import FILE
from optibench.experiments.networks.running import as_batch
from optibench.experiments.networks.weights import load_weights, read_checkpoint
from standins.adaface import adaface_checkpoint

ASTRONAUT, CAT = (read_photo(EXAMPLE_PHOTOS / name, 256) for name in ("astronaut.jpg", "cat.jpg"))
PORTRAIT = ASTRONAUT[:120, 52:172]


def downloaded(load, *arguments):
    try:
        return load(*arguments)
    except ModelUnavailableError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("shape", [{}, {"fold": 1, "depth": 4, "skips": False, "widest": 8}])
def test_the_unet_takes_any_size_and_each_picture_alone(shape, device):
    network = UNet(2, 5, UNetShape(width=4, **shape)).to(device)
    for size in ((1, 1), (37, 50)):
        pictures = torch.rand(3, 2, *size, device=device)
        found = network(pictures)
        assert found.shape == (3, 5, *size)
        torch.testing.assert_close(network(pictures[:1]), found[:1], atol=1e-3, rtol=0)


def test_without_skips_everything_passes_the_coarsest_level():
    for skips in (True, False):
        network = UNet(1, 1, UNetShape(width=4, skips=skips))
        network.downs[-1].weight.data.zero_()
        assert torch.allclose(*network(torch.rand(2, 1, 16, 16))) != skips


def test_the_recogniser_and_its_alignment_are_dlibs():
    model, theirs = DlibResNet(DLIB_MODELS), dlib.face_recognition_model_v1(str(DLIB_MODELS / FILE))
    landmarks = FaceFinder(DLIB_MODELS).landmarks(PORTRAIT)
    face = model.align(PORTRAIT, landmarks)
    expected = np.array(theirs.compute_face_descriptor(face))
    np.testing.assert_allclose(model(as_batch([face])).detach().cpu()[0], expected, atol=1e-3)
    shape = dlib.full_object_detection(dlib.rectangle(0, 0, 1, 1), [dlib.point(*map(int, xy)) for xy in landmarks])
    assert np.linalg.norm(model.embed([face])[0] - theirs.compute_face_descriptor(PORTRAIT.copy(), shape)) < 0.1


def test_the_face_in_the_middle_is_taken_or_a_central_box():
    finder, three = FaceFinder(DLIB_MODELS), np.hstack([PORTRAIT] * 3).repeat(2, 0).repeat(2, 1)
    assert len(finder.boxes(three)) == 3
    assert abs(finder.landmarks(three)[:, 0].mean() - 360) < 15
    three[:, 240:480] = 128
    assert abs(finder.landmarks(three)[:, 0].mean() - 360) < 15


def test_adaface_from_a_checkpoint_in_its_authors_layout(tmp_path):
    model = AdaFace(adaface_checkpoint(tmp_path / "adaface.ckpt"))
    face = model.align(PORTRAIT, FaceFinder(DLIB_MODELS, 68).landmarks(PORTRAIT))
    larger = face.repeat(2, 0).repeat(2, 1)
    eye = FaceFinder(DLIB_MODELS, 68).landmarks(np.pad(larger, ((40, 40), (40, 40), (0, 0))))[36:42].mean(0)
    assert (eye - 40) / 2 == pytest.approx((38.3, 51.7), abs=3)
    seen = []
    model.input_layer.register_forward_pre_hook(lambda layer, given: seen.append(given[0][1, :, 0, 0].tolist()))
    found = model.train().embed([face, np.full_like(face, (255, 0, 0))])
    assert (found.shape, seen) == ((2, 512), [[-1, -1, 1]])
    assert np.linalg.norm(found, axis=1) == pytest.approx(1, abs=1e-3)
    assert found[0] == pytest.approx(model.embed([face, face])[0], abs=1e-3)


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    torch.save({"state_dict": {"weight": torch.ones(1)}, "trap": Trap()}, tmp_path / "trap.pt")
    with contextlib.suppress(InputError):
        assert list(read_checkpoint(tmp_path / "trap.pt")) == ["weight"]
    assert not (tmp_path / "sprung").exists()


def test_wrong_files_are_named(tmp_path):
    (tmp_path / FILE).write_bytes((DLIB_MODELS / FILE).read_bytes()[:100_000])
    (tmp_path / "shape_predictor_5_face_landmarks.dat").write_text("<html>")
    torch.save({"model.weight": torch.ones(1)}, tmp_path / "other.pt")
    for load, path, cause in (
        (DlibResNet, tmp_path, "cut short"),
        (FaceFinder, tmp_path, "landmarks.dat: it is damaged"),
        (DlibResNet, tmp_path / "absent", "no such file"),
        (AdaFace, tmp_path / "other.pt", "none of AdaFace's"),
        (AdaFace, tmp_path / FILE, "no file of weights"),
        (load_weights, tmp_path / FILE, "no optibench.weights file"),
    ):
        with pytest.raises(InputError, match=cause):
            load(path)


def test_faster_rcnn_with_random_weights(tmp_path):
    torch.manual_seed(0)
    state = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None).state_dict()
    state["roi_heads.box_predictor.cls_score.weight"].zero_()
    state["roi_heads.box_predictor.cls_score.bias"][3] = 10
    torch.save(state, tmp_path / "rcnn.pth")
    detector = load_detector(str(tmp_path / "rcnn.pth"))
    detector.model.transform.min_size, detector.model.rpn._post_nms_top_n["testing"] = (128,), 20  # for speed
    (found,) = detector([CAT])
    assert {detector.names[int(label)] for label in found[:, 5]} == {"car"}
    assert (found[:, :2] + found[:, 2:4] <= np.add(CAT.shape[1::-1], 1e-3)).all()


def test_a_download_leaves_standard_output_to_the_results(monkeypatch, tmp_path, capsys):
    def offline(*arguments, **options):
        raise OSError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    with pytest.raises(ModelUnavailableError, match="no network"):
        load_detector("faster-rcnn")
    assert not capsys.readouterr().out


def test_the_default_detector_finds_a_person_and_a_cat():
    detector = downloaded(load_detector, DEFAULT_DETECTOR)
    person, cat = (found[found[:, 4].argmax()] for found in detector([ASTRONAUT, CAT]))
    assert [detector.names[int(best[5])] for best in (person, cat)] == ["person", "cat"]
    assert person[:4] == pytest.approx((10, 8, 175, 248), abs=15)


def test_the_default_captioner_describes_photos():
    captioner = downloaded(HubCaptioner)
    cat, astronaut = captioner([CAT, ASTRONAUT])
    assert re.search(r"\([0-9a-f]{10}, \w+\)$", captioner.version)
    assert "cat" in cat.lower()
    assert "cat" not in astronaut.lower().split()
