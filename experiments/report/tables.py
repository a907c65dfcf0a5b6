"""The report's tables, as CSV and LaTeX. Users' text stays text in both."""

import csv
from collections.abc import Iterator, Sequence
from io import StringIO
from typing import NamedTuple

from optibench.experiments.evaluation.results import Entry, Results, Section
from optibench.experiments.report import words

Cell = str | float | int | bool | None
_TEX = {letter: f"\\{letter}" for letter in "#$%&_{}"} | {letter: f"{{{letter}}}" for letter in "[]*"}
_TEX |= {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
_TEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "×": r"$\times$", "–": "--", "\n": " ", "\r": " "}


class Sheet(NamedTuple):
    heading: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def as_csv(self) -> str:
        """A spreadsheet would run text that begins as a formula does, so such text gets an apostrophe before it."""
        text = StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in row]
            for row in (self.heading, *self.rows)
        )
        return text.getvalue()

    def as_latex(self) -> str:
        """For the package booktabs."""
        heading, *rows = (
            " & ".join(str(cell or "").translate(str.maketrans(_TEX)) for cell in row) + r" \\"
            for row in (self.heading, *self.rows)
        )
        begin = rf"\begin{{tabular}}{{{'l' * len(self.heading)}}}"
        return "\n".join([begin, r"\toprule", heading, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


class Row(NamedTuple):
    view: str
    way: str
    leading: bool
    entries: list[Entry | None]


def metrics_of(section: Section) -> list[str]:
    return list(dict.fromkeys(entry.metric for entry in section.entries))


def rows_of(results: Results, section: Section) -> Iterator[Row]:
    """One for each view and each way to score it, with an entry or None for each metric."""
    attack, ways = section.kind == "attack", dict[tuple[str, str], dict[str, Entry]]()
    labels = {v.name: words.circumstances(v, results.face_width) if attack else words.label(v) for v in results.views}
    for entry in section.entries:
        ways.setdefault((entry.view, entry.way), {})[entry.metric] = entry
    for (view, way), entries in ways.items():
        leading = section.leading(view) in entries.values()
        yield Row(labels[view], way, leading, [entries.get(metric) for metric in metrics_of(section)])


def section_sheet(results: Results, section: Section) -> Sheet:
    """As a paper would print it."""

    def cell(entry: Entry | None) -> str:
        return (
            words.number(entry.metric, entry.value) + f" ({words.span(entry)})" * bool(entry.interval) if entry else ""
        )

    rows = [[row.view, row.way, *map(cell, row.entries)] for row in rows_of(results, section)]
    return Sheet(["View", "After, or by", *metrics_of(section)], rows)


def headline_sheet(results: Results) -> Sheet:
    sections = [section for section in results.sections if any(section.leading(view.name) for view in results.views)]
    heading = [f"{s.title}: {s.headline}{' kept' if s.kind == 'utility' else ', strongest attack'}" for s in sections]
    rows = []
    for view in results.views:
        own, sizes = results.headline(view.name), [f"{n:.0f}" if n else "–" for n in (view.blur, results.face_width)]
        figures = [words.stated(own[section.title]) if section.title in own else "" for section in sections]
        rows.append([words.label(view), *sizes, words.noise(view), *figures])
    return Sheet(["View", "Blur, px", "Face, px", "Noise", *heading], rows)


def scores_sheet(runs: Sequence[tuple[str, Results]]) -> Sheet:
    """Every figure of every run, unrounded, one to a row."""
    rows = [
        [
            *(name, section.title, section.over, view.name, view.kind, view.simulated),
            *(view.blur, view.noise, results.face_width, entry.attack, entry.how, entry.metric, entry.value),
            *(*(entry.interval or (None, None)), entry.chance),
        ]
        for name, results in runs
        for section in results.sections
        for view in results.views
        for entry in section.entries
        if entry.view == view.name
    ]
    where = ["run", "evaluator", "over", "view", "kind", "simulated", "blur_px", "noise", "face_width_px"]
    return Sheet([*where, "attack", "how", "metric", "value", "low", "high", "chance"], rows)


def curves_sheet(runs: Sequence[tuple[str, Results]]) -> Sheet:
    rows: list[list[Cell]] = []
    for name, results in runs:
        labels = {view.name: words.label(view) for view in results.views}
        for section in results.sections:
            for line in section.curves:
                start = [name, section.title, line.name, labels[line.view], line.way]
                rows += [[*start, x, y] for x, y in zip(line.x, line.y, strict=True)]
        for each in results.learning:
            start = [name, each.name, each.metric, labels[each.view], each.key]
            rows += [[*start, x, y] for x, y in zip(each.steps, each.values, strict=True)]
    return Sheet(["run", "evaluator", "curve", "view", "way", "x", "y"], rows)
