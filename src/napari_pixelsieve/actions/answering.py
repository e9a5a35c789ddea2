"""Answering the spot check of a results folder, point by point."""

from pathlib import Path

from pixelsieve.batch import CANNOT_TELL, FolderCheck


class Answering:
    """Steps through the random points of a batch's spot check, saving each true class at once.

    Attributes
    ----------
    answers
        The class id that the user gave each point, as text, or "" where there is none yet.
    place
        The index of the point that is shown. It equals the number of points once all are answered.
    """

    def __init__(self, check: FolderCheck) -> None:
        self.check = check
        self.answers = check.answers()
        self.place = self._next_unanswered(0)

    @property
    def picture(self) -> Path | None:
        """The close-up picture of the spot check's shown point, or None if all are answered."""
        return self.check.picture(self.place) if self.place < len(self.answers) else None

    def answer(self, class_id: int | None) -> None:
        """Save the true class of the shown point, or None for "cannot tell", and show the next."""
        self.answers[self.place] = CANNOT_TELL if class_id is None else str(class_id)
        self.check.write_answers(self.answers)
        self.place = self._next_unanswered(self.place + 1)

    def back(self) -> None:
        """Go back to the spot check's previous pixel, so that the user can name its class again."""
        self.place = max(self.place - 1, 0)

    def _next_unanswered(self, start: int) -> int:
        count = len(self.answers)
        return next((index for index in range(start, count) if not self.answers[index]), count)
