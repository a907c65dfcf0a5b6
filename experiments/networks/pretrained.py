"""Getting other people's models, and saying which they were. Pictures never leave the machine."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from optibench.core.errors import InputError, ModelUnavailableError
from optibench.experiments.networks.running import precision


@contextmanager
def loading(name: str, extra: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # torch announces a download there, which is for results alone
            yield
    except InputError:
        raise
    except ImportError as error:
        raise ModelUnavailableError(
            f'{Path(name).name} needs the extra "{extra}": in the checkout, pip install ".[{extra}]"'
        ) from error
    except Exception as error:  # the hub, its HTTP client and the file formats share no base class
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise ModelUnavailableError(f"the model {name} could not be downloaded or loaded: {cause}") from error


def quiet_transformers() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def version_of(name: str | Path) -> str:
    """A model's name with its commit on the hub, or with a hash of its files; and the precision that it runs at."""
    path = Path(name)
    if not path.exists():
        from huggingface_hub import try_to_load_from_cache

        return f"{name} ({Path(str(try_to_load_from_cache(str(name), 'config.json'))).parent.name[:10]}, {precision()})"
    hashed = hashlib.sha256()
    for file in filter(Path.is_file, [path, *sorted(path.glob("[!.]*"))]):
        with file.open("rb") as opened:
            hashed.update(hashlib.file_digest(opened, "sha256").digest())
    return f"{path.resolve().name} ({hashed.hexdigest()[:10]}, {precision()})"
