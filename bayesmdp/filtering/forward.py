"""The forward filter of a POMDP: the belief after each step."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.filtering.history import TripHistory, read_history
from bayesmdp.problems import POMDP
from bayesmdp.problems.checks import Names


@dataclass(frozen=True, eq=False, repr=False)
class Beliefs(Displayed):
    """The hidden state through time. Steps that were given trip by trip come back so: `beliefs[trip][t, s]`.

    Attributes:
        beliefs: `[t, s]`, the chance of each state after step `t`.
        log_likelihood: The log-probability of all the observations, given the actions.
        log_predictive: `[t]`, that of each observation given the trip's earlier ones.
        impossible_step: The place among all steps of the first impossible observation, or None.
        states: The names of the states.
    """

    beliefs: Any
    log_likelihood: float
    log_predictive: Any
    impossible_step: int | None
    states: Names

    @classmethod
    def of(cls, history: TripHistory, chances: Floats, states: Names) -> Beliefs:
        chain, step = history.chain, history.chain.impossible_step
        return cls(
            beliefs=history.as_input(chain.as_beliefs(chances)[0]),
            log_likelihood=float(chain.log_predictive.sum()),
            log_predictive=history.as_input(chain.log_predictive[0]),
            impossible_step=step if step is None or history.order is None else int(history.order[step]),
            states=states,
        )

    def _blocks(self) -> Sequence[Block]:
        import pandas as pd

        steps = np.concatenate(self.beliefs) if isinstance(self.beliefs, list) else self.beliefs
        table = pd.DataFrame(steps.reshape(-1, len(self.states)), columns=list(self.states))
        return [
            f"Beliefs over {counted(len(table), 'step')}. Log-likelihood: {self.log_likelihood:.6g}.",
            table,
        ]


def forward_filter(
    pomdp: POMDP, actions: Any, observations: Any, *, trip: ArrayLike | None = None
) -> Beliefs:
    """The belief after each step, given the actions and observations up to and including it.

    An impossible observation gives a warning that names its step, a log-likelihood of `-inf`, and beliefs of
    NaN for the rest of its trip.

    Args:
        pomdp: The problem. Each trip starts from its initial belief.
        actions: A name or number for each step, or a list of trips that may differ in length.
        observations: The same for what was seen. None, NaN or -1 marks a step that passed unobserved.
        trip: A label for each step, where flat lists hold several trips. By default they hold one.

    Returns:
        The `beliefs`, in the layout of the input, and the `log_likelihood`.

    Examples:
        >>> lake = bm.Lake().problem(p_stay=1, p_high=0.3, p_low=0.1)
        >>> bm.forward_filter(lake, actions=[0], observations=[1]).beliefs.round(2)
        array([[0.75, 0.25, 0.  , 0.  ]])
    """
    history = read_history(pomdp, actions, observations, trip)
    if history.fault:
        warnings.warn(history.fault, RuntimeWarning, stacklevel=2)
    return Beliefs.of(history, history.chain.forward[1], pomdp.states)
