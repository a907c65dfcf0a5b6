"""`optibench score`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from optibench.cli.output import Json, emit
from optibench.core.errors import ModelUnavailableError

app = Typer(help="Score results that were made elsewhere.", no_args_is_help=True)


@app.command()
def captions(
    references: Annotated[Path, Argument(help="COCO's captions, or a Karpathy file.")],
    results: Annotated[Path, Argument(help="A JSON list of image_id and caption.")],
    no_meteor: Annotated[
        bool, Option("--no-meteor", help="Leave out METEOR, which takes Java ten seconds or more.")
    ] = False,
    per_image: Annotated[bool, Option("--per-image", help="Add each image's scores to the JSON.")] = False,
    as_json: Json = False,
) -> None:
    """BLEU, ROUGE-L, CIDEr and METEOR, on the scale of COCO's toolkit."""
    from optibench.experiments.datasets.captions import read_captioned
    from optibench.experiments.metrics import meteor, score_captions

    read = read_captioned(references, results)
    scores, missing = score_captions(read.candidates, read.references), "it was not asked for" if no_meteor else None
    try:
        if not no_meteor:
            scores.whole["meteor"], scores.per_image["meteor"] = meteor(read.candidates, read.references)
    except ModelUnavailableError as error:
        missing = str(error)
    told: dict[str, Any] = {
        "images": len(read.ids),
        **scores.whole,
        "meteor": scores.whole.get("meteor"),
        "meteor_missing": missing,
    }
    if per_image:
        columns = {name: values.tolist() for name, values in scores.per_image.items()}
        told["per_image"] = {
            image: {name: column[n] for name, column in columns.items()} for n, image in enumerate(read.ids)
        }
    lines = [f"{name:8} {value:.4f}" for name, value in scores.whole.items()] + [f"meteor   not run: {missing}"] * bool(
        missing
    )
    emit(as_json, told, [f"{len(read.ids)} images", *lines])
