"""Plots of an evaluation's results."""

from collections.abc import Sequence
from itertools import product
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from optibench.experiments.evaluation.results import Entry, Results, Section
from optibench.experiments.report import words

_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#8c6d31")
_MARKERS = {"original": "*", "flat": "s", "captured": "o", "simulated": "x", "baseline": "D"}
_AXES = {"roc": ("false accepts", "true accepts"), "precision-recall": ("recall", "precision")}
_WIDTH = 10.5  # inches
_CHANCE: dict[str, Any] = {"color": "#888888", "ls": ":", "lw": 1}


def trade_off_figure(runs: Sequence[tuple[str, Results]]) -> Figure | None:
    """Each utility that is kept against each attack's success, for every view of every run."""
    sections = {section.title: section for _, results in runs for section in results.sections}
    views = [
        (
            f"{name}: " * (len(runs) > 1) + words.circumstances(view, results.face_width),
            view,
            results.headline(view.name),
        )
        for name, results in runs
        for view in results.views
    ]
    utilities, attacks = (
        [title for title, s in sections.items() if s.kind == kind and any(title in own for *_, own in views)]
        for kind in ("utility", "attack")
    )
    if not utilities or not attacks:
        return None
    figure, panels = _grid(len(utilities) * len(attacks), len(attacks))
    for axes, (utility, attack) in zip(panels, product(utilities, attacks), strict=True):
        for number, (name, view, own) in enumerate(views):
            if utility in own and attack in own:
                x, y = own[attack], own[utility]
                style = {"color": _colour(number), "marker": _MARKERS[view.kind], "ls": "", "elinewidth": 1}
                axes.errorbar([x.value or 0], [y.value or 0], _bars(y), _bars(x), label=_text(name), **style)  # type: ignore[arg-type]
                for draw, chance in ((axes.axvline, x.chance), (axes.axhline, y.chance)):
                    if chance is not None and view.kind == "captured":
                        draw(chance, **_CHANCE)
        axes.set_xlabel(_text(f"{attack}: {sections[attack].headline}, strongest attack"))
        axes.set_ylabel(_text(f"{utility}: {sections[utility].headline} kept"))
    return _with_legend(figure)


def curves_figure(results: Results, section: Section) -> Figure | None:
    """Each view's curves under its strongest attack."""
    if not (names := list(dict.fromkeys(line.name for line in section.curves))):
        return None
    figure, panels = _grid(len(names), 3)
    for number, view in enumerate(results.views):
        best = section.leading(view.name)
        for line in section.curves:
            if line.view == view.name and (best is None or line.way == best.way):
                axes, name = panels[names.index(line.name)], words.label(view) + f": {line.way}" * bool(line.way)
                steps = "default" if line.kind == "roc" else "steps-pre"
                axes.plot(line.x, line.y, color=_colour(number), lw=1.3, drawstyle=steps, label=_text(name))
                axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=_AXES[line.kind][0], ylabel=_AXES[line.kind][1])
                axes.set_title(_text(line.name), fontsize=11)
                if view.kind == "original" and line.y:
                    axes.plot([0, 1], [0, 1] if line.kind == "roc" else [line.y[-1]] * 2, **_CHANCE)
    return _with_legend(figure)


def learning_figure(results: Results) -> Figure | None:
    """One line for each half of the scenes."""
    if not (names := list(dict.fromkeys(each.name for each in results.learning))):
        return None
    figure, panels = _grid(len(names), 3 if len(names) != 4 else 2)
    numbers = {view.name: number for number, view in enumerate(results.views)}
    for each in results.learning:
        axes, number = panels[names.index(each.name)], numbers[each.view]
        axes.plot(
            each.steps, each.values, color=_colour(number), lw=1.3, label=_text(words.label(results.views[number]))
        )
        axes.set(xlabel=f"steps of {each.batch} examples", ylabel=_text(each.metric))
        axes.set_title(_text(each.name), fontsize=11)
    return _with_legend(figure)


def _grid(count: int, columns: int) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    figure = Figure(figsize=(_WIDTH, min(9 / columns, 4) * ceil(count / columns) + 0.7), layout="constrained")
    return figure, [figure.add_subplot(ceil(count / columns), columns, place + 1) for place in range(count)]


def _with_legend(figure: Figure) -> Figure:
    named = {name: mark for axes in figure.axes for mark, name in zip(*axes.get_legend_handles_labels(), strict=True)}
    columns = int(np.clip(13 * _WIDTH // (max(map(len, named), default=0) + 8), 1, 6))
    figure.set_figheight(figure.get_figheight() + 0.2 * (len(named) // columns))
    figure.legend(named.values(), named, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
    return figure


def _colour(number: int) -> str:
    return _COLOURS[(number - 1) % len(_COLOURS)] if number else "#222222"


def _bars(entry: Entry) -> Any:
    return entry.interval and ((np.array(entry.interval) - (entry.value or 0)) * (-1, 1)).clip(0)[:, None]


def _text(text: str) -> str:
    """matplotlib reads mathematics between dollars, and hides a label that begins with an underscore."""
    return " " * text.startswith("_") + text.replace("$", r"\$")
