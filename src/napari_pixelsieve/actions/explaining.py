"""Showing why the model decides as it does, and where more strokes would help."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from napari.utils import Colormap

from napari_pixelsieve.actions.images import Images
from napari_pixelsieve.actions.networks import require_networks, uses_networks
from napari_pixelsieve.actions.preview import Preview
from napari_pixelsieve.actions.training import Trainer
from napari_pixelsieve.jobs import JobQueue
from napari_pixelsieve.layers import derived, viewport
from napari_pixelsieve.layers.basics import plugin_metadata
from napari_pixelsieve.layers.derived import Patch
from napari_pixelsieve.state.image_entry import ImageEntry
from napari_pixelsieve.state.requests import TrainedModel, TrainingRequest
from napari_pixelsieve.state.session import Session
from napari_pixelsieve.storage.images import image_reader
from napari_pixelsieve.workers import prediction
from napari_pixelsieve.workers.training import Trial, run_trial
from pixelsieve.errors import InputError
from pixelsieve.model import DisputedStroke, Output, Predictor
from pixelsieve.progress import Progress, shared_out
from pixelsieve.recipes import METHODS

T = TypeVar("T")

MOST_MAPS = 8
"""With more classes, only the probability of the brush's class is shown."""

_UNCERTAINTY_COLOUR = "#ff00ff"
_MAP_ALPHA = "b0"  # the opacity of a map where its value is 1, in hexadecimal


class Explaining:
    """Shows a model's probabilities, uncertainty and filters, and where more strokes would help.

    It also compares the training methods on the user's strokes.
    """

    def __init__(
        self, session: Session, trainer: Trainer, preview: Preview, images: Images, queue: JobQueue
    ) -> None:
        self._session = session
        self._trainer = trainer
        self._preview = preview
        self._images = images
        self._queue = queue
        self._places_shown: list[object] = []
        self._doubts: list[dict[str, int]] = []
        self._doubts_key: object = None
        self._trials: list[Trial] = []
        self._trials_key: TrainingRequest | None = None

    @property
    def trials(self) -> list[Trial]:
        """The accuracy and time of each compared training method, or [] if out of date."""
        return self._trials if self._trials_key == _for_any_method(self._trainer.request) else []

    @property
    def disputed(self) -> list[DisputedStroke]:
        """The strokes that look like another class than they were painted as, worst first."""
        trained = self._trainer.trained
        if trained is None or trained.file or trained.request is not self._trainer.request:
            return []
        return trained.model.disputed_strokes_

    def show_map(self, output: Output) -> None:
        """Add a layer of the model's uncertainty, or a layer of each class's probability."""
        session = self._session
        entry = session.entry
        parent = entry.layer_image
        view = self._preview.region
        brush_class = entry.strokes.selected_label if entry.strokes else None

        def start(trained: TrainedModel) -> None:
            ids = trained.model.classes_.tolist()
            if output == "uncertainty":
                self._predict(all_maps, partial(show, [("uncertainty", _UNCERTAINTY_COLOUR)]))
            elif len(ids) <= MOST_MAPS:
                self._predict(all_maps, partial(show, list(map(name_and_colour, ids))))
            else:
                index = ids.index(brush_class) if brush_class in ids else 0
                self._predict(partial(one_map, index), partial(show, [name_and_colour(ids[index])]))
                session.messages.tell(
                    "For another class's probability, choose that class and click again."
                )

        def all_maps(predictor: Predictor, progress: Progress) -> list[Patch]:
            return prediction.maps(predictor, output, parent, view, progress)

        def one_map(index: int, predictor: Predictor, progress: Progress) -> list[Patch]:
            return [prediction.probability(predictor, index, parent, view, progress)]

        def name_and_colour(class_id: int) -> tuple[str, str]:
            style = session.classes[class_id]
            return f"probability of {style.name}", style.colour

        def show(styles: list[tuple[str, str]], patches: list[Patch]) -> None:
            self._hide_maps()
            for number, ((name, colour), patch) in enumerate(zip(styles, patches, strict=True)):
                colormap = Colormap([f"{colour}00", f"{colour}{_MAP_ALPHA}"], name=f"to {colour}")
                role = f"{output} {number}"
                session.display.later(
                    partial(self._show_patch, entry, role, patch, name, colormap, (0, 1))
                )

        self._trainer.when_ready(partial(self._if_current, entry, start))

    def show_feature(self, index: int) -> None:
        """Add a layer that shows the model's filter number `index` on the current image."""
        entry = self._session.entry
        trained = self._trainer.trained
        if trained is None:
            return
        feature = trained.model.model_.encoding.features[index]
        parent = entry.layer_image
        view = self._preview.region
        inputs = trained.matched(entry.inputs)

        def work(progress: Progress) -> tuple[Patch, tuple[float, float]]:
            predictor = trained.model.predictor(inputs, force=True)
            patch = prediction.response(predictor, feature, parent, view, progress)
            return patch, prediction.contrast_limits(patch.data)

        def show(computed: tuple[Patch, tuple[float, float]]) -> None:
            patch, limits = computed
            self._hide_maps()
            self._show_patch(entry, "feature", patch, feature.name, "gray", limits)

        self._queue.start(work, show)

    def show_where_to_paint(self) -> None:
        """Move the view to where the model is least sure. Each call shows the next such place."""
        session = self._session
        entry = session.entry
        parent = entry.layer_image
        strokes = entry.labels()
        region = prediction.searched_region(parent, self._preview.region)

        def start(trained: TrainedModel) -> None:
            key = trained, self._trainer.basis(entry), region
            if key == self._doubts_key:
                show(key, self._doubts)
            else:
                self._predict(search, partial(show, key))

        def search(predictor: Predictor, progress: Progress) -> list[dict[str, int]]:
            return prediction.doubtful_places(predictor, strokes, region, progress)

        def show(key: object, places: list[dict[str, int]]) -> None:
            self._doubts_key = key
            self._doubts = places
            if places:
                viewport.look_at(session.viewer, parent, self._next_of(places))
                note = "The model is unsure in the middle of the view. Paint a stroke there."
            else:
                note = "No uncertain place was found. Paint wherever you see a mistake."
            session.messages.tell(note)

        self._trainer.when_ready(partial(self._if_current, entry, start))

    def show_disputed(self) -> None:
        """Move the view to the next stroke that looks like another class than it was painted as."""
        session = self._session
        trained = self._trainer.trained
        if not (trained and self.disputed):
            return
        stroke = self._next_of(self.disputed)
        inputs = list(trained.request.strokes)[stroke.image]
        entry = next(x for x in session.entries if x.has_work and x.is_open and x.inputs is inputs)
        painted = session.classes[stroke.painted].name
        predicted = session.classes[stroke.predicted].name

        def look() -> None:
            place = dict(zip("TZYX", stroke.point, strict=True))
            session.display.later(
                partial(viewport.look_at, session.viewer, entry.layer_image, place)
            )
            session.messages.tell(
                f"The middle of the view is painted as '{painted}', but looks like your strokes of "
                f"'{predicted}'. If the brush slipped, erase it. If not, paint more such places."
            )

        self._images.choose(entry, look)

    def suggest_image(self) -> None:
        """Go to the unpainted image on which the model is least sure, judged by its centre."""
        session = self._session

        def start(trained: TrainedModel) -> None:
            model = self._trainer.styled(trained.model)
            painted = trained.request.strokes
            readers = []
            for entry in session.listed:
                is_painted = entry.has_strokes and entry.is_open and entry.inputs in painted
                if not is_painted and (read := image_reader(entry, session.settings.view)):
                    readers.append((entry, read))

            def work(progress: Progress) -> dict[ImageEntry, float]:
                uncertainties = {}
                for (entry, read), part in shared_out(progress, readers):
                    with suppress(InputError):  # the model cannot rank what it cannot read
                        image = read()
                        predictor = model.predictor(image, force=True)
                        uncertainties[entry] = prediction.mean_uncertainty(predictor, image, part)
                return uncertainties

            self._queue.start(work, go_to_least_sure)

        def go_to_least_sure(uncertainties: dict[ImageEntry, float]) -> None:
            if not uncertainties:
                raise InputError(
                    "The project has no unpainted image that the model can read. "
                    "Add some under Images."
                )
            least_sure = max(uncertainties, key=uncertainties.__getitem__)
            note = (
                f"Of {len(uncertainties)} images without strokes, the model is least sure of this "
                "one. Paint where the preview is wrong."
            )
            self._images.choose(least_sure, partial(session.messages.tell, note))

        self._trainer.when_ready(start)

    def compare_methods(self) -> None:
        """Train each method on the strokes, for the accuracies in `trials`. The model stays."""

        def start(trained: TrainedModel) -> None:
            request = self._trainer.request
            self._trials_key = _for_any_method(request)
            self._trials = []
            for method in METHODS:
                work = partial(_try_method, _with_method(request, method))
                self._queue.start(work, self._trials.append)

        self._trainer.when_ready(start)

    def _next_of(self, places: list[T]) -> T:
        """Return the first of `places` that the view has not visited, starting over at the end."""
        if all(place in self._places_shown for place in places):
            self._places_shown = []
        place = next(place for place in places if place not in self._places_shown)
        self._places_shown.append(place)
        return place

    def _if_current(self, entry: ImageEntry, action: Callable[[T], object], value: T) -> None:
        if entry is self._session.current:
            action(value)

    def _predict(
        self, work: Callable[[Predictor, Progress], T], done: Callable[[T], object]
    ) -> None:
        """Queue `work(predictor, progress)` for the current image, and pass its result to `done`.

        `done` is skipped if the user has gone to another image.
        """
        entry = self._session.entry
        trained = self._trainer.settled
        assert trained is not None
        model = self._trainer.styled(trained.model)
        inputs = trained.matched(entry.inputs)
        self._queue.start(
            lambda progress: work(model.predictor(inputs, force=True), progress),
            partial(self._if_current, entry, done),
        )

    def _hide_maps(self) -> None:
        for layer in self._session.viewer.layers:
            if "view" in plugin_metadata(layer):
                derived.set_visible(layer, False)

    def _show_patch(
        self, entry: ImageEntry, role: str, patch: Patch, name: str, colormap: Any, limits: Any
    ) -> None:
        """Show probabilities, uncertainty or a filter's values in a layer, and hide the labels.

        The image's layer for that purpose, its `role`, is reused if there is one.
        """
        if entry is not self._session.current:
            return
        viewer = self._session.viewer
        parent = entry.layer_image
        old = [x for x in derived.find(viewer, role, parent.layer) if x.ndim == len(parent.axes)]
        if old:
            layer = old[0]
            derived.move(layer, parent, patch)
        else:
            layer = derived.new_image(parent, role, patch, contrast_limits=limits)
            plugin_metadata(layer)["view"] = True
        layer.contrast_limits_range = layer.contrast_limits = limits
        layer.name = name
        layer.colormap = colormap
        layer.visible = True
        derived.add_below(viewer, layer, entry.strokes)
        for labels in derived.predictions(viewer):
            derived.set_visible(labels, False)


def _with_method(request: TrainingRequest, method: str) -> TrainingRequest:
    return replace(request, settings=request.settings.model_copy(update={"method": method}))


def _for_any_method(request: TrainingRequest) -> TrainingRequest:
    """Return a training request with a fixed method, to compare only strokes and other settings."""
    return _with_method(request, "committee")


def _try_method(request: TrainingRequest, progress: Progress) -> Trial:
    """Train with a request's method, and return its accuracy and time, or why it could not run."""
    method = request.settings.method
    try:
        if uses_networks(method):
            require_networks(progress)
        return run_trial(request, progress)
    except InputError as error:
        return Trial(method, problem=str(error))
