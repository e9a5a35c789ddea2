"""`Segmenter`: strokes in, labels out."""

import copy
import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from pixelsieve._compiled.precompile import precompile
from pixelsieve.colours import default_colours
from pixelsieve.dataset.training_set import image_inputs, prepare
from pixelsieve.errors import InputError
from pixelsieve.exposure.examination import examine
from pixelsieve.features.base import Feature
from pixelsieve.features.library import Layout, candidates
from pixelsieve.image.axes import Spacing
from pixelsieve.image.inputs import ImageInputs
from pixelsieve.image.surround import find_surround
from pixelsieve.image.view import View
from pixelsieve.model.adjustments import Adjustments
from pixelsieve.model.estimate import Estimate
from pixelsieve.model.explanation import DisputedStroke, Explanation
from pixelsieve.model.familiarity import Check, StrangerError
from pixelsieve.model.image_check import check_image
from pixelsieve.model.model import THRESHOLD_NAME, Model
from pixelsieve.model.objects import ObjectSettings
from pixelsieve.model.predictor import Output, Predictor
from pixelsieve.parameters import Parameters
from pixelsieve.pretrained.weights import INSTALL_HINT, is_installed
from pixelsieve.progress import Progress, silent
from pixelsieve.recipes import Recipe
from pixelsieve.storage.atomic import replacing
from pixelsieve.training.checked_recipe import checked_recipe, filters_of
from pixelsieve.training.kernels import default_kernels
from pixelsieve.training.pipeline import retrain, train, with_reference

if TYPE_CHECKING:  # files need pydantic, which is imported when the first is read or written
    from pixelsieve.model.file.format import SavedModel

Extras = Mapping[str, Any] | None


class Segmenter(Parameters):
    """Learns from a few strokes which filters separate the classes, and segments with only those.

    Parameters
    ----------
    features : str, or list of features and preset names
        The candidates. The presets are in `pixelsieve.features.PRESETS`. ``["auto", "pretrained"]``
        also tries pretrained networks, which are downloaded when first needed.
    selection : {"committee", "wrapper", "prism", "cfs", "none"}
        How features are chosen. "prism" gives each class its own subset and binary classifier.
    learner : {"trees", "rdr", "rdr-committee", "knn", "prism", "threshold"} or classifier
        "threshold" goes by brightness or colour alone. None means a threshold where that is enough,
        and "trees" for the rest. With ``folds="random"`` or a fixed `smoothing`, None means no
        threshold, and Prism as published gets "knn". Any scikit-learn classifier may be given.
    folds : {"auto", "strokes", "images", "blocks", "random"}
        What the selection holds out. "random" makes the wrapper and Prism work as published. The
        accuracy is never estimated on random folds.
    position : bool
        Whether a pixel's row and column are candidates. That ties the model to the framing.
    match_intensity : "auto" or bool
        "auto" undoes another exposure, and leaves alone an image that fits. True brings every
        image to a common median and spread. False takes all values as they are.
    zero_is_class : bool
        Whether 0 in the labels is a class, as in a full mask, rather than unlabelled.
    random_state : int
        The same seed and input give the same model.
    smoothing : "auto" or float
        "auto" blends several scales, as suits each class. A number is the one sigma with which
        the votes are smoothed, in pixels.
    weigh_classes : bool
        Whether each class gets weights and a bias of its own. Otherwise none is favoured.

    Attributes
    ----------
    model_ : Model
        All that prediction needs.
    estimate_ : Estimate
        Held-out accuracy, precision, recall and confusion matrix.
    explanation_ : Explanation
        What each class relies on, and the selection's error curves.
    class_names_, class_colours_ : dict
        For each class id, a name and a colour ("#rrggbb"). Change them freely; they are saved.
    class_bias_ : dict
        For each class id, how much more (above 0) or less of it to predict, in log odds. Like the
        next eight, it acts without training again, is saved, and is reset by `fit`.
    extra_smoothing_ : float
        The sigma of further smoothing, in pixels.
    background_ : int or None
        The id of the class that is shown as transparent, and is not counted as objects. If it
        is None, a class named "background" is the background.
    object_settings_ : dict
        For some class ids, the `ObjectSettings` with which a batch separates and sorts objects.
    view_ : View
        The level or pixel size, and the channels, at which batches read this model's files.
    keep_surround_ : bool
        Whether the corners of a reconstruction are measured too, outside the scanned cylinder.
    needs_mask_ : bool
        Whether the model was trained inside a mask. A result without one is then marked.
    specimen_void_ : int or None
        The id of the class of pores and air, to measure only inside the specimen. That is found
        in each image by `find_specimen`. No label changes.
    left_out_ : set
        The ids of classes that get no row and count for no share, such as resin.
    fitted_params_ : dict
        The parameters at the time of `fit`.

    References
    ----------
    R. Herbrich and T. Scheffer (1997), "Generation of task-specific segmentation procedures as a
    model selection task". H. Liu and H. Zhao (2018), "Multi-task feature selection for advancing
    performance of image segmentation".

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(size=(64, 64))
    >>> image[:, 32:] *= 4
    >>> strokes = np.zeros((64, 64), np.uint8)
    >>> strokes[[10, 50], 4:28], strokes[[10, 50], 36:60] = 1, 2
    >>> Segmenter().fit(image, strokes).predict(image)[32, [8, 56]].tolist()
    [1, 2]
    """

    model_: Model
    estimate_: Estimate
    explanation_: Explanation
    class_names_: dict[int, str]
    class_colours_: dict[int, str]
    class_bias_: dict[int, float]
    extra_smoothing_: float
    background_: int | None
    object_settings_: dict[int, ObjectSettings]
    view_: View
    keep_surround_: bool
    needs_mask_: bool
    specimen_void_: int | None
    left_out_: set[int]
    fitted_params_: dict[str, Any]

    def __init__(
        self,
        features: str | Sequence[Feature | str] = "auto",
        selection: str = "committee",
        learner: Any = None,
        folds: str = "auto",
        position: bool = False,
        match_intensity: bool | Literal["auto"] = "auto",
        zero_is_class: bool = False,
        random_state: int = 0,
        smoothing: float | str = "auto",
        weigh_classes: bool = True,
    ) -> None:
        self.features = features
        self.selection = selection
        self.learner = learner
        self.folds = folds
        self.position = position
        self.match_intensity = match_intensity
        self.zero_is_class = zero_is_class
        self.random_state = random_state
        self.smoothing = smoothing
        self.weigh_classes = weigh_classes

    def fit(
        self,
        images: Any,
        scribbles: Any,
        axes: str | None = None,
        spacing: Spacing = None,
        extras: Extras = None,
        mask: Any = None,
        progress: Progress | None = None,
    ) -> Self:
        """Select features and train.

        Parameters
        ----------
        images
            An array or an `Image`, or a list of them. Of a lazy array, only the strokes'
            surroundings and a sample of their planes are read.
        scribbles
            For each image, class ids in its shape without the channel axis. 0 is unlabelled.
        axes
            Letters of TCZYX. By default those of the `Image`, or else YX or ZYX, with C where the
            image has an axis that the scribbles lack.
        spacing
            The pixel size along the spatial axes.
        extras
            Other images that are candidate features, by name: one for each image.
        mask
            For each image, where to work. Strokes outside it are ignored.
        progress
            Called with the fraction done and the step's name. Raising cancels, and changes nothing.

        Returns
        -------
        Segmenter
            This estimator, fitted.
        """
        recipe = self._recipe()
        inputs, labels = image_inputs(images, scribbles, axes, spacing, extras, mask)
        precompile(default_kernels, takes_part=True)
        data = prepare(inputs, labels, self.zero_is_class, self.match_intensity)
        calibration = data.calibration
        layout = Layout(calibration.channels, calibration.pixel, calibration.is_volume)
        extra_names = list(inputs[0].extras)
        offered = candidates(filters_of(self.features), layout, extra_names, self.position)
        result = train(data, offered, recipe, progress or silent)
        model = with_reference(result, data)
        adjustments = Adjustments(needs_mask=any(one.mask is not None for one in inputs))
        self._set_trained(model, result.estimate, result.explanation, adjustments)
        return self

    def refitted(
        self,
        images: Any,
        scribbles: Any,
        axes: str | None = None,
        spacing: Spacing = None,
        extras: Extras = None,
        mask: Any = None,
    ) -> Self:
        """Return a copy that is trained on new strokes with the same features, for a preview.

        Parameters
        ----------
        images, scribbles, axes, spacing, extras, mask
            As in `fit`. The strokes may have other classes than before.

        Returns
        -------
        Segmenter
            A copy with this model's blend, adjustments, estimate and explanation. The last two
            do not cover a new class. It is quick to make, since no features are selected.
        """
        fitted = Segmenter(**self.fitted_params_)
        old = self.model_
        inputs, labels = image_inputs(images, scribbles, axes, spacing, extras, mask)
        data = prepare(
            inputs, labels, fitted.zero_is_class, fitted.match_intensity, old.calibration
        )
        model = retrain(data, old, fitted._recipe())
        before = old.classes.tolist()
        now = model.classes.tolist()
        estimate = self.estimate_.for_classes(now)
        explanation = self.explanation_.for_classes(before, now, len(model.encoding.features))
        other = copy.copy(self)
        other._set_trained(model, estimate, explanation, self.adjustments_.for_classes(now))
        other.fitted_params_ = self.fitted_params_
        other.class_names_ |= {i: name for i, name in self.class_names_.items() if i in now}
        other.class_colours_ |= {i: colour for i, colour in self.class_colours_.items() if i in now}
        return other

    def check(
        self,
        image: Any,
        axes: str | None = None,
        spacing: Spacing = None,
        extras: Extras = None,
        mask: Any = None,
    ) -> Check:
        """Compare a sample of an image with the training images, and see how sure the model is.

        Parameters
        ----------
        image, axes, spacing, extras, mask
            As in `predict`.

        Returns
        -------
        Check
            Its familiarity, whether it needs review and why, and its gain and offset.
        """
        return self.predictor(image, axes, spacing, extras, mask, force=True).check

    def predictor(
        self,
        image: Any,
        axes: str | None = None,
        spacing: Spacing = None,
        extras: Extras = None,
        mask: Any = None,
        force: bool = False,
    ) -> Predictor:
        """Check an image against the model, and return what predicts it region by region.

        Parameters
        ----------
        image, axes, spacing, extras, mask, force
            As in `predict`.

        Returns
        -------
        Predictor
            Its `check` is what `check` returns, and costs next to nothing after a prediction.
        """
        if not isinstance(image, ImageInputs):
            named = self.model_.calibration.image(image, axes, spacing)
            image = ImageInputs(named, extras or {}, mask)
        if self.model_.probe and not is_installed():
            raise InputError(INSTALL_HINT)
        importance = np.sum(self.explanation_.relevance, axis=0)
        source = check_image(self.model_, importance, image)
        source, examination = examine(self.model_.calibration, source)
        surround = find_surround(source.image) if self.model_.threshold else None
        predictor = Predictor(
            self.adjusted_model_, source, examination=examination, surround=surround
        )
        if predictor.is_stranger and not force:
            raise StrangerError(image.image.name, predictor.check)
        return predictor

    def predict(
        self,
        image: Any,
        axes: str | None = None,
        spacing: Spacing = None,
        extras: Extras = None,
        mask: Any = None,
        progress: Progress | None = None,
        force: bool = False,
    ) -> Any:
        """Segment an image.

        Parameters
        ----------
        image
            An array, an `Image` or `ImageInputs`. A dask array gives a lazy result.
        axes, spacing
            As in `fit`. A bare array takes the model's.
        extras
            The extra images that the model selected, by name.
        mask
            Where to work.
        progress
            As in `fit`.
        force
            Whether to segment an image that is unlike anything learnt. Otherwise it is refused.

        Returns
        -------
        ndarray or dask array
            The painted ids, in the image's shape without its channel axis. Pixels that are masked
            out or hold no data get ``model_.no_data``.
        """
        predictor = self.predictor(image, axes, spacing, extras, mask, force)
        return _evaluate(predictor, "labels", progress)

    def predict_proba(
        self,
        image: Any,
        axes: str | None = None,
        spacing: Spacing = None,
        extras: Extras = None,
        mask: Any = None,
        progress: Progress | None = None,
        force: bool = False,
    ) -> Any:
        """Predict each class's probability at each pixel.

        Parameters
        ----------
        image, axes, spacing, extras, mask, progress, force
            As in `predict`.

        Returns
        -------
        ndarray or dask array
            Float32, with the class axis first, in the order of `classes_`.
        """
        predictor = self.predictor(image, axes, spacing, extras, mask, force)
        return _evaluate(predictor, "probabilities", progress)

    def predict_uncertainty(
        self,
        image: Any,
        axes: str | None = None,
        spacing: Spacing = None,
        extras: Extras = None,
        mask: Any = None,
        progress: Progress | None = None,
        force: bool = False,
    ) -> Any:
        """Predict how unsure the model is of each pixel.

        Parameters
        ----------
        image, axes, spacing, extras, mask, progress, force
            As in `predict`.

        Returns
        -------
        ndarray or dask array
            From 0 to 1: one minus the lead of the most probable class over the next.
        """
        predictor = self.predictor(image, axes, spacing, extras, mask, force)
        return _evaluate(predictor, "uncertainty", progress)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.sieve`` file, which `load_model` reads.

        Parameters
        ----------
        path
            An old file there stays whole until the new one is.
        """
        content = self.to_bytes()
        with replacing(path) as temporary:
            temporary.write_bytes(content)

    def to_bytes(self) -> bytes:
        """Serialise the model.

        Returns
        -------
        bytes
            The content of the ``.sieve`` file. The same model always gives the same bytes.
        """
        from pixelsieve.model.file.format import SavedModel, write_model

        saved = SavedModel(
            parameters=self.fitted_params_,
            model=self.model_,
            estimate=self.estimate_,
            explanation=self.explanation_,
            class_names=_default_names(self.classes_) | self.class_names_,
            class_colours=default_colours(self.classes_) | self.class_colours_,
            adjustments=self.adjustments_,
        )
        return write_model(saved)

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> Self:
        """Load a fitted `Segmenter` from the content of a ``.sieve`` file.

        Parameters
        ----------
        content
            From `to_bytes`.
        name
            What messages call the file.

        Returns
        -------
        Segmenter
        """
        from pixelsieve.model.file.format import read_model

        return cls._from_saved(read_model(io.BytesIO(content), name))

    @classmethod
    def _from_saved(cls, saved: "SavedModel") -> Self:
        self = cls(**saved.parameters)
        self._set_trained(saved.model, saved.estimate, saved.explanation, saved.adjustments)
        self.class_names_ = saved.class_names
        self.class_colours_ = saved.class_colours
        return self

    def _set_trained(
        self, model: Model, estimate: Estimate, explanation: Explanation, adjustments: Adjustments
    ) -> None:
        """Set all learnt attributes. The classes get their default names and colours."""
        self.model_ = model
        self.estimate_ = estimate
        self.explanation_ = explanation
        self.fitted_params_ = self.get_params(deep=False)
        self.class_names_ = _default_names(model.classes)
        self.class_colours_ = default_colours(model.classes)
        self.adjustments_ = adjustments

    @property
    def adjustments_(self) -> Adjustments:
        """The settings that act without training, such as `class_bias_`, as one settable value."""
        return Adjustments(
            self.class_bias_,
            self.extra_smoothing_,
            self.background_,
            self.object_settings_,
            self.view_,
            self.keep_surround_,
            self.needs_mask_,
            self.specimen_void_,
            tuple(self.left_out_),
        ).checked(self.classes_.tolist())

    @adjustments_.setter
    def adjustments_(self, adjustments: Adjustments) -> None:
        self.class_bias_ = dict.fromkeys(self.classes_.tolist(), 0.0) | adjustments.class_bias
        self.extra_smoothing_ = adjustments.extra_smoothing
        self.background_ = adjustments.background
        self.object_settings_ = dict(adjustments.objects)
        self.view_ = adjustments.view
        self.keep_surround_ = adjustments.keep_surround
        self.needs_mask_ = adjustments.needs_mask
        self.specimen_void_ = adjustments.specimen_void
        self.left_out_ = set(adjustments.left_out)

    @property
    def adjusted_model_(self) -> Model:
        """The trained model with the user's class biases and extra smoothing applied."""
        return self.adjustments_.applied_to(self.model_)

    def __getattr__(self, name: str) -> Any:
        """Raise scikit-learn's `NotFittedError` if a learnt attribute is read before `fit`."""
        if name.endswith("_") and not name.startswith("_") and "model_" not in vars(self):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This Segmenter has no {name} yet. Call fit first.")
        raise AttributeError(f"'Segmenter' object has no attribute {name!r}")

    @property
    def classes_(self) -> np.ndarray:
        """The class ids, in rising order."""
        return self.model_.classes

    @property
    def selected_features_(self) -> list[str]:
        """The names of all features in use: the selected, best first, and then the others."""
        return [feature.name for feature in self.model_.encoding.features]

    @property
    def class_features_(self) -> dict[int, list[str]]:
        """For each class id, the names of the features that it relies on, most relevant first."""
        names = self.selected_features_
        features = {}
        for place, label in enumerate(self.classes_.tolist()):
            order = np.argsort(np.negative(self.explanation_.relevance[place]), kind="stable")
            features[label] = [names[i] for i in order if self.explanation_.support[place][i]]
        return features

    @property
    def class_scales_(self) -> dict[int, dict[tuple[str, float], float]]:
        """For each class id, the share of its score that comes from each classifier and sigma.

        The keys are "selected", "narrow" or "pretrained", for the features that the classifier
        reads, and the sigma of the smoothing in pixels. The largest share comes first. A class that
        the threshold decides has the one key "threshold", with the sigma of its blur.
        """
        blend = self.model_.blend
        keys = [(name, sigma) for name in self.model_.voter_names for sigma in blend.sigmas]
        threshold = self.model_.threshold
        scales = {}
        for place, label in enumerate(self.classes_.tolist()):
            if threshold and self.model_.is_by_threshold[place]:
                scales[label] = {(THRESHOLD_NAME, threshold.sigma): 1.0}
                continue
            shares = blend.shares[..., place].ravel()
            order = np.argsort(-shares, kind="stable")
            scales[label] = {keys[i]: float(shares[i]) for i in order if shares[i]}
        return scales

    @property
    def disputed_strokes_(self) -> list[DisputedStroke]:
        """The strokes that contradict the other strokes, and so may be mistakes, worst first."""
        return list(self.explanation_.disputed)

    @property
    def estimated_accuracy_(self) -> float | None:
        """The balanced accuracy on held-out strokes or images, from 0 to 1; None if unknown."""
        return self.estimate_.accuracy

    @property
    def rules_(self) -> str:
        """The rules of a rule learner or of Prism selection, as text. Otherwise it is empty."""
        return self.explanation_.rules_text(self.class_names_)

    @property
    def resolved_learner(self) -> Any:
        """The learner that is used: `learner`, or the default if that is None."""
        default = "knn" if (self.selection, self.folds) == ("prism", "random") else "trees"
        return default if self.learner is None else self.learner

    def _recipe(self) -> Recipe:
        return checked_recipe(self.get_params(deep=False), self.resolved_learner)


def load_model(path: str | os.PathLike[str]) -> Segmenter:
    """Read a ``.sieve`` file.

    Parameters
    ----------
    path
        A file that `Segmenter.save` wrote, in this release or an earlier one.

    Returns
    -------
    Segmenter
        Fitted. A damaged, foreign or newer file raises `InputError`.
    """
    from pixelsieve.model.file.format import read_model

    return Segmenter._from_saved(read_model(Path(path), Path(path).name))


def _default_names(classes: np.ndarray) -> dict[int, str]:
    return {label: f"class {label}" for label in classes.tolist()}


def _evaluate(predictor: Predictor, output: Output, progress: Progress | None) -> Any:
    """Predict an image's labels, probabilities or uncertainty: lazily for dask, else at once."""
    if hasattr(predictor.source.image.data, "__dask_graph__"):
        from pixelsieve.model.dask_array import predict_lazily

        return predict_lazily(predictor, output)
    return predictor.compute(output, progress or silent)
