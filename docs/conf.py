"""Sphinx's settings for the manual: ``TOXENV=docs python3 scripts/test.py``."""

from importlib.metadata import version as version_of

project = "PixelSieve"
copyright = "the napari-pixelsieve developers"
release = version_of("napari-pixelsieve")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
myst_heading_anchors = 3

default_role = "py:obj"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_google_docstring = False
napoleon_use_ivar = True
suppress_warnings = ["ref.footnote"]  # numpydoc lists references that the text need not cite

html_theme = "furo"
html_title = project
html_copy_source = False


def _skip_routing(app, what, name, obj, skip, options):
    """scikit-learn gives each estimator methods such as ``set_fit_request``."""
    return skip or (name.startswith("set_") and name.endswith("_request"))


def setup(app):
    app.connect("autodoc-skip-member", _skip_routing)
