"""The two messages that the widgets show: a problem, and a note on what has just happened."""

from collections.abc import Callable

from napari_pixelsieve.jobs import in_words


class Messages:
    """The widgets' latest error (`problem`) and status message (`note`), each "" if there is none.

    Attributes
    ----------
    revision
        A number that rises whenever the widgets have to show the messages again.
    """

    def __init__(self, edit_count: Callable[[], int]) -> None:
        self.problem = ""
        self.note = ""
        self.revision = 0
        self._edit_count = edit_count
        self._edits_at_problem = 0

    def tell(self, note: str = "") -> None:
        """Show a status message in the widgets, and clear any error message."""
        self.problem = ""
        self.note = note
        self.revision += 1

    def fail(self, error: BaseException) -> None:
        """Show an error's message in the widgets."""
        problem = in_words(error)
        if problem != self.problem:
            self.problem = problem
            self.revision += 1
        self._edits_at_problem = self._edit_count()

    def drop_note(self) -> None:
        """Clear the widgets' status message."""
        self.note = ""

    def drop_problem(self, before: int) -> None:
        """Clear the error message if it is older than the user's edit number `before`."""
        if self._edits_at_problem < before:
            self.problem = ""
