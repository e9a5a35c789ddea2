"""Answering the spot check of a results folder, point by point."""

from pathlib import Path

from pixelsieve.batch import CANNOT_TELL, FolderCheck


class Answering:
    """Goes through the points that have no answer yet. Each answer is saved at once.

    Attributes
    ----------
    answers, place
        What was answered for each point, and the index of the point in view.
    """

    def __init__(self, check: FolderCheck) -> None:
        self.check = check
        self.answers = check.answers()
        self.place = self._next_open(0)

    @property
    def picture(self) -> Path | None:
        """The close-up of the point in view, or None once all are answered."""
        return self.check.picture(self.place) if self.place < len(self.answers) else None

    def answer(self, class_id: int | None) -> None:
        """Give the true class of the point in view, or None if it cannot be told."""
        self.answers[self.place] = CANNOT_TELL if class_id is None else str(class_id)
        self.check.write_answers(self.answers)
        self.place = self._next_open(self.place + 1)

    def back(self) -> None:
        """Return to the point before."""
        self.place = max(self.place - 1, 0)

    def _next_open(self, start: int) -> int:
        count = len(self.answers)
        return next((index for index in range(start, count) if not self.answers[index]), count)
