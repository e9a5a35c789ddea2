"""The command ``pixelsieve inspect``, which describes a saved model."""

from pathlib import Path
from typing import Annotated

import typer

from pixelsieve.cli import parameters as shared
from pixelsieve.cli.terminal import say, show_table


def inspect(
    model: shared.Model,
    report: Annotated[
        Path | None,
        typer.Option(
            "--report",
            "-o",
            metavar="FILE",
            help="Write a self-contained HTML report, with figures and a methods paragraph.",
        ),
    ] = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Show a model's accuracy, each class's features, and any rules.

    Example: pixelsieve inspect cells.sieve -o report.html
    """
    if report:
        shared.check_free(report, overwrite, [model])

    from pixelsieve import load_model
    from pixelsieve.batch.results.fingerprints import model_fingerprint
    from pixelsieve.report.summary import class_listing, facts, findings

    segmenter = load_model(model)
    for name, value in (facts(segmenter) | {"Fingerprint": model_fingerprint(segmenter)}).items():
        say(f"{name + ':':20}{value}")
    say()
    show_table(*class_listing(segmenter))
    say("\n".join(["", segmenter.estimate_.summary, *findings(segmenter)]))
    for label, features in segmenter.class_features_.items():
        say(f"\nFeatures of {segmenter.class_names_[label]}, most relevant first", "bold")
        say("\n".join(f"  {feature}" for feature in features))
    if segmenter.rules_:
        say("\nRules", "bold")
        say(segmenter.rules_)
    if report:
        from pixelsieve.report.html import write_report

        write_report(report, segmenter, model.name)
        say(f"\nWrote {report}")
