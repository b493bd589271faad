"""Simultaneous diagonalisation of two covariances: the heart of LDA and of PLDA."""

import numpy as np
from numpy.typing import NDArray

from pyjanus.errors import JanusError, log
from pyjanus.matrices.dtypes import Floats

SINGULAR = 1e-10
"""A variance this small, relative to the coefficients' own, is rounding error in float32 data."""


def symmetric_eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues, largest first, and the eigenvectors as rows."""
    _check_symmetric(matrix, "the matrix")
    values, columns = np.linalg.eigh(matrix)
    return values[::-1], _fix_signs(columns.T[::-1])


def joint_diagonalisation(total: Floats, within: Floats, *, warn: bool = True) -> tuple[Floats, Floats]:
    """Return (k, A) with A within A' = I and A total A' = diag(k), k descending.

    Where `within` is singular, the directions in which it is zero cannot be scaled to 1: see `_append_singular`.
    """
    if total.shape != within.shape:
        raise JanusError(f"the matrices differ in size: {len(total)} and {len(within)} rows")
    if not total.size:
        raise JanusError("the scatter matrices are empty; run update on the object that accumulates them first")
    _check_symmetric(total, "the total scatter")
    _check_symmetric(within, "the within-class scatter")
    values, rows, regular = principal_axes(total, within)
    eigenvalues, transform = _diagonalise(rows[regular] / np.sqrt(values[regular, None]), total)
    if not regular.all():
        if warn:
            log.warning(
                "the within-class scatter is singular (rank %d of %d: a constant or duplicated coefficient, or too few"
                " frames); the transform's last %d rows are the directions without such scatter, and have eigenvalue 0",
                len(transform),
                len(total),
                len(total) - len(transform),
            )
        eigenvalues, transform = _append_singular(eigenvalues, transform, rows[~regular], total)
    return eigenvalues, _fix_signs(transform)


def principal_axes(total: Floats, within: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Return (v, R, regular) with R within R' = diag(v); `regular` marks the values that are not rounding error."""
    # Work in units of each coefficient's deviation, so that a small scale is not mistaken for singularity.
    variance = np.maximum(np.diag(within), SINGULAR * np.abs(np.diag(total)))
    if not variance.max() > 0:
        raise JanusError("the scatter is zero: every frame is the same")
    scale = 1 / np.sqrt(np.where(variance > 0, variance, variance.max()))
    values, vectors = np.linalg.eigh(within * np.outer(scale, scale))
    if values[0] < -1e-6 * max(values[-1], 1):
        raise JanusError("the within-class scatter is not a covariance: it has a negative eigenvalue")
    return values, vectors.T * scale, values > SINGULAR * max(values[-1], 1)


def _diagonalise(whitening: Floats, total: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(whitening @ total @ whitening.T)
    return values[::-1], vectors.T[::-1] @ whitening


def _append_singular(eigenvalues: Floats, transform: Floats, null_rows: Floats, total: Floats) -> tuple[Floats, Floats]:
    """Append the directions without within-class variance, after those that could be estimated.

    With too few frames the classes seem perfectly separated there, which new data never bears out, so those directions
    rank last. Each is scaled to a total variance of 1; one in which nothing varies becomes a zero row.
    """
    values, rows = _diagonalise(null_rows, total)
    varies = values > 1e-6
    rows = np.where(varies[:, None], rows / np.sqrt(np.where(varies, values, 1))[:, None], 0.0)
    return np.concatenate([eigenvalues, np.zeros(len(rows))]), np.vstack([transform, rows])


def _fix_signs(rows: Floats) -> Floats:
    """Make each row's largest entry positive, so that runs repeat."""
    if not rows.size:
        return rows
    largest = np.take_along_axis(rows, np.abs(rows).argmax(axis=1)[:, None], axis=1)
    return np.where(largest < 0, -rows, rows)


def _check_symmetric(matrix: Floats, what: str) -> None:
    if not np.isfinite(matrix).all():
        raise JanusError(f"{what} has a NaN or an infinite value")
    if matrix.size and np.abs(matrix - matrix.T).max() > 1e-5 * np.abs(matrix).max():
        raise JanusError(f"{what} is not symmetric")
