"""`sweep`: how a comparison changes with a cost, a threshold or the horizon."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmdp.core.arrays import DEFAULT_PROB
from bayesmdp.core.display import Block, Displayed
from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import run_jobs
from bayesmdp.core.seeds import Seed, stated_seed
from bayesmdp.evaluation.compare import compare
from bayesmdp.evaluation.comparison import Comparison
from bayesmdp.planning.solve import solve
from bayesmdp.problems import Ensemble, Problem

if TYPE_CHECKING:
    import pandas as pd

_MOST_VALUES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Displayed):
    """A comparison at each value of one setting.

    Attributes:
        setting: What was varied.
        comparisons: By the setting's value.
    """

    setting: str
    comparisons: Mapping[Any, Comparison]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each value and policy: the columns of `Comparison.table`, and the gain over the first policy.

        A sole policy is set against itself at the other values, and gains over the first value.
        """
        import pandas as pd

        first, *others = self.comparisons.values()
        table = pd.concat(
            {value: _with_gains(each) for value, each in self.comparisons.items()}, names=[self.setting]
        )
        scores = [scores for each in self.comparisons.values() for scores in each.scores.values()]
        if len(scores) == 1 + len(others) and len({len(each.returns) for each in scores}) == 1:
            joined = replace(
                first, scores={str(i): replace(s, variance=0 * s.returns) for i, s in enumerate(scores)}
            )
            across = _with_gains(joined).drop(columns="trip_sd")
            table[across.columns] = across.to_numpy()
        return table

    @property
    def best(self) -> pd.DataFrame:
        """The rows of `table` for the policy with the highest mean at each value."""
        rows = [(value, comparison.best()) for value, comparison in self.comparisons.items()]
        return self.table.loc[rows].reset_index("policy")

    def _blocks(self) -> Sequence[Block]:
        columns = ["policy", "mean", "lower", "upper", "p_best", "gain", "gain_lower", "gain_upper"]
        return [f"The best policy at each {self.setting}:", self.best[columns]]


def _with_gains(comparison: Comparison) -> pd.DataFrame:
    names = list(comparison.scores)
    gains = np.array([comparison.difference(name, names[0])[:3] for name in names]).T
    return comparison.table.assign(gain=gains[0], gain_lower=gains[1], gain_upper=gains[2])


def sweep(
    policies: Mapping[str, Any] | Callable[[Any], Any],
    ensemble: Ensemble | Problem | Callable[..., Ensemble | Problem],
    horizon: int | Sequence[int] | None = None,
    *,
    optimal: bool = False,
    criterion: str | None = None,
    prob: float = DEFAULT_PROB,
    tol: float | None = None,
    seed: Seed = 0,
    executor: Executor | None = None,
    **settings: Any,
) -> Sweep:
    """Compare policies at each value of the one setting that is given as a list.

        sweep({"stay": Stay()}, fit.ensemble, 100, optimal=True, switch_cost=[0, 0.25, 0.5])
        sweep(Threshold, ensemble, 100, threshold=[0.2, 0.3, 0.4])
        sweep({"stay": Stay(), "0.3": Threshold(0.3)}, ensemble, horizon=[10, 100])

    Args:
        policies: By name; or a function from the value to a policy, or to policies by name.
        ensemble: The draws; or a function that takes `settings` by name and returns them.
        horizon: The number of steps, or a list of them to sweep.
        optimal: Add the policy that `solve` gives at each value, under the name "optimal".
        criterion: "average" for the long-run reward per step.
        prob: The share of the draws inside each interval, 0.9 by default.
        tol: The error allowed in a score. By default at most 0.1% of the return.
        seed: Shared by all the values, so that what has to be simulated has the same luck at each.
        executor: Where to run the values. The functions above are called here, so only their results must pickle.
        settings: What `ensemble` takes, or the name for what `policies` takes, or `discount`.

    Returns:
        A `Sweep`, whose `table` has a row for each value and policy.
    """
    supplied: dict[str, Any] = settings | {"horizon": horizon}
    listed = [
        name
        for name, value in supplied.items()
        if np.iterable(value) and not isinstance(value, str | Mapping)
    ]
    if len(listed) != 1:
        raise InputError(
            f"sweep needs one list of values, such as switch_cost=[0, 0.5], and got {len(listed)}."
        )
    [setting], jobs = listed, []
    values = list(supplied[setting])
    if not 0 < len(values) <= _MOST_VALUES or not all(map(np.isscalar, values)):
        raise InputError(f"{setting} needs from 1 to {_MOST_VALUES:,} values, each a number or a name.")
    values = list(dict.fromkeys(values))
    usable = {"discount", setting} if callable(policies) else {"discount"}
    if not callable(ensemble) and (unused := sorted(settings.keys() - usable)):
        raise InputError(
            f"Nothing uses {unused[0]}. Give a function that builds the ensemble, such as fit.ensemble."
        )
    for value in values:
        chosen = supplied | {setting: value}
        steps = chosen.pop("horizon")
        problem = ensemble(**chosen) if callable(ensemble) else ensemble
        if not callable(ensemble) and "discount" in chosen:
            problem = problem.replace(discount=chosen["discount"])
        named = policies(value) if callable(policies) else policies
        jobs.append((dict(named) if isinstance(named, Mapping) else {"policy": named}, problem, steps))
    work = partial(
        _compared, optimal=optimal, criterion=criterion, prob=prob, tol=tol, seed=stated_seed(seed)
    )
    comparisons = run_jobs(work, jobs, executor=executor, label=f"Sweeping {setting}")
    return Sweep(setting, dict(zip(values, comparisons, strict=True)))


def _compared(
    job: tuple[dict[str, Any], Ensemble | Problem, int | None], optimal: bool, **options: Any
) -> Comparison:
    policies, problem, horizon = job
    if optimal:
        if "optimal" in policies:
            raise InputError('With optimal=True, none of your policies can be named "optimal".')
        plan = solve(problem, horizon=horizon, seed=options["seed"], criterion=options["criterion"])
        policies = policies | {"optimal": plan}
    return compare(policies, problem, horizon, **options)
