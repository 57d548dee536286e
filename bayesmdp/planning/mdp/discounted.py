"""The loop that every method runs on a discounted MDP, with bounds that hold at each iteration."""

import math

import numpy as np

from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import in_threads
from bayesmdp.planning.mdp.adaptive import Adaptive
from bayesmdp.planning.mdp.attempt import Answer, Attempt
from bayesmdp.planning.mdp.bellman import Bellman, certify
from bayesmdp.planning.mdp.methods import STEPS
from bayesmdp.planning.mdp.small import solve_small
from bayesmdp.problems.rows import FlatMDP
from bayesmdp.scoring.table.criteria import OVERFLOW, step_rounding, thread_grain
from bayesmdp.scoring.table.kernels import SMALL

_MOST_IDLE_ITERATIONS = 5


def solve_discounted(rows: FlatMDP, discount: float, method: str, attempt: Attempt) -> Answer:
    """Solve each draw in `rows`. The answer's arrays are `[draw, s]`."""
    n_states = len(rows.available)
    n_draws = len(rows.reward) // rows.available.size
    if n_draws == 1 and (n_states > SMALL or method != "auto"):
        return _iterate(rows, discount, method, attempt)
    values, policies = np.zeros((n_draws, n_states)), np.zeros((n_draws, n_states), np.intp)
    rounding = step_rounding(rows)

    def work(first: int, last: int) -> tuple[float, int]:
        if n_states <= SMALL and method == "auto":
            return solve_small(rows, discount, attempt.tol, rounding, values, policies, first, last)
        error, iterations = 0.0, 0
        for draw in range(first, last):
            own = attempt.aside(max_iterations=attempt.max_iterations)
            values[draw], _, policies[draw], own_error = _iterate(rows.draw(draw), discount, method, own)
            error, iterations = max(error, own_error), max(iterations, own.iterations)
        return error, iterations

    parts = [work(0, 1)] if n_draws == 1 else in_threads(work, n_draws, grain=thread_grain(rows, n_draws, 4))
    error, attempt.iterations = map(max, zip(*parts, strict=True))
    if not math.isfinite(error):
        raise InputError(OVERFLOW)
    return Answer(values, values, policies, error)


def _iterate(rows: FlatMDP, discount: float, method: str, attempt: Attempt) -> Answer:
    """Go on until the values are within `tol`, and then for as long as a tie between actions is in doubt."""
    keeps_q = method == "q_value_iteration"
    bellman = Bellman(rows, discount, math.inf if keeps_q else attempt.tol)
    step = Adaptive(attempt) if method == "auto" else STEPS[method]
    rounding, reach = step_rounding(rows), discount / (1 - discount)
    least_span, idle, in_doubt = math.inf, 0, False
    while True:
        size = bellman.noise / rounding + max(bellman.high, -bellman.low)
        shift, error, slack = certify(bellman.low, bellman.high, size, rounding, discount, attempt.tol)
        change = max(bellman.high, -bellman.low)
        attempt.record(change, error, bellman.changes, bellman.q if keeps_q else bellman.backed_up)
        doubt = reach * bellman.span
        if max(error, doubt) <= attempt.tol:
            in_doubt = doubt > max(slack, 8 * reach * bellman.noise) and bellman.has_rivals(doubt)
            if not in_doubt:
                break
        # Near the rounding of a backup, or with an exact evaluation repeated, more work changes nothing.
        stuck = bellman.span < 64 * bellman.noise or (method == "policy_iteration" and not bellman.changes)
        idle = idle + stuck if bellman.span >= least_span else 0
        least_span = min(least_span, bellman.span)
        if attempt.is_over or not doubt or bellman.span <= bellman.noise or idle > _MOST_IDLE_ITERATIONS:
            break
        goal = max(0.9 * (slack if in_doubt else attempt.tol) / reach, 2 * bellman.noise)
        step(bellman, goal)
    value = bellman.backed_up + shift
    return Answer(value, value, bellman.first_best(slack), error)
