"""Measuring inside the specimen, and showing its outline as a layer that the user can correct."""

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
    """Shows the outline of the specimen, inside which classes are measured, as a layer to edit."""

    def __init__(self, session: Session, results: Results) -> None:
        self._session = session
        self._results = results
        self._shown: ResultMeasurements | None = None

    @property
    def layer(self) -> ResultLayer | None:
        """The layer of the specimen's outline, or None if the viewer has none."""
        return next(iter(derived.find(self._session.viewer, ROLE)), None)

    def choose_void(self, class_id: int | None) -> None:
        """Set the class of the pores and the air around the specimen, and measure only inside it.

        With None, the whole image is measured.
        """
        self._session.classes.adjust(specimen_void=class_id)
        self._session.changed()
        if self._session.current and self._session.current.result:
            self._results.measure()

    def correct(self) -> None:
        """Select the brush on the specimen's outline. The specimen is found first if need be."""
        session = self._session

        def select_brush(*_: object) -> None:
            self._shown = None
            self.advance()
            session.display.flush()
            if (layer := self.layer) is None:
                raise InputError(
                    "This result has no outline to correct. A kept copy has none, and neither "
                    "has a very wide image. Show the latest result, or draw a mask."
                )
            derived.set_visible(layer, True)
            session.viewer.layers.selection.active = layer
            layer.mode = "paint"
            session.messages.tell("The brush adds to the specimen, and the eraser takes from it.")

        self._results.measure(select_brush)

    def advance(self) -> None:
        """Show the outline of a newly measured specimen, or remove one that is out of date."""
        session = self._session
        table = self._results.table
        result = None
        if session.current and session.classes.adjustments.specimen_void is not None:
            result = session.current.result
        is_new = table is not self._shown
        if table and is_new and table.result is result and not table.result.is_pyramid:
            self._shown = table
            self._show(table)
        elif self._shown and self._shown.result is not result:
            self._shown = None
            layers = derived.find(session.viewer, ROLE)
            session.display.later(partial(session.display.remove, *layers))

    def _show(self, table: ResultMeasurements) -> None:
        session = self._session
        entry = session.entry
        specimen = table.found_specimen
        assert specimen is not None
        corrected = CorrectedLabels(specimen, entry.start_outline(tuple(specimen.data.shape)))
        is_small = math.prod(corrected.shape) <= DENSE_PIXELS
        patch = derived.Patch(np.array(corrected) if is_small else corrected)
        layer = self.layer
        if layer is None:
            name = f"{entry.name} specimen"
            layer = derived.new_labels(entry.layer_image, ROLE, patch, name=name, opacity=1)
            derived.recolour(layer, {1: _COLOUR})
            layer.contour = 1
            session.display.later(partial(derived.add_below, session.viewer, layer, entry.strokes))
        else:
            old = layer.corrected
            if is_small and old and np.array_equal(old.labels.data, specimen.data):
                return  # the layer stays as it is, so the user can still undo
            derived.relocate(layer, entry.layer_image, patch)
        layer.correct_in(corrected)
