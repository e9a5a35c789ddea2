"""The ways to train, by name. Listing them loads no numerical library."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


class Part(NamedTuple):
    """A feature selection or a learner: its function's import path, and its name in reports."""

    function: str
    description: str

    def load(self) -> Callable[..., Any]:
        """Import and return the function that selects features, or that trains the classifier."""
        return pkgutil.resolve_name(f"pixelsieve.{self.function}")


SELECTIONS = {
    "committee": Part("selection.methods:committee", "a committee of forward-selection wrappers"),
    "wrapper": Part("selection.methods:wrapper", "a forward-selection wrapper"),
    "prism": Part("selection.methods:prism", "Prism rule induction, separately for each class"),
    "cfs": Part("selection.methods:cfs", "correlation-based feature selection (CFS)"),
    "none": Part("selection.methods:everything", "none"),
}
"""Each takes a `Table`, a `Recipe` and a `Progress`, and gives a `Choice`."""

LEARNERS = {
    "trees": Part("learners.methods:trees", "extremely randomised trees"),
    "rdr": Part("learners.methods:ripple_down_rules", "ripple-down rules"),
    "rdr-committee": Part("learners.methods:committee", "a committee of ripple-down rule sets"),
    "knn": Part("learners.methods:neighbours", "nearest neighbours"),
    "prism": Part("learners.methods:prism", "Prism rules"),
}
"""Each takes a `Table` and a seed, and gives a `LearnerResult`."""

THRESHOLD = "threshold"
"""The learner that goes by brightness or colour alone. It needs no selection, and no table."""

LEARNER_NAMES = (*LEARNERS, THRESHOLD)

FOLDS = ("auto", "strokes", "images", "blocks", "random")

PRETRAINED = "pretrained"
"""Among the `features`, it offers those of pretrained networks beside the filters."""


def offers_pretrained(features: Any) -> bool:
    """Tell whether `Segmenter`'s `features`, a name or a list, include "pretrained"."""
    return PRETRAINED in ([features] if isinstance(features, str) else features)


@dataclass(frozen=True)
class Recipe:
    """`Segmenter`'s parameters, checked and with their defaults resolved.

    With `tries_threshold`, a threshold is tried first, and the learner does only what that cannot.
    `is_trial` marks a run on some of the folds, which only serves to estimate the accuracy.
    """

    selection: str
    learner: Any
    folds: str
    smoothing: float | None
    weigh_classes: bool
    seed: int
    pretrained: bool = False
    tries_threshold: bool = False
    is_trial: bool = False

    @property
    def is_as_published(self) -> bool:
        """Whether to train as the original papers do, on random folds of pixels.

        No noise is then added for the differences between strokes or exposures.
        """
        return self.folds == "random"

    @property
    def has_narrow_stage(self) -> bool:
        """Whether a second classifier, on small filters, is trained to sharpen the borders.

        Printed rules and a user's own classifier must be the whole model, so they get none.
        """
        return not self.is_as_published and self.learner in ("trees", "knn")


class Method(NamedTuple):
    """A way to train as the widget offers it: title, description and `Segmenter`'s parameters."""

    title: str
    description: str
    parameters: dict[str, Any]


_AS_PUBLISHED = {"smoothing": 0.0, "weigh_classes": False}

METHODS = {
    "committee": Method(
        "Automatic",
        "A threshold if brightness is enough. Otherwise a committee of wrappers picks a few dozen "
        "filters, and trees classify. Fast and accurate.",
        {"selection": "committee"},
    ),
    "pretrained": Method(
        "Automatic, with pretrained networks",
        "Also tries DINOv2 and ResNet, and keeps them if they help. For images where shape "
        "decides, such as radiographs. Much slower.",
        {"features": ["auto", PRETRAINED]},
    ),
    THRESHOLD: Method(
        "Threshold: brightness or colour only",
        "Puts each border halfway between the brightness on its two sides, under uneven light too. "
        "Computes no other filter.",
        {"learner": THRESHOLD},
    ),
    "wrapper": Method(
        "Wrapper: few filters, in order",
        "Adds one filter at a time for as long as that helps on held-out strokes.",
        {"selection": "wrapper"},
    ),
    "prism": Method(
        "Prism: filters for each class",
        "Rules pick each class's own filters, and each class gets its own classifier.",
        {"selection": "prism"},
    ),
    "rules": Method(
        "Readable rules",
        "The wrapper picks filters for rules with exceptions, which you can read and quote.",
        {"selection": "wrapper", "learner": "rdr"},
    ),
    "cfs": Method(
        "Correlation (CFS)",
        "Keeps filters that follow the classes and differ from each other.",
        {"selection": "cfs"},
    ),
    "none": Method(
        "No selection",
        "Uses every filter. Slower, and seldom better.",
        {"selection": "none"},
    ),
    "herbrich-scheffer": Method(
        "Herbrich and Scheffer (1997)",
        "As published: grey value, 32 Gabor and 6 non-linear filters, the wrapper on 1,000 random "
        "pixels, and a committee of 10 sets of ripple-down rules.",
        {
            "features": "radiograph",
            "selection": "wrapper",
            "learner": "rdr-committee",
            "folds": "random",
            **_AS_PUBLISHED,
        },
    ),
    "liu-zhao": Method(
        "Liu and Zhao (2018)",
        "As published: 3 x 3 region descriptors, Prism's pure rules for each class, and one "
        "3-nearest-neighbour classifier for each class.",
        {"features": "regions", "selection": "prism", "folds": "random", **_AS_PUBLISHED},
    ),
}
