"""Limits by column generation: a linear program mixes the plans so far, and its prices guide the next plan."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.display import Block, Displayed, counted, in_words
from bayesmdp.core.errors import ConvergenceWarning, InputError, number, positive, warn_short, whole_number
from bayesmdp.planning.limits.priced import Priced
from bayesmdp.planning.tolerance import tolerance
from bayesmdp.policies.mixture import Mixture
from bayesmdp.policies.policy import Policy
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems import Ensemble
from bayesmdp.scoring.controllers import Question, reach_of, score_reaches
from bayesmdp.scoring.dynamics import Dynamics

_MOST_EXACT_ROUNDS, _MOST_SEARCHED_ROUNDS, _EFFORT_OF_A_ROUND = 500, 25, 0.1
# A limit may be passed by this share of its measure's size, which is rounding.
_SLACK = 1e-9


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LimitedSolution(Displayed):
    """The best policy found within limits.

    Attributes:
        policy: One plan, or a `Mixture` of at most one more than there are limits.
        value: Its exact expected return from the start.
        upper: No policy within the limits earns more. For an ensemble, that refers to its representatives.
        limits: The most that each measure may be.
        measures: What the policy has of each.
        prices: By how much the best return rises for one more unit of each limit. It is 0 for a slack one.
        tol: The gap that was asked for.
    """

    policy: Policy
    value: float
    upper: float
    limits: Mapping[str, float]
    measures: Mapping[str, float]
    prices: Mapping[str, float]
    tol: float

    @property
    def lower(self) -> float:
        """`value`, under the name that other results use."""
        return self.value

    initial_value = lower

    @property
    def error(self) -> float:
        """The gap between the bounds."""
        return self.upper - self.value

    @property
    def converged(self) -> bool:
        return self.error <= self.tol

    def _blocks(self) -> Sequence[Block]:
        limits = {
            name: f"{self.measures[name]:.6g} of at most {most:g}; one more unit is worth {self.prices[name]:.4g}"
            for name, most in self.limits.items()
        }
        heading = f"Within its limits, the policy earns {self.value:.7g}, and none earns more than {self.upper:.7g}."
        return [heading, limits, *self.policy._blocks()]


def solve_within_limits(
    solve: Callable[..., Any],
    problem: Any,
    limits: Mapping[str, float],
    *,
    horizon: int | None = None,
    tol: float | None = None,
    time_limit: float | None = None,
    **options: Any,
) -> LimitedSolution:
    """`solve` is the solver for the same problem with no limits, and takes the `options`."""
    if (horizon := problem.steps_of(horizon)) is None:
        raise InputError("limits need a horizon, as measures do, such as horizon=50.")
    if not isinstance(limits, Mapping):
        raise InputError(f'limits must look like {{"cost": 5}}, not {limits!r}.')
    if unknown := [name for name in limits if name not in problem.measures]:
        raise InputError(
            f"The problem has no measure {unknown[0]!r}. It has {in_words(list(problem.measures) or ['none'])}."
        )
    names, most = list(limits), np.array([number(f"The limit on {name}", limits[name]) for name in limits])
    is_exact = problem.observations is None and not isinstance(problem, Ensemble)
    promised, aim = tolerance(tol and positive("tol", tol), 1e-6 if is_exact else 1e-3, problem)
    rounds = _MOST_EXACT_ROUNDS if is_exact else _MOST_SEARCHED_ROUNDS
    if problem.observations is not None:
        options |= {"tol": aim / 2, "effort": _EFFORT_OF_A_ROUND * options.get("effort", 1)}
    plans = _Plans(
        problem,
        names,
        whole_number("horizon", horizon),
        solve,
        options | {"time_limit": time_limit and time_limit / rounds},
    )

    upper, prices = plans.add(1, np.zeros(len(names))), np.zeros(len(names))
    plans.reach(most, rounds)
    for _ in range(rounds):
        weights, prices = plans.best_mixture(most)
        value = float(weights @ plans.returns)
        if upper - value <= aim:
            break
        upper = min(upper, plans.add(1, prices) + prices @ most)
        if plans.returns[-1] - prices @ (plans.used[-1] - most) <= value + aim / 10:
            break
    kept = np.flatnonzero(weights > 1e-12)
    mixture = Mixture([plans.policies[at] for at in kept], weights[kept] / weights[kept].sum())
    solution = LimitedSolution(
        policy=mixture if len(kept) > 1 else mixture.plans[0],
        value=value,
        upper=max(float(upper), value),
        limits=dict(zip(names, most.tolist(), strict=True)),
        measures=dict(zip(names, (weights @ plans.used[: len(weights)]).tolist(), strict=True)),
        prices=dict(zip(names, prices.tolist(), strict=True)),
        tol=promised,
    )
    if tol is not None and not solution.converged:
        warn_short(
            f"After {counted(len(plans.returns), 'plan')} the gap is {solution.error:.2g}, short of tol={tol:g}."
        )
    return solution


class _Plans:
    """The plans so far, with their exact `returns` and what they have `used` of each measure."""

    def __init__(
        self, problem: Any, names: list[str], horizon: int, solve: Any, options: dict[str, Any]
    ) -> None:
        self._problem, self._names, self._question = problem, names, Question(horizon, measures=True)
        self._priced, self._solve, self._options = Priced(problem, names, horizon), solve, options
        if self._priced.remembers and problem.observations is None and isinstance(problem, Ensemble):
            options["policy"] = "fixed"
        self._dynamics = Dynamics.of(problem)
        self.policies: list[Policy] = []
        self.returns: list[float] = []
        self.used: list[Floats] = []

    def add(self, worth: float, prices: Floats) -> float:
        """Add the best plan at these prices, and give an upper bound on what any earns at them."""
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            solution = self._solve(
                self._priced.problem(worth, prices), horizon=self._question.horizon, **self._options
            )
        policy, dynamics = self._priced.plan(solution.policy), self._dynamics
        if dynamics.states_seen and not isinstance(policy, TablePolicy):
            dynamics = dynamics.seeing_states()
        reach = reach_of(policy.controller(None) or policy, dynamics, self._question)
        [scores], weights = score_reaches([reach], dynamics, self._question), self._problem.weights
        self.policies.append(policy)
        self.returns.append(float(scores.returns @ weights))
        self.used.append(np.array([scores.measures[name] @ weights for name in self._names]))
        if hasattr(solution, "upper"):
            return getattr(solution, "ceiling", solution.upper)
        return solution.initial_value + solution.error

    def reach(self, most: Floats, rounds: int) -> None:
        """Add plans until some mixture keeps the limits, or refuse those that nothing can meet."""
        for _ in range(rounds):
            sizes = self._sizes(most)
            excess = (np.array(self.used) - most) / sizes
            found = _mixed(
                np.append(np.zeros(len(excess)), 1), np.vstack([excess, -np.ones(len(most))]), len(excess)
            )
            if found.fun <= _SLACK:
                return
            prices = -found.ineqlin.marginals / sizes
            self.add(0, prices)
            if prices @ (self.used[-1] - most) >= found.fun - _SLACK / 10:
                break
        for prices in np.eye(len(most)):
            self.add(0, prices)
        least = [
            f"{name} {value:.6g}" for name, value in zip(self._names, np.min(self.used, axis=0), strict=True)
        ]
        alone = ", each taken alone," * (len(most) > 1)
        raise InputError(
            f"No policy keeps these limits. The least that can be reached{alone} is {in_words(least)}."
        )

    def best_mixture(self, most: Floats) -> tuple[Floats, Floats]:
        """The weight of each plan, and the price of each limit."""
        sizes, scale = self._sizes(most), np.ptp(self.returns) or 1.0
        excess = (np.array(self.used) - most) / sizes
        found = _mixed((max(self.returns) - np.array(self.returns)) / scale, excess - _SLACK, len(excess))
        return found.x, np.maximum(-found.ineqlin.marginals, 0) * scale / sizes + 0.0

    def _sizes(self, most: Floats) -> Floats:
        sizes = np.abs(self.used).max(axis=0)
        return np.where(sizes > 0, sizes, np.abs(most) + 1)


def _mixed(costs: Floats, excess: Floats, n_plans: int) -> Any:
    """The cheapest weights under which no column of `excess` is positive. The first `n_plans` sum to 1."""
    from scipy.optimize import linprog

    whole, close = (
        [np.arange(len(costs)) < n_plans],
        {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    return linprog(costs, excess.T, np.zeros(excess.shape[1]), whole, [1], options=close)
