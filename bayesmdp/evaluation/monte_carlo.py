"""Monte Carlo estimates of v and q, from simulated episodes with exploring starts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmdp.core.arrays import Bools, Floats, Ints
from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.policies.actor import Actor, Moment
from bayesmdp.policies.binding import bound_policy, steps_served
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems import MDP
from bayesmdp.scoring.dynamics import Dynamics
from bayesmdp.scoring.trips import Trips

if TYPE_CHECKING:
    import pandas as pd

MOST_EPISODES = 5 * 10**7
MOST_STEPS = 2 * 10**9
# A discounted episode is cut where this share of its weight is left.
_TAIL = 1e-9
_SIDE_BY_SIDE = 2**14


@dataclass(frozen=True, eq=False, repr=False)
class MonteCarloEstimate(Displayed):
    """Means over independent episodes.

    Attributes:
        value: `[s]`, the estimate of v.
        value_se: Its standard error.
        q: `[s, a]`, the estimate of q. It is -inf where the action is not available.
        q_se: Its standard error.
        episodes: How many began with each state and action.
        problem: The MDP.
    """

    value: Floats
    value_se: Floats
    q: Floats
    q_se: Floats
    episodes: int
    problem: MDP

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        columns = {"value": self.value, "standard error": self.value_se}
        return pd.DataFrame(columns, pd.Index(self.problem.states, name="state"))

    def _blocks(self) -> Sequence[Block]:
        return [f"Estimates from {counted(self.episodes, 'episode')} for each state and action.", self.table]


def monte_carlo(
    policy: Any, mdp: MDP, horizon: int | None = None, *, episodes: int = 1000, seed: Seed = None
) -> MonteCarloEstimate:
    """Estimate a policy's v and q by simulation. `evaluate` gives them exactly.

    Args:
        policy: A table, in any form that `evaluate` takes.
        mdp: The problem.
        horizon: The steps in an episode. By default it runs until it ends, or the discount leaves nothing.
        episodes: How many start with each state and available action, and then follow the policy. By default 1,000.
        seed: For the luck. By default a fresh one.

    Returns:
        `value[s]` and `q[s, a]`, with their standard errors `value_se` and `q_se`.
    """
    if not isinstance(mdp, MDP) or not isinstance(policy := bound_policy(policy, mdp), TablePolicy):
        raise InputError("monte_carlo needs a table and one MDP. For anything else, use simulate.")
    mdp.check_plain("monte_carlo")
    horizon, pairs = steps_served([policy], horizon, mdp), np.flatnonzero(mdp.available)
    count = len(pairs) * whole_number("episodes", episodes, least=2)
    is_over, steps = _ending(policy, mdp, horizon)
    if count > MOST_EPISODES or max(count, 1000) * steps > MOST_STEPS:
        raise InputError(
            f"{count:,} episodes of about {steps:,.0f} steps are too many. "
            "Ask for fewer, give a horizon, or use evaluate."
        )
    dynamics, firsts = Dynamics.of(mdp), range(0, count, _SIDE_BY_SIDE)
    returns = np.zeros(count)
    for first, luck in zip(firsts, child_seeds(seed, len(firsts)), strict=True):
        part = returns[first : first + _SIDE_BY_SIDE]
        trips = Trips(policy, dynamics, np.zeros(len(part), int), luck, horizon)
        trips.states, actions = np.divmod(pairs[(first + np.arange(len(part))) // episodes], mdp.n_actions)
        trips.actor = _AfterFirstAction(
            actions, policy.actor(trips.start._replace(first_states=trips.states))
        )
        for number, step in enumerate(trips):
            part += mdp.discount**number * step.rewards
            if is_over[step.next_states].all() or (horizon is None and mdp.discount ** (number + 1) < _TAIL):
                break
    q, q_se = np.zeros((2, *mdp.available.shape))
    q.flat[pairs] = returns.reshape(-1, episodes).mean(axis=1)
    q_se.flat[pairs] = returns.reshape(-1, episodes).std(axis=1, ddof=1) / math.sqrt(episodes)
    weights = policy.at(0, horizon).probabilities
    value, value_se = (weights * q).sum(axis=1), np.linalg.norm(weights * q_se, axis=1)
    return MonteCarloEstimate(value, value_se, np.where(mdp.available, q, -np.inf), q_se, episodes, mdp)


def _ending(policy: TablePolicy, mdp: MDP, horizon: int | None) -> tuple[Bools, float]:
    """`[s]`: whether nothing more is earned from there. And about how many steps an episode takes."""
    if horizon is not None or mdp.discount < 1:
        return mdp.terminal, horizon or math.log(_TAIL) / math.log(max(mdp.discount, _TAIL))
    from bayesmdp.scoring.table.chain import MarkovChain, within_precision

    chain = MarkovChain.under(policy.probabilities, mdp)
    chain.check_total(mdp)
    with within_precision():
        # The longest of many episodes sets the time.
        return chain.recurrent, 10 * chain.longest_passage


class _AfterFirstAction(Actor):
    def __init__(self, actions: Ints, actor: Actor) -> None:
        self._waiting, self._actor = [actions], actor

    def act(self, now: Moment) -> Ints:
        return self._waiting.pop() if self._waiting else self._actor.act(now)

    def observe(self, action: Ints, observation: Ints, reward: Floats) -> None:
        self._actor.observe(action, observation, reward)
