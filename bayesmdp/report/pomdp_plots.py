"""Plots of a POMDP's policy: its graph, and its value over beliefs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import in_words
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.core.plot_style import COLOURS, GREY, as_text, styled_axes
from bayesmdp.policies.alpha import AlphaPolicy
from bayesmdp.problems.checks import Names, index_of
from bayesmdp.scoring.controllers import Question, reach_of
from bayesmdp.scoring.dynamics import Dynamics
from bayesmdp.scoring.reach import Reach

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesmdp.planning.pomdp.solution import POMDPSolution

type Arrows = dict[tuple[int, int], list[int]]

_LINE_STYLES = "solid", "dashed", "dotted", "dashdot"
_CHANCES = np.linspace(0, 1, 1001)
_NODE_POINTS = 15


def plot_belief_value(
    policy: "AlphaPolicy | POMDPSolution",
    states: Sequence[object] | None = None,
    *,
    steps_left: int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The value of the beliefs between two states, coloured by the action taken.

    Args:
        policy: A POMDP's solution, or its policy.
        states: Two names or numbers. By default the problem's two states, or the two that it can start in.
        steps_left: For a policy with a horizon. By default all of them.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    policy = _alpha_policy(policy)
    model = policy.model
    if states is None:
        pair = [0, 1] if model.n_states == 2 else np.flatnonzero(model.initial).tolist()
    else:
        pair = [index_of("state", state, model.states) for state in states]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError("The value is drawn between two states. Name them, as in states=(0, 1).")
    beliefs = np.zeros((len(_CHANCES), model.n_states))
    beliefs[:, pair] = np.column_stack([_CHANCES, 1 - _CHANCES])
    best = policy.best_nodes(beliefs, steps_left)
    value, chosen = (policy.vectors[best] * beliefs).sum(axis=1), policy.actions[best]

    ax = styled_axes(ax)
    for action in np.unique(chosen):
        # Each stretch goes one point further, to meet the next.
        drawn = (chosen == action) | np.append(False, chosen[:-1] == action)
        label = as_text(model.actions[action])
        ax.plot(_CHANCES, np.where(drawn, value, np.nan), color=_colour(action), linewidth=2.5, label=label)
    first, second = (as_text(model.states[state]) for state in pair)
    ax.set(xlim=(0, 1), xlabel=f"Chance of state {first}, against {second}", ylabel="Expected return")
    ax.legend(title="Action", frameon=False)
    return ax


def plot_policy_graph(
    policy: "AlphaPolicy | POMDPSolution", *, max_nodes: int = 24, ax: "Axes | None" = None
) -> "Axes":
    """The policy graph, from its ringed start node. A colour is an action, and an arrow is an observation.

    Args:
        policy: What `solve` returned for a POMDP, or its policy.
        max_nodes: The most nodes to draw, from the start outwards. Those with arrows left out are paler.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    policy = _alpha_policy(policy)
    if (controller := policy.controller()) is None:
        raise InputError("This policy has no graph. Solve with the default method to get one.")
    reach = reach_of(controller, Dynamics.of(policy.model), Question(policy.horizon))
    count = min(len(reach.action), whole_number("max_nodes", max_nodes, most=200))
    arrows = _arrows(reach, count)
    place, cut_off = _layout(arrows, count), [source for source, target in arrows if target >= count]

    ax, (x, y) = styled_axes(ax), place.T
    _draw_arrows(
        ax, {pair: seen for pair, seen in arrows.items() if pair[1] < count}, place, policy.model.observations
    )
    for action in np.unique(reach.action[:count]):
        nodes = np.flatnonzero(reach.action[:count] == action)
        alpha: Any = np.where(np.isin(nodes, cut_off), 0.45, 1)
        label = as_text(policy.model.actions[action])
        ax.scatter(
            x[nodes], y[nodes], _NODE_POINTS**2, color=_colour(action), alpha=alpha, label=label, zorder=3
        )
    ax.scatter(x[0], y[0], (_NODE_POINTS + 5) ** 2, facecolors="none", edgecolors="black", zorder=3)
    ax.set(xlim=(-0.1, 1.1), ylim=(-0.12, 1.17))
    ax.set_axis_off()
    ax.legend(
        loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False, markerscale=0.6, fontsize="small"
    )
    if count < len(reach.action):
        ax.set_title(f"The first {count} of {len(reach.action):,} nodes", fontsize="medium")
    return ax


def _alpha_policy(given: AlphaPolicy | POMDPSolution) -> AlphaPolicy:
    if not isinstance(policy := getattr(given, "policy", given), AlphaPolicy):
        raise InputError(f"This plot needs a POMDP's solution or its policy, not a {type(given).__name__}.")
    return policy


def _colour(action: int) -> str:
    return COLOURS[action % len(COLOURS)]


def _arrows(reach: Reach, count: int) -> Arrows:
    """The possible observations between each pair of nodes, from the first `count`."""
    arrows: Arrows = {}
    for source in range(count):
        for edge in range(reach.first_edge[source], reach.first_edge[source + 1]):
            arrows.setdefault((source, int(reach.edge_target[edge])), []).append(
                int(reach.edge_observation[edge])
            )
    return arrows


def _layout(arrows: Arrows, count: int) -> Floats:
    """`[node, 2]` in the unit square: a column for each distance from the start, or a ring for a long chain."""
    depth: Ints = np.zeros(count, int)
    order = [0]
    for source, target in arrows:
        if target < count and target not in order:
            depth[target] = depth[source] + 1
            order.append(target)
    if depth.max() > 5:
        angle = 2 * np.pi * np.argsort(order) / count
        return 0.5 + 0.5 * np.column_stack([-np.cos(angle), np.sin(angle)])
    height = np.zeros(count)
    for column in range(depth.max() + 1):
        nodes = [node for node in order if depth[node] == column]
        height[nodes] = np.linspace(1, 0, len(nodes)) if len(nodes) > 1 else 0.5
    height = 0.5 + (height - 0.5) * (1 - 1 / (1 + np.bincount(depth)[depth] * (1 + depth)))
    return np.column_stack([depth / (depth.max() or 1), height])


def _draw_arrows(ax: Axes, arrows: Arrows, place: Floats, observations: Names) -> None:
    """A few observations are told apart by the style of their lines, and more by labels."""
    names = [as_text(name) for name in observations]
    if len(names) > len(_LINE_STYLES):
        for (source, target), seen in arrows.items():
            label = "any" if len(seen) == len(names) else in_words([names[one] for one in seen], most=3)
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.85}
            middle = _draw_arrow(ax, place[source], place[target], 0, "solid")
            ax.text(middle[0], middle[1], label, fontsize="x-small", ha="center", va="center", bbox=box)
        return
    for name, style in zip(names, _LINE_STYLES, strict=False):
        ax.plot([], [], color=GREY, linewidth=1, linestyle=style, label=name)
    for (source, target), seen in arrows.items():
        for rank, one in enumerate(seen):
            _draw_arrow(ax, place[source], place[target], rank, _LINE_STYLES[one])


def _draw_arrow(ax: Axes, source: Floats, target: Floats, rank: int, style: str) -> Floats:
    """An arrow that bends more with its `rank`, or a loop from a node to itself. Returns the place for a label."""
    from matplotlib.patches import FancyArrowPatch

    bend, gap, along = 0.15 + 0.08 * rank, _NODE_POINTS / 2 + 2, target - source
    middle = source + 0.4 * along + 0.5 * bend * np.array([along[1], -along[0]])
    if not along.any():
        source, target, middle = source + np.array([(-0.02, 0.03), (0.02, 0.03), (0, 0.16)])
        bend, gap = -2.2 - rank, 0.0
    look: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 9, "color": GREY, "lw": 0.9, "ls": style}
    ends = tuple(source), tuple(target)
    ax.add_patch(FancyArrowPatch(*ends, connectionstyle=f"arc3,rad={bend}", shrinkA=gap, shrinkB=gap, **look))
    return middle
