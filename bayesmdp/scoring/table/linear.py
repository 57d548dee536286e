"""Linear systems over a Markov chain, solved to rounding by whichever method suits their shape."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack
from scipy.sparse import csgraph, linalg

from bayesmdp.core.arrays import Floats
from bayesmdp.problems.checks import Table

type Solver = Callable[[Floats, bool], Floats]

# Above this size OpenBLAS starts threads, which on a busy machine wait for each other a hundred times longer.
_MOST_ALWAYS_DENSE = 99
# A sparse factor fills in about a square of this side, which takes seconds at most.
_WIDEST_TO_FACTOR = 2000
_REFINEMENTS = 4


class SingularError(ArithmeticError):
    """The chain leaves some states so rarely that double precision cannot tell it from never."""


class LinearSystem:
    """Small and banded matrices are factored. Others try Krylov steps first, which suit chains that mix fast.

    Callers take their error bounds from the residual, so nothing here has to be trusted.
    """

    def __init__(self, matrix: Table) -> None:
        self._matrix, self._size = matrix, matrix.shape[0]
        self._factor: Solver | None = None
        self._too_wide = False
        if self._size <= _MOST_ALWAYS_DENSE:
            self._factor = _dense_factor(matrix)
        elif not isinstance(matrix, np.ndarray):
            if sum(band := _band(matrix)) <= 3 * matrix.nnz / self._size:
                self._factor = _banded_factor(matrix, *band)
            elif matrix.nnz <= 2 * self._size or self._size <= 400:
                self._factor = _sparse_factor(matrix)

    def solve(self, target: Floats, *, transposed: bool = False) -> Floats:
        """The solution, refined until its residual is rounding or stops falling."""
        matrix = self._matrix.T if transposed else self._matrix
        solution, residual = np.zeros(self._size), target
        for _ in range(_REFINEMENTS):
            size = np.abs(residual).max(initial=0)
            if size <= 2 * np.finfo(float).eps * np.abs(solution).max(initial=0):
                break
            with np.errstate(all="ignore"):
                refined = solution + size * self._roughly(residual / size, transposed)
            if not np.isfinite(refined).all():
                raise SingularError
            solution, residual = refined, target - matrix @ refined
            if np.abs(residual).max() > size / 2 and size < np.abs(target).max():
                break
        return solution

    def _roughly(self, target: Floats, transposed: bool) -> Floats:
        matrix = self._matrix.T if transposed else self._matrix
        if self._factor is None:
            steps = 40 + int(np.sqrt(self._size) / 4)
            solution, _ = linalg.bicgstab(matrix, target, rtol=1e-8, maxiter=steps)
            if np.linalg.norm(matrix @ solution - target) <= 1e-5 * np.linalg.norm(target):
                return solution
            if isinstance(self._matrix, np.ndarray) or self._matrix.nnz > self._size**2 / 10:
                self._factor = _dense_factor(self._matrix)
            elif self._too_wide or _width(self._matrix) > _WIDEST_TO_FACTOR:
                self._too_wide = True
                return linalg.gcrotmk(matrix, target, rtol=1e-8, maxiter=100, m=20, k=5)[0]
            else:
                self._factor = _sparse_factor(self._matrix)
        return self._factor(target, transposed)


def identity_minus(matrix: Table, discount: float = 1.0) -> Table:
    size = matrix.shape[0]
    return (sp.eye_array(size, format="csr") if sp.issparse(matrix) else np.eye(size)) - discount * matrix


def _dense_factor(matrix: Table) -> Solver:
    if not matrix.shape[0]:
        return lambda target, transposed: target
    factor, pivots, _ = lapack.dgetrf(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
    return lambda target, transposed: lapack.dgetrs(factor, pivots, target, trans=transposed)[0]


def _offsets(matrix: sp.csr_array) -> np.ndarray:
    """How far each entry lies to the right of the diagonal."""
    return matrix.indices - np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def _band(matrix: sp.csr_array) -> tuple[int, int]:
    offsets = _offsets(matrix)
    return -int(offsets.min(initial=0)), int(offsets.max(initial=0))


def _banded_factor(matrix: sp.csr_array, below: int, above: int) -> Solver:
    bands = np.zeros((2 * below + above + 1, matrix.shape[0]), order="F")
    bands[below + above - _offsets(matrix), matrix.indices] = matrix.data
    factor, pivots, _ = lapack.dgbtrf(bands, below, above, overwrite_ab=True)
    return lambda target, transposed: lapack.dgbtrs(factor, below, above, target, pivots, trans=transposed)[0]


def _sparse_factor(matrix: sp.csr_array) -> Solver:
    try:
        factor = linalg.splu(matrix.tocsc(), diag_pivot_thresh=0.01)
    except RuntimeError as error:
        raise SingularError from error
    return lambda target, transposed: factor.solve(target, "T" if transposed else "N")


def _width(matrix: sp.csr_array) -> float:
    """The mean distance of an entry from the diagonal in a good order. A few hubs add no fill, and are left out."""
    links = abs(matrix) + abs(matrix.T)
    ordinary = np.diff(links.indptr) < 10 * np.sqrt(matrix.shape[0])
    links = links[ordinary][:, ordinary]
    if not links.nnz:
        return 0.0
    position = np.argsort(csgraph.reverse_cuthill_mckee(links, symmetric_mode=True))
    return float(np.abs(position[links.indices] - np.repeat(position, np.diff(links.indptr))).mean())
