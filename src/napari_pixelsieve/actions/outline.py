"""The outline of the specimen that is measured, as a layer in which it can be corrected."""

import math
from functools import partial

import numpy as np

from napari_pixelsieve.actions.results import Results
from napari_pixelsieve.layers import derived
from napari_pixelsieve.layers.result_layer import ResultLayer
from napari_pixelsieve.layers.strokes import DENSE_PIXELS
from napari_pixelsieve.state.result import ResultMeasurements
from napari_pixelsieve.state.session import Session
from pixelsieve.errors import InputError
from pixelsieve.segmentation import CorrectedLabels

ROLE = "specimen"
_COLOUR = "#ffffff"


class Outline:
    """Shows the specimen of the last measurement, for as long as its result is the image's own."""

    def __init__(self, session: Session, results: Results) -> None:
        self._session, self._results = session, results
        self._shown: ResultMeasurements | None = None

    @property
    def layer(self) -> ResultLayer | None:
        """The outline's layer, if it is in the viewer."""
        return next(iter(derived.find(self._session.viewer, ROLE)), None)

    def choose_void(self, class_id: int | None) -> None:
        """Measure inside the specimen, whose pores and air have this class, or else everywhere."""
        self._session.classes.adjust(specimen_void=class_id)
        self._session.changed()
        if self._session.current and self._session.current.result:
            self._results.measure()

    def correct(self) -> None:
        """Arm the brush on the outline. If there is none, measure first."""

        def arm(table: ResultMeasurements, _: object) -> None:
            self._shown = None
            self.advance()
            self._session.display.flush()
            if (layer := self.layer) is None:
                raise InputError("Only the present result has an outline, and no pyramid has one.")
            derived.set_visible(layer, True)
            self._session.viewer.layers.selection.active, layer.mode = layer, "paint"
            self._session.messages.tell(
                "The brush adds to the specimen, and the eraser takes from it."
            )

        self._results.measure(arm)

    def advance(self) -> None:
        """Show the specimen that has just been measured, or remove one that no longer applies."""
        session, entry, table = self._session, self._session.current, self._results.table
        own = (
            entry.result
            if entry and session.classes.adjustments.specimen_void is not None
            else None
        )
        if table and table is not self._shown and table.result is own and not own.is_pyramid:
            self._shown = table
            self._show(table)
        elif self._shown and self._shown.result is not own:
            self._shown = None
            session.display.later(partial(session.display.remove, *filter(None, [self.layer])))

    def _show(self, table: ResultMeasurements) -> None:
        session, entry, found = self._session, self._session.entry, table.found_specimen
        assert found is not None
        corrected = CorrectedLabels(found, entry.start_outline(tuple(found.data.shape)))
        is_small = math.prod(corrected.shape) <= DENSE_PIXELS
        patch = derived.Patch(np.array(corrected) if is_small else corrected)
        if (layer := self.layer) is None:
            layer = derived.new_labels(
                entry.layer_image, ROLE, patch, name=f"{entry.name} specimen", opacity=1
            )
            derived.recolour(layer, {1: _COLOUR})
            layer.contour = 1
            session.display.later(partial(derived.add_below, session.viewer, layer, entry.strokes))
        elif (
            is_small and layer.corrected and np.array_equal(layer.corrected.labels.data, found.data)
        ):
            return  # and the user can still undo
        else:
            derived.relocate(layer, entry.layer_image, patch)
        layer.correct_in(corrected)
