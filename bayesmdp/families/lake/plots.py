"""Plots of a known lake. Each has a fixed frame and the marks within it, which the explorer redraws alone."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.core.plot_style import BLUE, GREEN, GREY, RED, SKY, as_text, styled_axes, styled_panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesmdp.evaluation.simulate import Simulation
    from bayesmdp.problems import POMDP

THRESHOLDS = np.arange(101) / 100
_BELIEF = "belief that the school is at your site"


def plot_trip(
    simulation: "Simulation",
    trip: int = 0,
    *,
    threshold: float | None = None,
    ax: "Axes | Sequence[Axes] | None" = None,
) -> "list[Axes]":
    """One simulated trip on a lake in four panels: the school, the belief, the angler's moves and the catches.

    Args:
        simulation: What `simulate` returned for a lake.
        trip: Which trip, counted from 0.
        threshold: A belief to mark with a dashed line. By default none.
        ax: One for each panel, or one subplot to divide. By default a new figure.

    Returns:
        The panels' axes.
    """
    whole_number("trip", trip, least=0, most=len(simulation.states) - 1)
    beliefs = own_beliefs(simulation)
    panels = styled_panels(ax, 4, (8, 5), height_ratios=[1, 2, 1, 1])
    frame_trip(panels, simulation.model.actions)
    mark_trip(panels, simulation, trip, beliefs[trip], threshold)
    return panels


def plot_beliefs(
    simulation: "Simulation", *, threshold: float | None = None, ax: "Axes | None" = None
) -> "Axes":
    """How often the angler holds each belief, over all the simulated trips on a lake.

    Args:
        simulation: What `simulate` returned for a lake.
        threshold: A belief to mark with a dashed line. By default none.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    beliefs = own_beliefs(simulation)
    frame_beliefs(ax := styled_axes(ax))
    mark_beliefs(ax, beliefs, threshold)
    return ax


def plot_thresholds(lake: "POMDP", horizon: int = 100, *, ax: "Axes | None" = None) -> "Axes":
    """The expected return against the threshold in a known lake of two sites, with the best threshold marked.

    Args:
        lake: From `Lake().problem()`.
        horizon: The steps in a trip.
        ax: Where to draw. By default a new figure.

    Returns:
        The axes.
    """
    from bayesmdp.families.lake.threshold_curve import threshold_returns

    returns = threshold_returns(lake, THRESHOLDS, horizon)
    frame_thresholds(ax := styled_axes(ax))
    mark_thresholds(ax, returns)
    return ax


def own_beliefs(simulation: "Simulation") -> Floats:
    """`[trip, step]`: the belief, after each cast, that the school is at the angler's site."""
    n_sites, beliefs = simulation.model.n_actions, simulation.beliefs
    if beliefs is None or simulation.model.n_states != n_sites**2:
        raise InputError("This plot needs trips on a lake, such as bm.simulate(policy, lake.problem(), 100).")
    return np.take_along_axis(beliefs[:, 1:], simulation.actions[..., None] * (n_sites + 1), axis=2)[..., 0]


def best_place(returns: Floats) -> int:
    """The lowest threshold that earns the most, so that rounding never favours a needless move."""
    return int(np.argmax(returns >= returns.max() - 1e-9))


def frame_trip(panels: "Sequence[Axes]", sites: Sequence[object]) -> None:
    school, belief, angler, catches = panels
    for panel in (school, angler):
        panel.set_yticks(range(len(sites)), [as_text(site, 10) for site in sites])
        panel.set_ylim(len(sites) - 0.55, -0.45)
    belief.set(ylim=(0, 1), yticks=[0, 0.5, 1])
    catches.set_xlabel("step")
    catches.locator_params(integer=True)
    catches.locator_params("y", nbins=2)
    titles = ("Where the school is", _BELIEF.capitalize(), "Where you are, and your moves", "Fish caught")
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title, loc="left", fontsize=10, pad=5)
        panel.tick_params(bottom=panel is catches, labelbottom=panel is catches)


def mark_trip(
    panels: "Sequence[Axes]", simulation: "Simulation", trip: int, beliefs: Floats, threshold: float | None
) -> None:
    school, belief, angler, catches = panels
    own, fish = np.divmod(simulation.states[trip], simulation.model.n_actions)
    steps, paid = np.arange(1, len(own)), simulation.model.observation_reward
    edges, moved = np.arange(len(own)) + 0.5, np.diff(own) != 0
    seen = simulation.observations[trip]
    caught = seen if paid is None else paid[own[1:], seen]
    school.step(edges, np.append(fish[1], fish[1:]), color=GREEN, lw=2)
    belief.plot(steps, beliefs, color=BLUE, lw=1.4)
    if threshold is not None:
        belief.axhline(threshold, color=RED, ls="--", lw=1)
    angler.step(edges, np.append(fish[1], fish[1:]), color=GREEN, lw=7, alpha=0.2, solid_capstyle="butt")
    angler.step(edges, own, color="black", lw=1.2)
    angler.plot(steps[moved] - 0.5, own[1:][moved], "o", color=RED, ms=5)
    catches.vlines(steps[caught > 0], 0, caught[caught > 0], color=BLUE, lw=min(250 / len(steps), 3))
    catches.set_ylim(0, 1.1 * max(caught.max(), 1))
    for panel in panels:
        panel.set_xlim(0, len(own))


def frame_beliefs(ax: "Axes") -> None:
    ax.set(xlim=(0, 1), xlabel=_BELIEF, ylabel="share of steps")
    ax.locator_params("y", nbins=3)


def mark_beliefs(ax: "Axes", beliefs: Floats, threshold: float | None) -> None:
    counts, edges = np.histogram(beliefs, 40, (0, 1 + 1e-9))
    ax.fill_between(edges, np.append(0, counts) / beliefs.size, step="pre", color=SKY, lw=0)
    if threshold is not None:
        ax.axvline(threshold, color=RED, ls="--", lw=1)
    ax.set_ylim(0, 1.1 * counts.max() / beliefs.size)


def frame_thresholds(ax: "Axes") -> None:
    ax.set(xlim=(0, 1), xlabel="threshold: move below this belief", ylabel="expected return (fish)")
    ax.locator_params("y", nbins=5)


def mark_thresholds(
    ax: "Axes", returns: Floats, threshold: float | None = None, other: float | None = None
) -> None:
    """The curve, with the chosen `threshold` on it, or the return of some `other` policy across it."""
    best, chosen = best_place(returns), []
    ax.plot(THRESHOLDS, returns, color=BLUE)
    ax.plot(THRESHOLDS[best], returns[best], "*", color="black", ms=13, clip_on=False)
    words = f"best: {THRESHOLDS[best]:.2f} earns {returns[best]:.2f}" if best else "best: never move"
    ax.annotate(
        words, (min(THRESHOLDS[best], 0.4), returns[best]), (4, 8), textcoords="offset points", fontsize=9
    )
    if threshold is not None:
        chosen = [float(np.interp(threshold, THRESHOLDS, returns))]
        ax.plot(threshold, chosen, "o", color=RED, mec="white", ms=7, clip_on=False)
    if other is not None:
        chosen = [other]
        ax.axhline(other, color=RED, lw=1)
    ax.axhline(returns[0], color=GREY, ls=":", lw=1)
    # High thresholds move at every step and lose so much that they would flatten the part that matters.
    floor = max(returns[0] - max((returns[best] - returns[0]) / 2, abs(returns[0]) / 20), returns.min())
    shown = np.array([floor, returns[best], *chosen])
    span = max(np.ptp(shown), 0.05)
    ax.set_ylim(shown.min() - 0.1 * span, shown.max() + 0.22 * span)
