"""Evaluating a policy roughly by BiCGSTAB, with an incomplete elimination as its preconditioner.

States are eliminated along their likeliest moves, so value crosses a grid in one pass. What elimination would
fill in is taken as a chance to stay put. That keeps the row sums, and so the level of each basin, which sweeps
would only find at the rate of the discount.
"""

from typing import NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.native.kernels import bare_kernel
from bayesmdp.planning.mdp.bellman import Bellman
from bayesmdp.problems.rows import FlatMDP

_VECTORS = 7


class _Factors(NamedTuple):
    """A policy's rows by place in the order of elimination, each divided by its pivot.

    Attributes:
        chances: Discounted. Moves to later places fill it from the front, and those to earlier ones from the back.
        columns: The place that each leads to.
        later: Row `i` has the first kind from `later[i]` up to `later[i + 1]`.
        earlier: And the second from `earlier[i + 1]` up to `earlier[i]`.
        diagonal: The diagonal of `I - discount * P` over the pivot, less 2.
    """

    chances: Floats
    columns: np.ndarray
    later: np.ndarray
    earlier: np.ndarray
    diagonal: Floats


class RoughEvaluation:
    """Room for the evaluation of one sparse MDP's policies."""

    def __init__(self, bellman: Bellman) -> None:
        size, self._bellman = bellman.n_states, bellman
        self._order, self._place = np.empty((2, size), np.int32)
        starts, stops = np.empty((2, size + 1), np.uint32)
        self._factors = _Factors(*bellman.packing.lend(), starts, stops, np.empty(size))
        # The action values are borrowed too. With no old values to go by, the next backup finds them all again.
        borrowed, bellman.value[:] = bellman.q.reshape(-1, size)[:_VECTORS], -np.inf
        self._vectors = *borrowed, *np.empty((_VECTORS - len(borrowed), size))

    def reorder(self) -> None:
        """Take the order from the present policy. Any order gives the same answer, sooner or later."""
        _along_likeliest_moves(self._bellman.rows, self._bellman.policy, self._order, self._place)

    def correct(self, value: Floats, share: float, most_steps: int) -> bool:
        """Bring `value` nearer the policy's, until `share` of its residual is left. False if that fails."""
        bellman, (residual, spare, *_) = self._bellman, self._vectors
        ordering = self._order, self._place
        _factor(
            bellman.rows, bellman.discount, bellman.policy, *ordering, value, self._factors, residual, spare
        )
        return _bicgstab(self._factors, self._vectors, share, most_steps, self._order, value)


@bare_kernel
def _along_likeliest_moves(rows: FlatMDP, policy: Ints, order: Ints, place: Ints) -> None:
    """Fill `order` with the states, each before its likeliest successor but for cycles. `place` is its inverse."""
    n_states, n_actions = rows.available.shape
    for state in range(n_states):
        row, likeliest, successor = np.uint64(state * n_actions + policy[state]), 0.0, state
        for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + np.uint64(1)])):
            chance = rows.chances[entry] if rows.columns[entry] != state else 0.0
            successor = int(rows.columns[entry]) if chance > likeliest else successor
            likeliest = max(likeliest, chance)
        place[state] = -1 - successor  # Negative until the state has its place.
    end = n_states
    for state in range(n_states):
        length, at = 0, state
        while place[np.uint64(at)] < 0:
            order[length], length, at = at, length + 1, -1 - int(place[np.uint64(at)])
            place[np.uint64(order[length - 1])] = 0
        for step in range(length - 1, -1, -1):
            end -= 1
            order[end] = order[step]
            place[np.uint64(order[end])] = end


@bare_kernel
def _factor(
    rows: FlatMDP, discount: float, policy: Ints, order: Ints, place: Ints, value: Floats,
    factors: _Factors, residual: Floats, onward: Floats,
) -> None:  # fmt: skip
    """Fill `factors`, and the preconditioned `residual` of `value`. `onward` is each row's chance to move later."""
    chances, columns, later, earlier, diagonal = factors
    one, front, back = np.uint64(1), np.uint64(0), np.uint64(len(chances))
    later[0], earlier[0] = front, back
    for at in range(len(order)):
        state = np.uint64(order[at])
        row = np.uint64(order[at] * rows.available.shape[1] + policy[state])
        own, filled, leaving, total = 1.0, 0.0, 0.0, rows.reward[row] - value[state]
        for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + one])):
            chance, target = discount * rows.chances[entry], place[rows.columns[entry]]
            total += chance * value[rows.columns[entry]]
            if target > at:
                chances[front], columns[front], front, leaving = chance, target, front + one, leaving + chance
            elif target < at:
                back -= one
                chances[back], columns[back] = chance, target
                filled += chance * onward[np.uint64(target)]
                total += chance * residual[np.uint64(target)]
            else:
                own -= chance
        scale = 1 / (own - filled)
        for entry in range(np.uint64(later[at]), front):
            chances[entry] *= scale
        for entry in range(back, np.uint64(earlier[at])):
            chances[entry] *= scale
        later[at + 1], earlier[at + 1] = front, back
        onward[at], diagonal[at], residual[at] = leaving * scale, own * scale - 2, total * scale


@bare_kernel
def _substitute_back(factors: _Factors, vector: Floats, out: Floats) -> None:
    chances, columns, later, _, _ = factors
    for count in range(len(vector)):
        at = np.uint64(len(vector) - 1 - count)
        total = vector[at]
        for entry in range(np.uint64(later[at]), np.uint64(later[at + np.uint64(1)])):
            total += chances[entry] * out[columns[entry]]
        out[at] = total


@bare_kernel
def _multiply(factors: _Factors, vector: Floats, spare: Floats, out: Floats) -> None:
    """The preconditioned matrix times `vector`. By Eisenstat's trick, that reads each entry only once."""
    chances, columns, _, earlier, diagonal = factors
    _substitute_back(factors, vector, out)
    for at in range(np.uint64(len(vector))):
        total = vector[at] + diagonal[at] * out[at]
        for entry in range(np.uint64(earlier[at + np.uint64(1)]), np.uint64(earlier[at])):
            total += chances[entry] * spare[columns[entry]]
        spare[at] = total
        out[at] += total


@bare_kernel
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


@bare_kernel
def _descend(step: float, direction: Floats, image: Floats, solution: Floats, residual: Floats) -> float:
    """Take a step, and return the square of the residual that is left."""
    for at in range(len(solution)):
        solution[at] += step * direction[at]
    for at in range(len(solution)):
        residual[at] -= step * image[at]
    return _dot(residual, residual)


@bare_kernel
def _bicgstab(
    factors: _Factors, vectors: tuple[Floats, ...], share: float, most_steps: int, order: Ints, value: Floats
) -> bool:
    """Solve for the residual in `vectors[0]`, and add the solution to `value` if it is found."""
    residual, shadow, direction, image, solution, second_image, spare = vectors
    for at in range(len(value)):
        shadow[at], direction[at], solution[at] = residual[at], residual[at], 0.0
    left = overlap = _dot(residual, residual)
    goal = share * share * left
    for _ in range(most_steps):
        if not left > goal:
            break
        _multiply(factors, direction, spare, image)
        step = overlap / _dot(shadow, image)
        left = _descend(step, direction, image, solution, residual)
        if not left > goal:
            break
        _multiply(factors, residual, spare, second_image)
        second_step = _dot(second_image, residual) / _dot(second_image, second_image)
        left = _descend(second_step, residual, second_image, solution, residual)
        before, overlap = overlap, _dot(shadow, residual)
        kept = overlap / before * step / second_step
        for at in range(len(value)):
            direction[at] = residual[at] + kept * (direction[at] - second_step * image[at])
    if not left <= goal:
        return False
    _substitute_back(factors, solution, spare)
    for at in range(len(value)):
        value[np.uint64(order[at])] += spare[at]
    return True
