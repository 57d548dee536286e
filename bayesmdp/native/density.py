"""A compiled model bound to one recipe's data: a log density over flat, unconstrained points."""

import ctypes
from math import prod
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.native.compiled import Source, compiled_for
from bayesmdp.native.recipe import Recipe

type Shapes = dict[str, tuple[int, ...]]

_C_FUNCTION = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)


class Density:
    """The posterior of a recipe, up to a constant. It may be called from several threads.

    A draw is a flat row: the `size` numbers of the point, then the reported variables.

    Attributes:
        start: `[size]`, the model's own starting point.
        free: The shape of each unconstrained variable, in the order in which a point holds them.
        reported: The same for the parameters and Deterministics.
        dims: The names of their axes.
        addresses: The C functions, by name.
        table: What they take as their user data.
    """

    def __init__(self, recipe: Recipe) -> None:
        layout, self.addresses, _ = compiled_for(recipe)
        self._arrays = [_array(source, recipe) for source in layout.sources]
        entries = [number for array in self._arrays for number in (array.ctypes.data, *array.shape)]
        self.table = np.array(entries, np.int64)
        self.dims = layout.dims

        axes = sum(layout.free.values()) + sum(map(len, self.dims.values()))
        lengths = iter(self._start(axes).astype(int).tolist())
        self.free = {name: tuple(next(lengths) for _ in range(count)) for name, count in layout.free.items()}
        self.reported = {name: tuple(next(lengths) for _ in dims) for name, dims in self.dims.items()}
        self.size = sum(map(prod, self.free.values()))
        self.draw_size = self.size + sum(map(prod, self.reported.values()))
        self.start = self._start(axes + self.size)[axes:]

        for name, columns in columns_of(self.free).items():
            entries += [columns.start * self.start.itemsize, *self.free[name]]
        self.table = np.array(entries, np.int64)

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        """The log density `[n]` and gradient `[n, size]` at `points[n, size]`; -inf where either is not finite."""
        function, table = _C_FUNCTION(self.addresses["density"]), self.table.ctypes.data
        points = np.ascontiguousarray(points, np.float64)
        log_density, gradient = np.empty(len(points)), np.zeros(points.shape)
        for row, addresses in enumerate(zip(_rows(points), _rows(gradient), _rows(log_density), strict=True)):
            if function(self.size, *addresses, table):
                log_density[row], gradient[row] = -np.inf, 0
        return log_density, gradient

    def variables(self, draws: Floats) -> dict[str, Floats]:
        """The parameters and Deterministics in `draws[..., draw_size]`."""
        return {
            name: draws[..., self.size :][..., columns].reshape(draws.shape[:-1] + self.reported[name]).copy()
            for name, columns in columns_of(self.reported).items()
        }

    def _start(self, size: int) -> Floats:
        out = np.zeros(size)
        if _C_FUNCTION(self.addresses["start"])(0, size, 0, out.ctypes.data, self.table.ctypes.data):
            raise InputError("The model cannot be evaluated on these data. Check that their shapes agree.")
        return out


def columns_of(shapes: Shapes) -> dict[str, slice]:
    """Where each variable lies in a flat row."""
    ends = np.cumsum([0, *map(prod, shapes.values())]).tolist()
    return dict(zip(shapes, map(slice, ends, ends[1:], strict=False), strict=True))


def _rows(array: Floats) -> range:
    """The address of each row."""
    first = array.ctypes.data
    return range(first, first + array.nbytes, prod(array.shape[1:]) * array.itemsize)


def _array(source: Source, recipe: Recipe) -> np.ndarray[Any, Any]:
    given = np.asarray(len(recipe.coords[source.name]) if source.is_length else recipe.data[source.name])
    array = np.array(given, source.dtype, order="C")
    fits = array.ndim == len(source.shape) and all(
        fixed in (None, length) for fixed, length in zip(source.shape, array.shape, strict=True)
    )
    if not fits or not np.array_equal(array, given, equal_nan=True):
        raise InputError(
            f"The model {recipe.key!r} was compiled for {source.name} as {source.dtype} of shape "
            f"{source.shape}, which cannot hold these {given.dtype} values of shape {given.shape}."
        )
    return array
