"""Settings files while they are edited. Their comments and layout are kept."""

import re
from collections.abc import Callable
from pathlib import Path
from string import ascii_letters
from typing import Any, Self

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array

from optibench.core import units
from optibench.core.errors import InputError
from optibench.core.files import check_suffix, existing_file, naming, read_text, replacing
from optibench.core.lens import Conventions
from optibench.core.storage.conditions import unused_name
from optibench.core.tables import beside
from optibench.experiments.capture import Plan
from optibench.experiments.datasets.sources import as_list

_PATHS = ("file", "photos", "labels")  # the keys of a lens's or a scene's table that name files


def unused_file(wanted: Path) -> Path:
    if not wanted.exists():
        return wanted
    taken = {file.stem for file in wanted.parent.glob(f"*{wanted.suffix}")} | {wanted.stem}
    return wanted.with_stem(unused_name(re.sub(r" \(\d+\)$", "", wanted.stem), taken))


class Draft:
    def __init__(self, file: Path, text: str = "") -> None:
        """One that is not yet saved."""
        self.file, self.text, self._fresh = file.absolute(), text, text
        self._saved: str | None = None

    @classmethod
    def open(cls, file: Path) -> Self:
        draft = cls(file, _read(file))
        draft._saved = draft.text
        return draft

    @property
    def changed(self) -> bool:
        return self.text != self._fresh

    @property
    def outdated(self) -> bool:
        """Whether another program has written the file meanwhile."""
        return self.file.exists() and _read(self.file) != self._saved

    def revert(self) -> None:
        """To the file as it is now."""
        if self.file.exists():
            self._fresh = self._saved = _read(self.file)
        self.text = self._fresh

    def save(self) -> None:
        with replacing(self.file) as temporary:
            temporary.write_text(self.text, encoding="utf-8")
        self._fresh, self._saved = self.text, _read(self.file)


class PlanDraft(Draft):
    """A key may be dotted, as in `psfs.hdr`."""

    @classmethod
    def new(cls, bench: Path) -> Self:
        text = tomlkit.dumps({"bench": bench.name, "lenses": [], "scenes": []})
        return cls(unused_file(bench.with_name("plan.toml")), text)

    @property
    def readable(self) -> bool:
        """Whether it is TOML at all."""
        try:
            self._document()
        except InputError:
            return False
        return True

    def fault(self) -> str | None:
        """What the command would say of it, without opening what it names."""
        try:
            Plan(**self._document().unwrap())
        except InputError as error:
            return str(error)
        return None

    def get(self, key: str) -> Any:
        """None if the plan leaves it out."""
        value: Any = self._document().unwrap()
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return value

    def entries(self, key: str) -> list[Any]:
        return list(as_list(self.get(key) or []))

    def set(self, key: str, value: Any) -> None:
        """None leaves it out."""
        document, (*tables, name) = self._document(), key.split(".")
        table: Any = document
        for part in tables:
            if not isinstance(table.get(part), dict):
                table[part] = {}
            table = table[part]
        if value is None:
            table.pop(name, None)
        else:
            table[name] = _inline(value)
        self.text = document.as_string()

    def add(self, key: str, entry: Path | dict[str, Any]) -> None:
        """A lens or a source of scenes, whose files are given as `Path`s."""
        self._change_list(key, lambda entries: entries.append(_inline(_with_paths(entry, self._written))))

    def remove(self, key: str, index: int) -> None:
        self._change_list(key, lambda entries: entries.pop(index))

    def _change_list(self, key: str, change: Callable[[Array], object]) -> None:
        """In place, if it is written as a list, so that the comments in it stay."""
        if not isinstance(self._document().get(key), Array):
            self.set(key, self.entries(key))
        change((document := self._document())[key])
        self.text = document.as_string()

    def save_as(self, file: Path) -> Self:
        """A copy whose paths still name the same files."""
        check_suffix(file, "a plan", ".toml")
        copy = type(self)(file, self.text)
        for key in ("bench", "lenses", "scenes") if copy.file.parent != self.file.parent else ():
            if (value := self.get(key)) is not None:
                copy.set(key, _with_paths(value, lambda path: copy._written(beside(self.file, str(path)))))
        copy.save()
        return copy

    def _written(self, path: Path | str) -> str:
        whole, folder = Path(path).resolve(), self.file.parent.resolve()
        return (whole.relative_to(folder) if whole.is_relative_to(folder) else whole).as_posix()

    def _document(self) -> tomlkit.TOMLDocument:
        try:
            return tomlkit.parse(self.text)
        except TOMLKitError as error:
            raise InputError(f"the TOML is broken: {error}") from error


def lens_entry(file: Path, stated: dict[str, Any]) -> Path | dict[str, Any]:
    """A lens for `PlanDraft.add`, with the keywords that `Lens.load` needed."""
    numbers = Conventions.parse(first=stated.get("first"), index=stated.get("index")).stated()
    return {"file": file, **stated, **numbers} if stated else file


def as_typed(value: Any) -> str:
    """A plan's value in one line."""
    if isinstance(value, dict):
        return ", ".join(f"{key} {as_typed(item)}" for key, item in value.items())
    return "" if value is None else ", ".join(map(str, as_list(value)))


def from_typed(text: str) -> Any:
    """Nothing, a number, a quantity or a list of quantities. A comma between two digits is a decimal point."""
    words = [word.strip() for word in re.split(r";|(?<!\d),|,(?!\d)", text) if word.strip()]
    if any(units.may_be_thousands(word.rstrip(ascii_letters + "µ% ")) for word in words):
        return text  # which the plan refuses
    words = [word.replace(",", ".") for word in words]
    if len(words) != 1:
        return words or None
    value = units.number(words[0])
    return words[0] if value is None else int(words[0]) if words[0].isdecimal() else value


def _read(file: Path) -> str:
    with naming(existing_file(file)):
        return read_text(file) + "\n"


def _with_paths(value: Any, change: Callable[[Path | str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_paths(item, change) if key in _PATHS else item for key, item in value.items()}
    return [_with_paths(item, change) for item in value] if isinstance(value, list) else change(value)


def _inline(value: Any) -> Any:
    """Tables in a list stay on its line, so that the keys after it do not fall into them."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array.multiline(len(value) > 1 and any(isinstance(item, dict) for item in value))
    return value
