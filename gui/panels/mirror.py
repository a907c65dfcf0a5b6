"""A lens: what it is, what the mirror can make of it, and what the mirror does make."""

from functools import partial
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QWidget

from optibench.core.lens import Conventions, Lens
from optibench.core.lens.formats import native
from optibench.core.mirror.voltages import headroom
from optibench.gui import dialogs, theme
from optibench.gui.controls import button, check, choice, column, enable, number, page, readout, row, scrolling
from optibench.gui.lab import Lab
from optibench.gui.panels.segments import SegmentMap
from optibench.gui.panels.sliders import Sliders
from optibench.gui.pictures import Gallery, plot
from optibench.gui.wording import paragraph
from optibench.workflows.lab import shaping
from optibench.workflows.lab.drafts import unused_file
from optibench.workflows.lab.session import Posture
from optibench.workflows.words import fit_lines

_AT_REST_MS = 400  # a slider that has stood still for so long gets its prediction
_PENS = {"Designed": theme.TEXT, "Reachable": theme.ACCENT, "Measured": theme.WARN}
_METHODS = {"Fit as needed": None, "Fit wavefront": "wavefront", "Match blur": "mtf"}
_LENS_FILES = "JSON (*.json);;CSV (*.csv)"


class MirrorPanel(QWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab, self.sliders, self.map = lab, Sliders(), SegmentMap()
        self._exposed = False
        self.shown: shaping.Comparison | None = None
        self._name, self.state = readout(), readout("The volts to the nearer limit of the segment that has the fewest")
        self.wavefronts = Gallery([f"{name} wavefront" for name in _PENS], True, "Optical path, piston and tilt aside")
        self.psfs = Gallery([f"{name} PSF" for name in _PENS], False, "Light on each pixel, over three decades")
        self.mtf = plot(
            "cycles per scene pixel", "MTF", "RMS over directions. The measured one has the source's size in it."
        )
        self.mtf.setLogMode(y=True)
        self.mtf.setRange(xRange=(0, 0.5), yRange=(-4, 0))
        self.mtf.addLegend(offset=(-1, 1), verSpacing=-8)
        self._curves = {name: self.mtf.plot(pen=pen, name=name) for name, pen in _PENS.items()}
        self.report = page("Open a bench to see what its mirror makes of a lens.")
        self._rest = QTimer(self)
        self._rest.setSingleShot(True)
        self._rest.timeout.connect(self._predict)

        opener = button("Open…", "Read a lens file, or drop one on the window. Nothing moves.", self._choose, "Ctrl+O")
        saver = button("Save…", "Write the lens as it is here", lambda: self._save(self.sliders.lens), "Ctrl+S")
        self.save_reachable = button("Save reachable…", "Write the lens that the mirror makes", self._save_reachable)
        self.method = choice(_METHODS, "By default the blur is matched if the wavefront is out of reach")
        self.method.currentIndexChanged.connect(self._outdate)
        self.load = button("Load", "Relax, put the lens on the mirror, and measure it", self._load, "F9", main=True)
        self.refine = check("Refine", "Correct the lens in closed loop as it is loaded")
        self.flat = button("Flat", "Load the shape that cancels the bench's own aberration", self._flatten, "F10")
        self.relax = button("Relax", "Erase the piezo's memory, and rest at mid-range", self._relax)
        self.follows = check("Mirror follows", "Send each move of a slider to the mirror at once", True)
        self.share = number("%", "The share of the lens that Scale keeps", (-1000, 1000), 80, 0)
        self.scale = button("Scale", "Multiply every term. Nothing moves.", self._scale)
        for each in (opener, saver, self.load, self.flat, self.relax, self.scale):
            each.setMinimumWidth(56)
        left = column(
            self._name,
            (scrolling(self.sliders), 4),
            row(self.follows, None, self.scale, self.share),
            (self.map, 3),
            self.state,
        )
        right = column((self.wavefronts, 1), (self.psfs, 1), (row((self.mtf, 2), (self.report, 3)), 1))
        top = row(opener, saver, self.save_reachable, None, self.method, self.refine, self.load, self.flat, self.relax)
        self.setLayout(column(top, (row((left, 1), (right, 2)), 1)))
        self.sliders.moved.connect(self._follow)
        lab.changed.connect(self._update)
        lab.calibrated.connect(self._outdate)
        lab.bench.told.connect(self._hear)
        kept = lab.memory.value("lens", "")
        self.put(Lens.from_reading(native.read(kept), Conventions()) if kept else self.sliders.lens)

    def open(self, file: Path) -> None:
        if read := dialogs.read_lens(self, file):
            self.put(read[0])

    def put(self, lens: Lens) -> None:
        self.sliders.put(lens)
        self._outdate()

    def remember(self) -> None:
        self._lab.memory.setValue("lens", native.to_json(self.sliders.lens, Conventions()))

    def expose(self, exposed: bool) -> None:
        """Nothing is computed for a panel that is out of sight."""
        self._exposed = exposed
        if exposed and self.shown is None:
            self._rest.start(0)

    def _update(self) -> None:
        ready, facts = self._lab.ready, self._lab.facts
        enable(ready, self.relax)
        enable(ready and facts and not facts.uncalibrated, self.load, self.flat)
        enable(not self._lab.bench.doing, self.sliders)
        enable(self.shown, self.save_reachable)

    def _outdate(self) -> None:
        """What is shown is of another lens or calibration now."""
        lens, self.shown = self.sliders.lens, None
        self._name.setText(f"{lens.name}: {lens.rms * 1e6:.3g} µm RMS")
        self._lab.desk.forget(shaping.preview)
        enable(False, self.save_reachable, self.report)
        self._rest.start(_AT_REST_MS)

    def _predict(self) -> None:
        if (facts := self._lab.facts) and self._exposed:
            self.report.setPlainText("Fitting the lens to the mirror…")
            self._lab.desk.call(
                partial(shaping.preview, facts.twin, self.sliders.lens, self.method.currentData()), self._draw
            )

    def _follow(self, lens: Lens) -> None:
        if self._lab.ready and self.follows.isChecked():
            self._lab.bench.submit(partial(shaping.follow, lens=lens))
        self._outdate()

    def _load(self, lens: Lens | None = None) -> None:
        self._rest.stop()
        self._lab.desk.forget(shaping.preview)
        options = {"method": self.method.currentData(), "refined": self.refine.isChecked()}
        job = partial(shaping.load, lens=lens or self.sliders.lens, **options)
        self._lab.bench.submit(job, self._draw, title="Loading the lens")

    def _flatten(self) -> None:
        self._load(Lens({}, "flat"))

    def _relax(self) -> None:
        self._lab.bench.submit(shaping.relax, title="Relaxing")

    def _scale(self) -> None:
        self.put(self.sliders.lens.scaled(self.share.value() / 100))

    def _choose(self) -> None:
        if file := dialogs.choose_file(self, "Open a lens", self._lab.folder, dialogs.LENSES):
            self.open(file)

    def _save(self, lens: Lens) -> None:
        if file := dialogs.choose_target(
            self, "Save the lens", unused_file(self._lab.folder / "lens.json"), _LENS_FILES
        ):
            lens.save(file)
            self._lab.say(f"Saved {file}")

    def _save_reachable(self) -> None:
        if self.shown:
            self._save(self.shown.fit.reachable)

    def _draw(self, found: shaping.Comparison) -> None:
        self.shown, fit, portraits = found, found.fit, found.portraits
        self.wavefronts.put_signed({f"{name} wavefront": p.wavefront * 1e6 for name, p in portraits.items()}, "µm")
        self.psfs.put_light({f"{name} PSF": each.psf.image[0] for name, each in portraits.items()})
        for name, curve in self._curves.items():
            curve.setData(*(portraits[name].mtf if name in portraits else ([], [])))
        psf, facts = portraits["Reachable"].psf, self._lab.facts
        window = f"The PSFs are {psf.roi.width} pixels across; {psf.lost:.1%} of the light falls outside."
        nominal = ["The bench is not calibrated, so this is the data sheet's mirror."] * bool(
            facts and facts.uncalibrated
        )
        lines = [f"{fit.designed.name}: {fit.verdict()}", *found.remarks, *nominal, window, *fit_lines(fit.summary())]
        self.report.setPlainText(paragraph(" ".join(line.split()) for line in lines))
        enable(True, self.report, self.save_reachable)

    def _hear(self, news: object) -> None:
        if isinstance(news, Posture) and (facts := self._lab.facts):
            volts, limits = np.array(news.volts), facts.twin.mirror.limits
            room = headroom(volts, limits)
            saturated = ", ".join(map(str, np.flatnonzero(room == 0) + 1))
            self.map.put(volts, limits)
            left = f"saturated: {saturated}" if saturated else f"headroom {room.min():.0f} V"
            name = news.lens.name if news.lens else "no lens"
            self.state.setText(f"On the mirror: {name}\n{volts.min():.0f} to {volts.max():.0f} V; {left}")
