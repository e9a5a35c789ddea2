"""Exporting a project: its masks, corrections, edits and pixel sizes reach the tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from batch_files import labels_in, listed, run, save, stream_everything, strokes_of

from pixelsieve import InputError, Segmenter, load_model, read_image
from pixelsieve.batch import Batch, Options, summary
from pixelsieve.project import (
    ClassStyle,
    LayerReference,
    Marks,
    ObjectEdit,
    ObjectMarks,
    Project,
    Settings,
    Setup,
    StoredImage,
    StoredResult,
    Study,
    load_project,
    pixel_digest,
    save_project,
)

Y, X = np.ogrid[:64, :96]
DISCS = np.any([np.hypot(Y - 24, X - at) < 9 for at in (14, 48, 80)], axis=0)
PIXELS = (50 + 100 * DISCS + (7 * Y + 3 * X) % 11).astype(np.uint8)
MASK = np.broadcast_to(Y < 50, DISCS.shape)
ERASED = np.broadcast_to(X > 64, DISCS.shape)
CLASSES = {
    1: ClassStyle(name="background", colour="#000000"),
    2: ClassStyle(name="cell", colour="#ff0000"),
}


def image_of(name, **setup):
    path = save(Path(name).absolute(), PIXELS)
    return StoredImage(Setup(image=LayerReference(name=name, path=str(path)), **setup))


@pytest.fixture
def project():
    """a.tif is painted and shares its mask, b.tif is corrected, and c.tif has a split."""
    cut = ObjectEdit(action="split", points=((0, 10, 48), (0, 40, 48)), time=0)
    images = [
        image_of("a.tif", shares_mask=True)._replace(strokes=strokes_of(1 + DISCS), mask=MASK),
        image_of("b.tif")._replace(corrections=2 * ERASED.astype(np.uint32)),
        image_of("c.tif")._replace(marks=Marks(objects={2: ObjectMarks(edits=(cut,))})),
    ]
    settings = Settings(method="cfs", families=("Brightness",))
    project = Project(images, CLASSES, settings, study=Study(key="k", spacing=(0.5,), objects=2))
    save_project(project, "p.sieveproj")
    return project


def export(project=None, **options):
    if project:
        save_project(project, "p.sieveproj")
    return Batch.of_project("p.sieveproj", "out", Options(**options)).run()


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("file_format", ["tiff", "ome-zarr"])
def test_all_work_reaches_the_files_and_the_tables(project, monkeypatch, is_streamed, file_format):
    if is_streamed:
        stream_everything(monkeypatch.setattr)
    outcomes = export(format=file_format, outlines="qupath")
    assert summary(outcomes) == "3 images: 3 segmented."
    plain, corrected, _ = (labels_in(outcome.files[0]) for outcome in outcomes)
    assert np.mean(plain == (1 + DISCS) * MASK) > 0.97
    np.testing.assert_array_equal(corrected, np.where(ERASED & MASK, 1, plain))
    cells = pd.read_csv("out/measurements.csv").query("class_id == 2")
    assert cells["objects"].tolist() == [3, 2, 4]
    assert cells["size"].tolist() == [(x == 2).sum() / 4 for x in (plain, corrected, plain)]
    assert cells["edited"].tolist() == [False, True, False]
    objects = pd.read_csv("out/objects.csv").groupby("image")["edited"]
    assert (objects.size().tolist(), objects.all().tolist()) == ([3, 2, 4], [False, True, True])


def test_the_command_trains_if_it_must_and_does_the_same(project):
    export()
    assert "3 already done" in run("predict", "p.sieveproj", "-o", "out")
    assert "1 segmented" in run("predict", "p.sieveproj", save("d.tif", PIXELS), "-o", "out")
    assert listed(column="size")[3] == listed(column="size")[0]
    Batch.of_project("p.sieveproj", "out").model.save("m.sieve")
    assert load_model("m.sieve").needs_mask_
    assert "needs images" in run("predict", "m.sieve", "-o", "out", status=2)


def test_an_export_replaces_its_own_results_but_not_those_of_another_method(project):
    export()
    first, second, third = project.images
    mended = project._replace(images=[first, second._replace(corrections=None), third])
    assert [x.status for x in export(mended)] == ["already done", "segmented", "already done"]
    assert listed(column="edited") == ["False"] * 3
    for other in (
        mended._replace(settings=Settings(method="none", families=("Brightness",))),
        project._replace(study=Study(key="another")),
    ):
        assert [x.status for x in export(other)] == ["failed"] * 3


def test_opened_labels_are_exported_until_their_image_is_replaced(project):
    image = image_of("d.tif", digest=pixel_digest(read_image("a.tif")))
    labels = StoredResult("mine", (1, 2), 2 + 0 * PIXELS)
    project.images.append(image._replace(result=labels))
    np.testing.assert_array_equal(labels_in(export(project)[3].files[0]), 2 * MASK)
    save("d.tif", PIXELS[:, ::-1])
    assert 0.05 < np.mean(labels_in(export()[3].files[0]) == 2) < 0.2


def test_an_image_that_is_gone_or_has_no_file_fails_alone(project):
    Path("b.tif").unlink()
    project.images.append(StoredImage(Setup(image=LayerReference(name="drawn"))))
    outcomes = export(project)
    assert [x.status for x in outcomes] == ["segmented", "failed", "segmented", "failed"]
    assert "'drawn' has no file" in outcomes[3].message
    with pytest.raises(InputError, match="neither a model nor strokes"):
        export(project._replace(images=project.images[1:]))


def test_a_stored_project_of_version_2_is_exported_as_it_was_shown():
    stored = load_project(Path(__file__).parents[1] / "project" / "version-2.sieveproj")
    save_project(stored._replace(images=stored.images[:1]), "p.sieveproj")
    y, x = np.ogrid[:60, :160]
    discs = np.any([np.hypot(y - 30, x - at) < 12 for at in (20, 60, 100, 140)], axis=0)
    save("a.tif", (50 + 100 * discs + (7 * y + 3 * x) % 11).astype(np.uint8))
    assert summary(export()) == "1 image: 1 segmented."
    table = pd.read_csv("out/measurements.csv")
    assert table[["pixels", "size"]].to_numpy().tolist() == [[7544, 1886], [1416, 354]]
    assert sorted(pd.read_csv("out/objects.csv")["kind"]) == ["half", "half", "whole", "whole"]


def test_a_class_named_background_is_the_background_of_a_command_too():
    save("a.tif", PIXELS)
    model = Segmenter("basic", "cfs").fit(PIXELS, strokes_of(1 + DISCS))
    model.class_names_[1] = "Background"
    Batch(model, "a.tif", "out").run()
    assert listed(column="objects") == listed(column="counted_by") == [""]


def test_a_cluster_gives_the_same_tables(project, cluster):
    export()
    said = run("predict", "p.sieveproj", "-o", "far", "--scheduler", cluster.scheduler_address)
    assert "3 segmented" in said
    for name in ("measurements.csv", "objects.csv"):
        far, near = (pd.read_csv(Path(x, name)).drop(columns="fingerprint") for x in ("far", "out"))
        pd.testing.assert_frame_equal(far, near)  # each OME-TIFF has a UUID, so its own fingerprint


def test_a_stack_is_exported_with_the_axes_that_the_user_gave_it(project):
    path = save(Path("movie.tif").absolute(), np.stack([PIXELS] * 3), "ZYX")
    setup = Setup(image=LayerReference(name="movie.tif", path=str(path)), axes="TYX")
    project.images.append(StoredImage(setup))
    export(project)
    cells = pd.read_csv("out/measurements.csv").query("image == 'movie.tif' and class_id == 2")
    assert cells["time"].tolist() == [0, 1, 2]
    assert cells["objects"].tolist() == [3, 3, 3]
