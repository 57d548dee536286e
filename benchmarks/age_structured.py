"""Advice from surplus production, followed in a world that is not ours: ages, noisy recruits and a late index.

python -m benchmarks.age_structured FOLDER [COUNT [SECONDS]]

Each stock's fit and outcome are kept in FOLDER, so a run that stops after SECONDS resumes where it was. With an
earlier release first on the path, and another folder, it follows that release's own default advice.
"""

import json
import sys
import time
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd

import bayesmdp as bm
from benchmarks.timing import print_table

YEARS, LIMIT = 20, 0.2
AGES = np.arange(1, 31)
# No fleet takes more than this share of the fish that it can reach.
MOST_RATE = 0.8
# Harvest rates in Fmsy, at even steps through the history.
HISTORIES = {
    "rising": [0.1, 0.6, 1.2, 1.8],
    "eased": [0.2, 1.6, 1.9, 0.7],
    "light": [0.1, 0.4, 0.6, 0.6],
    "steady": [0.5, 1.1, 1.1, 1.1],
    "pulse": [0.2, 2.2, 0.6, 1.2],
}


class AgedStock:
    """Numbers at age, with von Bertalanffy growth and Beverton and Holt's recruits. All else is drawn from `seed`."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng([2027, seed])
        mortality = np.exp(rng.uniform(np.log(0.12), np.log(0.5)))
        growth = mortality / rng.uniform(1.2, 2)
        maturing = rng.uniform(0.7, 1.1) / growth
        self.survival, self.weight = np.exp(-mortality), (1 - np.exp(-growth * (AGES + 0.5))) ** 3
        self.mature, self.reached = (
            1 / (1 + np.exp(-6 * (AGES / age - 1))) for age in (maturing, maturing * rng.uniform(0.7, 1.1))
        )
        self.steepness, self.recruit_sd = rng.uniform(0.5, 0.9), rng.uniform(0.3, 0.7)
        self.memory, self.index_sd, self.luck = rng.uniform(0, 0.5), rng.uniform(0.1, 0.3), 0.0
        self.recruits = 10 ** rng.uniform(3, 6)
        self.numbers = self.recruits * self._per_recruit(0)
        self.unfished, self.unfished_biomass = self.spawners, self.numbers @ self.weight
        rates = np.linspace(0.005, MOST_RATE, 160)
        yields = list(map(self._lasting_yield, rates))
        self.msy, f_msy = max(yields), rates[np.argmax(yields)]

        history, length = list(HISTORIES.values())[seed % len(HISTORIES)], rng.integers(25, 46)
        effort = np.interp(np.linspace(0, 3, length), range(4), history) * rng.uniform(0.7, 1.3) * f_msy
        # Some fisheries are older than their records.
        for _ in range(20):
            self.year(seed % 2 * effort[0] * self.exploitable)
        rows = [self.year(rate * rng.lognormal(0, 0.15) * self.exploitable) for rate in effort]
        self.records = pd.DataFrame(rows, range(2025 - length, 2025), ["catch", "index"]).reset_index(
            names="year"
        )
        self.records.loc[: rng.integers(length // 3) - 1, "index"] = np.nan

    @property
    def spawners(self):
        return self.numbers @ (self.mature * self.weight)

    @property
    def shares(self):
        """Of their unfished levels."""
        return {
            "biomass": self.numbers @ self.weight / self.unfished_biomass,
            "spawners": self.spawners / self.unfished,
        }

    @property
    def exploitable(self):
        return self.numbers @ (self.reached * self.weight)

    def year(self, quota):
        """Fish for a year. Returns the catch and the index, which measures the year's start."""
        biomass, (error, shock) = self.exploitable, self.rng.normal(size=2)
        rate, share, h = min(quota / biomass, MOST_RATE), self.spawners / self.unfished, self.steepness
        self.luck = self.memory * self.luck + np.sqrt(1 - self.memory**2) * self.recruit_sd * shock
        recruits = self.recruits * 4 * h * share / (1 - h + (5 * h - 1) * share)
        left = self.numbers * (1 - rate * self.reached) * self.survival
        self.numbers = np.array(
            [recruits * np.exp(self.luck - self.recruit_sd**2 / 2), *left[:-2], left[-2:].sum()]
        )
        return rate * biomass, biomass / self.unfished * np.exp(self.index_sd * error)

    def _per_recruit(self, rate):
        surviving = (1 - rate * self.reached) * self.survival
        numbers = np.cumprod([1, *surviving[:-1]])
        numbers[-1] /= 1 - surviving[-1]
        return numbers

    def _lasting_yield(self, rate):
        numbers, h = self._per_recruit(rate), self.steepness
        share = self.recruits * numbers @ (self.mature * self.weight) / self.unfished
        recruits = self.recruits * max(4 * h - (1 - h) / share, 0) / (5 * h - 1)
        return recruits * rate * numbers @ (self.reached * self.weight)


def followed(stock, advisor):
    """Each catch is set before its year's index is known. Every advisor meets the same luck."""
    stock, catches, shares, refusals = deepcopy(stock), [], [stock.shares], 0
    quota = float(advisor.advice.action)
    for year in range(2025, 2025 + YEARS):
        catch, index = stock.year(quota)
        catches.append(catch)
        shares.append(stock.shares)
        try:
            quota = float(advisor.update(year=year, catch=catch, index=index).action)
        except bm.InputError:
            refusals += 1  # The last catch stands.
    # A stock that starts below the limit cannot fall below it.
    fell = {
        f"{name} fell": float(path.min() < LIMIT) if path[0] >= LIMIT else np.nan
        for name, path in pd.DataFrame(shares).items()
    }
    return {"yield": np.mean(catches) / stock.msy, **fell, "refused": float(refusals > 0)}


def outcomes(seed, folder):
    stock, saved, family = AgedStock(seed), folder / f"{seed}.nc", bm.Stock()
    records = bm.read_records(stock.records)
    if not hasattr(family, "fit_for_advice"):
        return {"default": followed(stock, family.fit(records, seed=seed).advisor())}
    from bayesmdp.families.stock.choice import written_choice

    if not saved.exists():
        family.fit_for_advice(records, seed=seed).save(saved)
    # The checks and the plan `optimal` have no say in the advice, and are left out.
    fit = bm.load_fit(saved)
    _, rules, name = written_choice(fit, fit.decision(), {}, seed)
    policies = {"default": rules[name], "ICES rule": rules["ICES rule"]}
    return {name: followed(stock, fit.advisor(rule)) for name, rule in policies.items()}


def main(folder, count=200, seconds=np.inf):
    folder, deadline, rows = Path(folder), time.monotonic() + float(seconds), {}
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(int(count)):
        if not (kept := folder / f"{seed}.json").exists():
            if time.monotonic() > deadline:
                break
            try:
                kept.write_text(json.dumps(outcomes(seed, folder)))
            except (bm.SamplingError, bm.InputError) as error:
                print(f"Stock {seed}: {error}")
                kept.write_text("{}")
        rows[seed] = json.loads(kept.read_text())
    table = pd.DataFrame([{"rule": name} | row for found in rows.values() for name, row in found.items()])
    summary = table.groupby("rule").mean().assign(stocks=table.groupby("rule").size())
    unfitted = sum(not found for found in rows.values())
    print_table(
        f"{len(rows)} stocks, {unfitted} with no fit. Yields are in the true MSY, and falls are shares of the "
        f"stocks that start above {LIMIT:.0%} of the unfished level.",
        summary.reset_index(),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
