"""`explain`: from recorded choices to the rule behind them and its cost, with a report."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bayesmdp.core.atomic import PathLike
from bayesmdp.core.seeds import Seed, stated_seed
from bayesmdp.families.choices import plots
from bayesmdp.families.choices.findings import ChoiceFindings
from bayesmdp.families.choices.ranking import named_rules
from bayesmdp.families.choices.task import ChoiceDecision
from bayesmdp.records.reading import read_records
from bayesmdp.study.results import save_results


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(ChoiceFindings):
    """What `explain` returns. It also has `best`, its `fit`, the ranking's `table`, `subjects()` and `to_dict()`.

    Attributes:
        ranking: The rules that are `tied` with the best, and the held-out scores `by_unit`.
        fits: By name, those of the best rule, the best built-in one and "belief".
        acting: The best built-in rule, whose behaviour is scored in the lake.
        costs: By condition, or under None: the `loss` for each draw, the `comparison` behind it, and the
            `switch_cost` that would make their threshold optimal.
        decision: The switch cost and the horizon.
        seed: The seed that repeats it.
        command: The command line that repeats it, if there was one.
    """

    command: str | None = None

    def to_html(self) -> str:
        """The report: one page that needs nothing else."""
        from bayesmdp.report.page import Section, sections_html

        moves = {
            f"The chance of moving{f' in {condition}' if condition else ''}, {against}.": partial(
                plot, self.fits, condition=condition
            )
            for condition in self.costs
            for against, plot in (
                ("against an ideal observer's belief", plots.plot_moves_by_belief),
                ("after the last casts at a site", plots.plot_moves_by_catches),
            )
        }
        ranked = {"Each rule's shortfall, with its 95% interval.": partial(plots.plot_rules, self)}
        sections: dict[str, Section] = {
            "Which rule": (self.ranking_blocks(), ranked),
            "Recorded beside fitted": (
                ["A rule that fits follows the black dots. Bars and bands are 90% intervals."],
                moves,
            ),
        }
        for name, fit in self.fits.items():
            meanings = {k: v for k, v in fit.family.narrator.meanings.items() if k in fit.idata["posterior"]}
            sections[f"Estimates under {name}"] = (
                [*self.estimate_blocks(name), *([meanings] if meanings else [])],
                {},
            )
        if len(subjects := self.subjects()):
            said = f"Medians under {self.acting}, and the belief rule's threshold. Below zero there is none."
            sections["Each subject"] = [said, subjects.round(2)], {}
        records = self.fit.records
        sections["The records"] = [*records._blocks(), {"to repeat": self.command or f"seed={self.seed}"}], {}
        (headline, *first), *others = self.paragraphs
        lead = [headline, *map(" ".join, (first, *others)), "Brackets hold 90% intervals."]
        return sections_html("How the choices were made", records.source, lead, sections)

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write report.html, the best rule's fit.nc, and the ranking as rules.csv.

        Args:
            folder: Where. It is made if need be.
            overwrite: Replace earlier results. By default they are kept, with an error.

        Returns:
            The files' paths.
        """
        files = {
            "report.html": lambda: self.to_html().encode(),
            "fit.nc": self.fit.to_bytes,
            "rules.csv": lambda: self.table.to_csv(index_label="rule").encode(),
        }
        return save_results(files, folder, overwrite=overwrite)


def explain(
    records: Any,
    *,
    rules: Mapping[str, Any] | Sequence[str] | None = None,
    switch_cost: float = 0.0,
    horizon: int = 100,
    lapse: bool = False,
    bias: bool = False,
    pooled: bool = True,
    seed: Seed = None,
    executor: Executor | None = None,
) -> Explanation:
    """Rank rules of choice by their forecasts of held-out trips, and set the best beside the optimum.

    Args:
        records: Caught-or-not records at two sites or more: a file, a DataFrame or `Records`.
        rules: By default the four built-in ones. A list picks among them. A mapping adds to them or replaces them,
            by name, with functions of a `History` or with `Choices` of any options.
        switch_cost: What a move costs the subjects, in fish. By default nothing.
        horizon: The steps over which fish are counted, by default 100.
        lapse: Give the built-in rules a share of random choices. Off by default.
        bias: Give them a preference among the sites. Off by default.
        pooled: False to fit all subjects as one. By default they are partly pooled.
        seed: The same seed gives the same result. By default a fresh one.
        executor: Where to fit the rules, such as a Dask client's. By default here.

    Returns:
        An `Explanation`, which prints its conclusion and can `save` a report.

    Examples:
        >>> records = bm.Choices(rule="trace").simulate(trips=40, seed=1)
        >>> bm.explain(records, seed=1).best
        'trace'
    """
    decision = ChoiceDecision(switch_cost=switch_cost, horizon=horizon)
    families = named_rules(rules, lapse=lapse, bias=bias, pooled=pooled)
    return Explanation.of(read_records(records), families, decision, stated_seed(seed), executor)
