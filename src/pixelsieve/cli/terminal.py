"""Show text, tables, progress bars and errors on the terminal. No text is read as markup."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

import typer
from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

from pixelsieve.batch.outcome import FAILURES, error_message
from pixelsieve.progress import Progress, silent

_PLAIN: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False}
_OUT = Console(**_PLAIN)
_ERR = Console(stderr=True, **_PLAIN)
_UNLIMITED_WIDTH = 10_000


def say(text: str = "", style: str | None = None) -> None:
    """Print a line of results to the standard output."""
    _OUT.print(_shown(text), style=style, soft_wrap=True)


def warn(text: str, style: str | None = "red") -> None:
    """Print a warning or an error to the standard error."""
    _ERR.print(_shown(text), style=style, soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table. Long cells wrap on a terminal, and stay on one line in a file or a pipe."""
    columns = (Column(name, overflow="fold") for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(_shown, row))
    console = _OUT if _OUT.is_terminal else Console(width=_UNLIMITED_WIDTH, **_PLAIN)
    console.print(table)


def _shown(text: str) -> str:
    """Escape control characters in a text, and any that the terminal cannot encode."""
    visible = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    return visible.encode(_OUT.encoding, "backslashreplace").decode(_OUT.encoding)


@contextmanager
def progress_bars(count: int = 1) -> Iterator[list[Progress]]:
    """Give `count` progress callbacks, each of which draws a bar while its work is under way.

    They draw nothing if the standard error is not a terminal.
    """
    if not _ERR.is_terminal:
        yield [silent] * count
        return
    step = Column(no_wrap=True, overflow="ellipsis", max_width=48)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False, table_column=step),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=_ERR,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as display:

        def bar(task: progress.TaskID) -> Progress:
            # A bar may be used again, but rich stops its clock for good once it is full.
            return lambda done, text: display.update(
                task, completed=min(done, 0.999), description=_shown(text), visible=done < 1
            )

        yield [bar(display.add_task("", total=1, visible=False)) for _ in range(count)]


def with_error_messages(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that an input, disk or memory error prints a message and exits with 1."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        # tifffile logs the damage that the refusal already names.
        logging.getLogger("tifffile").setLevel(logging.CRITICAL)
        try:
            command(**arguments)
        except FAILURES as error:
            warn(f"Error: {error_message(error)}")
            raise typer.Exit(1) from None

    return run
