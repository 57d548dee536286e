"""What the draws say about several policies: intervals, differences and risk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesmdp.core.arrays import Floats, interval, quantiles
from bayesmdp.core.display import Block, Displayed, counted, in_words
from bayesmdp.core.errors import InputError, number, positive, whole_number
from bayesmdp.core.seeds import Seed, child_seeds
from bayesmdp.evaluation.outcomes import trip_outcomes
from bayesmdp.policies.policy import Policy
from bayesmdp.problems import Ensemble, Problem
from bayesmdp.scoring.controllers import Question, Scores
from bayesmdp.scoring.dynamics import Dynamics

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

# Returns that differ by less than this share of the largest are tied, so that rounding decides nothing.
_TIE = 1e-9
_MOST_TRIPS = 10**6


class Difference(NamedTuple):
    """One policy's expected return less another's, over the draws. In `p_better`, ties count half."""

    mean: float
    lower: float
    upper: float
    p_better: float
    error: float


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """Several policies' scores on the same draws.

    Attributes:
        policies: By name, each with the model that it filtered with.
        scores: By name, the plain arrays behind the tables.
        ensemble: The draws.
        question: The horizon and criterion.
        prob: The share of the draws inside each interval.
        seed: The seed of all that is simulated.
    """

    policies: Mapping[str, Policy]
    scores: Mapping[str, Scores]
    ensemble: Ensemble | Problem
    question: Question
    prob: float
    seed: int

    @property
    def horizon(self) -> int | None:
        return self.question.horizon

    @property
    def methods(self) -> dict[str, str]:
        """How each policy was scored: "exact", "merged beliefs" or "simulation"."""
        return {name: scores.method for name, scores in self.scores.items()}

    @cached_property
    def _returns(self) -> Floats:
        return np.array([scores.returns for scores in self.scores.values()])

    @property
    def weights(self) -> Floats:
        """`[draw]`, which sum to 1."""
        return self.ensemble.weights

    @property
    def _tie(self) -> float:
        return _TIE * float(np.abs(self._returns).max())

    @property
    def returns(self) -> "xr.DataArray":
        """`[policy, draw]`: the expected return."""
        return self._labelled(self._returns, "draw", "return")

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each policy.

        `mean`, `lower` and `upper` are of its expected return over the draws. `p_best` is the share of draws where
        it is the best, with ties shared, and `regret` its mean shortfall from the best. `trip_sd` is the standard
        deviation of a single trip's return, and `error` the numerical error of `mean`.
        """
        returns = self._returns
        shortfall, (lower, upper) = (
            returns.max(axis=0) - returns,
            interval(returns, self.prob, 1, self.weights),
        )
        wins = shortfall <= self._tie
        return self._by_policy(
            mean=returns @ self.weights,
            lower=lower,
            upper=upper,
            p_best=((wins / wins.sum(axis=0)) @ self.weights).round(14),
            regret=(shortfall * ~wins) @ self.weights,
            trip_sd=self._trip_sds,
            error=[scores.error for scores in self.scores.values()],
        )

    @cached_property
    def _trip_sds(self) -> list[float]:
        def trip_sd(name: str, scores: Scores) -> float:
            if scores.variance is not None:
                between = (scores.returns - self.weights @ scores.returns) ** 2
                return float(np.sqrt(self.weights @ (scores.variance + between)))
            try:
                return self._simulated([name], 2000, self.seed).std()
            except InputError:
                return np.nan  # Its trips have no end.

        return [trip_sd(name, scores) for name, scores in self.scores.items()]

    @property
    def _measured(self) -> dict[str, Floats]:
        names = next(iter(self.scores.values())).measures
        return {name: np.array([scores.measures[name] for scores in self.scores.values()]) for name in names}

    @property
    def measures(self) -> "pd.DataFrame":
        """A row for each policy, and a column for the mean of each of the problem's measures."""
        return self._by_policy(**{name: values @ self.weights for name, values in self._measured.items()})

    @property
    def measure_draws(self) -> "xr.Dataset":
        """`[policy, draw]` for each measure."""
        import xarray as xr

        return xr.Dataset(
            {name: self._labelled(values, "draw", name) for name, values in self._measured.items()}
        )

    def difference(self, policy: str, other: str) -> Difference:
        """By how much `policy` beats `other`, draw by draw.

        Args:
            policy: A name.
            other: Another.

        Returns:
            The difference's `mean`, `lower` and `upper`, the chance `p_better` that it is positive, and its `error`.
        """
        first, second = self._scores_of(policy), self._scores_of(other)
        gain = first.returns - second.returns
        gain[np.abs(gain) <= self._tie] = 0
        lower, upper = map(float, interval(gain, self.prob, weights=self.weights))
        p_better = round(float(1 + np.sign(gain) @ self.weights) / 2, 12)
        return Difference(float(gain @ self.weights), lower, upper, p_better, first.error + second.error)

    @property
    def differences(self) -> "pd.DataFrame":
        """`difference` for each pair, the later policy less the earlier."""
        import pandas as pd

        rows = [
            (later, earlier, *self.difference(later, earlier))
            for earlier, later in combinations(self.scores, 2)
        ]
        return pd.DataFrame(rows, columns=["policy", "other", *Difference._fields]).set_index(
            ["policy", "other"]
        )

    def risk(self, level: float = 0.1) -> "pd.DataFrame":
        """How each policy does in its worst draws.

        Args:
            level: The share of the draws in the lower tail, 0.1 by default.

        Returns:
            A row for each policy: its `mean`, its `quantile` at `level`, and `cvar`, its mean over that tail.
        """
        positive("level", number("level", level, least=0, most=1))
        order, returns = self._returns.argsort(axis=1), self._returns
        shares = np.diff(self.weights[order].cumsum(axis=1).clip(max=level), prepend=0)
        tail = (np.take_along_axis(returns, order, axis=1) * shares).sum(axis=1) / shares.sum(axis=1)
        quantile = quantiles(returns, level, 1, self.weights)
        return self._by_policy(mean=returns @ self.weights, quantile=quantile, cvar=tail)

    def best(self, by: str = "mean", level: float = 0.1, limits: Mapping[str, float] | None = None) -> str:
        """The name of the best policy, and of the earliest where several tie.

        Args:
            by: "mean", which is the default, "quantile" or "cvar", as in `risk`.
            level: The share of the draws in the lower tail, 0.1 by default.
            limits: The most that the policy may have of each named measure, on average.

        Returns:
            The name.
        """
        if by not in ("mean", "quantile", "cvar"):
            raise InputError(f'by must be "mean", "quantile" or "cvar", not {by!r}.')
        values, means = self.risk(level)[by], self.measures
        for name, most in (limits or {}).items():
            if name not in means:
                known = in_words(list(means) or ["none: measures need a horizon"])
                raise InputError(f"The comparison has no measure {name!r}. It has {known}.")
            means = (allowed := means)[means[name] <= number(f"The limit on {name}", most)]
            if not len(means):
                raise InputError(
                    f"No policy keeps {name} within {most:g}. The least is {allowed[name].min():.3g}."
                )
        values = values[means.index]
        return (values >= values.max() - self._tie).idxmax()

    def trip_returns(self, trips: int = 4000, seed: Seed = None) -> "xr.DataArray":
        """Simulated returns of single trips, each in a draw. The policies share their luck.

        Args:
            trips: How many, 4,000 by default.
            seed: For the luck. By default the comparison's.

        Returns:
            `[policy, trip]`.
        """
        trips = whole_number("trips", trips, most=_MOST_TRIPS)
        returns = self._simulated(list(self.policies), trips, self.seed if seed is None else seed)
        return self._labelled(returns, "trip", "return")

    def trip_interval(self, policy: str, trips: int = 1000) -> tuple[float, float]:
        """The interval for a single trip's return, luck included.

        Args:
            policy: A name.
            trips: How many to simulate, 1,000 by default.

        Returns:
            Its lower and upper end.
        """
        self._scores_of(policy)
        lower, upper = interval(self._simulated([policy], trips, self.seed)[0], self.prob)
        return float(lower), float(upper)

    def _simulated(self, names: Sequence[str], trips: int, seed: Seed) -> Floats:
        if self.question.criterion == "average":
            raise InputError("The long run has no single trips. Compare over a horizon.")
        dynamics, [luck] = Dynamics.of(self.ensemble), child_seeds(seed, 1)
        actors = [self.policies[name].controller(self.horizon) or self.policies[name] for name in names]
        draws = dynamics.spread(trips)
        return np.array(
            [trip_outcomes(actor, dynamics, draws, luck, Question(self.horizon)).paid for actor in actors]
        )

    def _scores_of(self, name: str) -> Scores:
        if str(name) not in self.scores:
            raise InputError(f"No policy is named {name!r}. They are {in_words(list(self.scores))}.")
        return self.scores[str(name)]

    def _by_policy(self, /, **columns: object) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(columns, pd.Index(list(self.scores), name="policy"))

    def _labelled(self, values: Floats, axis: str, name: str) -> xr.DataArray:
        import xarray as xr

        return xr.DataArray(
            values.copy(), {"policy": list(self.scores), axis: np.arange(values.shape[1])}, name=name
        )

    def _blocks(self) -> Sequence[Block]:
        what = "Long-run reward per step" if self.question.criterion else "Expected return"
        span = f" over {counted(self.horizon, 'step')}" if self.horizon else ""
        heading = (
            f"{what}{span} on {counted(self._returns.shape[1], 'draw')}, with {100 * self.prob:g}% intervals:"
        )
        return [heading, self.table, *([self.measures] if self._measured else [])]
