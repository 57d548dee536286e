"""The stock under each rule with no grid: to tune the rules, and to project the future."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayesmdp.core.arrays import Floats
from bayesmdp.core.seeds import Seed, generator
from bayesmdp.families.stock.dynamics import Stocks
from bayesmdp.families.stock.harvest import Harvest
from bayesmdp.families.stock.rules import (
    ConstantCatch,
    Escapement,
    HarvestRate,
    HarvestRule,
    HockeyStick,
    Outlook,
    amounts,
)
from bayesmdp.problems import Ensemble

# Futures for each candidate. A risk limit needs more, since rare falls decide it.
_FUTURES, _FUTURES_UNDER_LIMIT = 800, 3200
# Years are simulated until the discount has fallen this far.
_TAIL, _MOST_YEARS = 0.02, 400
_CANDIDATES = 9


def futures(
    stocks: Stocks, set_catches: Callable[[Floats], Floats], estimate: Floats, q: float | None, seed: Seed
) -> Iterator[tuple[Floats, Floats]]:
    """Year after year, the catch and the biomass after it, `[..., draw]`. The leading axes share their luck.

    Args:
        stocks: The true stocks.
        set_catches: From estimates of the biomass to the catches that are set.
        estimate: `[..., draw]`, the first year's.
        q: Later estimates are the index over this, or the true biomass if it is None.
        seed: For the process and observation errors.
    """
    rng, biomass = generator(seed), stocks.biomass
    while True:
        catch, left = stocks.fished(biomass, set_catches(estimate))
        biomass = stocks.disturbed(left, rng)
        yield catch, biomass
        estimate = biomass if q is None else stocks.measured(biomass, rng) / q


def under_rules(
    rules: Sequence[HarvestRule], stocks: Stocks, q: float | None, seed: Seed
) -> Iterator[tuple[Floats, Floats]]:
    """`futures` as `[rule, draw]`, for rules that have their outlook."""

    def set_catches(estimates: Floats) -> Floats:
        return np.array([rule.catch(estimate) for rule, estimate in zip(rules, estimates, strict=True)])

    first = [stocks.biomass if q is None else np.full(len(stocks), rule.outlook.present) for rule in rules]
    return futures(stocks, set_catches, np.array(first), q, seed)


def tuned_rules(ensemble: Ensemble, q: float, decision: Harvest) -> dict[str, HarvestRule]:
    """The best rule of each kind on these draws, within the decision's limit on risk."""
    stocks, outlook = Stocks(**ensemble.parameters), Outlook.of(ensemble)
    b_msy, f_msy = (float(np.median(stocks.points[name])) for name in ("b_msy", "f_msy"))
    lower, upper = _round(0.4 * b_msy), _round(b_msy)
    most_rate = min(3 * f_msy, 2)

    def best(make: Callable[[float], HarvestRule], values: Floats, rounds: int) -> HarvestRule:
        for _ in range(rounds):
            rules = [replace(make(value), outlook=outlook) for value in values]
            at = _best(rules, stocks, None if decision.known_biomass else q, decision)
            around = values[max(at - 1, 0)], values[min(at + 1, len(values) - 1)]
            values = np.linspace(*around, _CANDIDATES)
        return rules[at]

    rates = np.linspace(0, most_rate, _CANDIDATES)
    return {
        "constant catch": best(ConstantCatch, amounts(ensemble.actions), 1),
        "harvest rate": best(lambda rate: HarvestRate(round(float(rate), 3)), rates, 2),
        "escapement": best(
            lambda level: Escapement(_round(level)), np.linspace(0, 3 * b_msy, _CANDIDATES), 2
        ),
        "hockey stick": best(lambda rate: HockeyStick(round(float(rate), 3), lower, upper), rates, 2),
    }


def _round(biomass: float) -> float:
    return float(f"{biomass:.3g}")


def _best(rules: Sequence[HarvestRule], stocks: Stocks, q: float | None, decision: Harvest) -> int:
    """The rule with the highest endless return among those within the limit, or else the safest."""
    repeats = -(-(_FUTURES if decision.most_risk is None else _FUTURES_UNDER_LIMIT) // len(stocks))
    repeated = stocks[np.tile(np.arange(len(stocks)), repeats)]
    lasting = np.log(_TAIL) / np.log(max(decision.discount, _TAIL))
    years = max(min(int(lasting), _MOST_YEARS), decision.horizon)
    returns, fell = np.zeros(len(rules)), np.zeros((len(rules), len(repeated)), bool)
    for year, (catch, biomass) in zip(range(years), under_rules(rules, repeated, q, seed=0), strict=False):
        returns += decision.discount**year * catch.mean(axis=1)
        if year < decision.horizon:
            fell |= biomass < decision.low_depletion * repeated.K
    # The last year's catch stands for all later ones.
    returns += decision.discount**years / (1 - decision.discount) * catch.mean(axis=1)
    if decision.most_risk is None:
        return int(returns.argmax())
    # Two standard errors to spare, so that the limit also holds on draws that the rule was not tuned on.
    by_draw = fell.reshape(len(rules), repeats, -1).mean(axis=1)
    risk = by_draw.mean(axis=1) + 2 * by_draw.std(axis=1) / np.sqrt(len(stocks))
    return int(np.where(risk <= max(decision.most_risk, risk.min()), returns, -1).argmax())
