"""The filters in a user's words: the groups to choose from, and what each filter responds to."""

from dataclasses import asdict

from pixelsieve.features.base import Feature

GROUPS = {
    "Brightness": {
        "Intensity": "the pixel's own brightness",
        "Gaussian": "the brightness around the pixel",
        "Median": "the usual brightness nearby, without specks",
    },
    "Contrast": {
        "DifferenceOfGaussians": "places brighter or darker than their surroundings",
        "LocalContrast": "places that stand out from their surroundings' variation",
        "Slope": "the side on which the surroundings are brighter",
    },
    "Edges": {
        "GradientMagnitude": "edges",
        "StructureTensor": "edges that run one way, or corners",
    },
    "Blobs and lines": {
        "Laplacian": "bright or dark blobs",
        "Hessian": "blobs, lines and membranes",
        "Ridge": "lines and sheets",
    },
    "Roughness": {
        "Deviation": "how rough or smooth the place is",
        "Entropy": "how many different grey values there are nearby",
    },
    "Gabor textures": {
        "Gabor": "stripes {period} px apart, in one direction",
        "GaborEnergy": "texture with a grain of {period} px",
        "RelativeEnergy": "how much of the texture has a grain of {period} px",
    },
    "Shapes (morphology)": {"Morphology": "the brightest or darkest shapes up to a size"},
}
"""For each group, its families by class name, each with what it responds to."""

_PHRASES = {family: text for group in GROUPS.values() for family, text in group.items()} | {
    "RegionDescriptor": "the colour or the edges of 3 x 3 pixels",
    "Position": "where in the image the pixel lies",
    "Extra": "the values of your own layer",
}


def group_of(feature: Feature) -> str | None:
    """Return the name of an image filter's group, such as "Edges" or "Brightness", or None."""
    return next((name for name, group in GROUPS.items() if type(feature).__name__ in group), None)


def responds_to(feature: Feature) -> str:
    """Return a few plain words on what a feature measures.

    >>> from pixelsieve.features import Gabor
    >>> responds_to(Gabor(0.125, 0))
    'stripes 8 px apart, in one direction'
    """
    frequency = asdict(feature).get("frequency")
    phrase = _PHRASES.get(type(feature).__name__, feature.title)
    return phrase.format(period=f"{1 / frequency:.2g}") if frequency else phrase
