from dataclasses import replace
from pathlib import Path

from batch_files import scene, trained

from pixelsieve import SpotCheck, load_model
from pixelsieve.report.summary import facts, methods_paragraph


def test_a_report_names_what_was_fitted():
    model = trained()
    before = facts(model), methods_paragraph(model)
    model.set_params(selection="prism", learner="rdr", position=True, random_state=5)
    assert (facts(model), methods_paragraph(model)) == before


def test_the_methods_give_the_range_and_the_spot_check():
    model, spots = trained(), SpotCheck(scene()[1])
    model.estimate_ = replace(model.estimate_, interval=(0.71, 0.93))
    paragraph = methods_paragraph(model, spots.score([1] * 100))
    assert "on the labelled image was estimated at 71% to 93%" in paragraph
    assert "100 random points" in paragraph
    assert "50.0% (95% CI" in paragraph


def test_a_stored_prism_model_that_named_no_learner_has_its_neighbours_named():
    stored = load_model(Path(__file__).parents[1] / "models" / "v1" / "prism-knn.sieve")
    assert "nearest neighbours" in methods_paragraph(stored)
