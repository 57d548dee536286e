"""What an analysis found."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesmdp.core.atomic import PathLike
from bayesmdp.core.display import Block, Displayed, block_html

if TYPE_CHECKING:
    import pandas as pd

    from bayesmdp.evaluation.compare import Comparison
    from bayesmdp.evaluation.information import Information
    from bayesmdp.modelling.decision import Decision
    from bayesmdp.modelling.fit import Fit
    from bayesmdp.policies.policy import Policy

_POLICY_COLUMNS = ["mean", "lower", "upper", "p_best", "regret", "trip_sd"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Analysis(Displayed):
    """A fit, the policies compared under it, and what to do.

    Attributes:
        fit: The posterior, with its `checks`.
        decision: The costs, discount and horizon, as they were used.
        comparison: The policies, scored on draws that had no part in choosing them.
        recommended: The name of the policy to follow.
        in_words: What each policy does, by name, where that is short.
        information: What it would be worth to know the parameters.
        conclusion: The advice, and how sure it is, in plain sentences.
        notes: What the comparison assumes, and what the recorded behaviour earned.
        warnings: Reasons to doubt the result.
        further: The tables that `thorough` adds, by title.
        seed: The seed that repeats all this.
        command: The command line that repeats it, if there was one.
        truth: The parameters behind simulated records, to show beside the estimates.
    """

    fit: Fit
    decision: Decision
    comparison: Comparison
    recommended: str
    in_words: Mapping[str, str]
    information: Information
    conclusion: tuple[str, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    further: Mapping[str, pd.DataFrame]
    seed: int
    command: str | None = None
    truth: Mapping[str, float] = field(default_factory=dict)

    @property
    def policy(self) -> Policy:
        """The recommended policy."""
        return self.comparison.policies[self.recommended]

    @property
    def estimates(self) -> pd.DataFrame:
        """`fit.summary()`, with the truth beside it where that is known."""
        table = self.fit.summary()
        if self.truth:
            table.insert(0, "truth", table.index.map(self.truth))
        return table

    @property
    def policy_table(self) -> pd.DataFrame:
        """The comparison's table, with the measures beside it."""
        table, measures = self.comparison.table, self.comparison.measures
        return table.join(measures.rename(columns={name: f"{name} (measure)" for name in table}))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        family, information = self.fit.family, self.information
        return {
            "records": self.fit.records.summary(),
            "model": {"family": family.name, **family.options()},
            "priors": {name: repr(prior) for name, prior in family.priors.items()},
            "parameters": self.estimates.to_dict(orient="index"),
            "checks": {one.name: {"passed": one.passed, "verdict": one.verdict} for one in self.fit.checks},
            "decision": dataclasses.asdict(self.decision),
            "policies": self.policy_table.to_dict(orient="index"),
            "in_words": dict(self.in_words),
            "recommended": self.recommended,
            "information": {"perfect": information.perfect, "error": information.error},
            "further": {title: table.to_dict(orient="index") for title, table in self.further.items()},
            "conclusion": " ".join(self.conclusion),
            "notes": [*family.choices(self.fit.records), *self.notes],
            "warnings": list(self.warnings),
            "seed": self.seed,
        }

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write fit.nc, report.html, summary.png and policies.csv, and return their paths."""
        from bayesmdp.study.results import save_results

        return save_results(self, folder, overwrite=overwrite)

    def _blocks(self) -> Sequence[Block]:
        fit = self.fit
        columns = [*_POLICY_COLUMNS, *self.policy_table.columns[self.comparison.table.shape[1] :]]
        return [
            " ".join([fit.heading, *fit.family.choices(fit.records)]),
            self.estimates.drop(columns=["median", "ess", "r_hat"]),
            f"Each policy's expected return ({self.decision.return_unit}), with 90% intervals. p_best is the chance "
            "that it is the best of these, regret its mean shortfall from the best, and trip_sd one trip's spread.",
            _rounded(self.policy_table[columns]),
            *([dict(self.in_words)] if self.in_words else []),
            *([" ".join(self.notes)] if self.notes else []),
            *(block for title, table in self.further.items() for block in (f"{title}:", table)),
            "Conclusion: " + " ".join(self.conclusion),
        ]

    def _repr_html_(self) -> str:
        return super()._repr_html_() + "".join(block_html(f"Warning: {text}") for text in self.warnings)


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Four digits of each column's largest number, and for the regret of the largest return."""
    largest = table.abs().max().fillna(0)
    largest["regret"], largest["p_best"] = largest["mean"], 10
    return table.round({name: 3 - math.floor(math.log10(size)) for name, size in largest.items() if size})
