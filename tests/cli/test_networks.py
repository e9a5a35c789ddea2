"""The commands ask before they download the pretrained networks. Here nothing is downloaded."""

from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from pixelsieve import InputError, Segmenter
from pixelsieve.cli import app, networks
from pixelsieve.pretrained import weights

TRAIN = "train x.tif --labels strokes.png -o new.sieve --features pretrained"
QUESTION = "Download microsoft/resnet-18 (47 MB, once) from Hugging Face?"


@pytest.fixture
def train(monkeypatch):
    """Run the command until it would train. Return what it printed, and the steps that it took."""

    def train(typed=None, missing=(weights.RESNET,), option=""):
        steps = []

        def fit(*_, **__):
            steps.append("train")
            raise InputError("This is far enough.")

        terminal = SimpleNamespace(isatty=lambda: typed is not None)
        monkeypatch.setattr(networks, "sys", SimpleNamespace(stdin=terminal))
        monkeypatch.setattr(weights, "missing_downloads", lambda: [] if steps else list(missing))
        monkeypatch.setattr(weights, "download", lambda _: steps.append("download"))
        monkeypatch.setattr(weights, "use_folder", lambda folder: steps.append(f"use {folder}"))
        monkeypatch.setattr(Segmenter, "fit", fit)
        result = CliRunner().invoke(app, f"{TRAIN} {option}", typed, catch_exceptions=False)
        return result.output, steps

    return train


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("y\n", ["download", "train"]), ("\n", ["download", "train"]), ("n\n", [])],
)
def test_a_terminal_is_asked_first(train, typed, expected):
    said, steps = train(typed)
    assert QUESTION in said
    assert steps == expected


def test_a_script_is_told_and_not_asked(train):
    said, steps = train()
    assert "Downloading microsoft/resnet-18." in said
    assert QUESTION not in said
    assert steps == ["download", "train"]


def test_networks_that_are_here_need_no_question(train):
    said, steps = train("n\n", missing=())
    assert ("Download" in said, steps) == (False, ["train"])
    said, steps = train("n\n", option="--weights here")
    assert ("Download" in said, steps) == (False, ["use here", "train"])
