"""``pixelsieve train``."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pixelsieve.cli import parameters as shared
from pixelsieve.cli.networks import Weights, get_networks
from pixelsieve.cli.terminal import progress_bars, say, show_table
from pixelsieve.recipes import FOLDS, LEARNER_NAMES, METHODS, SELECTIONS, offers_pretrained

if TYPE_CHECKING:
    Method = str
    Selection = str
    Learner = str
    Folds = str
else:
    Method, Selection, Learner, Folds = (
        Literal[*names] for names in (METHODS, SELECTIONS, LEARNER_NAMES, FOLDS)
    )

_METHODS = "\n\n".join(f"{name}: {method.description}" for name, method in METHODS.items())
_OVERRIDES = ("selection", "learner", "folds", "smoothing", "weigh_classes")
_SETTINGS = ("position", "match_intensity", "zero_is_class", "random_state")


_model = partial(shared.panel_option, "The model")
_part = partial(shared.panel_option, "Parts of the method")


def train(
    context: typer.Context,
    images: shared.Images,
    labels: shared.Labels,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The .sieve file to write.")
    ],
    class_name: Annotated[
        list[str] | None, typer.Option(metavar="ID=NAME", help="A class's name. Repeatable.")
    ] = None,
    specimen: shared.Specimen = None,
    leave_out: shared.LeaveOut = None,
    overwrite: shared.Overwrite = False,
    method: Annotated[Method, _model(_METHODS, metavar="NAME")] = "committee",
    zero_is_class: Annotated[
        bool, _model("Take 0 for a class, as in a full mask.", "--zero-is-class")
    ] = False,
    match_intensity: Annotated[
        bool | None,
        _model(
            "Level every image's brightness and contrast, or none. If unset, only an image with "
            "another exposure is matched.",
            "--match-intensity/--no-match-intensity",
        ),
    ] = None,
    position: Annotated[
        bool, _model("Offer a pixel's position, for images framed alike.", "--position")
    ] = False,
    random_state: Annotated[int, _model("The seed.", "--random-state", "--seed", metavar="N")] = 0,
    features: Annotated[
        list[str] | None,
        _part(
            "Candidates, such as auto, full, gabor32 or pretrained. Repeatable.", metavar="PRESET"
        ),
    ] = None,
    selection: Annotated[Selection | None, _part(", ".join(SELECTIONS), metavar="NAME")] = None,
    learner: Annotated[Learner | None, _part(", ".join(LEARNER_NAMES), metavar="NAME")] = None,
    folds: Annotated[
        Folds | None, _part("What to hold out: strokes, images, blocks, random.", metavar="NAME")
    ] = None,
    smoothing: Annotated[
        float | None,
        _part("In pixels; 0 for none. Chosen from the data if unset.", metavar="SIGMA"),
    ] = None,
    weigh_classes: Annotated[
        bool | None, _part("Mildly favour the classes that cover more.", "--weigh/--no-weigh")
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
    """Select features and train a model on labelled images.

    Example: pixelsieve train scan.tif --labels strokes.png -o cells.sieve
    """
    fields, names = shared.reading_fields(context.params), _class_names(class_name)

    from pixelsieve import Segmenter, batch
    from pixelsieve.batch.running.objects import named_class
    from pixelsieve.report.summary import class_listing, facts, pretrained_sentences

    examples = shared.find_examples(images, labels, fields)
    read = [path for example in examples for path in (example.path, *example.files.paths)]
    output = output if output.suffix else output.with_suffix(".sieve")
    shared.check_free(output, overwrite, read)
    for example in examples:
        say(f"{example.files.item.name}: labels from {example.path.name}")
    chosen = _parameters(context.params)
    if offers_pretrained(chosen.get("features", ())):
        get_networks(weights)
    with progress_bars() as (bar,):
        model = batch.train(Segmenter(**chosen), examples, names, bar)
    model.specimen_void_ = None if specimen is None else named_class(model, specimen)
    model.left_out_ = {named_class(model, choice) for choice in leave_out or ()}
    model.save(output)
    show_table(*class_listing(model))
    say(f"\n{model.estimate_.summary}\nKept {facts(model)['Features']}.")
    say("\n".join([*pretrained_sentences(model), f"Saved {output}"]))


def _parameters(given: dict[str, Any]) -> dict[str, Any]:
    """The method's parameters, and those that the user set in their place."""
    chosen = {name: given[name] for name in (*_OVERRIDES, *_SETTINGS) if given[name] is not None}
    if presets := given["features"]:
        chosen["features"] = presets[0] if len(presets) == 1 else list(presets)
    return METHODS[given["method"]].parameters | chosen


def _class_names(texts: list[str] | None) -> dict[int, str]:
    names = shared.pairs(texts, "--class-name", "ID=NAME")
    if wrong := [label for label in names if not label.isdecimal()]:
        raise typer.BadParameter(f"{wrong[0]!r} is not a class id.", param_hint="--class-name")
    return {int(label): name for label, name in names.items()}
