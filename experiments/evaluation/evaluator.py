"""The interface of an evaluator, and finding one by name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, NamedTuple

from optibench.core.errors import InputError, OptibenchError
from optibench.core.tables import refuse_unknown
from optibench.core.types import Array, Progress
from optibench.experiments.evaluation.pictures import Pictures
from optibench.experiments.evaluation.results import Learning
from optibench.experiments.evaluation.scenes import Scenes
from optibench.experiments.evaluation.settings import Settings

_OURS = {
    name: f"optibench.experiments.evaluation.evaluators.{name}:{name.title()}"
    for name in ("captions", "detection", "faces", "attributes", "reconstruction", "classical")
}


class NotRunError(OptibenchError):
    """What an evaluator or an attack needs is not there. The report gives the message as the reason."""


class Score(NamedTuple):
    """
    Attributes:
        draws: The figure; or the figure and then its bootstrap draws, as `metrics.mean_of` gives them.
        chance: What it would be if the pictures told nothing.
        how: Tells apart several ways to score the same pictures.
    """

    metric: str
    draws: Array | float
    chance: float | None = None
    how: str = ""


class Curve(NamedTuple):
    """The report draws one panel for each name, with each view's curve under its strongest attack."""

    name: str
    kind: Literal["roc", "precision-recall"]
    x: Array
    y: Array
    how: str = ""


class Remark(NamedTuple):
    """Text about one picture, such as its caption."""

    scene: int
    text: str


Finding = Score | Curve | Remark | Learning


@dataclass(frozen=True, eq=False)
class Study:
    """What evaluators share. `gallery` are the scenes that the report shows; `networks` is a folder to train in."""

    scenes: Scenes
    originals: Pictures
    settings: Settings
    gallery: list[int]
    networks: Path
    progress: Progress


class Evaluator(ABC):
    """Scores each view's pictures. Its constructor raises `NotRunError` if the study lacks what it needs.

    Attributes:
        kind: Whether a high score is utility kept, or an attack's success.
        headline: The metric that stands for it, if any.
        needs: A label that some scene must have. `scenes` are those that do.
        notes: Models and methods, for the report.
        not_run: Any part of it that is left out, and why.
    """

    title: ClassVar[str]
    kind: ClassVar[Literal["utility", "attack"]]
    headline: ClassVar[str | None] = None
    needs: ClassVar[str | None] = None

    def __init__(self, study: Study) -> None:
        self.study, self.notes, self.not_run = study, list[str](), dict[str, str]()
        self.scenes = study.scenes.having(self.needs) if self.needs else study.scenes.scored
        if not self.scenes:
            raise NotRunError(f"no scene is labelled with {self.needs}")

    @property
    def over(self) -> str:
        """What its figures are taken over."""
        return f"{len(self.scenes):,} scene{'s' * (len(self.scenes) != 1)}"

    @abstractmethod
    def score(self, pictures: Pictures) -> Iterable[Finding]: ...


def choose_evaluators(settings: Settings) -> dict[type[Evaluator], bool]:
    """Ours, those under the entry point `optibench.evaluator`, and any `module:Class`; and whether each is to run."""
    known = _OURS | {entry.name: entry.value for entry in entry_points(group="optibench.evaluator")}

    def find(name: Any) -> type[Evaluator]:
        if isinstance(name, str) and ":" not in name:
            refuse_unknown([name], known, "evaluator")
        try:
            found = resolve_name(known.get(name, name)) if isinstance(name, str) else name
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"the evaluator {name!r} cannot be loaded: {error}; put it on PYTHONPATH") from error
        if not (isinstance(found, type) and issubclass(found, Evaluator)):
            raise InputError(f"{name!r} is no subclass of optibench.experiments.evaluation.Evaluator")
        if lacking := [*found.__abstractmethods__, *(key for key in ("title", "kind") if not hasattr(found, key))]:
            raise InputError(f"the evaluator {name!r} lacks {', '.join(lacking)}")
        return found

    asked = list(map(find, [*(settings.only or known), *settings.also]))
    chosen = {each: each in asked for each in (*map(find, known), *asked)}
    if len({each.title for each in chosen}) < len(chosen):
        raise InputError("two evaluators have the same title")
    return chosen
