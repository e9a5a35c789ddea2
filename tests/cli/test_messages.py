"""What the commands print: scores, progress, and advice on wrong usage."""

import re
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from batch_files import python, run, save, scene, trained

from pixelsieve import Segmenter

TRAIN = "train", "x.tif", "--labels", "strokes.png", "-o", "new.sieve"
PREDICT = "predict", "m.sieve", "x.tif", "-o", "out"
WITH_ANSI_CODES = """
import runpy, rich.console
rich.console.detect_legacy_windows = lambda: False
runpy.run_module("pixelsieve", run_name="__main__")
"""
"""The command. On Windows, rich would take the test's pipe for a console without ANSI codes."""


def words_of(text):
    """Join the lines of a usage error, which is printed in a frame."""
    return " ".join(text.replace("│", " ").replace("|", " ").split())


def test_the_version_is_that_of_the_package():
    assert run("--version").strip() == f"pixelsieve {version('napari-pixelsieve')}"


def test_several_images_get_a_line_of_scores_each():
    pixels, _ = scene()
    predicted = trained().predict(pixels)
    for name, labels in {"same": predicted, "opposite": 3 - predicted}.items():
        save(f"in/{name}.tif", pixels)
        save(f"truth/{name}.png", labels.astype(np.uint8))
    said = run("evaluate", "m.sieve", "in", "--labels", "truth")
    assert re.search(r"same\.tif +100(\.0)?% +100(\.0)?%", said)
    assert re.search(r"opposite\.tif +0(\.0)?% +0(\.0)?%", said)
    assert re.search(r"balanced accuracy 50(\.0)?%", said)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ((*TRAIN, "--class-name", "cells"), "does not have the form ID=NAME"),
        ((*TRAIN, "--class-name", "cells=1"), "Use a number, as in 1=cells"),
        ((*TRAIN, "--class-name", "1=a", "--class-name", "1=b"), "'1' is given twice"),
        ((*PREDICT, "--spacing", "0.5um"), "'0.5um' is not a pixel size"),
    ],
)
def test_wrong_usage_gets_advice(words, advice):
    assert advice in words_of(run(*words, status=2))


def test_a_name_for_a_class_that_was_not_painted_saves_no_model():
    said = run(*TRAIN, "--learner", "threshold", "--class-name", "3=bone", status=1)
    assert "the labels hold the ids 1, 2" in said
    assert not Path("new.sieve").exists()


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (("--class-name", "3=bone"), "the labels hold the ids 1, 2"),
        (("--class-name", "1=air", "--specimen", "aer"), "one of 1 (air), 2 (class 2)"),
        (("--leave-out", "class 2", "--leave-out", "3"), "no class called '3'"),
    ],
)
def test_a_wrong_class_is_refused_before_training(words, advice, monkeypatch):
    monkeypatch.setattr(Segmenter, "fit", lambda *_, **__: pytest.fail("It began to train."))
    assert advice in run(*TRAIN, *words, status=1)


def test_an_interrupted_batch_says_how_to_resume(monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Segmenter, "predictor", interrupt)
        assert "Run the same command again" in run(*PREDICT, status=130)
    assert "1 segmented" in run(*PREDICT)


def test_only_a_terminal_gets_progress_bars():
    command = "-c", WITH_ANSI_CODES, *PREDICT
    shown = python(*command, TTY_COMPATIBLE="1", FORCE_COLOR="1", TERM="xterm")
    assert shown.returncode == 0
    assert "\x1b[" in shown.stderr
    assert python(*command, TTY_COMPATIBLE="0").stderr == ""
