"""A real cluster of two worker processes on this computer."""

import os
from pathlib import Path

import numpy as np
import pytest
from batch_files import labels_in, run, save, speckle, stream_everything, table_in, trained
from distributed import Client, get_task_stream

from pixelsieve import InputError
from pixelsieve.batch import Batch, Options
from pixelsieve.batch.running.executors import Cluster, check_shared, executor_of
from pixelsieve.batch.running.tasks import TaskRunner

PIXELS = speckle((300, 400))


def test_the_command_sends_its_files_to_the_workers(cluster, tmp_path):
    images = [speckle((40, 50), seed) for seed in range(6)]
    for number, image in enumerate(images):
        save(f"in/s{number}.tif", image)
    (tmp_path / "in/bad.tif").write_text("no image")
    trained().save("m.sieve")
    with Client(cluster, set_as_default=False) as client, get_task_stream(client) as tasks:
        address = cluster.scheduler_address
        said = run("predict", "m.sieve", "in", "-o", "out", "--scheduler", address, status=1)
    assert "6 segmented, 1 failed" in said
    assert sum("small" in task["key"] for task in tasks.data) == 7
    for number, image in enumerate(images):
        assert (labels_in(f"out/s{number}_labels.ome.tif") == trained().predict(image)).all()
    assert len(table_in(tmp_path / "out")) == 12


def test_a_killed_worker_changes_nothing(cluster, monkeypatch):
    stream_everything(monkeypatch.setattr)
    victim, killed_at = cluster.workers[0].process.process, []

    def progress(fraction, step):
        if fraction > 0.1 and not killed_at:
            killed_at.append(fraction)
            victim._process.kill()

    batch = Batch(trained(), save("x.tif", PIXELS), "out", Options(format="ome-zarr"))
    with Client(cluster) as client:
        assert executor_of(None) == Cluster(client)
        (outcome,) = batch.run(progress=progress)
    assert killed_at[0] < 0.2
    assert not victim.is_alive()
    np.testing.assert_array_equal(labels_in(outcome.files[0]), trained().predict(PIXELS))


def test_a_run_that_was_stopped_on_the_cluster_resumes_without_it(cluster, monkeypatch):
    def progress(fraction, step):
        if fraction > 0.3:
            raise KeyboardInterrupt

    stream_everything(monkeypatch.setattr)
    batch, steps = Batch(trained(), save("x.tif", PIXELS), "out"), []
    with Client(cluster, set_as_default=False) as client, pytest.raises(KeyboardInterrupt):
        batch.run(client, progress)
    (outcome,) = batch.run(progress=lambda *report: steps.append(report))
    assert next(fraction for fraction, step in steps if "Segmenting" in step) > 0.3
    np.testing.assert_array_equal(labels_in(outcome.files[0]), trained().predict(PIXELS))


def test_a_worker_that_cannot_see_the_output_says_so(cluster, tmp_path):
    with Client(cluster) as client, pytest.raises(InputError, match="all workers share"):
        client.submit(check_shared, tmp_path / "not mounted").result()


def test_a_lost_cluster_is_one_message(cluster):
    with Client(cluster) as client:
        batch = Batch(trained(), save("x.tif", PIXELS), "out")
    with pytest.raises(InputError, match="cluster gave up"):
        batch.run(client)


def test_a_bad_address_is_one_message():
    trained().save("m.sieve")
    words = "predict", "m.sieve", save("x.tif", PIXELS), "-o", "out"
    assert "Cannot reach a Dask scheduler" in run(*words, "--scheduler", "no://127.0.0.1", status=1)


def test_an_image_that_kills_its_workers_fails_alone(cluster, monkeypatch):
    class Deadly(TaskRunner):
        def _predictor(self, task, *others):
            return os._exit(1) if task.files.item.stem == "b" else super()._predictor(task, *others)

    for seed, name in enumerate("abcd"):
        save(f"in/{name}.tif", speckle((30, 30), seed))
    monkeypatch.setattr("pixelsieve.batch.running.coordinator.TaskRunner", Deadly)
    monkeypatch.setattr(cluster.scheduler, "allowed_failures", 0)
    with Client(cluster):
        outcomes = Batch(trained(), "in", "out").run()
    assert [o.status for o in outcomes] == ["segmented", "failed", "segmented", "segmented"]
    assert "Each worker that took this image died" in outcomes[1].message
    assert [row["image"] for row in table_in(Path("out"))[::2]] == ["a.tif", "c.tif", "d.tif"]
