"""One run's part of a report."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from optibench.core.storage.run import Run
from optibench.experiments.evaluation.results import Entry, Found, Results, ViewFacts, folder_of
from optibench.experiments.report import plots, tables, words
from optibench.experiments.report.figures import psf_figure
from optibench.experiments.report.files import Files, data_url

_STILL_LEARNING = 0.05  # of its whole gain, in the last third of the steps
_OTHER_VIEWS = 2  # scenes in the gallery of a view that was only computed


class Gap(NamedTuple):
    title: str
    simulated: Entry
    captured: Entry


class Chapter:
    """A shareable one shows no picture but the run's private captures, no text about any other, and no scene's name."""

    def __init__(self, run: Run, name: str, results: Results, prefix: str, files: Files, shareable: bool) -> None:
        self.run, self.results, self.name, self._shareable = run, results, name, shareable
        self.lenses = [view for view in results.views if view.kind == "captured"]
        # Without a PSF, nothing is known of how much a capture hides.
        self._hiding = [v.name for v in self.lenses if v.blur and not run.conditions[v.condition or 0].is_clear]
        self.headline = tables.headline_sheet(results)
        self.learning = files.figure(f"{prefix}learning", plots.learning_figure(results))
        self.psfs = {
            view.name: None if shareable else files.figure(f"{prefix}psf-{view.condition}", self._psfs(view))
            for view in self.lenses
        }
        self.curves, labels = {}, {view.name: words.label(view) for view in results.views}
        files.table(f"{prefix}headline", self.headline)
        for section in results.sections:
            stem = prefix + re.sub(r"\W+", "-", section.title.lower())
            self.curves[section.title] = files.figure(stem, plots.curves_figure(results, section))
            if section.entries:
                files.table(f"{stem}-scores", tables.section_sheet(results, section))
            if texts := [
                [self._scene(r.scene), labels[r.view], r.way, r.text] for r in section.remarks if self._shows(r)
            ]:
                files.table(f"{stem}-texts", tables.Sheet(["Scene", "View", "After", "Text"], sorted(texts)))

    def gaps(self, lens: ViewFacts) -> Iterator[Gap]:
        """Each headline figure as the PSF predicts it and as it was captured, by the same attack."""
        twins = [
            view.name for view in self.results.views if (view.kind, view.condition) == ("simulated", lens.condition)
        ]
        for section in self.results.sections:
            own = [entry for entry in section.entries if entry.metric == section.headline and entry.value is not None]
            twin = {entry.way: entry for entry in own if entry.view in twins}
            for entry in own:
                if (
                    entry.view == lens.name
                    and entry.way in twin
                    and (not entry.way or entry == section.leading(lens.name))
                ):
                    yield Gap(section.title, twin[entry.way], entry)

    def still_learning(self) -> list[str]:
        """The attackers that had not reached a plateau."""
        late = [
            f"{each.name} ({each.view})"
            for each in self.results.learning
            if each.values[-1] - each.values[2 * (len(each.values) - 1) // 3]
            > _STILL_LEARNING * abs(each.values[-1] - each.values[0])
        ]
        return list(dict.fromkeys(late))

    def gallery(self, view: ViewFacts) -> list[dict[str, Any]]:
        shown, texts = dict[int, list[dict[str, Any]]](), dict[tuple[str, str | None, int], list[str]]()
        for remark in (remark for section in self.results.sections for remark in section.remarks):
            texts.setdefault((remark.view, remark.attack, remark.scene), []).append(remark.text)
        for each in self.results.gallery:
            if each.view in (self.results.views[0].name, view.name) and self._shows(each):
                about = {"about": each, "texts": texts.get((each.view, each.attack, each.scene), [])}
                shown.setdefault(each.scene, []).append(about)
        scenes = list(shown)
        if view.kind != "captured":
            scenes = scenes[:: max(len(scenes) // _OTHER_VIEWS, 1)][:_OTHER_VIEWS]
        return [{"name": self._scene(scene), "pictures": shown[scene]} for scene in scenes]

    def picture(self, name: str) -> str:
        return data_url((folder_of(self.run.path) / "gallery" / Path(name).name).read_bytes())

    def _shows(self, found: Found) -> bool:
        return not self._shareable or (found.view in self._hiding and not found.attack)

    def _scene(self, scene: int) -> str:
        return "" if self._shareable else self.run.scene_names[scene]

    def _psfs(self, view: ViewFacts) -> Figure | None:
        condition, measured = self.run.conditions[view.condition or 0], self.run.measured_psf(view.condition or 0)
        psfs = {
            name.title(): condition.psfs[name].image[0] for name in ("designed", "reachable") if name in condition.psfs
        }
        if measured is not None:
            psfs["Measured"] = measured.image[0]
        return psf_figure(psfs, self.run.provenance["settings"]["camera"]["pixel"], condition.scale) if psfs else None
