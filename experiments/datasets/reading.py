"""What the readers of label files have in common."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from optibench.core.errors import InputError
from optibench.core.files import existing_file, naming, read_text


@contextmanager
def parsing(file: Path, expected: str) -> Iterator[None]:
    """Name the file, and what it should be, when a key or a value in it is wrong."""
    existing_file(file)
    with naming(file):
        try:
            yield
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, ParseError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise InputError(f"this is not {expected}: {cause}") from error


def read_json(file: Path) -> Any:
    return json.loads(read_text(file))


def lines(file: Path) -> list[tuple[int, str]]:
    """Each line that holds something, with its number. One that starts with # is a comment."""
    numbered = enumerate((line.strip() for line in read_text(file).split("\n")), 1)
    return [(number, line) for number, line in numbered if line.strip(",;\t ") and not line.startswith("#")]


def words(line: str) -> list[str]:
    """The cells of a line, whether tabs, commas, semicolons or spaces part them."""
    return [cell for part in re.split(r"[\t,;]|\s+", line) if (cell := part.strip("\"'"))]


def below(folder: Path, name: str) -> Path:
    """A path as a label file writes it, on any system."""
    return folder / name.replace("\\", "/")
