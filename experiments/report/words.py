"""Figures and names as a reader sees them."""

from collections.abc import Iterator, Mapping
from typing import Any

from optibench.experiments.evaluation.results import KEPT, Entry, ViewFacts


def number(metric: str, value: float | None) -> str:
    if value is None:
        return "–"
    return f"{100 * value:.0f} %" if metric == KEPT else f"{value:.1f}" if abs(value) >= 5 else f"{value:.3f}"


def span(entry: Entry) -> str:
    if entry.interval is None:
        return ""
    low, high = (number(entry.metric, end) for end in entry.interval)
    return f"{low.removesuffix(' %')} to {high}"


def stated(entry: Entry) -> str:
    """With its interval and its chance level."""
    aside = [span(entry), f"chance {number(entry.metric, entry.chance)}" * (entry.chance is not None)]
    return number(entry.metric, entry.value) + f" ({'; '.join(filter(None, aside))})" * any(aside)


def label(view: ViewFacts) -> str:
    return view.name + " (simulated)" * (view.simulated and view.kind != "baseline")


def noise(view: ViewFacts) -> str:
    return "–" if view.noise is None else f"{100 * view.noise:.2g} %"


def circumstances(view: ViewFacts, face_width: float | None) -> str:
    """A view's label, with what its privacy depends on."""
    known = [view.noise and f"noise {noise(view)}", face_width and view.hides and f"faces of {face_width:.0f} px"]
    return "; ".join([label(view), *(text for text in known if isinstance(text, str))])


def headline_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    """`Results.summary()` for a terminal."""
    for view in filter(lambda view: view["headline"], summary["views"]):
        yield circumstances(ViewFacts(**view), summary["face_width"])
        for title, figures in view["headline"].items():
            entry = Entry(view=view["name"], **figures)
            yield f"  {title}, {entry.metric}: {stated(entry)}" + f", by {entry.way}" * bool(entry.way)
    for each in summary["not_run"]:
        yield f"Not run: {each['what']}{' on ' * bool(each['views'])}{'; '.join(each['views'])}: {each['why']}"
