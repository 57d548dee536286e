"""A compiled model bound to one recipe's data: a log density over flat, unconstrained points."""

import ctypes
from math import prod

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.native.model_cache import compiled_model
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
        coords: The labels along the axes that have any.
        addresses: The C functions, by name.
        table: What they take as their user data.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._compiled = recipe, compiled_model(recipe)
        functions, signature, arrays, self.coords = self._compiled
        self.addresses, self._arrays = functions.addresses, [np.asarray(array, order="C") for array in arrays]
        entries = [number for array in self._arrays for number in (array.ctypes.data, *array.shape)]
        self.table = np.array(entries, np.int64)
        self.dims = {name: output.dims for name, output in signature.outputs.items()}

        axes = sum(signature.free.values()) + sum(map(len, self.dims.values()))
        lengths = iter(self._start(axes).astype(int).tolist())
        self.free = {
            name: tuple(next(lengths) for _ in range(count)) for name, count in signature.free.items()
        }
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

    def report(self, points: Floats) -> Floats:
        """The draws `[n, draw_size]` at `points[n, size]`; NaN where the model cannot be evaluated."""
        function, table = _C_FUNCTION(self.addresses["report"]), self.table.ctypes.data
        points, draws = (
            np.ascontiguousarray(points, np.float64),
            np.full((len(points), self.draw_size), np.nan),
        )
        for addresses in zip(_rows(points), _rows(draws), strict=True):
            function(self.size, self.draw_size, *addresses, table)
        return draws

    def variables(self, draws: Floats) -> dict[str, Floats]:
        """The parameters and Deterministics in `draws[..., draw_size]`."""
        numbers, outputs = draws[..., self.size :], self._compiled.signature.outputs
        return {
            name: numbers[..., columns]
            .reshape(draws.shape[:-1] + self.reported[name])
            .astype(outputs[name].dtype)
            for name, columns in columns_of(self.reported).items()
        }

    def fault_at_start(self) -> str:
        """Why the model has no finite log density and gradient at `start`."""
        model = self._recipe.build()
        from bayesmdp.native.model_graph import fault_at_start

        return fault_at_start(model)

    def _start(self, size: int) -> Floats:
        out = np.zeros(size)
        if _C_FUNCTION(self.addresses["start"])(0, size, 0, out.ctypes.data, self.table.ctypes.data):
            raise InputError(f"At its starting point, {self.fault_at_start()}. Check the shapes of its data.")
        return out


def columns_of(shapes: Shapes) -> dict[str, slice]:
    """Where each variable lies in a flat row."""
    ends = np.cumsum([0, *map(prod, shapes.values())]).tolist()
    return dict(zip(shapes, map(slice, ends, ends[1:], strict=False), strict=True))


def _rows(array: Floats) -> range:
    """The address of each row."""
    first = array.ctypes.data
    return range(first, first + array.nbytes, prod(array.shape[1:]) * array.itemsize)
