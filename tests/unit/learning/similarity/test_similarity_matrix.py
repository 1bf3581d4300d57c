import numpy as np
import pytest

from ruleout_learning.similarity.features import hash_features
from ruleout_learning.similarity.matrix import SimilarityMatrix

FEATURES = {"a": {"x": 1.0, "y": 0.5}, "b": {}, "c": {"x": 1.0, "z": 0.5}, "d": {"y": 0.2, "w": 0.9, "x": 1.0}}


def test_index_vectors_equal_query_vectors():
    vectors = SimilarityMatrix(FEATURES, "pqrs").compute_hashed_vectors(["d", "b", "a"])
    assert np.allclose(vectors, [hash_features(FEATURES[key]) for key in "dba"])


def test_similarity_is_one_for_same_lesson_and_zero_without_features():
    matrix = SimilarityMatrix(FEATURES, "pqrs")
    assert matrix.compute_cosines(FEATURES["d"], ["d", "b"]) == pytest.approx([1, 0])
    assert 0 < matrix.compute_cosines(FEATURES["d"] | {"unheard of": 1.0}, ["d"])[0] < 0.9
    assert matrix.compute_cosines(FEATURES["d"], []) == []


def test_feature_weight_drops_with_distinct_causes_but_not_repeats():
    def compute_similarity_for_x(causes):
        return SimilarityMatrix(FEATURES, causes).compute_cosines({"x": 1.0}, ["c"])[0]

    assert compute_similarity_for_x("pqrs") < compute_similarity_for_x("pqpp") == pytest.approx(1 / np.hypot(1, 0.5))
