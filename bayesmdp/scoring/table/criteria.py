"""What the value of an MDP means, and how much rounding there is in it."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import counted
from bayesmdp.core.errors import InputError, whole_number
from bayesmdp.core.parallel import in_threads
from bayesmdp.policies.binding import MOST_STEPS
from bayesmdp.problems import checks
from bayesmdp.problems.rows import FlatMDP
from bayesmdp.problems.tables import Tables
from bayesmdp.scoring.table.kernels import EPSILON, look_ahead

type Criterion = Literal["discounted", "total", "average", "horizon"]

OVERFLOW = "The values overflow double precision. Scale the rewards down."
_ENTRIES_PER_THREAD = 100_000


def checked_criterion(
    problem: Tables, criterion: str | None, horizon: int | None, terminal_value: ArrayLike | None
) -> Criterion:
    """The criterion that the arguments ask for."""
    if problem.observations is not None:
        raise InputError("A table acts on the state, which a POMDP hides. Use an MDP, or another policy.")
    if criterion not in (None, "discounted", "total", "average"):
        raise InputError(f'criterion must be "discounted", "total" or "average", not {criterion!r}.')
    if criterion == "total" and problem.discount < 1:
        raise InputError("The total reward needs discount 1. Use problem.replace(discount=1).")
    if horizon is not None:
        if criterion == "average":
            raise InputError("The long-run average has no horizon. Leave out one of the two.")
        whole_number("horizon", horizon, most=MOST_STEPS)
        return "horizon"
    if terminal_value is not None:
        raise InputError("terminal_value is paid at the horizon, so it needs a horizon.")
    return "average" if criterion == "average" else "total" if problem.discount == 1 else "discounted"


def criterion_in_words(criterion: Criterion, discount: float, horizon: int | None) -> str:
    discounted = f" at discount {discount:.10g}" if discount < 1 else ""
    if horizon is not None:
        return f"return over {counted(horizon, 'step')}{discounted}"
    return "long-run reward per step" if criterion == "average" else f"total reward{discounted}"


def final_values(problem: Tables, terminal_value: ArrayLike | None) -> Floats:
    """`[draw, s]`: what each state is worth when the horizon is reached."""
    values = np.zeros((problem.initial.size // problem.n_states, problem.n_states))
    if terminal_value is not None:
        supplied = checks.as_table("terminal_value", terminal_value)
        axes = [("draw", range(len(values))), ("state", problem.states)]
        checks.check_finite("terminal_value", supplied, axes[2 - min(supplied.ndim, problem.initial.ndim) :])
        values[:] = supplied
    return values


def step_rounding(rows: FlatMDP) -> float:
    """The rounding of one backup, relative to the largest value. Errors in a sum grow as the root of its length."""
    return EPSILON * (2 + math.sqrt(len(rows.chances) / len(rows.reward)))


def thread_grain(rows: FlatMDP, count: int, passes: int = 1) -> int:
    """The fewest of `count` equal shares of `rows` that are worth a thread."""
    return 1 + _ENTRIES_PER_THREAD * count // (passes * len(rows.chances))


def action_values(problem: Tables, discount: float, value: Floats) -> Floats:
    """`[s, a]`, after any draw axis: one action followed by `value`. It is -inf where not available."""
    if np.isneginf(value).any():  # Zero times that is nothing.
        q, doomed = action_values(problem, discount, np.nan_to_num(value, neginf=0)), np.isneginf(value)
        return np.where(problem.mean_over_next_state(1.0 * doomed[..., None, None, :]) > 0, -np.inf, q)
    rows, values = problem.rows, np.array(value).reshape(-1, problem.n_states)
    q = np.empty((len(values), *problem.available.shape))
    in_threads(
        lambda *draws: look_ahead(rows, discount, values, q, *draws), len(q), grain=thread_grain(rows, len(q))
    )
    return q.reshape(*value.shape, -1)
