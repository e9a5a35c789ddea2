"""The methods that the widget and the commands offer by name, as `Segmenter`'s parameters."""

from typing import Any, NamedTuple

SELECTIONS = ("committee", "wrapper", "prism", "cfs", "none")
LEARNERS = ("trees", "rdr", "rdr-committee", "knn", "prism")


class Method(NamedTuple):
    """A title and a description in an analyst's words, and the parameters that they stand for."""

    title: str
    description: str
    parameters: dict[str, Any]


_AS_PUBLISHED = {"smoothing": 0.0, "weigh_classes": False}

METHODS = {
    "committee": Method(
        "Automatic",
        "A committee of wrappers picks a few dozen filters, and trees classify. The most accurate.",
        {"selection": "committee"},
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
