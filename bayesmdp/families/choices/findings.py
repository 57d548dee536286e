"""All that `explain` finds, as sentences, tables and JSON."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmdp.core.arrays import Floats, interval
from bayesmdp.core.display import Block, Displayed
from bayesmdp.core.errors import InputError
from bayesmdp.core.parallel import run_jobs
from bayesmdp.families.choices import words
from bayesmdp.families.choices.costs import OPTIMUM, THEIRS, BehaviourCosts, costs_of
from bayesmdp.families.choices.family import Choices
from bayesmdp.families.choices.narrator import IDEAS
from bayesmdp.families.choices.ranking import Ranking, rank
from bayesmdp.families.choices.rules import HABIT
from bayesmdp.families.choices.task import ChoiceDecision
from bayesmdp.modelling.fit import Fit
from bayesmdp.records.records import Records


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceFindings(Displayed):
    """The attributes are those of `Explanation`."""

    ranking: Ranking
    fits: Mapping[str, Fit]
    acting: str
    costs: Mapping[str | None, BehaviourCosts]
    decision: ChoiceDecision
    seed: int

    @classmethod
    def of(
        cls,
        records: Records,
        rules: Mapping[str, Choices],
        decision: ChoiceDecision,
        seed: int,
        executor: Executor | None,
    ) -> Self:
        """`rules` may lack "belief", which is then fitted for its threshold alone."""
        if "belief" in rules and rules["belief"].rule != "belief":
            raise InputError("The name 'belief' is kept for the belief rule. Choose another.")
        settled = {name: family.settled(records) for name, family in rules.items()}
        ranking = rank(settled, records, seed, executor)
        acting = next(name for name in ranking.table.index if not settled[name].is_own)
        like = settled[acting]
        if "belief" not in settled:
            settled["belief"] = Choices(lapse=like.lapse, bias=like.bias, pooled=like.pooled).settled(records)
        wanted = {name: settled[name] for name in (ranking.best, acting, "belief")}
        done = run_jobs(partial(_fitted, records, seed), wanted.values(), executor=executor, label="Fitting")
        fits = {name: replace(fit, records=records) for name, fit in zip(wanted, done, strict=True)}
        names = like.casts(records).conditions
        conditions = names if len(names) > 1 else [None]
        costs = {
            one: costs_of(fits[acting], fits["belief"], seed, replace(decision, condition=one))
            for one in conditions
        }
        return cls(ranking, fits, acting, costs, decision, seed)

    @property
    def best(self) -> str:
        """The name of the rule that fits best."""
        return self.ranking.best

    @property
    def fit(self) -> Fit:
        """The fit of that rule."""
        return self.fits[self.best]

    @property
    def table(self) -> pd.DataFrame:
        """The ranking, best first, and last the `habit` of a subject who ignores the catches."""
        table = self.ranking.table.copy()
        table.loc[HABIT] = self.ranking.habit
        return table

    @property
    def paragraphs(self) -> list[list[str]]:
        """The conclusion: which rule, its estimates, and in each condition its cost and the threshold."""
        family, cost = self.fit.family, self.decision.switch_cost
        stand_in = f"Only a built-in rule can be scored in the lake, and {self.acting} is the best of those."
        n_sites = len(family.learnt["sites"])
        paragraphs = [
            words.verdict(self.ranking, IDEAS.get(family.rule)),
            family.narrator.contrasts(self.fit)
            if self.best == "belief"
            else family.narrator.findings(self.fit),
            [stand_in] * (self.acting != self.best),
            *(
                [
                    words.loss_in_words(costs, one, self.acting, cost),
                    *words.threshold_and_cost(costs, n_sites),
                ]
                for one, costs in self.costs.items()
            ),
        ]
        return [sentences for sentences in paragraphs if sentences]

    def subjects(self) -> pd.DataFrame:
        """Each subject's medians under the best rule, and `threshold`.

        Returns:
            A row for each subject, in each condition. It is empty with no subjects.
        """
        columns: dict[str, Any] = {}
        for fit, names in (
            (self.fits[self.acting], self.fits[self.acting].family.priors),
            (self.fits["belief"], ["threshold"]),
        ):
            drawn = fit.idata["posterior"]
            own = [name for name in names if f"{name}_by_subject" in drawn]
            columns |= {
                name: drawn[f"{name}_by_subject"].median(["chain", "draw"]).to_pandas() for name in own
            }
        return pd.DataFrame(columns).rename_axis(None)

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain values.

        Returns:
            What `bayesmdp explain --json` prints, with `best`, `rules` and `parameters`.
        """
        costs = {
            condition or "all": {
                "loss": _spread(own.loss),
                "earned": own.comparison.table.loc[THEIRS, "mean"],
                "optimum": own.comparison.table.loc[OPTIMUM, "mean"],
                "p_stay": _spread(own.acted_on["p_stay"]),
                "threshold": _spread(own.acted_on["threshold"]),
                "implied_switch_cost": _spread(own.switch_cost),
                "lake": {name: _spread(draws) for name, draws in own.lake.items()},
            }
            for condition, own in self.costs.items()
        }
        return {
            "best": self.best,
            "cannot_tell_from": self.ranking.tied,
            "conclusion": [sentence for paragraph in self.paragraphs for sentence in paragraph],
            "held_out": self.ranking.held_out,
            "rules": self.ranking.table.to_dict("index"),
            "habit": self.ranking.habit.to_dict(),
            "parameters": self.fit.summary().to_dict("index"),
            "subjects": self.subjects().to_dict("index"),
            "costs": costs,
            "switch_cost": self.decision.switch_cost,
            "horizon": self.decision.horizon,
            "divergences": sum(fit.diagnosis["divergences"] for fit in self.fits.values()),
            "records": self.fit.records.summary(),
            "seed": self.seed,
        }

    def ranking_blocks(self) -> list[Block]:
        ranking = self.ranking
        table = self.table.round({"shortfall": 1, "error": 1})
        table["clearly_worse"] = np.where(table["clearly_worse"], "yes", "no")
        units = f"{len(ranking.by_unit)} {ranking.unit}{'es' if ranking.unit == 'stretch' else 's'}"
        return [
            f"Forecasts of held-out {ranking.held_out}: the mean log score of a choice, the total shortfall from the "
            f"best rule, and its standard error over {units}. The habit ignores the catches.",
            table.rename(columns=lambda name: name.replace("_", " ")),
        ]

    def estimate_blocks(self, name: str) -> list[Block]:
        fit = self.fits[name]
        said = " ".join([fit.heading, *fit.family.narrator.choices(fit.records)])
        return [said, fit.summary()[["median", "lower", "upper"]].round(3)]

    def _blocks(self) -> Sequence[Block]:
        return [*map(" ".join, self.paragraphs), *self.ranking_blocks(), *self.estimate_blocks(self.best)]


def _fitted(records: Records, seed: int, family: Choices) -> Fit:
    return Fit.from_posterior(family.sample(records, seed), family, records, seed)


def _spread(draws: Floats) -> dict[str, float] | None:
    """None for what probably does not exist."""
    if (exists := np.isfinite(draws)).mean() <= 0.5:
        return None
    lower, upper = map(float, interval(draws := draws[exists]))
    return {"mean": float(draws.mean()), "median": float(np.median(draws)), "lower": lower, "upper": upper}
