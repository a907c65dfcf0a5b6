"""Reading and writing files so that a fault names the file and costs no data."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from numbers import Real
from pathlib import Path

from optibench.core.errors import InputError
from optibench.core.types import FilePath


def existing_file(path: FilePath) -> Path:
    file = Path(path)
    if not file.is_file():
        raise InputError(f"{file}: {'is a folder, not a file' if file.is_dir() else 'no such file'}")
    if not file.stat().st_size:
        raise InputError(f"{file}: the file is empty")
    return file


def check_suffix(path: FilePath, what: str, *suffixes: str) -> None:
    """Refuse to write under another kind of name, which is likely to be one of the user's other files."""
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(f"{path}: {what}'s name ends in {' or '.join(suffixes)}")


def read_text(path: Path) -> str:
    """The text of a file saved as UTF-8, UTF-16 or Windows' Western code page, with plain line ends."""
    from ftfy import guess_bytes

    try:
        text = guess_bytes(path.read_bytes())[0]
    except UnicodeError as error:
        raise InputError("its text is damaged or cut short") from error
    if "\0" in text:
        raise InputError("this is not a text file")
    return "\n".join(text.lstrip("\ufeff").splitlines())


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except InputError as error:
        error.args = (f"{path}: {error}",)
        raise


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A temporary path that takes the place of `path` only once it is whole, and on the disk."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target}: is a folder; name a file to write")
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{target.stem}.{os.getpid()}{target.suffix}")
    try:
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
        for folder in (target.parent, target.parent.parent):  # it may be new too
            _sync_names(folder)
    finally:
        temporary.unlink(missing_ok=True)


def _sync_names(folder: Path) -> None:
    with suppress(OSError), ExitStack() as stack:  # Windows cannot open a folder, and journals its names anyway
        stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
        os.fsync(handle)


def check_format(found: object, version: object, expected: str, newest: int) -> None:
    """Refuse a file of another kind, or one that a later optibench wrote."""
    if found != expected:
        other = f" but {found}" if isinstance(found, str) else ""
        raise InputError(f"this is not an {expected} file{other}")
    if not isinstance(version, Real):
        raise InputError(f"its format version must be a number, not {version!r}")
    if version not in range(1, newest + 1):
        raise InputError(f"its format version is {version}, and this optibench reads up to {newest}; upgrade")
