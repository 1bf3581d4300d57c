"""Row-wise quantiles of matrices with missing values, much faster than `numpy.nanquantile`."""

import numpy as np

from ruleout_agents.model.arrays import BoolArray, FloatArray, IntArray


class SortedRows:
    """Rows that are sorted once, so that each quantile is an index lookup."""

    def __init__(self, rows: FloatArray) -> None:
        self._sorted = np.sort(rows) if rows.shape[1] else np.full((len(rows), 1), np.nan)
        self.counts: IntArray = np.isfinite(rows).sum(1)

    def compute_quantile(self, quantile: float) -> FloatArray:
        """Return the interpolated `quantile` of each row; 0 for a row without values."""
        positions = np.maximum(self.counts - 1, 0) * quantile
        rows, lower_indexes = np.arange(len(positions)), positions.astype(np.intp)
        low, high = self._sorted[rows, lower_indexes], self._sorted[rows, np.ceil(positions).astype(np.intp)]
        return np.where(self.counts > 0, low + (high - low) * (positions - lower_indexes), 0)


def compute_group_quantile(values: FloatArray, groups: IntArray, quantile: float, mask: BoolArray) -> FloatArray:
    """Return, for each value, the lower `quantile` of its group's values selected by `mask`; 0 if there are none."""
    masked_values = np.where(mask, values, np.inf)
    sorted_values = masked_values[np.lexsort((masked_values, groups))]
    sizes, counts = np.bincount(groups), np.bincount(groups, mask)
    indexes = np.cumsum(sizes) - sizes + (np.maximum(counts - 1, 0) * quantile).astype(np.intp)
    return np.where(counts[groups] > 0, sorted_values[indexes[groups]], 0)
