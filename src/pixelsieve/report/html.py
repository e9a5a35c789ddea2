"""A model's report as one HTML file, which loads nothing from elsewhere."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape

from matplotlib.figure import Figure

from pixelsieve.measurement.spot_check import SpotResult
from pixelsieve.report import figures
from pixelsieve.report.analysis import Analysis
from pixelsieve.report.references import cited_in
from pixelsieve.report.summary import (
    Listing,
    class_listing,
    facts,
    findings,
    methods_paragraph,
)
from pixelsieve.segmenter import Segmenter
from pixelsieve.storage.atomic import replacing

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: white;
       max-width: 60em; margin: 2em auto; padding: 0 1em; overflow-wrap: break-word }
h2 { margin-top: 1.6em; border-bottom: 1px solid #ddd }
h3 { margin-bottom: 0 }
table { border-collapse: collapse }
th, td { text-align: left; padding: .15em 1em .15em 0; vertical-align: top }
figure { margin: 0 } figcaption { font-size: 90%; color: #555 } img { width: 100% }
pre { background: #f5f5f5; padding: 1em; overflow-x: auto }
.grid { display: grid; grid-template-columns: repeat(auto-fit, minmax(21em, 1fr)); gap: 1em 2em }
.swatch { display: inline-block; width: .8em; height: .8em; margin-right: .4em }
"""
_FIGURES = (
    (
        figures.draw_class_features,
        "The filters of each class. A larger dot is a more useful filter.",
    ),
    (figures.draw_confusion, "What the model predicts for strokes that it was not trained on."),
)
_SELECTION_FIGURES = (
    (figures.draw_errors, "The error on unseen strokes as filters were added, for each wrapper."),
    (figures.draw_gabor_plane, "The frequencies and directions of the selected Gabor filters."),
)


def write_report(
    path: str | os.PathLike[str],
    model: Segmenter,
    title: str,
    spot_check: SpotResult | None = None,
    analysis: Analysis | None = None,
    further: Sequence[str] = (),
) -> None:
    """Write a fitted model's report as one HTML file. The file appears only when it is complete.

    Parameters
    ----------
    path
        The HTML file.
    model
        A fitted `Segmenter`.
    title
        The page's heading.
    spot_check, analysis, further
        A check at random points, measurements and more sentences, as for `methods_paragraph`.
    """
    page = _page(model, title, methods_paragraph(model, spot_check, analysis, further))
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _page(model: Segmenter, title: str, methods: str) -> str:
    parts = [
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width">',
        f"{_text('title', title)}<style>{_STYLE}</style>",
        _text("h1", title),
        _text("p", model.estimate_.summary),
        _grid([_table(class_listing(model)), _table(Listing((), list(facts(model).items())))]),
        *(_text("p", sentence) for sentence in findings(model)),
        _text("h2", "Methods"),
        _text("p", methods),
        _list(cited_in(methods)),
        _text("h2", "Figures"),
        _grid(_figure(model, draw, caption) for draw, caption in _figures_of(model)),
        _text("h2", "Filters of each class, most useful first"),
        _grid(_class(model, label, names) for label, names in model.class_features_.items()),
        _text("h2", "Rules") + _text("pre", model.rules_) if model.rules_ else "",
        _text("h2", "All selected filters"),
        _list(model.selected_features_),
    ]
    return "\n".join([*parts, "</html>\n"])


def _figures_of(model: Segmenter) -> list[tuple[Callable[..., None], str]]:
    """List the functions that draw the figures of a model's report, each with its caption."""
    shown: list[tuple[Callable[..., None], str]] = []
    if model.explanation_.histograms:
        caption = "Histograms of the strokes (colours) and the image (grey), with the thresholds."
        shown.append((figures.draw_histograms, caption))
    return [*shown, *_FIGURES, *(_SELECTION_FIGURES if model.model_.stages else ())]


def _text(tag: str, text: str) -> str:
    """Write an HTML element that holds a text, which is escaped."""
    return f"<{tag}>{escape(text)}</{tag}>"


def _grid(cells: Iterable[str]) -> str:
    return f'<div class="grid">{"".join(f"<div>{cell}</div>" for cell in cells)}</div>'


def _list(entries: Iterable[str]) -> str:
    return f"<ol>{''.join(_text('li', entry) for entry in entries)}</ol>"


def _table(listing: Listing) -> str:
    lines = [("th", listing.header), *(("td", row) for row in listing.rows)]
    rows = ("".join(_text(tag, cell) for cell in cells) for tag, cells in lines if cells)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _class(model: Segmenter, label: int, features: list[str]) -> str:
    """Write the HTML for a class: its colour and name as a heading, and a list of features."""
    swatch = f'<span class="swatch" style="background: {escape(model.class_colours_[label])}">'
    return f"<h3>{swatch}</span>{escape(model.class_names_[label])}</h3>{_list(features)}"


def _figure(model: Segmenter, draw: Callable[[Figure, Segmenter], None], caption: str) -> str:
    """Draw a figure, and write it as HTML with an embedded PNG and a caption."""
    figure = Figure((4.8, 4.2))
    picture = io.BytesIO()
    draw(figure, model)
    with warnings.catch_warnings():  # A font may lack the letters of a class's name.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(picture, format="png", dpi=200, metadata={"Software": None})
    source = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    image = f'<img src="{source}" alt="{escape(caption)}">'
    return f"<figure>{image}{_text('figcaption', caption)}</figure>"
