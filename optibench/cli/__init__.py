"""The `optibench` command. Each command imports what it needs when it runs, so that the light ones are quick."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from optibench.cli import (
    attack,
    bench,
    calibrate,
    capture,
    checks,
    design,
    devices,
    evaluate,
    lens,
    retrieve,
    runs,
    score,
)
from optibench.core.errors import OptibenchError
from optibench.core.version import VERSION

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
for _command in (
    *(
        runs.demo,
        bench.gui,
        bench.init,
        checks.doctor,
        checks.first_day,
        devices.stage,
        calibrate.calibrate,
        calibrate.check,
    ),
    *(lens.psf, devices.load, capture.capture, capture.export, evaluate.evaluate, evaluate.report, runs.info),
    *(retrieve.retrieve, retrieve.influence, design.design),
):
    app.command()(_command)
app.command("import")(capture.import_)
app.add_typer(lens.app, name="lens")
app.add_typer(score.app, name="score")
app.add_typer(attack.app, name="attack")
app.add_typer(devices.app, name="mirror")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"optibench {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Put a privacy lens on a deformable-mirror bench, calibrate it, and judge what the lens hides."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake becomes one line on standard error, and a non-zero status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a redirected stream on Windows is not Unicode
    try:
        return int(app(arguments, prog_name="optibench", standalone_mode=False) or 0)
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        message = error.format_message()
        print(message if message.startswith("Usage:") else f"optibench: {message}", file=sys.stderr)
        return 2
    except (OptibenchError, OSError) as error:
        print("optibench:", *str(error).split(), file=sys.stderr)
        return 1
