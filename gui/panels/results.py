"""Browsing a run, and evaluating it."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QSignalBlocker, QStringListModel, QTimer, QUrl
from PyQt6.QtGui import QDesktopServices
from PyQt6.QtWidgets import QListView, QWidget

from optibench.core.types import Array
from optibench.gui import dialogs
from optibench.gui.controls import button, check, choice, column, enable, label, offer, page, row, toggle, write
from optibench.gui.lab import Lab
from optibench.gui.pictures import Gallery, Picture
from optibench.gui.wording import paragraph
from optibench.workflows.lab import browsing
from optibench.workflows.words import run_lines

_GROWING_MS = 2000
_EXTRAS = {
    "faces": ("Face models…", "The folder of dlib's face models, for the attack on faces"),
    "train": ("Training photos…", "A folder of other photos, for attackers to learn from"),
    "config": ("Settings…", "A TOML file with any of the evaluation's settings"),
}


class ResultsPanel(QWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab, self._chosen, self._psfs = lab, dict[str, Path](), dict[str, Array]()
        self.overview: browsing.Overview | None = None
        self._exposed = False
        self._listed: list[int] = []
        self.runs, self.conditions = choice({}, "The runs that were made or opened"), choice({}, "The run's conditions")
        self.runs.currentIndexChanged.connect(self._switch)
        self.conditions.currentIndexChanged.connect(lambda: self._list(afresh=True))
        self.badge = label("SIMULATED RUN", "This run does not come from real hardware")
        self.badge.setObjectName("simulated")
        self.scenes, self.names = QListView(), QStringListModel(self)
        self.scenes.setModel(self.names)
        self.scenes.setUniformItemSizes(True)
        self.scenes.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        if selection := self.scenes.selectionModel():
            selection.currentChanged.connect(self._show)
        self.scene, self.capture, self.reconstruction = Picture("Scene"), Picture("Capture"), Picture("Reconstruction")
        self.captions, self.findings = page("The scene has no captions yet."), page("Open a run, or drop one here.")
        self.psf = Gallery(["PSF"], False, "Light on each pixel, over three decades")
        self.which_psf = choice({}, "The condition's PSFs")
        self.which_psf.currentIndexChanged.connect(self._draw_psf)
        self.with_captions = check("Captions", "The captioner is downloaded once, and runs on this computer", True)
        self.extras = {key: toggle(*words, partial(self._choose_extra, key)) for key, words in _EXTRAS.items()}
        self.evaluate = button("Evaluate", "Score and attack the run, and write its report", self._evaluate, main=True)
        self.report = button("Open the report", "In the browser. Its figures and tables are beside it.", self._read)
        self.share = button(
            "Shareable report", "Without originals, reconstructions and PSFs", partial(self._evaluate, True)
        )
        self.export = button("Export…", "Write the private captures as pictures, into an empty folder", self._export)
        opener = button("Open…", "A run's file", self._choose)
        pictures = row((self.scene, 1), (self.capture, 1), (self.reconstruction, 1))
        below = row((self.findings, 2), (column(self.which_psf, (self.psf, 1)), 1))
        self.setLayout(
            column(
                row((self.runs, 2), opener, (self.conditions, 1), self.badge),
                (row((self.scenes, 1), (column((pictures, 4), (self.captions, 1), (below, 4)), 5)), 1),
                row(self.with_captions, *self.extras.values(), None, self.evaluate),
                row(None, self.export, self.share, self.report),
            )
        )
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._survey)
        lab.recorded.connect(self._recorded)
        lab.changed.connect(self._update)

    @property
    def file(self) -> Path | None:
        name: str | None = self.runs.currentData()
        return Path(name) if name else None

    def open(self, file: Path) -> None:
        self._add([file])
        self.runs.setCurrentIndex(self.runs.findData(str(file)))

    def expose(self, exposed: bool) -> None:
        """Nothing is computed for a panel that is out of sight."""
        self._exposed = exposed
        if exposed:
            self._survey()
            self._lab.desk.call(partial(browsing.runs_in, self._lab.folder), self._add)

    def _add(self, files: list[Path]) -> None:
        for file in files:
            if self.runs.findData(str(file)) < 0:
                self.runs.addItem(self._lab.short(file), str(file))

    def _recorded(self, file: Path) -> None:
        """The newest run is the one to come back to, but one that is being looked at stays."""
        self._add([file])
        if not self._exposed:
            self.open(file)

    def _choose(self) -> None:
        if file := dialogs.choose_file(self, "Open a run", self._lab.folder, dialogs.RUNS):
            self.open(file)

    def _update(self) -> None:
        file, overview = self.file, self.overview
        enable(
            overview and overview.summary["through"] != "snapshot" and not self._lab.evaluator.doing,
            self.evaluate,
            self.share,
            self.export,
        )
        enable(file and overview and overview.findings and file.with_suffix(".html").exists(), self.report)
        self.badge.setVisible(bool(overview and overview.summary["simulated"]))

    def _switch(self) -> None:
        self.overview = None
        offer(self.conditions, {})
        self.findings.clear()
        self._list(afresh=True)
        self._survey()
        self._update()

    def _survey(self) -> None:
        self._lab.desk.forget(browsing.overview)
        if self.file and self._exposed:
            self._lab.desk.call(partial(browsing.overview, self.file), self._surveyed)

    def _surveyed(self, overview: browsing.Overview) -> None:
        before, self.overview = self.overview, overview
        offer(self.conditions, dict.fromkeys(overview.captured))
        write(self.findings, paragraph([*run_lines(overview.summary), *overview.findings]))
        self._list(afresh=False)
        if before and before.findings != overview.findings:
            self._show()
        if not overview.summary["complete"]:
            self._timer.start(_GROWING_MS)
        self._update()

    def _list(self, afresh: bool) -> None:
        """The scene in view stays in view, as the run grows and from one condition to another."""
        overview, scene = self.overview, self._scene()
        captured = overview.captured[self.conditions.currentText()] if overview else []
        if afresh or captured != self._listed:
            self._listed, place = captured, captured.index(scene) if scene in captured else 0
            with QSignalBlocker(self.scenes.selectionModel()):
                self.names.setStringList([overview.scenes[index] for index in captured] if overview else [])
                self.scenes.setCurrentIndex(self.names.index(place))
            if afresh or self._scene() != scene:
                self._show()

    def _scene(self) -> int | None:
        place = self.scenes.currentIndex().row()
        return self._listed[place] if place >= 0 else None

    def _show(self) -> None:
        desk, scene = self._lab.desk, self._scene()
        desk.forget(browsing.sight)
        desk.forget(browsing.reconstruction)
        self.reconstruction.put("Reconstruction" + "…" * (scene is not None), None)
        if self.file is None or scene is None:
            self._seen(browsing.Sight(None, None, [], {}))
        else:
            which = self.file, self.conditions.currentIndex(), scene
            desk.call(partial(browsing.sight, *which), self._seen)
            desk.call(partial(browsing.reconstruction, *which), lambda found: self.reconstruction.put(*found))

    def _seen(self, sight: browsing.Sight) -> None:
        self.scene.put("Scene", sight.original)
        self.capture.put("Capture", sight.capture)
        self.captions.setPlainText("\n".join(sight.captions))
        self._psfs = dict(sorted(sight.psfs.items(), key=lambda item: not item[0].startswith("measured")))
        offer(self.which_psf, dict.fromkeys(self._psfs))
        self._draw_psf()

    def _draw_psf(self) -> None:
        psf = self._psfs.get(self.which_psf.currentText())
        self.psf.put_light({} if psf is None else {f"PSF, {len(psf)} pixels": psf})

    def _choose_extra(self, key: str, on: bool) -> None:
        title, start = _EXTRAS[key][1], self._lab.folder
        self._chosen.pop(key, None)
        ask = partial(dialogs.choose_file, kinds=dialogs.TOML) if key == "config" else dialogs.choose_folder
        if on and (path := ask(self, title, start)):
            self._chosen[key] = path
        self.extras[key].setChecked(key in self._chosen)

    def _evaluate(self, shareable: bool = False) -> None:
        assert self.file
        captions = self.with_captions.isChecked()
        job = partial(browsing.write_report, file=self.file, shareable=shareable, captions=captions, paths=self._chosen)
        self._lab.evaluator.submit(job, partial(self._written, shareable), after=self._survey, title="Evaluating")

    def _written(self, shareable: bool, report: Path) -> None:
        self._lab.say(f"Wrote {report}")
        if shareable:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(report)))

    def _read(self) -> None:
        if self.file:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.file.with_suffix(".html"))))

    def _export(self) -> None:
        if self.file and (folder := dialogs.choose_folder(self, "An empty folder", self._lab.folder)):
            job = partial(browsing.export_captures, file=self.file, out=folder)
            self._lab.evaluator.submit(job, partial(self._exported, folder), title="Exporting")

    def _exported(self, folder: Path, told: Mapping[str, Any]) -> None:
        self._lab.say(f"{told['captures']} captures are in {folder}")
