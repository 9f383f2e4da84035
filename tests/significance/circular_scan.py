"""Kulldorff's circular scan under the Bernoulli model, compiled, as a peer of the adaptive scan."""

import numba
import numpy as np
from scipy.spatial import cKDTree
from scipy.special import xlogy


class CircularScan:
    """Tries each row as a center, with every radius up to `max_share` of the rows."""

    def __init__(self, xy, case_count, max_share=0.5):
        row_count = len(xy)
        max_size = int(row_count * max_share)
        tree = cKDTree(xy)
        chunks = np.array_split(xy, row_count // 1000 + 1)
        self._neighbors = np.concatenate(
            [tree.query(chunk, max_size, workers=-1)[1].astype(np.uint16) for chunk in chunks]
        )
        sizes = np.arange(1, max_size + 1)[:, None]
        counts = np.arange(case_count + 1)
        with np.errstate(invalid="ignore", divide="ignore"):
            llr = (
                _compute_log_likelihood(counts, sizes)
                + _compute_log_likelihood(case_count - counts, row_count - sizes)
                - _compute_log_likelihood(case_count, row_count)
            )
        self._llr_table = np.where(counts * row_count > sizes * case_count, np.nan_to_num(llr), 0)

    def find_best_circle(self, case_mask):
        """Return the maximum llr, and the rows of its circle."""
        max_counts, centers = _find_max_counts(self._neighbors, case_mask.view(np.uint8))
        llr = self._llr_table[np.arange(len(max_counts)), max_counts]
        last_column = llr.argmax()
        return llr[last_column], self._neighbors[centers[last_column], : last_column + 1]


def _compute_log_likelihood(case_counts, row_counts):
    control_counts = row_counts - case_counts
    return xlogy(case_counts, case_counts / row_counts) + xlogy(
        control_counts, control_counts / row_counts
    )


@numba.njit(nogil=True)
def _find_max_counts(neighbors, is_case):
    """Find, for each size of circle, the highest count of cases and the center that has it."""
    max_counts = np.zeros(neighbors.shape[1], np.int32)
    centers = np.zeros(neighbors.shape[1], np.int32)
    for center in range(len(neighbors)):
        count = 0
        for column in range(neighbors.shape[1]):
            count += is_case[neighbors[center, column]]
            if count > max_counts[column]:
                max_counts[column] = count
                centers[column] = center
    return max_counts, centers
