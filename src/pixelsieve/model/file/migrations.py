"""Turns the content of older ``.sieve`` files into that of the next version."""

from typing import Any

from pixelsieve.exposure.migration import reference_of_version_2


def from_version_1(manifest: dict[str, Any], parts: dict[str, bytes]) -> None:
    """Convert a model file's content from version 1 to 2, in place.

    Version 1 had one classifier, whose weighted shares were blurred with one sigma.
    """
    sigma = manifest.pop("smoothing")
    classes = manifest["classes"]
    columns = list(range(len(manifest["features"])))
    manifest["stages"] = [
        {"columns": columns, "pitch": sigma / 2, "classifier": manifest.pop("classifier")}
    ]
    manifest["blend"] = {
        "sigmas": [sigma],
        "weights": [[[1.0] * len(classes)]],
        "bias": [0.0] * len(classes),
        "vote_weights": [entry.pop("weight") for entry in classes],
    }
    manifest["adjustments"] = {}
    parameters = manifest["parameters"]
    if parameters["selection"] == "prism":
        parameters["learner"] = parameters["learner"] or "knn"  # what None stood for
    for name in [name for name in parts if name.startswith("classifier/")]:
        parts[name.replace("classifier/", "stages/0/", 1)] = parts.pop(name)


def from_version_2(manifest: dict[str, Any], parts: dict[str, bytes]) -> None:
    """Convert a model file's content from version 2 to 3, in place.

    Version 2 blurred the votes only within each plane, and described the training images by larger
    patches.
    """
    manifest["blend"]["widest_z_sigma"] = 0.0
    appearance = manifest["calibration"].pop("appearance", None)
    if appearance:
        manifest["calibration"]["reference"] = reference_of_version_2(appearance)


MIGRATIONS = (from_version_1, from_version_2)
