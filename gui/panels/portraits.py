"""A lens as designed, reachable and measured, side by side."""

from PyQt6.QtWidgets import QWidget

from optibench.gui import theme
from optibench.gui.controls import column, fill, page, row
from optibench.gui.pictures import Gallery, plot
from optibench.gui.wording import paragraph
from optibench.workflows.lab.shaping import Comparison
from optibench.workflows.words import fit_lines

_PENS = {"Designed": theme.TEXT, "Reachable": theme.ACCENT, "Measured": theme.WARN}


class Portraits(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.wavefronts = Gallery([f"{name} wavefront" for name in _PENS], True, "Optical path, piston and tilt aside")
        self.psfs = Gallery([f"{name} PSF" for name in _PENS], False, "Light on each pixel, over three decades")
        mtf = plot(
            "cycles per scene pixel", "MTF", "RMS over directions. The measured one has the source's size in it."
        )
        mtf.setLogMode(y=True)
        mtf.setRange(xRange=(0, 0.5), yRange=(-4, 0))
        mtf.addLegend(offset=(-1, 1), verSpacing=-8)
        self._curves = {name: mtf.plot(pen=pen, name=name) for name, pen in _PENS.items()}
        self.report = page("What the bench's mirror makes of the lens appears here.")
        fill(self, column((self.wavefronts, 1), (self.psfs, 1), (row((mtf, 2), (self.report, 3)), 1)))

    def put(self, found: Comparison | None) -> None:
        portraits = found.portraits if found else {}
        self.wavefronts.put_signed({f"{name} wavefront": p.wavefront * 1e6 for name, p in portraits.items()}, "µm")
        self.psfs.put_light({f"{name} PSF": each.psf.image[0] for name, each in portraits.items()})
        for name, curve in self._curves.items():
            curve.setData(*(portraits[name].mtf if name in portraits else ([], [])))
        self.report.clear()
        if found:
            psf, fit = portraits["Reachable"].psf, found.fit
            window = f"The PSFs are {psf.roi.width} pixels across; {psf.lost:.1%} of the light falls outside."
            lines = [f"{fit.designed.name}: {fit.verdict()}", *found.remarks, window, *fit_lines(fit.summary())]
            self.report.setPlainText(paragraph(" ".join(line.split()) for line in lines))
