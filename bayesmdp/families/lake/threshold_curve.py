"""The return of every threshold at once in a known lake of two sites, quickly enough to follow a slider.

An angler who knows the lake has true beliefs, so the return to come depends on one number: the chance that the
school is at the site about to be fished. It is found backwards in time on a fine grid of that chance.
"""

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.families.lake.rules import Stay
from bayesmdp.modelling.decision import MOST_STEPS
from bayesmdp.native.kernels import bare_kernel
from bayesmdp.problems import POMDP

# Symmetric about a half, so that a move only mirrors a place on it, and finer towards the ends.
_GRID = np.sin(np.linspace(0, np.pi / 2, 1001)) ** 2
_TIE = 1e-12


def threshold_returns(lake: POMDP, thresholds: ArrayLike, horizon: int) -> Floats:
    """The expected return of `Threshold(t)` for each of the rising `thresholds`, with no simulation."""
    transition, observation, reward = _one_site(lake)
    cost, levels = reward[0] - lake.expected_reward[2, 0], np.asarray(thresholds, dtype=float) - _TIE
    beliefs = np.column_stack([_GRID, 1 - _GRID])
    joint = (beliefs @ transition)[:, :, None] * observation
    chance = joint.sum(axis=1)
    after = np.divide(joint[:, 0], chance, out=np.zeros_like(chance), where=chance > 0)
    place = np.interp(after, _GRID, np.arange(len(_GRID)))
    below = np.minimum(place.astype(int), len(_GRID) - 2)
    tables = (lake.discount * chance, below, place - below, np.searchsorted(levels, after, "right"))
    steps = whole_number("horizon", horizon, most=MOST_STEPS)
    values = np.zeros((2, len(_GRID), len(levels)))
    _back_up(beliefs @ reward, *tables, cost, values, steps)
    return values[steps % 2, len(_GRID) // 2] - cost * (levels > 0.5)


def _one_site(lake: POMDP) -> tuple[Floats, Floats, Floats]:
    """The tables for staying, by whether the school is here or there."""
    Stay().bind(lake)
    if isinstance(lake, POMDP) and lake.n_actions == 2 and np.allclose(lake.initial.max(), 0.5):
        transition, reward = lake.sparse_transition.toarray().reshape(4, 2, 4), lake.expected_reward
        observation = np.asarray(lake.observation)
        mirrored = np.allclose(transition, transition[::-1, ::-1, ::-1]) and np.allclose(
            reward, reward[::-1, ::-1]
        )
        if mirrored and np.allclose(observation, observation[::-1, ::-1]):
            return transition[:2, 0, :2], observation[0, :2], reward[:2, 0]
    raise InputError(
        "This needs one lake of two like sites, such as Lake().problem(). For others, use sweep."
    )


@bare_kernel
def _back_up(
    reward: Floats,
    chance: Floats,
    below: Ints,
    share: Floats,
    staying: Ints,
    cost: float,
    tables: Floats,
    steps: int,
) -> None:
    """Leave the values in `tables[steps % 2, place, threshold]`.

    After an observation, the first `staying` thresholds stay and the others move.
    """
    last, count = len(reward) - 1, tables.shape[2]
    for step in range(steps):
        values, later = tables[1 - step % 2], tables[step % 2]
        paid = cost if step else 0.0  # Nobody moves after the last cast.
        for place in range(last + 1):
            now = values[place]
            for level in range(count):
                now[level] = reward[place]
            for seen in range(chance.shape[1]):
                low, split, weight = below[place, seen], np.uint64(staying[place, seen]), chance[place, seen]
                upper = weight * share[place, seen]
                lower, first, second = weight - upper, later[low], later[low + 1]
                for level in range(split):
                    now[level] += lower * first[level] + upper * second[level]
                first, second = later[last - low], later[last - low - 1]
                for level in range(split, np.uint64(count)):
                    now[level] += lower * first[level] + upper * second[level] - weight * paid
