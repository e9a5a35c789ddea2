import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from batch_files import scene, trained

from pixelsieve import Image, Segmentation, Segmenter, SpotCheck, load_model
from pixelsieve.model.objects import ObjectSettings, Separation
from pixelsieve.report.analysis import Analysis
from pixelsieve.report.references import cited_in
from pixelsieve.report.summary import class_listing, class_sentences, facts, methods_paragraph
from pixelsieve.sample_data import SAMPLES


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


def test_the_methods_name_all_that_was_done_and_cite_it():
    model, (pixels, _) = trained(), scene()
    model.needs_mask_, model.specimen_void_ = True, 1
    model.object_settings_ = {2: ObjectSettings(Separation(min_size=7, units="px"))}
    assert "inside a mask" in methods_paragraph(model)
    result = Segmentation.of(model, pixels, mask=pixels > -1).corrected(np.s_[0, 0], 2)
    rows = result.measure([result.find_objects(2)])
    check = replace(model.check(pixels), gains=(1.5,), offsets=(-3,))
    paragraph = methods_paragraph(model, None, Analysis.of(result, rows, check), ["The end."])
    said = "gain 1.5, offset -3", "by hand", "specimen", "minimum size 7", f"{rows[1].fraction:.1%}"
    assert [words for words in said if words not in paragraph] == []
    assert paragraph.endswith("The end.")
    years = set(re.findall(r"[a-z.] (19\d\d|20\d\d)[;)]", paragraph))
    assert len(cited_in(paragraph)) == len(years) > 0


def test_the_methods_state_parents_tracking_and_the_minimum_size_that_was_used():
    model = trained()
    model.class_names_ = {1: "spot", 2: "nucleus"}
    plain = methods_paragraph(model)
    model.object_settings_ = {1: ObjectSettings(parent=2, track=True)}
    related = methods_paragraph(model)
    for words in ("overlapped most", "parent of each was the object of nucleus"):
        assert words in related
        assert words not in plain

    labels = np.ones((40, 40), np.uint8)
    labels[5:25, 5:25] = 2
    result = Segmentation(Image(labels, "YX"), labels, model.class_names_)
    objects = result.find_objects(2)
    analysis = Analysis.of(result, result.measure([objects]))
    expected = f"no speck was below the minimum size of {objects.specks.below:.3g} pixels"
    assert expected in methods_paragraph(model, None, analysis)


def test_a_stored_prism_model_that_named_no_learner_has_its_neighbours_named():
    stored = load_model(Path(__file__).parents[1] / "models" / "v1" / "prism-knn.sieve")
    assert "nearest neighbours" in methods_paragraph(stored)


def test_each_class_is_described_by_its_main_filters_and_its_smoothing():
    image, strokes, _ = SAMPLES["textures"]()
    model = Segmenter("gabor8", "cfs", smoothing=3).fit(image, strokes)
    on_narrow_filters, *on_classes = class_sentences(model)
    assert on_narrow_filters.startswith("Narrow filters see only a few pixels")
    assert on_classes == [
        f"'{name}' relies most on the selected filters, and is smoothed (sigma about 3 px)."
        for name in model.class_names_.values()
    ]
    assert {row[-2:] for row in class_listing(model).rows} == {("selected filters", "σ = 3")}
