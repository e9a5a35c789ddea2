"""``pixelsieve predict``."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pixelsieve.batch.options import OUTLINE_FORMATS, RESULT_FORMATS, Options
from pixelsieve.batch.outcome import Outcome, summary
from pixelsieve.cli import parameters as shared
from pixelsieve.cli.networks import Weights, get_networks
from pixelsieve.cli.terminal import progress_bars, say, warn

if TYPE_CHECKING:
    Format = str
    Program = str
else:
    Format, Program = Literal[*RESULT_FORMATS], Literal[*OUTLINE_FORMATS]

_also = partial(shared.panel_option, "For other programs")


def predict(
    context: typer.Context,
    model: shared.Model,
    images: shared.Images,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")
    ],
    format: Annotated[
        Format,
        typer.Option(metavar="NAME", help=f"The labels' format: {', '.join(RESULT_FORMATS)}."),
    ] = Options.format,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Also write each class's probability.")
    ] = False,
    uncertainty: Annotated[
        bool, typer.Option("--uncertainty", help="Also write the uncertainty, from 0 to 1.")
    ] = False,
    objects: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS",
            help="Also separate and measure the objects of the class with this id or name.",
        ),
    ] = None,
    outlines: Annotated[
        Program | None, _also("Also write outlines, for fiji or qupath.", metavar="PROGRAM")
    ] = None,
    class_masks: Annotated[
        bool, _also("Also write a binary mask for each class.", "--class-masks")
    ] = False,
    profile_plot: Annotated[
        bool, _also("Also plot a stack's fractions by plane, as SVG.", "--profile-plot")
    ] = False,
    keep_surround: Annotated[
        bool,
        typer.Option("--keep-surround", help="Measure outside a reconstruction's circle too."),
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Segment even images that are unlike anything learnt.")
    ] = False,
    overwrite: shared.Overwrite = False,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
    ] = None,
    weights: Weights = None,
    axes: shared.Axes = None,
    spacing: shared.Spacing = None,
    units: shared.Units = None,
    mask: shared.Mask = None,
    extra: shared.Extra = None,
    recursive: shared.Recursive = False,
    stack: shared.Stack = False,
    level: shared.Level = None,
    pixel_size: shared.PixelSize = None,
    channels: shared.Channels = None,
) -> None:
    """Segment images of any size, and measure the classes.

    It writes NAME_labels for each image, one measurements.csv and one review.html.
    With --objects, it also writes NAME_objects and one objects.csv.
    After an interruption, run the same command again to resume.

    Example: pixelsieve predict cells.sieve scans/ -o results/
    """
    options = Options(
        **shared.reading_fields(context.params),
        format=format,
        probabilities=probabilities,
        uncertainty=uncertainty,
        objects=objects,
        outlines=outlines,
        class_masks=class_masks,
        profile_plot=profile_plot,
        keep_surround=keep_surround,
        force=force,
        overwrite=overwrite,
    )

    from pixelsieve import load_model
    from pixelsieve.batch import Batch
    from pixelsieve.batch.executors import connect

    segmenter = load_model(model)
    if segmenter.model_.probe and not scheduler:
        get_networks(weights)
    batch, seen = Batch(segmenter, images, output, options), []

    def report(outcome: Outcome) -> None:
        seen.append(outcome)
        current(1, "")
        overall(len(seen) / len(batch.items), f"{len(seen)} of {len(batch.items)} images")
        if outcome.status == "failed":
            warn(f"{outcome.name}: {outcome.message}")

    cluster = connect(scheduler) if scheduler else nullcontext()
    with cluster as client, progress_bars(2) as (overall, current):
        overall(0, f"0 of {len(batch.items)} images")
        try:
            outcomes = batch.run(client, current, report)
        except KeyboardInterrupt:
            warn("Interrupted. Run the same command again to resume.", "yellow")
            raise
    for outcome in set(outcomes) - set(seen):
        warn(f"{outcome.name}: {outcome.message}")
    failures = [outcome.name for outcome in outcomes if outcome.status == "failed"]
    say(
        summary(outcomes)
        + (f" The results are in {output}" if len(failures) < len(outcomes) else "")
    )
    if failures:
        say(f"Failed: {', '.join(failures)}")
        raise typer.Exit(1)
