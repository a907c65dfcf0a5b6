"""What to evaluate, and with which models. The keys are explained in the manual's page on evaluating."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, StrictBool, StrictInt

from optibench.core.tables import Document, beside
from optibench.core.types import FilePath
from optibench.experiments.attacks.embedding import EmbedderRecipe
from optibench.experiments.attacks.restoration import RestorerRecipe
from optibench.experiments.datasets.sources import MAX_SCENES, Source, as_list
from optibench.experiments.networks import DEFAULT_CAPTIONER, DEFAULT_DETECTOR, DEFAULT_FEATURES

_MODELS = ("captioner", "detector", "features")
_Listed = BeforeValidator(as_list)
_Count = Annotated[StrictInt, Field(ge=0, le=MAX_SCENES)]
_Model = Annotated[str, BeforeValidator(lambda name: str(name) if isinstance(name, Path) else name)]
_Evaluators = Annotated[
    list[Annotated[Any, PlainSerializer(lambda e: e if isinstance(e, str) else f"{e.__module__}:{e.__qualname__}")]],
    _Listed,
]


class Settings(Document):
    """In Python, an evaluator may also be its class."""

    only: _Evaluators = []  # noqa: RUF012
    also: _Evaluators = []  # noqa: RUF012
    captioner: _Model = DEFAULT_CAPTIONER
    detector: _Model = DEFAULT_DETECTOR
    features: _Model = DEFAULT_FEATURES
    faces: Path | None = None
    adaface: Path | None = None
    attributes: Annotated[list[str], _Listed] = []  # noqa: RUF012
    train: Annotated[list[Annotated[Source, BeforeValidator(Source.of)]], _Listed] = []  # noqa: RUF012
    train_photos: _Count = 2000
    baselines: StrictBool = True
    defocus: Annotated[float, Field(ge=2, le=1024)] | None = None
    restorer: RestorerRecipe = RestorerRecipe()
    embedder: EmbedderRecipe = EmbedderRecipe()
    classical_scenes: _Count = 8
    gallery: Annotated[StrictInt, Field(ge=0, le=200)] = 8

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """A model that is a folder beside the file is taken from there."""
        loaded = super().load(path)
        places = {key: beside(Path(path), name) for key in _MODELS if (name := getattr(loaded, key))}
        return loaded.model_copy(update={key: str(place) for key, place in places.items() if place.exists()})

    def changed(self, **keys: Any) -> Self:
        return type(self)(**dict(self) | keys)

    def stored(self) -> dict[str, Any]:
        """As JSON values that hold from any working folder."""
        models = {key: Path(name) for key in _MODELS if (name := getattr(self, key)) and Path(name).exists()}
        return dict(json.loads(json.dumps(self.model_dump() | models, default=lambda path: str(path.resolve()))))
