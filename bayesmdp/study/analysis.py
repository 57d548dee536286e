"""What an analysis found."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from bayesmdp.advice.conclusion import concluded
from bayesmdp.advice.findings import Findings
from bayesmdp.advice.guidance import Guidance
from bayesmdp.advice.worth_of_knowing import information_of
from bayesmdp.core.atomic import PathLike
from bayesmdp.core.display import Block, Displayed, block_html
from bayesmdp.core.words import rough
from bayesmdp.evaluation.information import Information
from bayesmdp.records.writing import csv_bytes
from bayesmdp.study.results import save_results

_POLICY_COLUMNS = ["mean", "lower", "upper", "p_best", "regret", "trip_sd"]
_MORE_TRIPS = (1, 5, 25)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Analysis(Findings, Displayed):
    """A fit, the policies compared under it, and what to do. `Findings` describes its attributes."""

    @classmethod
    def of(cls, guidance: Guidance, *, thorough: bool, seed: int, executor: Executor | None) -> Self:
        fit, decision, recommendation = guidance.fit, guidance.decision, guidance.recommendation
        in_words = {
            k: fit.task.in_words(recommendation.rules.get(k, policy), fit, decision)
            for k, policy in recommendation.policies.items()
        }
        descriptions = {name: words for name, words in in_words.items() if words}
        crib = fit.task.crib(recommendation.rule, fit, decision)
        further = crib | (
            {} if fit.own_task else fit.family.narrator.advice_tables(fit, decision, recommendation)
        )
        information = None
        if guidance.standing in ("sound", "unchecked") and all(check.passed for check in fit.checks):
            information = information_of(guidance, thorough=thorough, executor=executor)
        if thorough and information is not None:
            further["The value of knowing one parameter"] = information.by_parameter()
            further["The value of more trips"] = information.by_trips(_MORE_TRIPS)
        return cls(
            guidance=guidance,
            in_words=descriptions,
            sentences=concluded(guidance, descriptions, next(iter(crib), None), information),
            claimed_information=information,
            notes=tuple(_notes(guidance)),
            further=further,
            seed=seed,
        )

    @property
    def information(self) -> Information:
        """What it would be worth to know the parameters. After a failed check, the conclusion makes no such claim."""
        return self.claimed_information or information_of(self.guidance, thorough=False)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints.

        Returns:
            Plain values, with the `standing`, `parameters`, `rivals`, `policies`, `backtest` and `conclusion`.
        """
        family, worth, rivals = self.fit.family, self.claimed_information, self.rivals
        return {
            "records": self.fit.records.summary(),
            "model": {"family": family.name, **family.options()},
            "priors": {name: repr(prior) for name, prior in family.priors.items()},
            "parameters": self.estimates.to_dict(orient="index"),
            "rivals": None if rivals is None else rivals.to_dict(orient="index"),
            "checks": {
                one.name: {"passed": bool(one.passed), "verdict": one.verdict} for one in self.fit.checks
            },
            "decision": dataclasses.asdict(self.decision),
            "policies": self.policy_table.to_dict(orient="index"),
            "in_words": dict(self.in_words),
            "baseline": self.baseline,
            "recommended": self.recommended,
            "standing": self.standing,
            "backtest": self.backtest and self.backtest.to_dict(),
            "information": worth and {"perfect": worth.perfect, "error": worth.error},
            "further": {title: table.to_dict(orient="index") for title, table in self.further.items()},
            "conclusion": " ".join(self.conclusion),
            "notes": [*family.choices(self.fit.records), *self.notes],
            "warnings": list(self.warnings),
            "seed": self.seed,
        }

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write fit.nc, report.html, summary.png and policies.csv.

        Args:
            folder: Where. It is made if need be.
            overwrite: Replace earlier results, which are otherwise refused.

        Returns:
            The files' paths.
        """
        from bayesmdp.report.page import report_html, summary_png

        files = {
            "fit.nc": self.fit.to_bytes,
            "report.html": lambda: report_html(self).encode(),
            "summary.png": lambda: summary_png(self),
            "policies.csv": lambda: csv_bytes(self.policy_table.rename_axis("policy").reset_index()),
        }
        return save_results(files, folder, overwrite=overwrite)

    def _blocks(self) -> Sequence[Block]:
        fit, other_centre = self.fit, "median" if self.fit.family.narrator.centre == "mean" else "mean"
        columns = [*_POLICY_COLUMNS, *self.policy_table.columns[self.comparison.table.shape[1] :]]
        ranking = (
            "Rival models, by their log score on records held out, and its shortfall from the chosen one's:"
        )
        return [
            *(() if self.rivals is None else (ranking, self.rivals.drop(columns="hidden").round(1))),
            " ".join([fit.heading, *fit.family.choices(fit.records)]),
            self.estimates.drop(columns=[other_centre, "ess", "r_hat"]),
            f"Each policy's expected return ({self.decision.return_unit}), with 90% intervals. p_best is the chance "
            "that it is the best of these, regret its mean shortfall from the best, and trip_sd one trip's spread.",
            _rounded(self.policy_table[columns]),
            *([dict(self.in_words)] if self.in_words else []),
            *([" ".join(self.notes)] if self.notes else []),
            *(("Replayed on later trips, for a mean trip:", self.backtest.table) if self.backtest else ()),
            *(block for title, table in self.further.items() for block in (f"{title}:", table)),
            f"Conclusion ({self.standing}): {' '.join(self.conclusion)}",
        ]

    def _repr_html_(self) -> str:
        return super()._repr_html_() + "".join(block_html(text) for text in self.fit.records.warnings)


def _notes(guidance: Guidance) -> Iterator[str]:
    fit, decision = guidance.fit, guidance.decision
    yield from decision.assumptions(fit.records)
    if (earned := fit.task.recorded_reward(fit.records, decision)) is not None:
        total = f"{rough(earned * decision.paid_steps)} {decision.unit}"
        yield f"At its recorded rate, and after the same costs, the recorded behaviour would earn {total}."


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Four digits of each column's largest number, and for the regret of the largest return."""
    largest = table.abs().max().fillna(0)
    largest["regret"], largest["p_best"] = largest["mean"], 10
    return table.round({name: 3 - math.floor(math.log10(size)) for name, size in largest.items() if size})
