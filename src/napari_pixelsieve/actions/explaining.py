"""Asking the model why, and where to paint next: maps, filters, doubts, and other methods."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from napari.utils import Colormap

from napari_pixelsieve.actions.images import Images, image_reader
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
from napari_pixelsieve.workers import prediction
from napari_pixelsieve.workers.training import Trial, train
from pixelsieve.errors import InputError
from pixelsieve.model import TILE, DisputedStroke, Output, Predictor
from pixelsieve.progress import Progress, shared_out
from pixelsieve.recipes import METHODS

T = TypeVar("T")

MOST_MAPS = 8
"""Of more classes, only the one in hand gets its probability shown."""


class Explaining:
    """The actions that show the model's reasons and its doubts."""

    def __init__(
        self, session: Session, trainer: Trainer, preview: Preview, images: Images, queue: JobQueue
    ) -> None:
        self._session, self._trainer, self._preview = session, trainer, preview
        self._images, self._queue = images, queue
        self._places_shown: list[object] = []
        self._doubts: tuple[object, list[dict[str, int]]] = None, []
        self._compared: tuple[TrainingRequest | None, list[Trial]] = None, []

    @property
    def trials(self) -> list[Trial]:
        """The methods that have been compared, for as long as only the method has changed."""
        request, trials = self._compared
        return trials if request == _with_method(self._trainer.request, "committee") else []

    @property
    def disputed(self) -> list[DisputedStroke]:
        """The places where paint contradicts the other strokes, worst first."""
        trained = self._trainer.trained
        is_own = trained and not trained.file and trained.request is self._trainer.request
        return trained.model.disputed_strokes_ if trained and is_own else []

    def show_map(self, output: Output) -> None:
        """Show the uncertainty, or each class's probability in the class's colour."""
        session, entry, view = self._session, self._session.entry, self._preview.region
        parent, in_hand = entry.layer_image, entry.strokes and entry.strokes.selected_label

        def start(trained: TrainedModel) -> None:
            ids = trained.model.classes_.tolist()
            if output == "uncertainty":
                self._ask(every, partial(show, [("uncertainty", "#ff00ff")]))
            elif len(ids) <= MOST_MAPS:
                self._ask(every, partial(show, list(map(look, ids))))
            else:
                index = ids.index(in_hand) if in_hand in ids else 0
                self._ask(partial(one, index), partial(show, [look(ids[index])]))
                session.messages.tell(
                    "For another class's probability, choose that class and click again."
                )

        def every(predictor: Predictor, progress: Progress) -> list[Patch]:
            return prediction.maps(predictor, output, parent, view, progress)

        def one(index: int, predictor: Predictor, progress: Progress) -> list[Patch]:
            return [prediction.probability(predictor, index, parent, view, progress)]

        def look(class_id: int) -> tuple[str, str]:
            style = session.classes[class_id]
            return f"probability of {style.name}", style.colour

        def show(looks: list[tuple[str, str]], patches: list[Patch]) -> None:
            self._hide_views()
            for number, ((name, colour), patch) in enumerate(zip(looks, patches, strict=True)):
                colormap = Colormap([f"{colour}00", f"{colour}b0"], name=f"to {colour}")
                shown = entry, f"{output} {number}", patch, name, colormap, (0, 1)
                session.display.later(partial(self._view, *shown))

        self._trainer.when_ready(partial(self._if_current, entry, start))

    def show_feature(self, index: int) -> None:
        """Show one of the features that the model has kept."""
        trained, entry, view = self._trainer.trained, self._session.entry, self._preview.region
        if trained is None:
            return
        feature, parent = trained.model.model_.encoding.features[index], entry.layer_image
        inputs = trained.matched(entry.inputs)

        def work(progress: Progress) -> tuple[Patch, tuple[float, float]]:
            predictor = trained.model.predictor(inputs, force=True)
            patch = prediction.response(predictor, feature, parent, view, progress)
            low, high = np.quantile(patch.data.ravel()[::7], [0.005, 0.995]).tolist()
            return patch, (low, high if high > low else low + 1)

        def show(result: tuple[Patch, tuple[float, float]]) -> None:
            self._hide_views()
            self._view(entry, "feature", result[0], feature.name, "gray", result[1])

        self._queue.start(work, show)

    def show_where_to_paint(self) -> None:
        """Move the view to the most doubtful place that has not been shown lately."""
        session, entry, view = self._session, self._session.entry, self._preview.region
        parent, strokes = entry.layer_image, entry.labels()

        region = prediction.searched_region(parent, view)

        def start(trained: TrainedModel) -> None:
            key = trained, self._trainer.basis(entry), region
            if self._doubts[0] == key:
                return show(key, self._doubts[1])
            self._ask(
                lambda predictor, tell: prediction.doubtful_places(
                    predictor, strokes, region, tell
                ),
                partial(show, key),
            )

        def show(key: object, places: list[dict[str, int]]) -> None:
            self._doubts = key, places
            if not places:
                return session.messages.tell("The model is in doubt nowhere.")
            viewport.look_at(session.viewer, parent, self._next_of(places))
            session.messages.tell(
                "The model is unsure in the middle of the view. Paint a stroke there."
            )

        self._trainer.when_ready(partial(self._if_current, entry, start))

    def show_disputed(self) -> None:
        """Go to the next place where paint contradicts the other strokes."""
        session, trained = self._session, self._trainer.trained
        if not (trained and self.disputed):
            return
        stroke = self._next_of(self.disputed)
        inputs = list(trained.request.strokes)[stroke.image]
        entry = next(x for x in session.entries if x.has_work and x.is_open and x.inputs is inputs)
        painted, predicted = (session.classes[i].name for i in (stroke.painted, stroke.predicted))

        def look() -> None:
            place = dict(zip("TZYX", stroke.point, strict=True))
            session.display.later(
                partial(viewport.look_at, session.viewer, entry.layer_image, place)
            )
            session.messages.tell(
                f"The paint in the middle of the view says '{painted}', but the other strokes say "
                f"'{predicted}'. Erase it if it slipped, or else paint more such places."
            )

        self._images.choose(entry, look)

    def suggest_image(self) -> None:
        """Go to the image without strokes in whose middle the model is least sure."""
        session = self._session

        def start(trained: TrainedModel) -> None:
            painted, model = trained.request.strokes, self._trainer.styled(trained.model)
            free = [
                x
                for x in session.listed
                if not (x.has_strokes and x.is_open and x.inputs in painted)
            ]
            readers = [
                (entry, read)
                for entry in free
                if (read := image_reader(entry, session.settings.view))
            ]

            def work(progress: Progress) -> dict[ImageEntry, float]:
                doubts = {}
                for (entry, read), share in shared_out(progress, readers):
                    with suppress(InputError):  # the model cannot rank what it cannot read
                        region = prediction.middle_of(image := read(), TILE)
                        predictor = model.predictor(image, force=True)
                        [doubt] = predictor.run(region, ["uncertainty"], share)
                        doubts[entry] = float(doubt.mean())
                return doubts

            self._queue.start(work, go)

        def go(doubts: dict[ImageEntry, float]) -> None:
            if not doubts:
                raise InputError("No image without strokes suits the model. Add some under Images.")
            note = f"Of {len(doubts)} images without strokes, the model is least sure of this one."
            self._images.choose(
                max(doubts, key=doubts.__getitem__), partial(session.messages.tell, note)
            )

        self._trainer.when_ready(start)

    def compare_methods(self) -> None:
        """Train every method on the present strokes, without changing the model in use."""

        def start(trained: TrainedModel) -> None:
            request = self._trainer.request
            _, trials = self._compared = _with_method(request, "committee"), list[Trial]()
            for method in METHODS:
                self._queue.start(partial(_try, _with_method(request, method)), trials.append)

        self._trainer.when_ready(start)

    def _next_of(self, places: list[T]) -> T:
        """The first of these that has not been shown since all of them were."""
        if all(place in self._places_shown for place in places):
            self._places_shown = []
        self._places_shown.append(place := next(x for x in places if x not in self._places_shown))
        return place

    def _if_current(self, entry: ImageEntry, action: Callable[[T], object], value: T) -> None:
        if entry is self._session.current:
            action(value)

    def _ask(self, work: Callable[[Predictor, Progress], T], done: Callable[[T], object]) -> None:
        """Run `work` with the settled model on the current image. Its answer is for that only."""
        entry, trained = self._session.entry, self._trainer.settled
        assert trained is not None
        model, inputs = self._trainer.styled(trained.model), trained.matched(entry.inputs)
        self._queue.start(
            lambda tell: work(model.predictor(inputs, force=True), tell),
            partial(self._if_current, entry, done),
        )

    def _hide_views(self) -> None:
        for layer in self._session.viewer.layers:
            if "view" in plugin_metadata(layer):
                derived.set_visible(layer, False)

    def _view(
        self, entry: ImageEntry, role: str, patch: Patch, name: str, colormap: Any, limits: Any
    ) -> None:
        """Show a patch in the image's layer of that role, which is made if there is none."""
        if entry is not self._session.current:
            return
        viewer, parent = self._session.viewer, entry.layer_image
        own = [x for x in derived.find(viewer, role, parent.layer) if x.ndim == len(parent.axes)]
        if own:
            derived.move(layer := own[0], parent, patch)
        else:
            layer = derived.new_image(parent, role, patch, contrast_limits=limits)
            plugin_metadata(layer)["view"] = True
        layer.contrast_limits_range = layer.contrast_limits = limits
        layer.name, layer.colormap, layer.visible = name, colormap, True
        derived.add_below(viewer, layer, entry.strokes)
        for labels in derived.predictions(viewer):
            derived.set_visible(labels, False)


def _with_method(request: TrainingRequest, method: str) -> TrainingRequest:
    return replace(request, settings=request.settings.model_copy(update={"method": method}))


def _try(request: TrainingRequest, progress: Progress) -> Trial:
    method = request.settings.method
    try:
        if uses_networks(method):
            require_networks(progress)
        start = time.perf_counter()
        model = train(request, lambda done, _: progress(done, METHODS[method].title)).model
    except InputError as error:
        return Trial(method, problem=str(error))
    seconds = time.perf_counter() - start
    count, accuracy = len(model.selected_features_), model.estimated_accuracy_
    return Trial(method, count, accuracy, seconds, interval=model.estimate_.interval)
