"""fMLLR's row-by-row update, each step of which needs the last. Importing this imports numba."""

import math

import numpy as np

from pyjanus.compiled import njit
from pyjanus.matrices.dtypes import Floats


@njit(nogil=True, fastmath={"reassoc", "contract"})
def improve_rows(covariances: Floats, centres: Floats, iterations: int) -> Floats:
    """From the identity, maximise log |det A| - sum_i (w_i - c_i) inverse(C_i) (w_i - c_i)' / 2 over W = [A b]."""
    dim = len(centres)
    transform, cofactors = np.eye(dim, dim + 1), np.eye(dim)  # the rows of the transposed inverse of A
    direction, change = np.zeros(dim + 1), np.zeros(dim)
    for _ in range(iterations):
        for row in range(dim):
            own = cofactors[row].copy()
            for i in range(dim + 1):
                total = 0.0
                for j in range(dim):
                    total += covariances[row, i, j] * own[j]
                direction[i] = total
            square, linear = (direction[:dim] * own).sum(), (centres[row, :dim] * own).sum()
            # The determinant changes by this factor. Of the two roots, the one with the sign of `linear` is the better.
            factor = (linear + math.copysign(math.sqrt(linear * linear + 4 * square), linear)) / 2
            change[:] = -transform[row, :dim]
            transform[row] = centres[row] + direction / factor
            change += transform[row, :dim]
            for i in range(dim):
                total = 0.0
                for j in range(dim):
                    total += cofactors[i, j] * change[j]
                total /= factor
                for j in range(dim):
                    cofactors[i, j] -= total * own[j]
    return transform
