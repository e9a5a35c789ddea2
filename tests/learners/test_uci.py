"""The accuracies that the UCI image segmentation table is known to allow."""

import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from pixelsieve import ForwardSelector, MultiTaskClassifier, PrismSelector


@pytest.fixture(scope="module")
def segment(data):
    table = pd.read_csv(data / "uci_segment" / "segment.csv")
    return table.drop(columns="class"), table["class"]


def validate(model, segment):
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    return cross_validate(model, *segment, cv=folds, return_estimator=True)


def test_sky_needs_the_mean_intensity_alone(segment):
    selector = PrismSelector().fit(*segment)
    (sky,) = selector.class_support_[selector.classes_ == "sky"]
    assert selector.feature_names_in_[sky].tolist() == ["intensity-mean"]


def test_multi_task_is_as_accurate_as_published(segment):
    assert validate(MultiTaskClassifier(), segment)["test_score"].mean() >= 0.955


def test_the_wrapper_matches_the_best_published_accuracy_with_few_features(segment):
    learner = KNeighborsClassifier(3)
    result = validate(make_pipeline(MinMaxScaler(), ForwardSelector(learner), learner), segment)
    assert result["test_score"].mean() >= 0.965
    assert sum(len(fitted[1].order_) for fitted in result["estimator"]) <= 8 * 10
