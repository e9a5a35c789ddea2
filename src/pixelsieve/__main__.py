"""``python -m pixelsieve`` is the ``pixelsieve`` command."""

from pixelsieve.cli import app

if __name__ == "__main__":
    app(prog_name="pixelsieve")
