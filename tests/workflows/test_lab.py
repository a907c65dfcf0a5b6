"""What the lab window does, without the window."""

import json

import numpy as np
import pytest

from benches import write_drivers
from optibench import Lens
from optibench.core.devices import CameraInfo
from optibench.core.errors import InputError
from optibench.core.records import Frame
from optibench.core.storage.run import Run
from optibench.core.types import Roi, silent
from optibench.experiments.capture import Plan
from optibench.workflows.init import init
from optibench.workflows.lab import browsing, capturing, live, shaping
from optibench.workflows.lab.drafts import PlanDraft, from_typed, lens_entry, unused_file
from optibench.workflows.lab.session import Session
from optibench.workflows.lab.viewfinder import MARK, Framing, glance
from optibench.workflows.scoring import true_wavefront

CAMERA = CameraInfo((1200, 1600), 12, (1e-5, 1))
ROI = Roi(100, 150, 1081, 1439)


def frame(sigma, peak=3000):
    rows, columns = np.ogrid[ROI.top : ROI.top + ROI.height, ROI.left : ROI.left + ROI.width]
    light = peak * np.exp(-((rows - 700.3) ** 2 + (columns - 600.8) ** 2) / (2 * sigma**2))
    pixels = np.random.default_rng(0).normal(40 + light, 1.5).round().clip(0, 4095).astype(np.uint16)
    return Frame(pixels, ROI, 1e-3)


@pytest.fixture
def session():
    opened = Session(silent, pytest.fail, lambda news: None)
    yield opened
    opened.close()


@pytest.mark.parametrize(("sigma", "peak"), [(1.2, 3000), (6, 3000), (6, 300), (90, 3000)])
def test_a_gaussian_spot_is_read_at_any_size_and_brightness(sigma, peak):
    shown = frame(sigma, peak)
    shown.pixels[5, 900] = 1500 * (sigma > 2)  # a hot pixel
    spot = glance(shown, CAMERA, 4054, Framing()).spot
    assert spot.centre == pytest.approx((700.3, 600.8), abs=0.1 + sigma / 200)
    assert spot.sharpness == pytest.approx(1e5 / (4 * np.pi * sigma**2), rel=0.04)
    assert spot.radius == pytest.approx(2**0.5 * sigma, rel=0.05, abs=0.3)


@pytest.mark.parametrize("place", [(0, 0), (1080, 1438), (517, 733)])
def test_one_saturated_pixel_shows_however_small_the_view_and_is_no_spot(place):
    shown = frame(5, 0)
    shown.pixels[place] = 4095
    seen = glance(shown, CAMERA, 4054, Framing((200, 300)))
    assert (seen.saturated, seen.spot, seen.histogram[-1] > 0) == (1, None, True)
    assert np.argwhere(seen.picture == MARK).tolist() == [[place[0] // 6, place[1] // 6]]
    assert seen.histogram.sum() == pytest.approx(shown.pixels.size, rel=0.02)


def test_zooming_in_shows_single_pixels_and_reads_the_whole_frame():
    shown, visible = frame(6), Roi(690, 590, 30, 40)
    seen = glance(shown, CAMERA, 4054, Framing((200, 300), visible, log=False))
    light = shown.pixels[visible.within(ROI)] - 37.0
    assert (seen.place, seen.spot) == (visible, glance(shown, CAMERA, 4054, Framing((200, 300))).spot)
    assert seen.picture == pytest.approx(light / (4054 - 37) * 254, abs=1.1)


def test_sliders_reach_the_shape_from_anywhere_and_hold_it(session, calibrated):
    session.connect(calibrated)
    bench, lens = session.bench, Lens({(2, 0): 1e-6, (3, 1): 0.2e-6})
    reachable = bench.load(lens).reachable
    for defocus in (-2e-6, 3e-6, 0.0, 2e-6):
        shaping.follow(session, Lens({(2, 0): defocus}))
    shaping.follow(session, lens)
    assert true_wavefront(bench).distance(reachable) < 50e-9
    bench.clock.sleep(600)
    crept = true_wavefront(bench).distance(reachable)
    session.tend(thorough=True)
    assert true_wavefront(bench).distance(reachable) < crept


@pytest.mark.parametrize("colour", ["mono", "RGGB"])
def test_a_snapshot_is_a_run_and_its_gain_does_not_outlast_it(colour, session, tmp_path, cli):
    session.connect(write_drivers(tmp_path, simulation={"colour": colour, "camera_pixels": [640, 512]}))
    shaping.follow(session, Lens({(2, 0): 0.5e-6}))
    file = live.snapshot(session, live.Shot("source", 1e-3, 12, Roi(11, 21, 401, 501)), stay_lit=True)
    with Run.open(file) as run:
        assert (run.capture(0, 0).raw[0] == session.bench.last_frame.pixels).all()
        assert (run.slots(0).record(0)["volts"] == session.bench.volts).all()
        amplified = run.capture(0, 0).raw.std()
    assert amplified / session.bench.grab(1e-3, Roi(11, 21, 401, 501)).pixels.std() == pytest.approx(4, rel=0.1)
    assert (browsing.runs_in(tmp_path), browsing.sight(file, 0, 0).capture.max() > 0) == ([file], True)
    assert "--with flat" in cli("export", file, "--out", tmp_path / "out")[2]
    assert json.loads(cli("export", file, "--out", tmp_path / "out", "--with", "flat", "--json")[1])["captures"] == 1
    assert "no original" in cli("report", file, "--no-captions")[2]


def test_a_plan_runs_only_on_the_bench_that_it_names(session, tmp_path):
    session.connect(init(tmp_path / "one")[0])
    with pytest.raises(InputError, match="is connected"):
        capturing.estimate(session, init(tmp_path / "other")[1], tmp_path / "run.h5", "bench")


def test_a_draft_keeps_its_comments_and_its_files(tmp_path):
    file = init(tmp_path / "lab")[1]
    file.write_text(
        file.read_text(encoding="utf-8").replace('lenses = ["lens.json"]', "") + '[[lenses]]\nfile = "lens.json"\n'
    )
    np.save(tmp_path / "é.npy", [0, 0, 0, 1.0])
    stated = {"order": "noll", "first": "1", "norm": "rms", "unit": "um", "quantity": "glass", "index": "1,5"}
    draft = PlanDraft.open(file)
    draft.add("lenses", lens_entry(tmp_path / "é.npy", stated))
    draft.add("scenes", {"physical": 'a "mug"'})
    for key, text in {
        "watch.every": "1,5min",
        "exposures": "auto, 0,5ms;25%",
        "repeats": "3",
        "scene_size": "",
    }.items():
        draft.set(key, from_typed(text))
    assert (draft.fault(), "# Privacy depends" in draft.text) == (None, True)
    plan = Plan.load(draft.save_as(tmp_path / "elsewhere" / "night.toml").file)
    assert (plan.watch.every, plan.exposures, plan.repeats) == (90, ["auto", "0.5ms", "25%"], 3)
    assert (plan.bench, plan.scenes[0].photos) == (tmp_path / "lab" / "bench.toml", tmp_path / "lab" / "scenes")
    assert [lens.read().terms[2, 0] for lens in plan.lenses] == pytest.approx([2e-6, 0.5e-6])


@pytest.mark.parametrize(
    ("key", "text"),
    [("first_scenes", "1.000"), ("first_scenes", "1,000"), ("exposures", "1,000ms"), ("repeats", "2 3")],
)
def test_a_draft_refuses_what_could_mean_two_things(key, text, tmp_path):
    draft = PlanDraft.open(init(tmp_path)[1])
    draft.set(key, from_typed(text))
    assert draft.fault().startswith(key)


def test_a_list_keeps_its_comments_and_a_taken_name_its_date(tmp_path):
    draft = PlanDraft(tmp_path / "plan.toml", 'lenses = [\n  "a.json",  # the first\n  "b.json",\n]\n')
    draft.add("lenses", tmp_path / "c.json")
    draft.remove("lenses", 1)
    assert (draft.get("lenses"), "# the first" in draft.text) == (["a.json", "c.json"], True)
    for name in ("run-01-04.h5", "run-01-04 (2).h5"):
        (tmp_path / name).touch()
    assert unused_file(tmp_path / name).name == "run-01-04 (3).h5"
