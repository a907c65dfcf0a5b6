"""What a text file says about its coefficients, outside their table."""

import re
from typing import NamedTuple

from optibench.core import units
from optibench.core.errors import InputError
from optibench.core.lens.conventions import CHOICES, WORDS

ABOUT_THE_FILE = ("format", "version", "terms")
_KEYS = {*CHOICES, *ABOUT_THE_FILE, "name", "scene_pixel", "f_number"}
_ALIASES = {"units": "unit", "normalisation": "norm", "normalization": "norm", "ordering": "order"}
_STATEMENT = re.compile(r'[\s#%/"]*([\w ]+?)"? *([:=,;\t])(.*)')
_COMMENT = re.compile(r'[\s"]*(?:#(?![,;\t][^\W\d]|[A-Z/0]+[!?]|N/A)|%|//)(.*)')  # not `#,value` or `#DIV/0!`
_PADDING = ' \t,;"'


class SortedLines(NamedTuple):
    """Statements such as `# unit: um`; then the other lines and the comments, by line number."""

    statements: dict[str, str]
    lines: dict[int, str]
    comments: dict[int, str]


def key_of(name: str) -> str:
    """The usual name of a key such as `Zernike units`, or `lens.units` in a struct."""
    word = re.sub(r"^(zernike|coefficient|value)s?[ _]", "", name.lower().rpartition(".")[2])
    return _ALIASES.get(word, word)


def sort_lines(text: str) -> SortedLines:
    found = SortedLines({}, {}, {})
    for place, line in enumerate(text.splitlines(), 1):
        if statement := _statement(line):
            if found.statements.setdefault(*statement) != statement[1]:
                raise InputError(f"line {place} states the {statement[0]} a second time, differently")
        elif comment := _COMMENT.fullmatch(line):
            found.comments[place] = comment[1]
        elif line.strip(_PADDING + "[]") and not line.lower().startswith("sep="):
            without_remark = re.sub(r"(?<=\d) +[#%].*", "", line)
            found.lines[place] = re.sub(r"^\s*\[+|(?<=[\d.])\s*\]+[,;]?\s*$", "", without_remark)  # a printed list
    return found


def _statement(line: str) -> tuple[str, str] | None:
    if not (match := _STATEMENT.fullmatch(line)):
        return None
    key, value = key_of(match[1]), match[3].strip(_PADDING)
    if match[2] in ":=":
        return (key, value) if key in _KEYS else None
    # Two cells of a spreadsheet. They could be a table's headings, unless the second is a value of the first.
    is_value = units.plain(value).partition("@")[0] in WORDS.get(key, ())
    return (key, value) if is_value or (key == "wavelength" and re.fullmatch(r"[\d.,]+ ?\w?m", value)) else None
