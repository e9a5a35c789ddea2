"""The commands ``pixelsieve structure`` and ``pixelsieve mesh``, which take one file of labels."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pixelsieve.cli import parameters as shared
from pixelsieve.cli.terminal import progress_bars, say, warn
from pixelsieve.errors import InputError
from pixelsieve.progress import Progress

if TYPE_CHECKING:
    from pixelsieve.image.image import Image

Labels = Annotated[
    Path,
    typer.Argument(
        metavar="LABELS", help="A label image, with an id for each class or object.", readable=False
    ),
]
Voids = Annotated[
    list[int] | None,
    typer.Option(
        "--specimen",
        metavar="ID",
        help="Work only inside the specimen. ID is the class of its pores and the air.",
    ),
]


def _file(text: str, *names: str) -> Any:
    return typer.Option(*names, metavar="FILE", help=text)


def structure(
    context: typer.Context,
    labels: Labels,
    class_id: Annotated[
        int, typer.Option("--id", metavar="ID", help="The id of the class to measure.")
    ],
    output: Annotated[Path | None, _file("Write the numbers as CSV.", "--output", "-o")] = None,
    plot: Annotated[Path | None, _file("Plot the thickness: .svg, .pdf or .png.")] = None,
    thickness: Annotated[Path | None, _file("Write the local thickness as an image.")] = None,
    specimen: Voids = None,
    overwrite: shared.Overwrite = False,
    axes: shared.Axes = None,
    spacing: shared.Spacing = None,
    units: shared.Units = None,
    mask: shared.Mask = None,
) -> None:
    """Measure a class's open and closed fraction, percolation, surface, thickness and skeleton.

    It prints the methods and the results. For a folder of scans, use predict with --structure.

    Example: pixelsieve structure results/core_labels.ome.tif --id 1 -o pores.csv
    """
    from pixelsieve import local_thickness, write_image
    from pixelsieve.batch.running.structure import structure_rows
    from pixelsieve.measurement.tables import write_table
    from pixelsieve.report.references import cited_in
    from pixelsieve.structure.sentences import structure_text
    from pixelsieve.structure.thickness import thickness_image

    with progress_bars() as (bar,):
        ids, inside, names = _opened(labels, context.params, [output, plot, thickness], bar)
        name = names.get(class_id, f"class {class_id}")
        rows = structure_rows(ids, inside, class_id, name, plot, bar)
        if not any(row["fraction"] for row in rows):
            warn(f"No measured pixel of {labels.name} has the id {class_id}.", "yellow")
        if output:
            named_rows = ({"image": labels.name} | row for row in rows)
            write_table(output, ["image", *rows[0]], named_rows)
        if thickness:
            values = local_thickness(ids, class_id, mask=inside, progress=bar)
            write_image(thickness, thickness_image(ids, values), None, bar)
    text = structure_text(rows)
    say("\n\n".join([text, *cited_in(text)]))
    if inside is None and not names:
        warn("The whole frame was measured. To leave out air, give --specimen or --mask.", "yellow")


def mesh(
    context: typer.Context,
    labels: Labels,
    chosen: Annotated[
        list[int],
        typer.Option("--id", metavar="ID", help="The id of a class or an object. Repeatable."),
    ],
    output: Annotated[Path, _file("The mesh: .stl or .ply.", "--output", "-o")],
    time: Annotated[int | None, typer.Option(metavar="N", help="The time point, from 0.")] = None,
    specimen: Voids = None,
    overwrite: shared.Overwrite = False,
    axes: shared.Axes = None,
    spacing: shared.Spacing = None,
    units: shared.Units = None,
    mask: shared.Mask = None,
) -> None:
    """Write a class, or some objects, as a closed and smooth mesh in the image's unit and place.

    Example: pixelsieve mesh results/core_labels.ome.tif --id 1 -o pores.stl
    """
    from pixelsieve import write_mesh
    from pixelsieve.report.references import cited_in
    from pixelsieve.structure.sentences import mesh_text

    with progress_bars() as (bar,):
        ids, inside, _ = _opened(labels, context.params, [output], bar)
        write_mesh(output, ids, chosen, mask=inside, time=time, progress=bar)
    say("\n\n".join([mesh_text(), *cited_in(mesh_text()), f"Wrote {output}"]))


def _opened(
    path: Path, given: dict[str, Any], targets: list[Path | None], progress: Progress
) -> tuple["Image", Any, Any]:
    """Check that the output `targets` may be written. Open and return labels, mask and class names.

    `given` holds the command's parameters by name.
    """
    from pixelsieve.batch import Reading
    from pixelsieve.batch.running.structure import open_measured

    spacing = shared.sizes_in(given["spacing"], "--spacing")
    mask = given["mask"] and Path(given["mask"])
    reading = Reading(axes=given["axes"], spacing=spacing, units=given["units"], mask=mask)
    wanted = [target.resolve() for target in targets if target]
    if len(set(wanted)) < len(wanted):
        raise InputError("Two of the files to write have the same name. Give each its own.")
    inputs = [path, mask] if mask else [path]
    for target in wanted:
        shared.check_free(target, given["overwrite"], inputs)
    return open_measured(path, reading, given["specimen"] or (), progress)
