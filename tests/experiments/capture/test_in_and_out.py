import json
import shutil

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter
from skimage.transform import ProjectiveTransform, warp

import optibench as ob
from optibench.core.errors import InputError
from optibench.core.optics import Blur
from optibench.core.optics.warping import scene_kernel
from optibench.core.resampling import to_linear, to_srgb
from optibench.core.settings import EXAMPLE_BENCH
from optibench.experiments.attacks import least_squares
from optibench.experiments.capture import Plan, export, import_run, run_plan
from optibench.experiments.datasets import EXAMPLE_PHOTOS, Source, read_photo
from optibench.experiments.datasets.pictures import read_light, read_psf
from peers import relative_l2

CAT = read_photo(EXAMPLE_PHOTOS / "cat.jpg", 128)
LIGHT = to_linear(CAT)


def files_in(folder):
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    """Three people's photos, through a lens, a lens that hides nothing, and a flat mirror."""
    folder = tmp_path_factory.mktemp("faces")
    for name, photo in {"Ann_One/1": "cat", "Ann_One/2": "rocket", "Bo_Two/1": "coffee"}.items():
        person, number = name.split("/")
        (folder / person).mkdir(exist_ok=True)
        shutil.copyfile(EXAMPLE_PHOTOS / f"{photo}.jpg", folder / person / f"{person}_000{number}.jpg")
    (folder / "pairs.txt").write_text("1\nAnn_One 1 2\nAnn_One 1 Bo_Two 1\n")
    lenses = [ob.Lens({(2, 0): 0.5e-6}, "../up"), ob.Lens({(2, 0): 0.01e-6}, "feeble")]
    scenes = {"format": "lfw", "photos": folder, "labels": folder / "pairs.txt"}
    run_plan(
        Plan(bench=EXAMPLE_BENCH, lenses=lenses, scenes=scenes, scene_size=48, flat=True),
        folder / "run.h5",
        through="ideal",
    )
    return folder / "run.h5"


def test_an_export_holds_the_private_captures_only(faces, cli, tmp_path):
    status, out, _ = cli("export", faces, "--out", tmp_path / "share")
    assert (status, "feeble hides nothing" in out, "flat hides nothing" in out) == (0, True, True)
    names = [
        f"condition-0/{name}" for name in ("000001.png", "000002.png", "000003.png", "instances.json", "pairs.json")
    ]
    assert files_in(tmp_path / "share") == [*names, "export.json"]
    assert not any(b"Ann" in (tmp_path / "share" / name).read_bytes() for name in names[3:])
    assert "up" not in (tmp_path / "share" / "export.json").read_text()
    people = {i["file_name"]: i["identity"] for i in json.loads((tmp_path / "share" / names[3]).read_text())["images"]}
    for pair in json.loads((tmp_path / "share" / names[4]).read_text()):
        assert (people[pair["first"]] == people[pair["second"]]) == pair["same"]
    assert "not an empty folder" in cli("export", faces, "--out", tmp_path / "share")[2]
    assert "--with flat" in cli("export", faces, "--out", tmp_path / "other", "--condition", "flat")[2]
    assert "did you mean 'psfs'" in cli("export", faces, "--out", tmp_path / "other", "--with", "psf")[2]


@pytest.mark.parametrize("through", ["bench", "twin"])
def test_a_lens_that_the_stage_refocuses_or_that_is_all_but_flat_is_not_private(plan, out, tmp_path, through):
    lenses = [ob.Lens({(2, 0): 0.4e-6}, "mild"), ob.Lens({(2, 0): 50e-9}, "feeble")]
    keys = {"stage_positions": ["0mm", "1.1mm"], "first_scenes": 1, "psfs": {"source": False}}
    run_plan(plan(lenses=lenses, **keys), out, through=through)
    assert export(out, tmp_path / "share")["left_out"] == ["mild, +1.1 mm", "feeble"]


def test_what_undoes_privacy_is_written_when_asked_for(faces, tmp_path):
    told = export(faces, tmp_path, format="tiff", include=["originals", "flat", "psfs", "lenses", "names"])
    assert (told["private"], told["simulated"], told["captures"]) == (False, True, 9)
    with ob.Run.open(faces) as run:
        assert np.array_equal(Image.open(tmp_path / "originals" / "000003-Bo_Two_0001.png"), run.scene(2))
        written = tifffile.imread(tmp_path / "condition-0" / "000003-Bo_Two_0001.tiff") / 65535
        assert np.abs(written - np.asarray(run.capture(0, 2)).clip(0, 1)).max() < 1e-4
        assert np.array_equal(
            np.load(tmp_path / "condition-0" / "psf-screen.npy"), run.conditions[0].psfs["screen"].image
        )
        assert ob.Lens.load(tmp_path / "condition-0" / "lens-designed.json").rms == pytest.approx(0.5e-6)


def test_coco_labels_go_in_and_come_out(tmp_path):
    image = {"id": 9, "file_name": "cat.jpg", "width": 1024, "height": 680}
    notes = [{"image_id": 9, "caption": "A <cat>."}, {"image_id": 9, "bbox": [256, 0, 512, 340], "category_id": 17}]
    (tmp_path / "labels.json").write_text(
        json.dumps({"images": [image], "annotations": notes, "categories": [{"id": 17, "name": "cat"}]})
    )
    scenes = {"format": "coco", "photos": EXAMPLE_PHOTOS, "labels": tmp_path / "labels.json"}
    plan = Plan(bench=EXAMPLE_BENCH, lenses=ob.Lens({(2, 0): 0.5e-6}), scenes=scenes, scene_size=128, repeats=2)
    run_plan(plan, tmp_path / "run.h5", through="ideal")
    export(tmp_path / "run.h5", tmp_path / "out")
    back = Source(
        format="coco", photos=tmp_path / "out/condition-0", labels=list((tmp_path / "out/condition-0").glob("*.json"))
    ).read()
    for scene in back.scenes:
        _, labels = scene.read()
        assert (labels["captions"], labels["boxes"][0]["bbox"]) == (["A <cat>."], pytest.approx([32, 0, 64, 42.5]))
    assert (len(back.scenes), back.shared["categories"]) == (2, [{"id": 17, "name": "cat"}])
    export(tmp_path / "run.h5", tmp_path / "raw", format="raw", labels=False)
    with ob.Run.open(tmp_path / "run.h5") as run:
        assert np.array_equal(tifffile.imread(tmp_path / "raw/condition-0/000001-2.tiff"), run.capture(0, 0, 1).raw)
    assert len(files_in(tmp_path / "raw")) == 3


def test_a_consumer_cameras_pictures_of_a_screen_are_registered_and_attacked(cli, tmp_path):
    """The screen's frame is 134 × 85 scene pixels, seen askew, and the slide show centres the cat in it."""
    corners, frame = np.array([[40, 30], [450, 42], [444, 300], [36, 290]]), np.zeros((85, 134, 3))
    frame[:, 3:131] = LIGHT
    seen = ProjectiveTransform.from_estimate(corners - 0.5, np.array([[0, 0], [134, 0], [134, 85], [0, 85]]) - 0.5)
    sharp, point = warp(frame, seen, output_shape=(340, 500)), np.zeros((340, 500))
    point[100, 320] = 120
    (tmp_path / "camera").mkdir()
    Image.fromarray(to_srgb(gaussian_filter(sharp, (5, 5, 0)))).save(tmp_path / "camera" / "CAT.PNG")
    Image.fromarray(to_srgb(gaussian_filter(point, 5) + 0.01)).save(tmp_path / "camera" / "psf.png")
    options = ("--scenes", EXAMPLE_PHOTOS, "--psf", tmp_path / "camera" / "psf.png", "--scene-size", 128)
    command = ("import", tmp_path / "camera", "--out", tmp_path / "run.h5", *options)
    status, out, error = cli(*command, "--corners", " ".join(f"{x},{y}" for x, y in corners), "--json")
    assert (status, json.loads(out or "{}").get("simulated")) == (0, False), error
    with ob.Run.open(tmp_path / "run.h5") as run:
        assert run.scene_names == ["cat.jpg"]
        assert (
            relative_l2(np.asarray(run.capture(0, 0)), gaussian_filter(LIGHT, (1.63, 1.63, 0), mode="constant")) < 0.03
        )
        capture, psf = run.capture(0, 0), run.conditions[0].psfs["screen"]
    blur = Blur(torch.from_numpy(scene_kernel(psf.image, capture.footprint.linear)), CAT.shape[:2], capture.view)
    restored = least_squares(torch.from_numpy(capture.develop(capture.view)), blur, 1e-3).permute(1, 2, 0)
    assert relative_l2(restored, LIGHT) < 0.7 * relative_l2(np.asarray(capture), LIGHT)
    scored = json.loads(cli("evaluate", tmp_path / "run.h5", "--only", "reconstruction", "--json")[1])
    assert scored["views"][1]["headline"]["Reconstruction"]["attack"] == "total variation"


def test_pictures_that_are_cropped_to_their_scenes_go_by_name_or_in_order(cli, tmp_path):
    folder, scenes = tmp_path / "camera", Source(photos=EXAMPLE_PHOTOS)
    folder.mkdir()
    for number, photo in enumerate(sorted(EXAMPLE_PHOTOS.glob("*.jpg")), 8):
        Image.fromarray(read_photo(photo, 64)).save(folder / f"IMG_{number}.png")
    with pytest.raises(InputError, match=r"IMG_10\.png: no one scene has its name"):
        import_run(folder, tmp_path / "run.h5", scenes=scenes)
    import_run(folder, tmp_path / "run.h5", scenes=scenes, in_order=True, scene_size=64)
    with ob.Run.open(tmp_path / "run.h5") as run:
        assert all(np.array_equal(to_srgb(np.asarray(run.capture(0, s))), run.scene(s)) for s in range(5))
    assert cli("report", tmp_path / "run.h5", "--no-captions")[0] == 0
    assert "Deconvolution on camera; 16 × 16 pixels: it has no PSF" in (tmp_path / "run.html").read_text(
        encoding="utf-8"
    )
    assert cli("report", tmp_path / "run.h5", "--shareable")[0] == 0
    assert "image/png" not in (tmp_path / "run.shareable.html").read_text(encoding="utf-8")
    assert import_run(folder, tmp_path / "bare.h5")["complete"]
    assert "import it with --scenes" in cli("report", tmp_path / "bare.h5", "--no-captions")[2]
    Image.new("RGB", (64, 20)).save(folder / "IMG_8.png")
    with pytest.raises(InputError, match=r"IMG_8\.png: it has another shape"):
        import_run(folder, tmp_path / "odd.h5", scenes=scenes, in_order=True)
    assert not (tmp_path / "odd.h5").exists()


def test_each_kind_of_picture_gives_the_same_light(tmp_path):
    deep = np.rint(LIGHT * 65535).astype(np.uint16)
    Image.fromarray(CAT).convert("RGBA").save(tmp_path / "alpha.png")
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(deep))
    tifffile.imwrite(tmp_path / "planes.tif", deep.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    tifffile.imwrite(tmp_path / "gamma.tif", CAT.astype(np.uint16) * 257)
    np.save(tmp_path / "floats.npy", LIGHT.transpose(2, 0, 1))
    for name, encoding in {
        "alpha.png": None,
        "deep.png": "linear",
        "planes.tif": "linear",
        "gamma.tif": "srgb",
        "floats.npy": None,
    }.items():
        assert np.abs(read_light(tmp_path / name, encoding).astype(int) - deep.transpose(2, 0, 1)).max() <= 1, name
    with pytest.raises(InputError, match="say which with --encoding"):
        read_light(tmp_path / "deep.png", None)
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        Image.fromarray(CAT).save(tmp_path / "turned.png", exif=exif)
        upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "turned.png")))
        assert np.array_equal(to_srgb(read_light(tmp_path / "turned.png", None) / 65535).transpose(1, 2, 0), upright)


@pytest.mark.parametrize(("peak", "cause"), [(0, "no point of light"), (255, "saturates")])
def test_a_picture_that_is_no_psf(tmp_path, peak, cause):
    picture = np.full((40, 40), 10, np.uint8)
    picture[18:22, 18:22] = max(peak, 10)
    Image.fromarray(picture).save(tmp_path / "psf.png")
    with pytest.raises(InputError, match=cause):
        read_psf(tmp_path / "psf.png", None)
