"""The Batch widget rewords the phrases of the core's messages that are meant for a command."""

from pathlib import Path

from batch_files import save, scene, trained
from scenes import lines_on, rock, three_textures

from napari_pixelsieve.widgets.batch.form import _IN_PLACE_OF, in_form_words
from pixelsieve import InputError, Segmenter
from pixelsieve.batch import Batch, Options, summary


def message_of(inputs, output, model=None, **options):
    """Return all that a batch has to say."""
    try:
        outcomes = Batch(model or trained(), inputs, output, Options(**options)).run()
    except InputError as error:
        return str(error)
    return " ".join([summary(outcomes), *(outcome.message for outcome in outcomes)])


def test_each_reworded_phrase_occurs_in_a_real_message(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("in/a.tif", scene()[0])
    save("in/sized.tif", scene()[0], spacing=(1, 1), units="µm")
    pixels, truth = rock()
    stripes = three_textures(0, (192, 576))[0][:, :192]
    save("stripes.tif", (stripes - stripes.mean()) / stripes.std() * pixels.std() + pixels.mean())
    Path("measurements.csv").write_text("mine")
    masked = trained()
    masked.needs_mask_ = True
    messages = [
        message_of("in", "out", mesh="stl"),
        message_of("in", "out", sizes=True),
        message_of("in", "."),
        message_of("in", "out", masked, spot_check=20),
        message_of("stripes.tif", "other", Segmenter("basic").fit(pixels, lines_on(truth))),
    ]
    text = " ".join(messages)
    assert [phrase for phrase in _IN_PLACE_OF if phrase not in text] == []
    assert "--" not in in_form_words(text)
