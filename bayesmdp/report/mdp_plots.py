"""Plots of MDPs: values and a policy on a grid, how solvers converge, and what a log says of the rewards."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, Ints, interval
from bayesmdp.core.errors import InputError
from bayesmdp.core.plot_style import COLOUR_MAP, as_text, legend_above, styled_axes
from bayesmdp.policies.table import as_table_policy
from bayesmdp.problems import MDP

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesmdp.modelling.fit import Fit
    from bayesmdp.planning.mdp.solution import MDPSolution

_WIDEST_WITH_NUMBERS = 12
_WIDEST_WITH_ARROWS = 40
_MOST_STATES_NAMED = 20


def plot_grid(result: Any, shape: ArrayLike, policy: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """Each state's value in its cell, with an arrow for its action. An action points the way that it usually moves.

    Args:
        result: What `solve`, `evaluate` or `monte_carlo` returned for an MDP.
        shape: `(rows, columns)`, filled row by row. Or each cell's state as an array, with -1 for a wall.
        policy: The policy to show. By default, that of a solution.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    if not isinstance(mdp := getattr(result, "problem", None), MDP):
        raise InputError("plot_grid needs what solve or evaluate returned for one MDP.")
    cells = _cells(np.asarray(shape), mdp.n_states)
    ax = styled_axes(ax, (5.2, float(np.clip(4.4 * len(cells) / cells.shape[1], 2, 6))))
    image = ax.imshow(np.ma.masked_where(cells < 0, result.value[cells]), cmap=COLOUR_MAP)
    ax.set(xticks=[], yticks=[], frame_on=False)
    row, column = np.nonzero(cells >= 0)
    states = cells[row, column]
    ink = np.where(np.asarray(image.norm(result.value[states])) > 0.55, "black", "white")
    policy = getattr(result, "policy", None) if policy is None else policy
    has_numbers = max(cells.shape) <= _WIDEST_WITH_NUMBERS
    lift = 0.2 * (has_numbers and policy is not None)
    if has_numbers:
        for x, y, value, colour in zip(column.tolist(), row - lift, result.value[states], ink, strict=True):
            text = f"{round(value, 9) + 0:.3g}"
            ax.text(
                x, y, text, color=colour, ha="center", va="center", fontsize=min(10, 70 / max(cells.shape))
            )
    else:
        ax.figure.colorbar(image, ax=ax, label="value", shrink=0.8)
    if policy is not None and max(cells.shape) <= _WIDEST_WITH_ARROWS:
        chances = as_table_policy(policy, mdp).first_probabilities
        cell, action = np.nonzero(chances[states] * ~mdp.terminal[states, None])
        ways = _usual_moves(mdp, states, column + 1j * row)[action] * (0.7 - 1.6 * lift)
        is_sure = chances[states[cell], action] == 1
        tails, ways = (
            column[cell] + 1j * (row[cell] + lift) - is_sure * ways / 2,
            ways * np.where(is_sure, 1, 0.6),
        )
        units: Any = {
            "angles": "xy",
            "scale_units": "xy",
            "units": "xy",
            "scale": 1,
            "width": 0.07 - lift / 6,
        }
        ax.quiver(tails.real, tails.imag, ways.real, ways.imag, color=ink[cell], headwidth=4, **units)
    return ax


def _cells(shape: np.ndarray, n_states: int) -> Ints:
    is_whole = shape.dtype.kind in "iu" and shape.size > 0
    if is_whole and shape.shape == (2,) and shape.min() > 0 and shape.prod() in (n_states, n_states - 1):
        return np.arange(shape.prod()).reshape(shape)
    if is_whole and shape.ndim == 2 and 0 <= shape.max() < n_states:
        return shape
    raise InputError(
        f"shape must be (rows, columns) for the {n_states} states, or an array of their numbers."
    )


def _usual_moves(mdp: MDP, states: Ints, places: np.ndarray) -> np.ndarray:
    """`[a]`: the direction of each action's moves to neighbouring cells, as a complex number of size 1 or 0."""
    place, moves = np.full(mdp.n_states, np.nan, complex), mdp.sparse_transition.tocoo()
    place[states] = places
    state, action = np.divmod(moves.row, mdp.n_actions)
    step = place[moves.col] - place[state]
    total = np.zeros(mdp.n_actions, complex)
    np.add.at(total, action, np.where(np.abs(step) < 1.5, step * moves.data, 0))
    eighths = np.round(np.angle(total) / (np.pi / 4))
    return np.exp(1j * eighths * np.pi / 4) * (np.abs(total) > np.abs(total).max() / 10)


def plot_convergence(
    solutions: "MDPSolution | Mapping[str, MDPSolution]", *, ax: "Axes | None" = None
) -> "Axes":
    """The bound on the error after each iteration.

    Args:
        solutions: What `solve` returned for an MDP, or several by name.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    named = solutions if isinstance(solutions, Mapping) else {solutions.method: solutions}
    ax = styled_axes(ax)
    for name, solution in named.items():
        errors = solution.history["error"]
        ax.semilogy(
            errors.index, errors, marker="o" if len(errors) < 40 else "", markersize=3, label=as_text(name)
        )
    ax.set(xlabel="iteration", ylabel="bound on the error")
    legend_above(ax, columns=2)
    return ax


def plot_rewards(fit: "Fit", *, ax: "Axes | None" = None) -> "Axes":
    """The mean reward of each action in each state, with its 90% interval.

    Args:
        fit: The fit of a `Tabular` model.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    if (layout := getattr(fit.family, "layout", None)) is None:
        raise InputError(f"plot_rewards needs the fit of a tabular model, not of a {fit.family.name} model.")
    draws: Floats = fit.parameters()["reward"]
    (lower, upper), middle = interval(draws), np.median(draws, axis=0)
    ax, (n_states, n_actions) = styled_axes(ax), layout.shape
    for action, name in enumerate(layout.actions):
        states = np.flatnonzero(layout.is_open[:, action])
        bars = np.abs([lower - middle, upper - middle])[:, states, action]
        offset = 0.6 * ((action + 0.5) / n_actions - 0.5)
        ax.errorbar(
            states + offset, middle[states, action], bars, fmt="o", markersize=4, label=as_text(name, 20)
        )
    named = range(0, n_states, -(-n_states // _MOST_STATES_NAMED))
    ax.set_xticks(named, [as_text(layout.states[state], 12) for state in named], rotation=90 * (n_states > 6))
    ax.set(xlabel="state", ylabel="mean reward")
    legend_above(ax)
    return ax
