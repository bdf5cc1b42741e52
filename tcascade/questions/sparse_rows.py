"""Row-wise work on sparse matrices, by which links and origins need nothing N × N."""

import numpy as np
from scipy import sparse

from tcascade.arrays import Array, batches


def best_of_rows(scores: sparse.csr_array, count: int) -> sparse.csr_array:
    """Only the `count` largest values of each row. No value may be negative."""
    best = scores.tocsr(copy=True)
    row = np.repeat(np.arange(best.shape[0]), np.diff(best.indptr))
    # The bits of a positive float sort as it does, and one sort of integers is much quicker than `lexsort`.
    order = np.argsort((row << 32) - best.data.astype(np.float32).view(np.int32), kind="stable")
    best.data[order[np.arange(len(row)) - best.indptr[row] >= count]] = 0
    best.eliminate_zeros()
    return best


def row_shares(counts: sparse.csr_array | Array) -> sparse.csr_array:
    """Each row scaled to sum to 1, unless it is empty."""
    return sparse.diags_array(1 / counts.sum(axis=1).clip(1e-30)) @ counts


def row_products(left: sparse.csr_array, right: sparse.csr_array, rows: Array, columns: Array) -> Array:
    """`(left @ right.T)[rows, columns]`, without the whole product, which one hub would make dense."""
    parts = batches(np.diff(left.indptr)[rows] + np.diff(right.indptr)[columns] + 1, 4e6)
    return np.concatenate([(left[rows[part]] * right[columns[part]]).sum(axis=1) for part in parts])
