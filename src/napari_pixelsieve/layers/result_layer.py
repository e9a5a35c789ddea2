"""The Labels layer of a result, which records what the user paints as corrections."""

from collections import deque
from typing import Any

import numpy as np
from napari.layers import Labels

from napari_pixelsieve.layers.private import clear_undo_history
from pixelsieve.segmentation import CorrectedLabels

_UNDO_STEPS = 100  # napari's own limit


class ResultLayer(Labels):
    """A Labels layer that records every pixel under the brush as a correction.

    napari reports only the pixels whose id changes. With only those, an object that the user has
    painted out would come back as a ring when a later model draws it larger. So this layer records
    the whole brush in `corrected`, and undo and redo restore those corrections too.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.corrected: CorrectedLabels | None = None
        self._done: deque[dict[Any, np.ndarray]] = deque(maxlen=_UNDO_STEPS + 1)
        self._undone: list[dict[Any, np.ndarray]] = []
        self.events.paint.connect(self._remember)

    @property
    def _type_string(self) -> str:
        """The type "labels". napari would take this class's name, which its writers do not know."""
        return "labels"

    def correct_in(self, corrected: CorrectedLabels | None) -> None:
        """Store the user's painting in `corrected` from now on, and clear the undo history."""
        clear_undo_history(self)
        self.corrected = corrected
        self._done.clear()
        self._remember()

    def take_edits(self) -> bool:
        """Record direct changes to the layer's array as corrections. Return whether any exist."""
        corrected = self.corrected
        if corrected is None or not isinstance(self.data, np.ndarray):
            return False
        return self.data.shape == corrected.shape and corrected.take_edits(self.data)

    def data_setitem(self, indices: Any, value: Any, refresh: bool = True) -> None:
        """Set some pixels as in any Labels layer, and record them as corrections."""
        if self.corrected is None:
            return super().data_setitem(indices, value, refresh)
        is_inside = self.corrected.is_inside(indices)
        indices = tuple(np.asarray(index)[is_inside] for index in indices)
        value = np.asarray(value)[is_inside] if np.ndim(value) else value
        with self.block_history():
            super().data_setitem(indices, value, refresh)
            self.corrected.cover(indices, value)
            self._count_as_step()

    def _apply_mask_to_data(
        self, data: np.ndarray, mask: np.ndarray, new_label: int, volume_slice: Any
    ) -> Any:
        """Paint a mask and record it. napari calls this for brush, eraser, bucket and polygon."""
        if self.corrected is None:
            return super()._apply_mask_to_data(data, mask, new_label, volume_slice)
        mask = mask & self.corrected.is_inside(volume_slice)
        if not self.preserve_labels:
            self.corrected.cover(volume_slice, new_label, mask)
        changed = super()._apply_mask_to_data(data, mask, new_label, volume_slice)
        if changed is None:
            self._count_as_step()
        return changed

    def undo(self) -> None:
        """Undo the last stroke, in the corrections too."""
        if len(self._done) > 1:
            self._undone.append(self._done.pop())
            self._restore()
        super().undo()

    def redo(self) -> None:
        """Redo the stroke that was last undone, in the corrections too."""
        if self._undone:
            self._done.append(self._undone.pop())
            self._restore()
        super().redo()

    def _count_as_step(self) -> None:
        """Add an empty step to napari's undo history, as a stroke may change no pixel at all."""
        nothing = np.zeros(0, int)
        self._save_history(((nothing,) * self.ndim, nothing, nothing))

    def _remember(self) -> None:
        """Save the current corrections as a step to which undo can return."""
        self._undone.clear()
        if self.corrected is not None:
            self._done.append(dict(self.corrected.corrections.blocks))

    def _restore(self) -> None:
        """Reset the corrections to the last step that was saved and not undone."""
        assert self.corrected is not None
        self.corrected.corrections.blocks.clear()
        self.corrected.corrections.blocks.update(self._done[-1])
