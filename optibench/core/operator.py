"""Asking the person at the bench to do what no device can."""

import sys
from collections.abc import Callable
from typing import NamedTuple

from optibench.core.errors import UnansweredError


class Request(NamedTuple):
    """`text` is for a person. `device` is the table of `bench.toml` that has no hardware, and `value` is what its
    driver was asked for: whether the source is on, the flipper's view, or the stage's position in metres. For a
    physical scene, `device` is `scene`, and `value` its description; or False, to clear the view.
    """

    text: str
    device: str
    value: bool | str | float


Operator = Callable[[Request], None]
"""Returns once the request is carried out, or raises."""


def at_the_terminal(request: Request) -> None:
    """Ask on standard error, and wait for Enter."""
    print(f"{request.text}, then press Enter.", file=sys.stderr, flush=True)
    if not sys.stdin.readline():
        wireable = request.device not in ("scene", "bench")
        raise UnansweredError(
            f"nobody answered the request {request.text!r}",
            "run this at a terminal" + f", or name a driver for the {request.device} in bench.toml" * wireable,
        )
