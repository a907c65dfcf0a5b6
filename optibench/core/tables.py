"""Settings from TOML: quantities carry units, and an unknown key is an error that suggests the right one."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from optibench.core import units
from optibench.core.errors import InputError, SettingsError
from optibench.core.files import existing_file, naming, read_text
from optibench.core.types import FilePath

Length = Annotated[float, BeforeValidator(units.length), Field(gt=0)]
Offset = Annotated[float, BeforeValidator(units.length)]
Width = Annotated[float, BeforeValidator(units.length), Field(ge=0)]
Duration = Annotated[float, BeforeValidator(units.duration), Field(ge=0)]


def refuse_unknown(keys: Iterable[str], known: Iterable[str], what: str = "key") -> None:
    allowed = sorted(known)
    for key in keys:
        if key not in allowed:
            close = get_close_matches(key.lower(), allowed, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"known are {', '.join(allowed)}"
            raise InputError(f"unknown {what} {key!r}; {hint}")


class Table(BaseModel):
    """A table of a settings file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            extra = data.keys() - cls.model_fields.keys()
            if cls.model_config["extra"] == "allow":  # only a likely misspelling of a missing key is refused
                missing = cls.model_fields.keys() - data.keys()
                extra = {key for key in extra if get_close_matches(key.lower(), missing, cutoff=0.8)}
            refuse_unknown(sorted(extra), cls.model_fields)
        return data

    @classmethod
    def parse(cls, data: Mapping[str, Any], where: str = "") -> Self:
        with cls.explaining(where):
            return cls.model_validate(data)

    @staticmethod
    @contextmanager
    def explaining(where: str = "") -> Iterator[None]:
        """Turn pydantic's complaints into short ones that name each key."""
        try:
            yield
        except ValidationError as invalid:
            faults = []
            for fault in invalid.errors():
                place = ".".join(str(part) for part in (where, *fault["loc"]) if part != "")
                cause = "is missing" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
                faults.append(f"{place}: {cause}" if place else cause)
            raise SettingsError(faults) from invalid


class Document(Table):
    """A whole settings file, which Python may also give as keywords."""

    def __init__(self, **keys: Any) -> None:
        with self.explaining():
            super().__init__(**keys)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Relative paths in the file start at its own folder."""
        file = existing_file(path)
        with naming(file):
            document = cls(**read_toml(file))

        def placed(value: Any) -> Any:
            if isinstance(value, Table):
                return value.model_copy(update={key: placed(inner) for key, inner in value})
            if isinstance(value, list):
                return [placed(inner) for inner in value]
            return beside(file, str(value)) if isinstance(value, Path) else value

        loaded: Self = placed(document)
        return loaded


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"the TOML is broken: {error}. A quantity needs quotes, and a Windows path single quotes"
        ) from error


def beside(file: Path, written: str) -> Path:
    """A path as written in a settings file, on any system: relative ones start at that file's folder."""
    return file.parent / Path(written.replace("\\", "/")).expanduser()
