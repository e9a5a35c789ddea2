import pytest
from batch_files import save, scene, strokes_of, trained


@pytest.fixture(autouse=True)
def _in_a_folder_with_an_example(tmp_path, monkeypatch):
    """x.tif, its strokes.png and truth.png, and m.sieve, which was trained on them."""
    monkeypatch.chdir(tmp_path)
    pixels, truth = scene()
    save("x.tif", pixels)
    save("strokes.png", strokes_of(truth))
    save("truth.png", truth)
    trained().save("m.sieve")
