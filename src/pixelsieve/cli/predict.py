"""The command ``pixelsieve predict``, which runs a batch."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pixelsieve.batch.options import FORMAT_CHOICES, MESH_FORMATS, OUTLINE_FORMATS, Options
from pixelsieve.batch.outcome import Outcome, summary
from pixelsieve.cli import parameters as shared
from pixelsieve.cli.networks import Weights, get_networks
from pixelsieve.cli.terminal import progress_bars, say, warn
from pixelsieve.recipes import METHODS, offers_pretrained

if TYPE_CHECKING:
    from pixelsieve.batch import Batch

    Format = str
    Program = str
    MeshFormat = str
else:
    Format = Literal[*FORMAT_CHOICES]
    Program = Literal[*OUTLINE_FORMATS]
    MeshFormat = Literal[*MESH_FORMATS]

_also = partial(shared.panel_option, "For other programs")
_structure = partial(shared.panel_option, "Structure and sizes")


def predict(
    context: typer.Context,
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A .sieve model, or a .sieveproj project.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")
    ],
    images: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="IMAGE",
            help="Image files, or folders of them. With a project, the default is its own images.",
            readable=False,
        ),
    ] = None,
    format: Annotated[
        Format,
        typer.Option(metavar="NAME", help=f"The labels' format: {', '.join(FORMAT_CHOICES)}."),
    ] = Options.format,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Also write each class's probability.")
    ] = False,
    probability_bits: Annotated[
        int, typer.Option(metavar="BITS", help="Write the probabilities as 8-bit or 16-bit images.")
    ] = Options.probability_bits,
    uncertainty: Annotated[
        bool, typer.Option("--uncertainty", help="Also write the uncertainty, from 0 to 1.")
    ] = False,
    objects: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLASS",
            help="Also separate and measure the objects of this class (id or name). Repeatable.",
        ),
    ] = None,
    outlines: Annotated[
        Program | None, _also("Also write outlines, for fiji or qupath.", metavar="PROGRAM")
    ] = None,
    class_masks: Annotated[
        bool, _also("Also write a binary mask for each class.", "--class-masks")
    ] = False,
    profile_plot: Annotated[
        bool, _also("Also plot the fractions by plane and by time, as SVG.", "--profile-plot")
    ] = False,
    keep_surround: Annotated[
        bool | None,
        typer.Option(
            "--keep-surround/--no-keep-surround",
            help="Measure the corners outside a CT scan's circle, or leave them out. By default, "
            "the model decides.",
        ),
    ] = None,
    specimen: shared.Specimen = None,
    leave_out: shared.LeaveOut = None,
    structure: Annotated[
        list[str] | None,
        _structure(
            "Measure this class's connectivity, surface and thickness (id or name). Repeatable.",
            metavar="CLASS",
        ),
    ] = None,
    thickness: Annotated[
        bool, _structure("Also write that class's local thickness as an image.", "--thickness")
    ] = False,
    mesh: Annotated[
        MeshFormat | None,
        _structure("Also write that class's surface as a mesh: stl or ply.", metavar="FORMAT"),
    ] = None,
    sizes: Annotated[
        bool,
        _structure(
            "Also write the size distribution of the --objects: D10, D50, D90 and a plot.",
            "--sizes",
        ),
    ] = False,
    summarise: Annotated[
        bool,
        typer.Option(
            "--summary",
            help="Also write each class's mean over the images, a plot and a methods paragraph.",
        ),
    ] = False,
    spot_check: Annotated[
        int,
        typer.Option(
            metavar="POINTS",
            help="Pick this many random points in the images, for you to check by eye.",
        ),
    ] = 0,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Also segment images that are very different from the training images."
        ),
    ] = False,
    overwrite: shared.Overwrite = False,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
    ] = None,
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
    """Segment images of any size, and measure the classes.

    It writes NAME_labels for each image, one measurements.csv and one review.html.
    With --objects, it also writes NAME_objects and one objects.csv.
    A project gives its images as the widget shows them, with masks and corrections.
    After an interruption, run the same command again to resume.

    Example: pixelsieve predict cells.sieve scans/ -o results/
    """
    if not images and not _is_project(model):
        raise typer.BadParameter("A model needs images to segment.", param_hint="IMAGE")
    options = Options(
        **shared.reading_fields(context.params),
        format=format,
        probabilities=probabilities,
        uncertainty=uncertainty,
        probability_bits=probability_bits,
        objects=objects or None,
        outlines=outlines,
        class_masks=class_masks,
        profile_plot=profile_plot,
        keep_surround=keep_surround,
        specimen=specimen,
        leave_out=tuple(leave_out or ()),
        structure=tuple(structure or ()),
        thickness=thickness,
        mesh=mesh,
        sizes=sizes,
        summary=summarise,
        spot_check=spot_check,
        force=force,
        overwrite=overwrite,
    )

    from pixelsieve.batch.running.executors import connect

    batch = _batch(model, images or [], output, options, weights, is_local=not scheduler)
    seen = []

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
    for outcome in sorted(set(outcomes) - set(seen)):  # failures that only the tables showed
        warn(f"{outcome.name}: {outcome.message}")
    failures = [outcome.name for outcome in outcomes if outcome.status == "failed"]
    place = f" The results are in {output}" if len(failures) < len(outcomes) else ""
    say(summary(outcomes) + place)
    if failures:
        say(f"Failed: {', '.join(failures)}")
        raise typer.Exit(1)


def _is_project(path: Path) -> bool:
    return path.suffix.lower() == ".sieveproj"


def _batch(
    path: Path,
    images: list[Path],
    output: Path,
    options: Options,
    weights: Path | None,
    is_local: bool,
) -> "Batch":
    """Return a `Batch` for the model or project file at `path`.

    If it `is_local`, and not for a cluster, any missing pretrained networks are downloaded.
    """
    from pixelsieve import load_model
    from pixelsieve.batch import Batch
    from pixelsieve.project.file import load_project

    if _is_project(path):
        project = load_project(path)
        features = METHODS[project.settings.method].parameters.get("features", ())
        if project.model is None and offers_pretrained(features):
            get_networks(weights)
        with progress_bars() as (bar,):
            batch = Batch.of_project(project, output, options, images, bar)
    else:
        batch = Batch(load_model(path), images, output, options)
    if batch.model.model_.probe and is_local:
        get_networks(weights)
    return batch
