"""A first week at the simulated bench, by the window alone."""

import json
import shutil

import numpy as np
import pytest
from PyQt6.QtCore import QMimeData, QPointF, Qt, QUrl
from PyQt6.QtGui import QColor, QDesktopServices, QDropEvent

from benches import write_bench
from operating import linger, wait
from optibench import Lens
from optibench.core.storage.calibration import Calibration
from optibench.core.storage.run import Run
from optibench.experiments.datasets import EXAMPLE_PHOTOS
from optibench.gui import welcome
from standins import mishaps


def drop(window, file):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(file))])
    keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    window.dropEvent(QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, data, *keys))


def retype(editor, old, new):
    assert old in editor.toPlainText()
    editor.setPlainText(editor.toPlainText().replace(old, new, 1))


def exposed(seen):
    return seen.spot and 0.5 < seen.level < 0.96


def test_monday_connect_and_align(user, inside, in_dialog, tmp_path, monkeypatch):
    window, live = user.window, user.window.live
    monkeypatch.setattr(welcome, "user_documents_path", lambda: tmp_path)
    in_dialog(lambda dialog: dialog.simulated.click())
    window.choose_bench()
    user.await_jobs()
    folder = tmp_path / "optibench rehearsal"
    assert (user.lab.recent, window.top.badge.isVisible()) == ([folder / "bench.toml"], True)
    assert "(simulated)" in window.windowTitle()
    assert "1.54 pixels per λF#" in window.bench.report.toPlainText()
    assert window.devices.rows["mirror"].text(1).startswith("22.0 °C")

    # Two faults at once, and no simulator in their place.
    retype(window.bench.editor, 'driver = "sim"  # or "dmp40"', 'driver = "dmp40"')
    retype(window.bench.editor, 'driver = "sim"  # or "genicam"', 'driver = "genicam"')
    user.do(window.bench.connect)
    assert "GenTL producer" in user.error()
    report = window.bench.report.toPlainText()
    assert [part in report for part in ("FAULT mirror", "FAULT camera", "remedy")] == [True] * 3
    assert (live.watch.isEnabled(), window.trouble.reconnect.isVisible()) == (False, True)
    retype(window.bench.editor, '"dmp40"', '"sim"')
    retype(window.bench.editor, '"genicam"', '"sim"')
    user.do(window.bench.connect)
    assert not window.trouble.isVisible()

    live.automatic.setChecked(False)
    live.exposure.setValue(200)
    user.click(live.watch)
    seen = user.frame()
    row, column = (int((seen.spot.centre[n] + 0.5) * seen.picture.shape[n] / seen.place.shape[n]) for n in (0, 1))
    assert (seen.saturated > 20, live.finder.drawing.image.pixelColor(column, row)) == (True, QColor("red"))
    wait(lambda: "saturate" in live.readouts.figures.text())
    live.automatic.setChecked(True)
    whole = user.frame(exposed)
    user.click(live.crop)
    cropped = user.frame(lambda seen: seen.roi != whole.roi and exposed(seen))
    assert cropped.roi.width < 500
    assert cropped.spot.centre == pytest.approx(whole.spot.centre, abs=1)
    assert cropped.spot.sharpness == pytest.approx(whole.spot.sharpness, rel=0.1)
    live.gain.setValue(12)
    assert user.frame(lambda seen: exposed(seen) and seen.exposure < cropped.exposure / 2.5)

    user.click(live.snapshot)
    with Run.open(wait(lambda: window.results.file)) as run:
        assert (run.summary()["complete"], run.simulated, run.slots(0).record(0)["gain"]) == (True, True, 12)
        assert run.capture(0, 0).raw.shape == (1, *cropped.roi.shape)

    live.stage.position.setValue(15.5)
    assert user.frame(lambda seen: exposed(seen) and seen.spot.sharpness < cropped.spot.sharpness / 3)
    rest = inside(mishaps.wavefront)
    user.click(live.wobble)
    wait(lambda: "walks" in live.readouts.figures.text() and inside(mishaps.wavefront).distance(rest) > 100e-9)
    user.click(live.wobble)
    user.frame()
    assert inside(mishaps.wavefront).distance(rest) < 30e-9

    live.light.setCurrentText("Test card")
    blurred = user.frame(lambda seen: seen.contrast and 0.5 < seen.level < 0.96)
    live.stage.position.setValue(12.5)
    assert user.frame(lambda seen: 0.5 < seen.level < 0.96 and seen.contrast > 1.3 * blurred.contrast)
    user.escape()
    wait(lambda: "The mirror is parked" in window.log.toPlainText())
    assert (live.watch.isChecked(), inside(mishaps.is_safe)) == (False, True)


def test_tuesday_and_wednesday_calibrate(user, inside, tmp_path):
    window, panel = user.window, user.window.calibrate
    user.open(write_bench(tmp_path, seed=2, edits=[("real_time = false", "camera_pixels = [1280, 1024]")]))
    assert (panel.check.isEnabled(), window.mirror.load.isEnabled()) == (False, False)
    assert "not calibrated; run Calibrate" in panel.verdict.text()

    window.live.stage.position.setValue(17)
    user.do(panel.alone["focus"])
    assert "towards the lens" in user.error()
    window.live.stage.position.setValue(12.5)
    user.do(panel.alone["focus"])
    assert "DN per electron" in panel.verdict.text()
    assert len(panel.focus.listDataItems()[0].xData) == 7

    user.click(panel.start)
    wait(lambda: panel.frames.count(), 300)
    user.do(window.top.stop)
    assert (inside(mishaps.is_safe), (tmp_path / "calibration.h5").exists()) == (True, False)
    assert panel.verdict.text() == "Calibrating did not finish."
    user.click(panel.start)
    wait(lambda: panel.frames.count(), 300)
    assert (panel.bars["Fitting the twin"].value() < 4, window.live.watch.isEnabled()) == (True, False)
    assert panel.light.pictures[1].image.image is not None
    user.await_jobs()
    assert panel.verdict.text().startswith("Passed (simulated bench)")
    assert all(bar.value() == bar.maximum() for bar in panel.bars.values())
    assert "Privacy leak" in panel.report.toPlainText()
    assert panel.frames.currentText().startswith("Unseen lens 6")
    assert 0.8 < panel.residual.pictures[0].image.image.std() < 2
    assert inside(mishaps.is_safe)

    before = inside(mishaps.wavefront).rms
    user.do(window.mirror.flat)
    assert inside(mishaps.wavefront).rms < before / 2


def test_thursday_a_lens(user, inside, in_dialog, calibrated, tmp_path):
    window, panel = user.window, user.window.mirror
    user.open(calibrated)
    np.save(tmp_path / "mine.npy", [0, 0, 0, 400, 0, 100])
    answers = {"order": "Noll", "first": "1", "norm": "with an RMS of 1", "unit": "nm"}
    answers |= {"quantity": "a mirror's surface (× 2)"}
    in_dialog(answers | {"first": "one"}, lambda dialog: (dialog.fields["first"].setCurrentText("1"), dialog.accept()))
    drop(window, tmp_path / "mine.npy")
    assert panel.sliders.controls[2, 0][1].value() == pytest.approx(0.8)
    assert list(wait(lambda: panel.shown).portraits) == ["Designed", "Reachable"]
    panel.sliders.controls[4, 0][0].setValue(1)
    assert inside(mishaps.is_safe)

    panel.refine.setChecked(True)
    user.do(panel.load)
    measured, true = panel.shown.portraits["Measured"].wavefront, inside(mishaps.wavefront)
    assert np.nanstd(measured - true.untilted().sample()) < 20e-9
    assert "correlates by 0.99" in panel.portraits.report.toPlainText()
    assert panel.state.text().startswith("On the mirror: mine, edited")

    writes = inside(mishaps.count_writes)
    for step in range(1, 201):
        panel.sliders.controls[3, 1][0].setValue(step)
    assert inside(mishaps.count_writes) - writes <= 3
    wanted = Lens({(2, 0): 0.8e-6, (2, 2): 0.2e-6, (3, 1): 0.2e-6})
    assert inside(mishaps.wavefront).distance(wanted) < true.distance(Lens({**wanted.terms, (3, 1): 0})) + 20e-9

    panel.method.setCurrentText("Fit wavefront")
    panel.sliders.controls[3, 3][1].setValue(6)
    wait(lambda: "saturated" in panel.state.text())
    assert len(wait(lambda: panel.shown).fit.used.saturated) > 5
    assert "out of the mirror's reach" in panel.portraits.report.toPlainText()
    in_dialog(tmp_path / "reachable")
    user.click(panel.save_reachable)
    assert Lens.load(tmp_path / "reachable.json").distance(panel.shown.fit.reachable) < 1e-12
    panel.share.setValue(5)
    user.click(panel.scale)
    assert wait(lambda: panel.shown).fit.in_reach
    user.click(panel.load)
    panel.put(other := Lens({(2, 2): 0.3e-6}, "other"))
    user.await_jobs()
    assert (wait(lambda: panel.shown).fit.designed, panel.follows.isChecked()) == (other, False)
    user.do(panel.relax)
    assert (panel.map.volts == 100).all()


def test_the_night_and_friday(user, inside, in_dialog, calibrated, tmp_path, cli, monkeypatch):
    window, panel, results = user.window, user.window.capture, user.window.results
    user.open(calibrated)
    assert ("lenses" in panel.fault.text(), panel.start.isEnabled()) == (True, False)
    (tmp_path / "lens.txt").write_text("0\n0\n0\n0.75\n")
    answers = {"order": "Noll", "first": "1", "norm": "with an RMS of 1", "unit": "waves", "quantity": "the wavefront"}
    in_dialog(
        tmp_path / "lens.txt", answers, {"wavelength": "532nm"}, shutil.copytree(EXAMPLE_PHOTOS, tmp_path / "<b>é")
    )
    user.click(panel.form.add_lens)
    user.click(panel.form.add_photos)
    for key, text in {"scene_size": "48", "repeats": "2"}.items():
        user.type(panel.form.texts[key], text)
    user.do(panel.estimate)
    assert "10 captures of 5 scenes" in panel.course.report.toPlainText()
    assert not panel.run_file.exists()

    def made():
        return panel.course.shown.summary["captures"] if panel.course.shown else 0

    inside(mishaps.slow_down, seconds=0.4)
    user.click(panel.start)
    wait(lambda: panel.run_file.exists() and "Capturing through" in window.top.activities[0].format())
    user.click(panel.pause)
    wait(lambda: panel.course.shown and panel.course.shown.events[-1].kind == "paused")
    wait(lambda: set(window.mirror.map.volts) == {100})
    assert 0 < made() < 10
    window.reveal("Results")
    wait(lambda: results.reconstruction.image.image is not None)
    listed = results.names.rowCount()
    assert (listed, results.badge.isVisible()) == (made() // 2, True)
    user.click(panel.pause)
    wait(lambda: panel.course.shown.events[-1].kind != "paused")
    user.do(panel.stop)
    wait(lambda: panel.course.shown.summary["state"] == "cancelled")
    assert inside(mishaps.is_safe)

    user.open(calibrated)
    inside(mishaps.drop_frames, after=3, times=1)
    user.do(panel.resume)
    summary = wait(lambda: made() == 10 and panel.course.shown.summary)
    assert (summary["complete"], summary["retries"], panel.resume.isEnabled()) == (True, 1, False)
    assert min(panel.course.likeness.listDataItems()[0].yData) > 0.95
    assert panel.course.latest[0].title.text() == "rocket.jpg"
    status, out, _ = cli("capture", panel.draft.file, "--out", panel.run_file, "--resume", "--json")
    assert (status, json.loads(out)["complete"]) == (0, True)

    window.reveal("Results")
    wait(lambda: results.names.rowCount() == 5)
    (tmp_path / "quick.toml").write_text("classical_scenes = 0\nbaselines = false")
    in_dialog(tmp_path / "quick.toml")
    user.click(results.extras["config"])
    results.with_captions.setChecked(False)
    user.do(results.evaluate)
    wait(lambda: "Reconstruction, SSIM" in results.findings.toPlainText())
    results.scenes.setCurrentIndex(results.names.index(2))
    pictures = wait(lambda: results.reconstruction.image.image is not None and results.reconstruction.image.image.size)
    scene, capture, restored = (
        each.image.image.astype(float) for each in (results.scene, results.capture, results.reconstruction)
    )
    assert (pictures, np.std(restored - scene) < 0.7 * np.std(capture - scene)) == (scene.size, True)
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    user.click(results.report)
    assert opened == [QUrl.fromLocalFile(str(calibrated.with_name("run.html")))]
    assert list(calibrated.with_name("run.files").glob("*.svg"))
    (tmp_path / "shared").mkdir()
    in_dialog(tmp_path / "shared")
    user.do(results.export)
    assert len(list((tmp_path / "shared").rglob("*.png"))) == 10


def test_next_monday_the_table_was_bumped(user, inside, calibrated):
    panel, file = user.window.calibrate, calibrated.with_name("calibration.h5")
    first, axis = file.read_bytes(), Calibration.load(file).axis
    user.open(calibrated)
    inside(mishaps.bump, by=(40, 0))
    user.do(panel.check)
    assert panel.verdict.text().startswith("Re-centre (simulated bench)")
    user.do(user.window.bench.connect)
    inside(mishaps.bump, by=(40, 0))
    user.click(user.window.live.watch)
    user.frame()
    user.do(panel.recentre)
    assert inside(mishaps.is_safe)
    assert Calibration.load(file).axis[0] == pytest.approx(axis[0] + 40, abs=3)
    second = file.read_bytes()
    user.do(panel.back)
    assert (file.read_bytes() == first, user.lab.facts.twin.axis) == (True, axis)
    linger(0.2)
    assert wait(lambda: user.lab.desk.idle and panel.earlier.currentData()).read_bytes() == second
