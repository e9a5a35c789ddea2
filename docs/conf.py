"""Sphinx's settings for the manual: ``TOXENV=docs python3 scripts/test.py``."""

import shutil
from importlib.metadata import version as version_of
from pathlib import Path

project = "PixelSieve"
copyright = "the napari-pixelsieve developers"
release = version_of("napari-pixelsieve")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
myst_heading_anchors = 3
smartquotes = False

default_role = "py:obj"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
maximum_signature_line_length = 90
numpydoc_show_class_members = False
suppress_warnings = ["ref.footnote"]  # numpydoc lists references that the text need not cite

html_theme = "furo"
html_title = project
html_copy_source = False


def _skip_generated(app, what, name, obj, skip, options):
    """Leave out a named tuple's bare fields, and scikit-learn's ``set_fit_request`` and kin."""
    is_field = str(obj.__doc__).startswith("Alias for field number")
    return skip or is_field or (name.startswith("set_") and name.endswith("_request"))


def setup(app):
    # autosummary never removes the page of a name that is gone.
    shutil.rmtree(Path(app.srcdir, "api"), ignore_errors=True)
    app.connect("autodoc-skip-member", _skip_generated)
