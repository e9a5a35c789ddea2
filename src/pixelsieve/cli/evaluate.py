"""The command ``pixelsieve evaluate``, which scores a model on labelled images."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pixelsieve.cli import parameters as shared
from pixelsieve.cli.networks import Weights, get_networks
from pixelsieve.cli.terminal import progress_bars, say, show_table, warn

if TYPE_CHECKING:
    from pixelsieve.batch.labelled.evaluation import Evaluation
    from pixelsieve.segmentation.scores import Scores


def evaluate(
    context: typer.Context,
    model: shared.Model,
    images: shared.Images,
    labels: shared.Labels,
    as_json: Annotated[bool, typer.Option("--json", help="Print all scores as JSON.")] = False,
    weights: Weights = None,
    axes: shared.Axes = None,
    spacing: shared.Spacing = None,
    default_spacing: shared.DefaultSpacing = None,
    units: shared.Units = None,
    mask: shared.Mask = None,
    extra: shared.Extra = None,
    recursive: shared.Recursive = False,
    stack: shared.Stack = False,
    channels_by: shared.ChannelsBy = None,
    level: shared.Level = None,
    pixel_size: shared.PixelSize = None,
    channels: shared.Channels = None,
) -> None:
    """Score a model against labels that it was not trained on.

    Pixels labelled 0 are left out, unless 0 is one of the model's classes.

    Example: pixelsieve evaluate cells.sieve test/images/ --labels test/masks/
    """
    fields = shared.reading_fields(context.params)

    from pixelsieve import batch, load_model

    segmenter = load_model(model)
    examples = shared.find_examples(images, labels, fields)
    if segmenter.model_.probe:
        get_networks(weights)
    with progress_bars() as (bar,):
        result = batch.evaluate(segmenter, examples, bar)
    (_show_json if as_json else _show_tables)(result)
    if result.circular:
        warn(
            f"The labels of {', '.join(result.circular)} are this model's own result, so they "
            "score 100% whatever the truth is. Give labels that a person made or corrected."
        )
    for failure in result.failures:
        warn(f"{failure.name}: {failure.message}")
    if result.failures:
        raise typer.Exit(1)


def _show_tables(result: "Evaluation") -> None:
    from pixelsieve.report.summary import percent

    if result.pooled is None:
        return
    if len(result.images) > 1:
        means = (
            (name, percent(scores.mean_iou), percent(scores.balanced_accuracy))
            for name, scores in result.images.items()
        )
        show_table(("image", "mean IoU", "balanced accuracy"), means)
        say()
    classes, iou, accuracy = result.pooled
    rows = []
    for score in classes:
        shares = score.iou, score.dice, score.precision, score.recall
        rows.append(
            (str(score.class_id), score.class_name, f"{score.pixels:,}", *map(percent, shares))
        )
    show_table(("id", "class", "pixels", "IoU", "Dice", "precision", "recall"), rows)
    say(f"\nMean IoU {percent(iou)}, balanced accuracy {percent(accuracy)}.")


def _show_json(result: "Evaluation") -> None:
    def fields(scores: "Scores") -> dict[str, Any]:
        return scores._asdict() | {"classes": [row._asdict() for row in scores.classes]}

    document = {
        "pooled": result.pooled and fields(result.pooled),
        "images": {name: fields(scores) for name, scores in result.images.items()},
        "failures": {failure.name: failure.message for failure in result.failures},
        "circular": result.circular,
    }
    typer.echo(json.dumps(document, indent=1))
