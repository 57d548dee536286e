"""The T:, O: and R: entries, kept as they were written. A `*` is looked through, and not expanded."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.problems.checks import Axes, shape_of
from bayesmdp.problems.file_format.preamble import MOST_CELLS
from bayesmdp.problems.file_format.tokens import EVERY, Tokens

# Entries that leave the same axes to a `*`: an index array or None for each axis, values, and positions.
type _Group = tuple[list[Ints | None], Floats, Ints]

# The words that may stand for a row (one free axis) or a matrix (two).
_KEYWORDS = {
    ("T", 1): ["uniform", "reset"],
    ("T", 2): ["uniform", "identity"],
    ("O", 1): ["uniform"],
    ("O", 2): ["uniform"],
}


class Entries:
    """All the entries of one table. Where several cover a cell, the one that is last in the file holds.

    Args:
        tokens: The file.
        letter: T, O or R.
        axes: The table's axes, in the file's order.
        initial: What `reset` copies, or None for an even start.
        reset_clears: Whether `reset` also sets the rest of its row to zero, as it does in a POMDP.
    """

    def __init__(
        self,
        tokens: Tokens,
        letter: str,
        axes: Axes,
        initial: Floats | None = None,
        reset_clears: bool = True,
    ) -> None:
        self.tokens, self.letter, self.axes, self.shape = tokens, letter, axes, shape_of(axes)
        self._initial, self._reset_clears = initial, reset_clears
        self._groups: list[_Group] = []
        self._implied = 0
        own = np.flatnonzero(tokens.is_word(tokens.heads[:-1], letter))
        heads, stops = tokens.heads[own], tokens.heads[own + 1]
        cited, goes_on = np.zeros(len(heads), np.int8), np.ones(len(heads), bool)
        for step in range(len(axes) + 1):
            goes_on &= tokens.colon[heads + 2 * step + 1] & (heads + 2 * step + 1 < stops)
            cited += goes_on
        for count in np.flatnonzero(np.bincount(cited)).tolist():
            self._read(heads[cited == count], stops[cited == count], count)

    def _read(self, heads: Ints, stops: Ints, count: int) -> None:
        """Read the entries that cite `count` axes, and give numbers or a keyword for the others."""
        tokens, free = self.tokens, self.shape[count:]
        if count > len(self.axes) or len(free) > 2:
            form = " : ".join(kind for kind, _ in self.axes)
            missing = " Without an 'observations:' line, this file is an MDP." * (
                self.letter == "R" and count == 4
            )
            amount = "few" if free else "many"
            raise tokens.error(heads[0], f"too {amount} colons for '{self.letter}: {form} value'.{missing}")
        cited = [
            tokens.indices(heads + 2 * axis + 2, kind.removeprefix("next "), names)
            for axis, (kind, names) in enumerate(self.axes[:count])
        ]
        first = heads + 2 * count + 1
        plain = np.ones(len(heads), bool)
        for word in _KEYWORDS.get((self.letter, len(free)), []):
            if (used := tokens.is_word(first, word) & (stops == first + 1)).any():
                self._read_keyword(word, [index[used] for index in cited], first[used])
                plain &= ~used
        if plain.any():
            self._read_numbers([index[plain] for index in cited], first[plain], stops[plain])

    def _read_numbers(self, cited: list[Ints], first: Ints, stops: Ints) -> None:
        free = self.shape[len(cited) :]
        size, what = math.prod(free), "a reward" if self.letter == "R" else "a probability"
        if (wrong := stops - first != size).any():
            start, stop = first[wrong.argmax()], stops[wrong.argmax()]
            self.tokens.numbers(np.arange(start, stop), what, probability=False)
            needs = f"{' x '.join(map(str, free))} numbers" if size > 1 else "one number"
            raise self.tokens.error(
                start - 1, f"this {self.letter}: entry needs {needs}, but has {stop - start:,}."
            )
        positions = (first[:, None] + np.arange(size)).ravel()
        values = self.tokens.numbers(positions, what, probability=self.letter != "R")
        others = np.indices(free, np.int32).reshape(len(free), size)
        self._add(
            [*(np.repeat(i, size) for i in cited), *(np.tile(i, len(first)) for i in others)],
            values,
            positions,
        )

    def _read_keyword(self, word: str, cited: list[Ints], positions: Ints) -> None:
        whole = [*cited, *[np.full(len(positions), EVERY)] * (len(self.shape) - len(cited))]
        if word == "uniform" or (word == "reset" and self._initial is None):
            if word == "reset" and not self._reset_clears:
                raise self.tokens.error(positions[0], "'reset' needs a 'start:' line that names a state.")
            self._add(whole, np.full(len(positions), 1 / self.shape[-1]), positions)
            return
        if word == "identity" or self._reset_clears:
            self._add(whole, np.zeros(len(positions)), positions - 1)
        row = np.ones(self.shape[-1]) if word == "identity" or self._initial is None else self._initial
        reached = np.flatnonzero(row)
        self._implied += len(positions) * len(reached)
        self.check_size(self._implied, positions[0])
        others = [np.tile(reached, len(positions))] * (len(self.shape) - len(cited))
        cells = [*(np.repeat(index, len(reached)) for index in cited), *others]
        self._add(cells, row[others[0]], np.repeat(positions, len(reached)))

    def _add(self, cells: Sequence[Ints], values: Floats, positions: Ints) -> None:
        patterns = sum((index == EVERY).astype(np.int8) << axis for axis, index in enumerate(cells))
        present = np.flatnonzero(np.bincount(patterns)).tolist()
        for pattern in present:
            own = patterns == pattern if len(present) > 1 else slice(None)
            cited = [None if pattern >> axis & 1 else index[own] for axis, index in enumerate(cells)]
            self._groups.append((cited, values[own], positions[own]))

    def check_size(self, cells: int, position: int | np.integer) -> None:
        if cells > MOST_CELLS:
            limit = f"The limit is {MOST_CELLS:,}."
            raise self.tokens.error(position, f"the {self.letter}: entries set {cells:,} cells. {limit}")

    def cites(self, axis: int) -> bool:
        """Whether any entry tells the items of `axis` apart."""
        return any(cited[axis] is not None for cited, _, _ in self._groups)

    def _key(self, cells: Sequence[Ints | None]) -> Ints:
        """The flat index of `cells`, with zero for an axis that is None."""
        key = np.zeros(1, np.int64)
        for axis, index in enumerate(cells):
            if index is not None:
                key = key + index * np.int64(math.prod(self.shape[axis + 1 :]))
        return key

    @cached_property
    def _sorted(self) -> list[tuple[Ints, Floats, Ints]]:
        """For each group, its distinct keys in order, with the value and position of each one's last entry."""
        tables = []
        for cited, values, positions in self._groups:
            keys = np.broadcast_to(self._key(cited), values.shape)
            order = np.argsort(keys, kind="stable")
            last = order[np.append(np.diff(keys[order]) > 0, True)]
            tables.append((keys[last], values[last], positions[last].astype(np.int32)))
        return tables

    def _covering(self, cells: Sequence[Ints]) -> Iterator[tuple[Floats, Ints]]:
        """What each group says of `cells`, and where in the file. Position -1 means that it says nothing."""
        for (cited, _, _), (keys, values, positions) in zip(self._groups, self._sorted, strict=True):
            wanted = self._key(
                [None if own is None else index for own, index in zip(cited, cells, strict=True)]
            )
            found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            yield values[found], np.where(keys[found] == wanted, positions[found], -1)

    def at(self, *cells: Ints) -> Floats:
        """The values of the cells with these indices, which broadcast together."""
        shape = np.broadcast_shapes(*(index.shape for index in cells))
        table, latest = np.zeros(shape), np.full(shape, -1, np.int32)
        for values, positions in self._covering(cells):
            np.copyto(table, values, where=positions > latest)
            np.maximum(latest, positions, out=latest)
        return table

    def last_position(self, action: int, state: int) -> int:
        """Where in the file a row of a three-way table was last touched, or -1."""
        row = [np.array([action]), np.array([state]), np.arange(self.shape[-1])]
        return max((int(positions.max()) for _, positions in self._covering(row)), default=-1)

    def _nonzero(self) -> Iterator[tuple[Ints, list[int], Ints]]:
        """For each group, the keys of its entries that are not zero, its `*` axes, and their positions."""
        for (cited, _, _), (keys, values, positions) in zip(self._groups, self._sorted, strict=True):
            if values.any():
                yield (
                    keys[values != 0],
                    [axis for axis, own in enumerate(cited) if own is None],
                    positions[values != 0],
                )

    def count_set(self) -> int:
        """How many cells are set to something other than zero, at most. Too many are refused."""
        total = 0
        for keys, wild, positions in self._nonzero():
            total += len(keys) * math.prod(self.shape[axis] for axis in wild)
            self.check_size(min(total, math.prod(self.shape)), positions.min())
        return total

    def cells_set(self) -> tuple[Ints, ...]:
        """The indices of each cell that some entry sets to something other than zero."""
        parts = [np.zeros(0, np.int64)]
        for keys, wild, _ in self._nonzero():
            spans = [np.arange(size if axis in wild else 1) for axis, size in enumerate(self.shape)]
            parts.append(np.add.outer(keys, self._key(np.ix_(*spans))).ravel())
        keys = np.sort(np.concatenate(parts))
        return np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], self.shape)
