"""What an evaluation found, as `results.json` holds it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from optibench.core.errors import InputError
from optibench.core.files import check_format, existing_file, naming, replacing
from optibench.core.types import FilePath

FORMAT, VERSION = "optibench.evaluation", 1
KEPT = "kept"
"""The metric that is a utility's headline as a share of the original's."""


def folder_of(run_file: FilePath) -> Path:
    return Path(run_file).with_suffix(".evaluation")


class ViewFacts(BaseModel):
    """`blur` is in scene pixels; `noise` is RMS on a scene pixel at 18 % grey, as a share of white, after averaging."""

    name: str
    kind: Literal["original", "flat", "captured", "simulated", "baseline"]
    condition: int | None = None
    simulated: bool = False
    blur: float | None = None
    noise: float | None = None
    repeats: int = 1

    @property
    def hides(self) -> bool:
        return self.kind not in ("original", "flat")


class Found(BaseModel):
    view: str
    attack: str | None
    how: str = ""

    @property
    def way(self) -> str:
        return ", ".join(filter(None, (self.attack, self.how)))


class Entry(Found):
    """One figure, with its 95 % interval."""

    metric: str
    value: float | None
    interval: tuple[float, float] | None = None
    chance: float | None = None


class Line(Found):
    name: str
    kind: Literal["roc", "precision-recall"]
    x: list[float]
    y: list[float]


class Text(Found):
    scene: int
    text: str


class Section(BaseModel):
    """All that one evaluator found."""

    title: str
    kind: Literal["utility", "attack"]
    headline: str | None
    over: str
    notes: list[str]
    entries: list[Entry] = []
    curves: list[Line] = []
    remarks: list[Text] = []

    def leading(self, view: str, metric: str | None = None) -> Entry | None:
        """The utility of a view as it is; or the success of the strongest attack on it."""
        own = [e for e in self.entries if (e.view, e.metric) == (view, metric or self.headline) and e.value is not None]
        own = [entry for entry in own if self.kind == "attack" or not entry.attack]
        return max(own, key=lambda entry: entry.value or 0, default=None)


class Learning(BaseModel):
    """An attacker's learning curve, on scenes that it does not learn from. `key` ends the name of its folder."""

    name: str
    view: str
    photos: int
    batch: int
    metric: str
    steps: list[int]
    values: list[float]
    key: str

    @classmethod
    def of(
        cls, name: str, view: str, photos: int, batch: int, history: Sequence[Mapping[str, float]], key: str
    ) -> Self:
        metric = list(history[0])[-1]
        steps, values = [int(row["step"]) for row in history], [row[metric] for row in history]
        return cls(name=name, view=view, photos=photos, batch=batch, metric=metric, steps=steps, values=values, key=key)


class NotRun(BaseModel):
    """`unavailable` is an evaluator whose model or extra could not be had, and may be another time."""

    what: str
    why: str
    views: list[str] = []
    unavailable: bool = False


class Shown(Found):
    """A picture of the gallery, which is `file` in the folder `gallery`."""

    scene: int
    file: str
    psnr: float
    ssim: float


class Results(BaseModel):
    """`run` is the run's summary when it was evaluated. `face_width` is the median, in scene pixels."""

    format: str = FORMAT
    version: int = VERSION
    software: str
    created: str
    run: dict[str, Any]
    settings: dict[str, Any]
    scenes: int
    face_width: float | None = None
    views: list[ViewFacts] = []
    sections: list[Section] = []
    learning: list[Learning] = []
    not_run: list[NotRun] = []
    gallery: list[Shown] = []

    def save(self, folder: Path) -> None:
        with replacing(folder / "results.json") as temporary:
            temporary.write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: FilePath) -> Self:
        with naming(file := existing_file(Path(folder) / "results.json")):
            try:
                content = json.loads(file.read_bytes())
                check_format(content["format"], content["version"], FORMAT, VERSION)
                return cls.model_validate(content)
            except (ValidationError, json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
                raise InputError("it is damaged; evaluate the run again") from error

    def is_of(self, run: Mapping[str, Any]) -> bool:
        """Whether a run's summary is still that of the run that was evaluated."""
        return all(self.run[key] == run[key] for key in ("created", "conditions", "bytes"))

    def headline(self, view: str) -> dict[str, Entry]:
        """By evaluator: utility kept, and the strongest attack's success."""
        found = {s.title: s.leading(view, KEPT if s.kind == "utility" else None) for s in self.sections}
        return {title: entry for title, entry in found.items() if entry}

    def summary(self) -> dict[str, Any]:
        """The main figures, as JSON values."""
        views = [
            view.model_dump()
            | {
                "headline": {
                    title: entry.model_dump(exclude={"view"}) for title, entry in self.headline(view.name).items()
                }
            }
            for view in self.views
        ]
        return self.model_dump(include={"face_width", "not_run"}) | {"scored": self.scenes, "views": views}
