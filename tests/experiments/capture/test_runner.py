"""Nights that go wrong."""

import errno
import shutil
import threading
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import optibench as ob
from benches import write_drivers
from optibench.calibration import recentre
from optibench.core.errors import InputError
from optibench.core.storage import slots
from optibench.experiments.capture import Runner, RunStoppedError, dry_run, run_plan
from optibench.experiments.datasets import EXAMPLE_PHOTOS
from optibench.workflows.scoring import true_wavefront

both_cameras = pytest.mark.parametrize("calibrated", ["mono", "RGGB"], indirect=True)
NO_SOURCE = {"source": False}


def after(captures, action):
    """A progress callback that acts once, when so many captures are acknowledged."""
    waiting = [action]

    def progress(task, done, total):
        if task.startswith("Capturing") and done >= captures and waiting:
            waiting.pop()()

    return progress


def stopped(*arguments, **options):
    with pytest.raises(RunStoppedError) as caught:
        run_plan(*arguments, **options)
    return caught.value.summary


def kinds(out):
    with ob.Run.open(out) as run:
        return [event.kind for event in run.events() if event.kind != "reference"]


def assert_right(out):
    """Each capture is nearer to its own scene than to any other, and as bright."""
    with ob.Run.open(out) as run:
        corners = np.array(
            [ob.core.resampling.to_linear(run.scene(s))[6:26, 6:42] for s in range(len(run.scene_names))]
        )
        for scene in run.captured(0):
            seen = np.asarray(run.capture(0, scene))[6:26, 6:42]
            assert np.abs(corners - seen).mean((1, 2, 3)).argmin() == scene
            assert seen.mean() == pytest.approx(corners[scene].mean(), rel=0.12)


def spoil(bench, change):
    """Pass each photo that the screen gets through `change(picture, number)`. Test pictures are left alone."""
    show, numbers = bench.screen.show, count()
    bench.screen.show = lambda p: show(change(p, next(numbers)) if len(np.unique(p[510:570, 930:990])) > 20 else p)


@both_cameras
def test_a_stale_frame_is_taken_again(plan, bench, out):
    shown = []

    def lagging(picture, number):
        shown.append(picture)
        return shown[-2] if number == 3 else picture

    spoil(bench, lagging)
    summary = run_plan(plan(psfs=NO_SOURCE), out, bench=bench)
    assert (summary["complete"], summary["retries"]) == (True, 1)
    assert_right(out)
    assert "the picture before it" in out.with_name("run.h5.summary.html").read_text()
    assert bench.volts.tolist() == [100] * 40


def test_a_scene_that_is_always_covered_is_given_up_and_made_up_for(plan, bench, out):
    def covered(picture, number):
        if picture[520, 960].any() and not picture[519:521, 930:990].mean() > 250 and number in range(3):
            picture = picture.copy()
            picture[530:542, 950:962] = 255
        return picture

    spoil(bench, covered)
    once = plan(psfs=NO_SOURCE, watch={"retries": 0})
    summary = stopped(once, out, bench=bench)
    assert (summary["state"], summary["captures"]) == ("incomplete", 4)
    assert [(missed["scene"], "does a window cover" in missed["cause"]) for missed in summary["missed"]] == [
        ("astronaut.jpg", True)
    ]
    summary = run_plan(once, out, bench=bench, resume=True)
    assert (summary["state"], summary["missed"]) == ("complete", [])
    assert_right(out)


def test_a_screen_that_goes_dark_ends_the_run_with_that_cause(plan, bench, out):
    def asleep():
        bench.screen.show = lambda picture: bench.screen.world.picture.set(None)

    summary = stopped(plan(psfs=NO_SOURCE, watch={"every": "0s"}), out, bench=bench, progress=after(1, asleep))
    assert (summary["state"], summary["captures"], "as bright as when" in summary["reason"]) == ("failed", 1, True)
    assert kinds(out).count("fault") == 4


@pytest.mark.parametrize("device", ["camera", "mirror"])
def test_an_unplugged_device(plan, bench, faults, out, device):
    """It comes back by itself once; the second time the run ends, and is continued."""
    steps = {1: lambda: (faults.unplug(device), faults.plug(device)), 3: lambda: faults.unplug(device)}
    each = plan(psfs=NO_SOURCE, watch={"every": "0s"})
    summary = stopped(each, out, bench=bench, progress=lambda task, done, _: task[0] == "C" and steps.pop(done, int)())
    assert (summary["state"], summary["captures"], summary["retries"]) == ("failed", 3, 5)
    assert f"no {device} is connected" in summary["reason"]
    with ob.Run.open(out) as run:
        before = [run.capture(0, scene).raw for scene in range(3)]
    faults.mend()
    assert run_plan(each, out, bench=bench, resume=True)["complete"]
    with ob.Run.open(out) as run:
        assert all(np.array_equal(run.capture(0, scene).raw, raw) for scene, raw in enumerate(before))
    assert_right(out)


def test_a_full_disk_is_the_reason_and_another_process_continues(plan, cli, calibrated, out, monkeypatch):
    file, put = calibrated.with_name("plan.toml"), slots._put
    ob.Lens({(2, 0): 0.4e-6}).save(calibrated.with_name("lens.json"))
    shutil.copytree(EXAMPLE_PHOTOS, calibrated.with_name("scenes"))
    text = 'bench = "bench.toml"\nlenses = "lens.json"\nscenes = "scenes"\nscene_size = 48\n'
    file.write_text(text)
    room = iter(range(2))

    def filling(target, offset, content):
        if content.shape[:1] == (3,) and next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        put(target, offset, content)

    with monkeypatch.context() as patch:
        patch.setattr(slots, "_put", filling)
        status, _, error = cli("capture", file, "--out", out)
    assert (status, "2 of 5 captures (--resume continues it): the disk is full" in error) == (1, True)
    assert "(disk full, simulated)" in cli("info", out)[1]
    assert "never overwritten" in cli("capture", file, "--out", out)[2]

    content = out.read_bytes()
    file.write_text(text + "repeats = 2\n")
    assert "differs in repeats" in cli("capture", file, "--out", out, "--resume")[2]
    assert "differs in repeats" in cli("capture", file, "--out", out, "--resume", "--dry-run")[2]
    file.write_text(text + "watch.retries = 9\n")
    assert cli("capture", file, "--out", out, "--resume", "--dry-run")[1].startswith("3 captures of 5 scenes")
    photo = calibrated.with_name("scenes") / "cat.jpg"
    shutil.copyfile(EXAMPLE_PHOTOS / "rocket.jpg", photo)
    assert "differs in scenes" in cli("capture", file, "--out", out, "--resume")[2]
    shutil.copyfile(EXAMPLE_PHOTOS / "cat.jpg", photo)
    with ob.Bench.open(calibrated) as bench:
        recentre(bench, (2, 0))
    assert "calibration has changed" in cli("capture", file, "--out", out, "--resume")[2]
    assert out.read_bytes() == content

    next(calibrated.parent.glob("calibration-2*.h5")).replace(calibrated.with_name("calibration.h5"))
    moved = calibrated.parent.rename(calibrated.parent.with_name("moved"))
    assert cli("capture", moved / "plan.toml", "--out", out, "--resume")[0] == 0
    assert_right(out)
    assert "watch.retries = 9" in out.with_name("run.h5.summary.html").read_text()
    content = out.read_bytes()
    monkeypatch.setattr(ob.Bench, "open", pytest.fail)
    assert (cli("capture", moved / "plan.toml", "--out", out, "--resume")[0], out.read_bytes()) == (0, content)


def disturb(bench, terms):
    world = bench.mirror.world
    world.truth = replace(world.truth, static=world.truth.static + ob.Lens(terms).dense(40))


def test_drift_is_corrected(plan, bench, out):
    errors, drifting = [], after(1, lambda: disturb(bench, {(2, 2): 45e-9}))

    def progress(task, done, total):
        drifting(task, done, total)
        if task.startswith("Capturing"):
            errors.append(true_wavefront(bench).distance(bench.loaded.reachable))

    summary = run_plan(plan(first_scenes=2, watch={"every": "0s"}), out, bench=bench, progress=progress)
    assert (summary["complete"], summary["corrections"]) == (True, 1)
    assert errors[0] > 40e-9 > 12e-9 > errors[1]


@pytest.mark.parametrize("on_drift", ["correct", "pause"])
def test_drift_past_correcting_ends_the_run_or_asks(plan, calibrated, out, on_drift, caplog):
    bump = {(12, 8): 150e-9}
    with ob.Bench.open(calibrated, lambda request: disturb(bench, {(12, 8): -150e-9})) as bench:
        watched = plan(first_scenes=2, watch={"every": "0s", "on_drift": on_drift})
        options = {"bench": bench, "progress": after(1, lambda: disturb(bench, bump))}
        summary = (stopped if on_drift == "correct" else run_plan)(watched, out, **options)
    assert (summary["state"], summary["captures"]) == {"correct": ("drifted", 1), "pause": ("complete", 2)}[on_drift]
    assert ["1 scenes through mild, from astronaut.jpg" in text for text in summary["suspect"]] == [True]
    assert ("will wait for you: if the bench drifts" in caplog.text) == (on_drift == "pause")


def test_a_closing_reference_is_taken_although_a_fault_comes_first(plan, bench, faults, out):
    fault = after(2, lambda: faults.fail("camera", "grab"))
    run_plan(plan(first_scenes=2), out, bench=bench, progress=fault)
    with ob.Run.open(out) as run:
        assert run.slots(0, "lens/measured/source").done().tolist() == [True, True]
    assert kinds(out) == ["started", "fault", "complete"]


def test_a_resumed_run_asks_for_what_is_left_of_its_physical_scenes(plan, out, caplog):
    def leave(request):
        if not request.value:
            raise KeyboardInterrupt

    mixed, asked = plan(scenes=[{"physical": "a mug"}, EXAMPLE_PHOTOS], first_scenes=1, psfs=NO_SOURCE), []
    with pytest.raises(KeyboardInterrupt):
        run_plan(mixed, out, operator=leave)
    assert "stopped at 2 of 3 captures (--resume continues it)" in caplog.text
    caplog.clear()
    assert run_plan(mixed, out, resume=True, operator=lambda request: asked.append(request.text))["complete"]
    assert (asked, caplog.text) == (["Clear the view of the screen"], "")


def test_pause_resume_and_cancel_from_another_thread(plan, bench, out):
    parked = []

    def resume_when_parked():
        while "paused" not in kinds(out):
            threading.Event().wait(0.02)
        parked.append(bench.volts.tolist())
        runner.resume()

    helper = threading.Thread(target=resume_when_parked)
    steps = {1: lambda: (runner.pause(), helper.start()), 3: lambda: runner.cancel()}
    each = plan(psfs=NO_SOURCE, watch={"every": "0s"})
    runner = Runner(each, out, bench=bench, progress=lambda task, done, _: task[0] == "C" and steps.pop(done, int)())
    summary = runner.run()
    helper.join()
    assert (summary["state"], summary["captures"], parked) == ("cancelled", 3, [[100] * 40])
    assert kinds(out) == ["started", "paused", "resumed", "cancelled"]


def test_ctrl_c_keeps_what_was_exposed(plan, bench, faults, out):
    interrupt = after(1, lambda: faults.fail("camera", "grab", error=KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        run_plan(plan(psfs=NO_SOURCE), out, bench=bench, progress=interrupt)
    with ob.Run.open(out) as run:
        assert (run.summary()["state"], run.captured(0)[0]) in (("cancelled", 0), ("complete", 0))
    assert bench.volts.tolist() == [100] * 40


def test_without_shutter_and_flipper_the_operator_is_asked_only_at_the_start(plan, calibrated, out, caplog):
    write_drivers(calibrated.parent, simulation={"seed": 1}, flipper=None, source={"driver": None})
    asked = []
    with ob.Bench.open(calibrated, lambda request: asked.append(out.exists())) as bench:
        fault = after(1, lambda: bench.reconnect("camera"))
        assert run_plan(plan(first_scenes=2, watch={"every": "0s"}), out, bench=bench, progress=fault)["complete"]
        assert (asked, "will wait" in caplog.text) == ([False, False], False)
        assert (
            "point source and scene" in dry_run(plan(first_scenes=1, psfs={"source": True}), bench=bench)["operator"][0]
        )


@both_cameras
def test_a_dry_run_foretells_the_run(plan, bench, out):
    both = plan(exposures=["auto", "200%", "0.05%"])
    estimate = dry_run(both, out, bench=bench)
    assert (estimate["planned"], estimate["calibration"], estimate["operator"], out.exists()) == (
        15,
        "valid",
        [],
        False,
    )
    assert (estimate["brightest"]["condition"], estimate["brightest"]["level"] > 0.5) == ("mild, 200%", True)
    began = bench.clock.now()
    summary = run_plan(both, out, bench=bench)
    assert (summary["retries"], summary["bytes"]) == (0, pytest.approx(estimate["bytes"], rel=0.1))
    assert bench.clock.now() - began == pytest.approx(estimate["seconds"], rel=0.5)


def test_what_would_stop_a_run_stops_its_dry_run(plan, bench, out):
    with pytest.raises(InputError, match="outside the camera's"):
        dry_run(plan(exposures="20s"), bench=bench)
    disturb(bench, {(2, 2): 80e-9})
    with pytest.raises(ob.OptibenchError, match="recalibrate"):
        dry_run(plan(), bench=bench)
    bench.settings.calibration_file.unlink()
    rough = dry_run(plan(calibrate_if_missing=True), bench=bench)
    assert (rough["calibration"], 1e6 < rough["bytes"] < 1e7) == ("missing", True)
    assert not bench.settings.calibration_file.exists()
