"""`value_of_information`: what it would be worth to know more before choosing a policy."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayesmdp.core.arrays import Floats, Ints
from bayesmdp.core.display import Block, Displayed, in_words
from bayesmdp.core.errors import InputError, number, whole_number
from bayesmdp.core.seeds import Seed, stated_seed
from bayesmdp.evaluation.accuracy import STANDARD_ERRORS
from bayesmdp.evaluation.preposterior import Preposterior, Worth
from bayesmdp.evaluation.scores import score_policies
from bayesmdp.evaluation.signals import parameter_signal, trip_signals
from bayesmdp.planning.solve import solve, solve_each
from bayesmdp.policies.binding import bound_policy, steps_served
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Ensemble, checks
from bayesmdp.scoring.dynamics import Dynamics, evenly_spread

if TYPE_CHECKING:
    import pandas as pd

# By default, of POMDPs with more than a few states only this many draws are solved, and with less effort,
# since the luck of their choice then outweighs what more effort would add.
_FEW_STATES, _DRAWS_SOLVED, _EFFORT = 4, 48, 0.5
# An ensemble of no more distinct draws is taken as the list of all that can be, and a larger one as a sample.
_MOST_LISTED = 20
_TRIP_STEPS, _MOST_TRIPS = 100, 1000


@dataclass(frozen=True, eq=False, repr=False)
class Information(Displayed):
    """What knowledge would add to the expected return of one trip.

    Attributes:
        perfect: The gain from knowing which draw is true.
        error: How far `perfect` may be off: the solvers' gaps, the scoring error, and that of solving only some draws.
        policy: The best policy without more information, from which gains are measured.
        returns: `[draw]`, its expected returns.
        solved: The draws that were solved, each for itself.
        regrets: For each of those, how far `policy` falls short of its optimum.
        ensemble: The draws.
        horizon: The steps in a trip.
        seed: The seed of all that is simulated.
    """

    perfect: float
    error: float
    policy: Policy
    returns: Floats
    solved: Ints
    regrets: Floats
    ensemble: Ensemble
    horizon: int | None
    seed: int
    _policy_error: float = field(repr=False)

    @property
    def current(self) -> float:
        """The expected return without more information."""
        return float(self.returns @ self.ensemble.weights)

    @property
    def informed(self) -> float:
        """The expected return with perfect information."""
        return self.current + self.perfect

    def by_parameter(
        self, names: Iterable[str] | None = None, *, sample: bool | None = None
    ) -> "pd.DataFrame":
        """What knowing one parameter would be worth: a row for each, with the columns of `by_trips`.

        Args:
            names: Some of `ensemble.parameters`. By default all.
            sample: As for `by_trips`.

        Returns:
            A row for each parameter: the gain in `value`, its `error`, and the median `effective_draws`.
        """
        import pandas as pd

        known = self.ensemble.parameters
        if not known:
            raise InputError("The ensemble names no parameters. Build it with parameters={name: values}.")
        names = list(known) if names is None else [names] if isinstance(names, str) else list(names)
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"The ensemble has no parameter {unknown[0]!r}. It has {in_words(list(known))}.")
        sample = self._is_sample(sample)
        worths = self._analysis.worths(
            [parameter_signal(known[name], self.ensemble.weights, sample) for name in names], sample
        )
        return pd.DataFrame(worths, pd.Index(names, name="parameter"), Worth._fields)

    def by_trips(
        self,
        trips: int | Iterable[int] = (1, 5, 25),
        collector: Any = None,
        *,
        steps: int | None = None,
        sample: bool | None = None,
    ) -> "pd.DataFrame":
        """What the records of more trips would be worth, by reweighting the draws with imagined records.

        Args:
            trips: The numbers of trips to consider, by default 1, 5 and 25. The most is 1,000.
            collector: The policy followed on those trips. By default `policy`.
            steps: Their length. By default the horizon, or 100.
            sample: Whether the draws are a sample of a posterior, and not a list of all that can be. A sample never
                counts on finding the very draw that made the records. By default, true of over 20 distinct draws.

        Returns:
            A row for each number of trips: `value`, its `error`, the median `effective_draws` after reweighting,
                and the policy that the trips are `collected_by`.
        """
        import pandas as pd

        counts = sorted(
            {whole_number("trips", n, least=0, most=_MOST_TRIPS) for n in np.array(trips, object).ravel()}
        )
        policy = self.policy if collector is None else bound_policy(collector, self.ensemble.mean())
        steps = steps_served(
            [policy], (self.horizon or _TRIP_STEPS) if steps is None else steps, self.ensemble
        )
        assert steps is not None
        signals = trip_signals(
            policy.controller(steps) or policy, Dynamics.of(self.ensemble), counts, steps, self.seed
        )
        worths = self._analysis.worths(signals, self._is_sample(sample))
        name = "The best policy for the present draws." if collector is None else repr(policy).splitlines()[0]
        table = pd.DataFrame(worths, pd.Index(counts, name="trips"), Worth._fields)
        # The last trips can always be ignored.
        return table.assign(value=table["value"].cummax(), collected_by=name)

    @cached_property
    def _analysis(self) -> Preposterior:
        regrets = np.bincount(self.solved, self.regrets, len(self.returns))
        return Preposterior(
            self.ensemble, self.horizon, self.returns, regrets, self.perfect, self._policy_error, self.seed
        )

    def _is_sample(self, sample: bool | None) -> bool:
        return int(self._analysis.group.max()) >= _MOST_LISTED if sample is None else sample

    def _blocks(self) -> Sequence[Block]:
        heading = (
            f"Knowing the parameters would add {self.perfect:.4g} to the return, to within {self.error:.2g}."
        )
        return [heading, {"without it": self.current, "with it": self.informed}]


def value_of_information(
    ensemble: Ensemble,
    horizon: int | None = None,
    *,
    policy: Any = None,
    returns: ArrayLike | None = None,
    gap: float = 0.0,
    draws: int | None = None,
    seed: Seed = 0,
    executor: Executor | None = None,
    tol: float | None = None,
    time_limit: float | None = None,
    effort: float | None = None,
    memory_limit: float | None = None,
    representatives: int | None = None,
) -> Information:
    """What knowing the parameters would be worth. The result also gives the worth of one parameter, or of more trips.

    Args:
        ensemble: The draws.
        horizon: The steps in a trip. By default there is no end.
        policy: The best policy without more information, if you have solved for it already.
        returns: `[draw]`, that policy's expected returns on this ensemble, if you have them.
        gap: How far that policy may be from the best, which counts in the errors. By default 0.
        draws: How many draws to solve each for itself. By default all, or 48 of POMDPs with over four states.
        seed: For the solvers and the imagined records, 0 by default.
        executor: Where to solve the draws. By default on this machine's cores.
        tol: The absolute error that the solvers and the scoring aim for. By default as for `solve`.
        time_limit: Seconds for each of the two solves. By default they end on work done.
        effort: For POMDPs: a factor on the solvers' limit on work, 1 by default.
        memory_limit: For POMDPs: in bytes, by default 2e9.
        representatives: How many groups of draws today's policy tells apart, by default 16.

    Returns:
        An `Information`, whose `perfect` is the gain in a trip's expected return.
    """
    if not isinstance(ensemble, Ensemble):
        raise InputError("value_of_information needs an Ensemble, such as fit.ensemble().")
    if policy is None and returns is not None:
        raise InputError("returns are those of a policy. Give policy= too.")
    seed, gap, count = stated_seed(seed), number("gap", gap, least=0), len(ensemble)
    is_large = ensemble.n_states > _FEW_STATES or ensemble.is_timed
    costly = draws is None and ensemble.observations is not None and is_large
    if draws is None or ensemble.is_weighted:
        draws = _DRAWS_SOLVED if costly and not ensemble.is_weighted else count
    solved = evenly_spread(count, min(whole_number("draws", draws, least=min(2, count)), count))
    options: dict[str, Any] = {
        "tol": tol,
        "time_limit": time_limit,
        "memory_limit": memory_limit,
        "seed": seed,
    }
    if policy is None:
        policy = solve(ensemble, horizon=horizon, effort=effort, representatives=representatives, **options)
        gap = policy.upper - policy.lower
    policy = bound_policy(policy, ensemble.mean())
    horizon, scoring_error = steps_served([policy], horizon, ensemble), 0.0
    if returns is None:
        [scores] = score_policies([policy], ensemble, horizon, tol=tol, seed=seed)
        returns, scoring_error = scores.returns, scores.error
    returns = checks.as_table("returns", returns)
    checks.check_finite("returns", returns, [("draw", range(count))])

    first, group = Dynamics.of(ensemble).distinct()
    needed, place = np.unique(group[solved], return_inverse=True)
    effort = _EFFORT if effort is None and costly and count > draws else effort
    optima = solve_each(ensemble[first[needed]], horizon=horizon, effort=effort, executor=executor, **options)
    if ensemble.observations is None:
        lower, upper = optima.initial_value, optima.initial_value + optima.error
    else:
        lower, upper = optima.lower, optima.upper
    # What the policy earns in a draw is a lower bound on that draw's optimum too. A sole draw is already known.
    regrets, most = (
        np.maximum(bound[place] - returns[solved], 0) * (len(first) > 1) for bound in (lower, upper)
    )
    shares = ensemble.weights[solved] / ensemble.weights[solved].sum()
    perfect = float(regrets @ shares)
    unsolved = STANDARD_ERRORS * regrets.std() * np.sqrt((1 - len(solved) / count) / max(len(solved) - 1, 1))
    # A better policy for today would lower the gain, and better optima would raise it.
    error = float(max(min(gap, perfect), most @ shares - perfect) + scoring_error + unsolved)
    return Information(
        perfect, error, policy, returns, solved, regrets, ensemble, horizon, seed, gap + scoring_error
    )
