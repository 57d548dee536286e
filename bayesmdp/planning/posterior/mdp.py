"""One policy for a whole posterior of MDPs: the best fixed table, or one that learns while it acts."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.display import Block, Displayed, counted
from bayesmdp.core.errors import InputError, positive, warn_short
from bayesmdp.core.seeds import Seed
from bayesmdp.planning.mdp.solution import MDPSolution
from bayesmdp.planning.mdp.solve import Request, solve_mdp
from bayesmdp.planning.posterior.mdp_fixed import FixedTable, best_table
from bayesmdp.planning.posterior.mdp_learning import MOST_STATES, best_learner
from bayesmdp.planning.posterior.mdp_tables import ByStep, Stationary
from bayesmdp.planning.tolerance import tolerance
from bayesmdp.policies.controller import Controller
from bayesmdp.policies.table import TablePolicy
from bayesmdp.problems import Ensemble

_TABLE_TOL, _LEARNING_TOL = 1e-6, 1e-3
# Beyond this many probabilities in all the draws, scoring a policy that learns takes many seconds.
_MOST_TO_LEARN_UNASKED = 10**6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MDPPosteriorSolution(Displayed):
    """One policy for all draws.

    Attributes:
        policy: A table, or a controller whose observations are the states.
        value: Its exact expected return from the first state, averaged over the draws.
        lower: What it earns in the sense of `scope`.
        upper: What nothing exceeds in that sense.
        scope: The policies and draws that the bounds refer to.
        ceiling: What no policy that was considered exceeds: `upper`, or the bound on those that learn.
        tol: The gap that was asked for.
        fixed: The best table that was found, with its own `policy`, `lower` and `upper`.
        mean_plan: The solution of the mean problem.
    """

    policy: TablePolicy | Controller
    value: float
    lower: float
    upper: float
    scope: str
    ceiling: float
    tol: float
    fixed: FixedTable
    mean_plan: MDPSolution

    @property
    def learns(self) -> bool:
        return isinstance(self.policy, Controller)

    @property
    def error(self) -> float:
        """The gap between the bounds."""
        return self.upper - self.lower

    @property
    def converged(self) -> bool:
        return self.error <= self.tol

    def _bounds(self) -> str:
        short = (
            ""
            if self.converged
            else f" The search stopped short of tol={self.tol:g}: time_limit lets it go on."
        )
        return f"The best of {self.scope} earns between {self.lower:.7g} and {self.upper:.7g}.{short}"

    def _blocks(self) -> Sequence[Block]:
        kind = "A policy that learns" if self.learns else "A fixed table"
        rival = f", and the best table found earns {self.fixed.lower:.7g}" * self.learns
        return [
            f"{kind} earns {self.value:.7g} on average over the draws{rival}.",
            self._bounds(),
            *self.policy._blocks(),
        ]


def solve_mdp_ensemble(
    ensemble: Ensemble,
    *,
    policy: str = "best",
    horizon: int | None = None,
    tol: float | None = None,
    time_limit: float | None = None,
    criterion: str | None = None,
    terminal_value: ArrayLike | None = None,
    representatives: int | None = None,
    seed: Seed = 0,
) -> MDPPosteriorSolution:
    """The policy with the best mean return over the draws.

    Args:
        ensemble: Of MDPs.
        policy: "fixed" for a table, "learning" for a controller that learns from the states that it sees, or
            "best" for whichever of the two earns more. With over a million probabilities in all, that is a table.
        horizon: The number of steps. A fixed table then has a row for each step.
        tol: The gap at which to stop. By default that of an MDP for a table, and of a POMDP for a policy that learns.
            Stopping short shows in the result, and also warns if you gave this.
        time_limit: Seconds to search, in place of the usual limit on work.
        criterion: "average" for the long-run reward per step, for a table only.
        terminal_value: `[s]` or `[draw, s]`, paid at the horizon, for a table only.
        representatives: Into how many groups of similar draws the policy that learns sorts them.
        seed: For that sorting.
    """
    if policy not in ("best", "fixed", "learning"):
        raise InputError(f'policy must be "best", "fixed" or "learning", not {policy!r}.')
    horizon = ensemble.steps_of(horizon)
    obstacle = _why_no_learning(ensemble, horizon, criterion, terminal_value)
    if policy == "learning" and obstacle:
        raise InputError(f'A policy that learns needs {obstacle}. Use policy="fixed".')
    is_affordable = len(ensemble.at(0).rows.chances) <= _MOST_TO_LEARN_UNASKED
    learns = policy == "learning" or (policy == "best" and is_affordable and not obstacle)
    stated = None if tol is None else positive("tol", tol)
    table_tol, learning_tol = (tolerance(stated, usual, ensemble) for usual in (_TABLE_TOL, _LEARNING_TOL))
    seconds = math.inf if time_limit is None else positive("time_limit", time_limit)
    deadline, draws = time.perf_counter() + seconds, counted(len(ensemble), "draw")

    # The table gets a quarter of the time, if a policy that learns is to follow.
    settings = {"horizon": horizon, "criterion": criterion, "terminal_value": terminal_value}
    mean_plan, fixed = _plans_without_learning(
        ensemble, settings, table_tol.aim, seconds / (4 if learns else 1)
    )
    solution = MDPPosteriorSolution(
        **fixed._asdict(),
        value=fixed.lower,
        ceiling=fixed.upper,
        tol=table_tol.promised,
        scope=f"all fixed tables over {draws}",
        fixed=fixed,
        mean_plan=mean_plan,
    )
    if learns:
        options: dict[str, Any] = {} if representatives is None else {"representatives": representatives}
        left = time_limit and max(deadline - time.perf_counter(), seconds / 10)
        learner = best_learner(
            ensemble, horizon, learning_tol.aim, time_limit=left, seed=seed, **options
        )._asdict()
        scope = f"all policies over {counted(learner.pop('representatives'), 'representative')} of {draws}"
        solution = replace(solution, ceiling=max(learner["upper"], learner["value"], fixed.lower))
        if policy == "learning" or learner["value"] > fixed.lower + table_tol.aim:
            solution = replace(solution, **learner, tol=learning_tol.promised, scope=scope)
    if tol is not None and not solution.converged:
        warn_short(solution._bounds())
    return solution


def _plans_without_learning(
    ensemble: Ensemble, settings: dict[str, Any], tol: float, seconds: float
) -> tuple[MDPSolution, FixedTable]:
    deadline, for_mean = time.perf_counter() + seconds, dict(settings)
    if np.ndim(settings["terminal_value"]) == 2:
        for_mean["terminal_value"] = ensemble.weights @ settings["terminal_value"]
    mean_plan, request = solve_mdp(ensemble.mean(), **for_mean), Request.of(ensemble, **settings)
    world = request.world
    first = mean_plan.policy.table[..., world.origin[: len(world.origin) // (world.cycle or 1)]]
    settings = settings | {"terminal_value": request.terminal_value}
    tables = (Stationary if settings["horizon"] is None else ByStep)(world.problem, **settings)
    best = best_table(tables, first.reshape(tables.steps, -1), tol, deadline)
    policy = TablePolicy(
        world.folded(best.policy.table), ensemble.states, ensemble.actions, bool(world.cycle)
    )
    return mean_plan, best._replace(policy=policy)


def _why_no_learning(
    ensemble: Ensemble, horizon: int | None, criterion: str | None, terminal_value: ArrayLike | None
) -> str | None:
    needs = {
        f"at most {MOST_STATES} states": ensemble.n_states <= MOST_STATES,
        "a discount above 0": ensemble.discount > 0,
        "a horizon or a discount below 1": criterion != "average"
        and (horizon is not None or ensemble.discount < 1),
        "no terminal_value": terminal_value is None,
        "no durations beside a horizon or stages": not (
            ensemble.has_durations and (horizon or ensemble.has_stages)
        ),
    }
    return next((need for need, is_met in needs.items() if not is_met), None)
