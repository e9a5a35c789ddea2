import io

import numpy as np
import pytest
from matplotlib.figure import Figure

from pixelsieve import Segmenter
from pixelsieve.report import figures
from pixelsieve.sample_data import SAMPLES

DRAWINGS = [
    figures.draw_errors,
    figures.draw_class_features,
    figures.draw_gabor_plane,
    figures.draw_confusion,
]


@pytest.fixture(scope="module")
def model():
    image, strokes, _ = SAMPLES["textures"]()
    model = Segmenter("gabor8", "wrapper").fit(image, strokes)
    model.class_names_[1] = r"$\oops{$ <b>x"
    return model


@pytest.mark.parametrize("key", SAMPLES)
def test_a_samples_ready_strokes_give_a_good_model(key):
    image, strokes, names = SAMPLES[key]()
    model = Segmenter().fit(image, strokes)
    assert model.classes_.tolist() == list(names)
    assert model.estimated_accuracy_ > 0.7


@pytest.mark.parametrize("draw", DRAWINGS)
def test_figures_follow_the_theme_and_keep_names_as_text(draw, model):
    figure = Figure()
    draw(figure, model, figures.Theme("black", "white", "red"))
    figure.savefig(io.BytesIO())  # mathtext would fail here
    assert figure.axes[0].get_facecolor() == figure.get_facecolor() == (0, 0, 0, 1)


def test_the_grid_has_a_dot_wherever_a_class_relies_on_a_feature(model):
    figures.draw_class_features(figure := Figure(), model)
    dots = [len(column.get_offsets()) for column in figure.axes[0].collections]
    assert dots == np.sum(model.explanation_.support, axis=1).tolist()


def test_each_gabor_filter_is_a_pair_of_discs_at_its_frequency(model):
    figures.draw_gabor_plane(figure := Figure(), model)
    radii = [np.hypot(*disc.center) for disc in figure.axes[0].patches]
    assert radii[::2] == pytest.approx([f.frequency for f in model.model_.encoding.features])
