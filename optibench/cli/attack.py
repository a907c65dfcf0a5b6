"""`optibench attack`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from optibench.cli.output import Json, emit

app = Typer(help="Try to undo a protection.", no_args_is_help=True)


@app.command()
def deconvolve(
    image: Annotated[Path, Argument(help="A picture, or a .npy of linear light: rows × columns (× channels).")],
    psf: Annotated[
        Path, Option(help="A .npy with its axis at size // 2, or a picture of a point; on the same pixels.")
    ],
    out: Annotated[Path, Option(help="A .npy of linear light, or a .png.")],
    method: Annotated[
        str, Option(help="Or least-squares, wiener, richardson-lucy, raf, taf, twf.")
    ] = "total-variation",
    beyond: Annotated[Literal["auto", "black", "open"], Option(help="What lay beyond the picture's edge.")] = "auto",
    encoding: Annotated[Literal["srgb", "linear"] | None, Option(help="Needed for 16-bit pictures.")] = None,
    as_json: Json = False,
) -> None:
    """Invert a known blur, with the strongest attack that needs no trained model."""
    from optibench.workflows.attacking import attack_picture

    told = attack_picture(image, psf, out, method, beyond, encoding)
    emit(as_json, told, ["Wrote {out}, by {method}, with the scene {beyond} beyond its edge".format(**told)])
