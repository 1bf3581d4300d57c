"""Exact cosine similarity between the features of an incident and those of lessons."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from ruleout.ports.vector_index import Vector
from ruleout_learning.similarity.features import Features, compute_hash_bucket, hash_feature_rows


class SimilarityMatrix:
    """A sparse matrix with a row for each lesson, and a weight for each column.

    A feature's weight decreases with the number of distinct causes that it occurred with, since such a feature
    discriminates poorly between them.
    """

    def __init__(self, features: Mapping[str, Features], causes: Sequence[str]) -> None:
        """Build the matrix. `causes` has the causal component of each lesson, in the order of `features`."""
        self._rows = dict(zip(features, count()))
        self._row_sizes = np.fromiter(map(len, features.values()), np.intp, len(features))
        self._row_offsets = np.cumsum(self._row_sizes) - self._row_sizes
        self._columns: dict[str, int] = defaultdict(count().__next__)
        self._cell_columns = np.fromiter(
            map(self._columns.__getitem__, chain.from_iterable(features.values())), np.intp
        )
        self._values = np.fromiter(chain.from_iterable(map(dict.values, features.values())), float)
        self._hash_buckets = np.fromiter(map(compute_hash_bucket, self._columns), np.intp)

        cause_indexes: dict[str, int] = defaultdict(count().__next__)
        cell_causes = np.repeat(np.fromiter(map(cause_indexes.__getitem__, causes), np.intp), self._row_sizes)
        pairs = np.sort(self._cell_columns * len(cause_indexes) + cell_causes)
        cause_counts = np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] // max(1, len(cause_indexes)))
        self._weights, self._unknown_feature_weight = (
            np.log(1 + (len(cause_indexes) + 1) / (cause_counts + 1)),
            math.log(2 + len(cause_indexes)),
        )
        cell_rows = np.repeat(np.arange(len(features)), self._row_sizes)
        squared_norms = np.bincount(cell_rows, (self._values * self._weights[self._cell_columns]) ** 2, len(features))
        self._norms = np.where(squared_norms > 0, np.sqrt(squared_norms), 1)

    def compute_cosines(self, features: Features, keys: Sequence[str]) -> list[float]:
        columns = np.fromiter((self._columns.get(name, -1) for name in features), np.intp, len(features))
        values, is_known = np.fromiter(features.values(), float, len(features)), columns >= 0
        weights = np.full(len(features), self._unknown_feature_weight)
        weights[is_known] = self._weights[columns[is_known]]
        query_vector = np.zeros(len(self._weights))
        query_vector[columns[is_known]] = (values * weights**2)[is_known] / (
            math.hypot(*(values * weights).tolist()) or 1
        )
        rows, key_indexes, cells = self._select_rows(keys)
        dot_products = np.bincount(
            key_indexes, query_vector[self._cell_columns[cells]] * self._values[cells], len(keys)
        )
        cosines: list[float] = np.minimum(1, dot_products / self._norms[rows]).tolist()
        return cosines

    def compute_hashed_vectors(self, keys: Sequence[str]) -> Vector:
        """Return a matrix with the result of `hash_features` for each of `keys`."""
        _, key_indexes, cells = self._select_rows(keys)
        return hash_feature_rows(
            key_indexes, self._hash_buckets[self._cell_columns[cells]], self._values[cells], len(keys)
        )

    def _select_rows(self, keys: Sequence[str]) -> tuple[NDArray[np.intp], ...]:
        """Return the rows of `keys`, and for each cell its index in `keys` and its offset in the cell arrays."""
        rows = np.fromiter(map(self._rows.__getitem__, keys), np.intp, len(keys))
        sizes = self._row_sizes[rows]
        key_indexes = np.repeat(np.arange(len(keys)), sizes)
        return (
            rows,
            key_indexes,
            np.arange(len(key_indexes)) + (self._row_offsets[rows] - np.cumsum(sizes) + sizes)[key_indexes],
        )
