"""The state-action diagram of a small MDP. Places on the page are complex numbers."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError
from bayesmdp.core.plot_style import BLUE, GREY, as_text, styled_axes
from bayesmdp.policies.table import as_table_policy
from bayesmdp.problems import MDP

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Text

MOST_PAIRS = 40
MOST_ARROWS = 150
_BENDS = np.array([0.1, -0.1, 0.25, -0.25, 0.45, -0.45])
_LOOPS = np.array([0.6, -0.6, 0.9, -0.9])
_LABEL_BOX = {"boxstyle": "round,pad=0.1", "facecolor": "white", "edgecolor": "none", "alpha": 0.85}


def plot_mdp(mdp: MDP, policy: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """States, their actions, and arrows labelled with the probability and any reward. `policy` is in blue.

    A reward that does not depend on the next state is written at its action. A policy by step shows its first.

    Args:
        mdp: A small `MDP`.
        policy: A policy to show in blue. By default none.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    if (
        not isinstance(mdp, MDP)
        or mdp.available.sum() > MOST_PAIRS
        or mdp.sparse_transition.nnz > MOST_ARROWS
    ):
        raise InputError(
            f"plot_mdp draws an MDP with at most {MOST_PAIRS} pairs of state and action, and {MOST_ARROWS} arrows."
        )
    chosen = np.zeros(mdp.available.shape)
    if policy is not None:
        chosen = as_table_policy(getattr(policy, "policy", policy), mdp).first_probabilities
    side = 3.4 + 0.8 * min(mdp.n_states, 8)
    ax, shape = styled_axes(ax, (side, 0.85 * side)), (*mdp.available.shape, mdp.n_states)
    moves = mdp.sparse_transition.toarray().reshape(shape)
    rewards = (
        np.atleast_3d(mdp.reward)
        if isinstance(mdp.reward, np.ndarray)
        else mdp.reward.toarray().reshape(shape)
    )
    places = -np.exp(-2j * np.pi * np.arange(mdp.n_states) / mdp.n_states)
    spots = _action_spots(mdp, places, moves)
    nodes = [_state(ax, *about) for about in zip(places, mdp.states, mdp.terminal, strict=True)]
    taken = [*places, *spots.values()]
    for (state, action), spot in spots.items():
        colour, width = (BLUE, 2.0) if chosen[state, action] else (GREY, 0.9)
        targets = np.flatnonzero(moves[state, action])
        paid = np.broadcast_to(rewards, shape)[state, action, targets]
        is_flat = np.ptp(paid) == 0
        share = f" ({chosen[state, action]:.0%})" * bool(0 < chosen[state, action] < 1)
        box = {"boxstyle": "square,pad=0.25", "facecolor": "white", "edgecolor": colour, "linewidth": width}
        node = _text(
            ax, spot, _name(mdp.actions[action], "a") + share + _paid(paid[0] * is_flat), colour, box
        )
        ax.plot(*np.transpose([_xy(places[state]), _xy(spot)]), color=colour, linewidth=width, zorder=1)
        for target, reward in zip(targets, paid * (not is_flat), strict=True):
            bend, middle = _clearest(
                spot, places[target], _LOOPS if target == state else _BENDS, np.array(taken)
            )
            _arrow(ax, node, nodes[target], bend, colour, width / 1.5)
            _text(ax, middle, f"{moves[state, action, target]:.3g}{_paid(reward)}", colour, _LABEL_BOX)
            taken.append(middle)
    ax.update_datalim([_xy(place + margin) for place in taken for margin in (0.15 + 0.1j, -0.15 - 0.1j)])
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def _action_spots(mdp: MDP, places: np.ndarray, moves: Floats) -> dict[tuple[int, int], complex]:
    """Actions ring their state, each as near as even spacing allows to where it leads."""
    from scipy.optimize import linear_sum_assignment

    spots: dict[tuple[int, int], complex] = {}
    reach = min(0.6, 0.34 * abs(places[0] - places[-1]) or 0.6)
    for state in np.flatnonzero(~mdp.terminal).tolist():
        actions = np.flatnonzero(mdp.available[state])
        towards = np.exp(1j * np.angle(places - places[state]))
        towards[state] = places[state] / 2
        count = max(len(actions), 6)
        slots = places[state] * np.exp(2j * np.pi * np.arange(count) / count)
        _, given = linear_sum_assignment(np.abs((moves[state, actions] ** 0.25 @ towards)[:, None] - slots))
        spots |= {
            (state, action): places[state] + reach * way
            for action, way in zip(actions.tolist(), slots[given], strict=True)
        }
    return spots


def _clearest(start: complex, end: complex, bends: Floats, taken: np.ndarray) -> tuple[float, complex]:
    """The bend that keeps an arrow furthest from what is drawn, and the freest place on it for a label."""
    along = np.linspace(0.1, 0.9, 17)
    curves = start + (end - start) * (along - 2j * along * (1 - along) * bends[:, None])
    room = np.abs(curves[..., None] - taken)
    passing = room[..., (taken != start) & (taken != end)].min(axis=(1, 2), initial=0.2)
    for_label = np.minimum(room.min(axis=2), 0.3) - 0.05 * np.abs(along - 0.5)
    best = (passing + for_label.max(axis=1) / 2 - 0.03 * np.abs(bends)).argmax()
    return bends[best], curves[best, for_label[best].argmax()]


def _arrow(ax: Axes, start: Text, end: Text, bend: float, colour: str, width: float) -> None:
    style = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={bend}", "color": colour, "linewidth": width}
    ends = {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
    # Drawn after all boxes, whose sizes are known only then.
    ax.annotate("", end.get_position(), start.get_position(), arrowprops=style | ends, zorder=4)


def _state(ax: Axes, place: complex, name: object, is_terminal: bool) -> Text:
    box = {"boxstyle": "round,pad=0.55,rounding_size=1", "facecolor": "0.75" if is_terminal else "0.94"}
    return _text(ax, place, _name(name, "s"), "black", box, size=10)


def _text(ax: Axes, place: complex, text: str, colour: str, box: dict[str, Any], size: int = 8) -> Text:
    layer = 5 if box is _LABEL_BOX else 3
    return ax.text(
        *_xy(place), text, color=colour, bbox=box, fontsize=size, ha="center", va="center", zorder=layer
    )


def _name(name: object, prefix: str) -> str:
    return as_text(name, 16) if isinstance(name, str) else f"{prefix}{name}"


def _paid(reward: float) -> str:
    return f"\n{reward:+.4g}" if reward else ""


def _xy(place: complex) -> tuple[float, float]:
    return place.real, place.imag
