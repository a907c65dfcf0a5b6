"""The options that state a lens file's conventions, shared by every command that reads one."""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from optibench.core.errors import MissingConventionError
from optibench.core.lens import Lens
from optibench.core.lens.conventions import CHOICES

_OPTIONS = {
    "order": ("noll|ansi|fringe", "The order of the terms, if the file does not state it."),
    "first": ("N", "The index of the file's first value: piston is 1, or 0 in ANSI order."),
    "norm": ("rms|peak", "Whether a mode has unit RMS, or reaches 1 at the rim."),
    "unit": ("UNIT", "nm, um, mm, m, waves@633nm or rad@633nm."),
    "quantity": ("wavefront|surface|glass", "Optical path; a mirror's surface; or thickness of glass."),
    "index": ("N", "The refractive index of the glass."),
    "camera": ("paper", "The paper's camera: glass is its glass, whose defocus term also focuses."),
    "key": ("NAME", "The column or array to read, if there are several."),
}


def _at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


@dataclass(frozen=True)
class LensReader:
    stated: dict[str, Any]

    def __call__(self, file: Path, **more: Any) -> Lens:
        """Read a lens. At a terminal, ask for each convention that neither the file nor an option states."""
        stated = self.stated | {name: value for name, value in more.items() if value is not None}
        while True:
            try:
                return Lens.load(file, **stated)
            except MissingConventionError as error:
                if not _at_a_terminal():
                    raise
                for name in error.missing:
                    question = f"{file.name} does not state its {name}. {CHOICES[name]}"
                    stated[name] = typer.prompt(question, err=True)


def reads_lens(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the convention options in place of its first parameter, which receives a `LensReader`."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        command(LensReader({name: arguments.pop(name) for name in _OPTIONS}), **arguments)

    options = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[str | None, typer.Option(f"--{name}", metavar=metavar, help=text)],
        )
        for name, (metavar, text) in _OPTIONS.items()
    ]
    parameters = [*list(inspect.signature(command).parameters.values())[1:], *options]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options
