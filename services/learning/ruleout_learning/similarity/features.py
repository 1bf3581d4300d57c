"""Sparse features of an incident, from its signals and alert text. No embedding model is used."""

import math
from functools import lru_cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ruleout.model.lesson import SIGNATURE_DETAIL_SEPARATOR, Signature
from ruleout.ports.vector_index import Vector, normalize_vector
from ruleout_learning.storage.tokenizer import tokenize_text

DIMENSION_COUNT = 256
FEATURE_VERSION = f"2-{DIMENSION_COUNT}"
"""Change this whenever a change in this module alters the vectors, so that the index is rebuilt."""
ALERT_WEIGHT = 0.7
"""Norm of all alert features together: slightly less than that of one signal with the maximum score."""
MAX_TITLE_TOKEN_COUNT = 40
DETAIL_WEIGHT = 1.5
"""An identical log pattern or step is more informative than the same signal type."""

Features = dict[str, float]


def extract_features(signature: Signature, service: str | None, title: str | None) -> Features:
    """Return the features of an incident with `signature`, alerting `service` and `title`.

    Scores are cube-rooted, since a signal's presence is more informative than its magnitude. Each component is also a
    feature, with the value of its strongest signal, since one fault does not always affect the same metric.
    """
    features = dict(zip(signature, map(math.cbrt, signature.values()), strict=True))
    weakest_first = sorted(signature, key=signature.__getitem__)
    features.update(
        zip(map(_get_component_feature, weakest_first), map(features.__getitem__, weakest_first), strict=True)
    )
    for name in signature:
        if SIGNATURE_DETAIL_SEPARATOR in name and SIGNATURE_DETAIL_SEPARATOR in name.partition(" ")[0]:
            features[name] *= DETAIL_WEIGHT
    features.update(_extract_alert_features(service, title))
    return features


@lru_cache(maxsize=65_536)
def _get_component_feature(name: str) -> str:
    return name[name.find(" ") :]


@lru_cache(maxsize=4096)
def _extract_alert_features(service: str | None, title: str | None) -> Features:
    names = [f"'{token}" for token in dict.fromkeys(tokenize_text(title or "")[:MAX_TITLE_TOKEN_COUNT])] + (
        [f"@{service}"] if service else []
    )
    return dict.fromkeys(names, ALERT_WEIGHT / math.sqrt(len(names) or 1))


def hash_features(features: Features) -> Vector:
    """Return `features` as a hashed unit vector.

    Collisions make it approximate, so it only selects the lessons to compare exactly.
    """
    signed_sums = np.bincount(list(map(compute_hash_bucket, features)), list(features.values()), 2 * DIMENSION_COUNT)
    return normalize_vector(signed_sums[:DIMENSION_COUNT] - signed_sums[DIMENSION_COUNT:])


def hash_feature_rows(
    rows: NDArray[np.intp], buckets: NDArray[np.intp], values: NDArray[np.float64], row_count: int
) -> Vector:
    """Return the result of `hash_features` for `row_count` rows, given the row, bucket and value of each feature."""
    signed_sums = np.bincount(rows * 2 * DIMENSION_COUNT + buckets, values, row_count * 2 * DIMENSION_COUNT).reshape(
        row_count, 2, DIMENSION_COUNT
    )
    vectors = signed_sums[:, 0] - signed_sums[:, 1]
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(vectors / np.where(norms > 0, norms, 1), np.float32)


@lru_cache(maxsize=65_536)
def compute_hash_bucket(name: str) -> int:
    return crc32(name.encode(errors="replace")) % (2 * DIMENSION_COUNT)
