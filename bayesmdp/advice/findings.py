"""All that an analysis has to say, for whatever shows it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from bayesmdp.advice.backtest import Backtest
from bayesmdp.advice.conclusion import Conclusion
from bayesmdp.advice.guidance import Guidance
from bayesmdp.advice.standing import Standing
from bayesmdp.evaluation.comparison import Comparison
from bayesmdp.evaluation.information import Information
from bayesmdp.modelling.decision import Decision
from bayesmdp.modelling.fit import Fit
from bayesmdp.policies.policy import Policy


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings:
    """A recommendation with its words and tables.

    Attributes:
        guidance: The recommendation and its standing, as `recommend` returns them.
        in_words: What each policy does, by name, where that is short.
        sentences: The conclusion, in its parts.
        claimed_information: What knowing the parameters would be worth, unless a check failed.
        notes: What the comparison assumes, and what the recorded behaviour earned.
        further: The tables that go with the advice, and those that `thorough` adds, by title.
        seed: The seed that repeats all this.
        command: The command line that repeats it, if there was one.
        truth: The parameters behind simulated records, to show beside the estimates.
    """

    guidance: Guidance
    in_words: Mapping[str, str]
    sentences: Conclusion
    claimed_information: Information | None
    notes: tuple[str, ...]
    further: Mapping[str, pd.DataFrame]
    seed: int
    command: str | None = None
    truth: Mapping[str, float] = field(default_factory=dict)

    @property
    def standing(self) -> Standing:
        """How far the advice can be trusted: "sound", "unchecked", "doubtful" or "withheld"."""
        return self.guidance.standing

    @property
    def conclusion(self) -> tuple[str, ...]:
        """The advice, and how sure it is, in plain sentences."""
        return tuple(self.sentences)

    @property
    def fit(self) -> Fit:
        """The chosen model's posterior, with its `checks`."""
        return self.guidance.fit

    @property
    def decision(self) -> Decision:
        """The costs, discount and horizon, as they were used."""
        return self.guidance.decision

    @property
    def comparison(self) -> Comparison:
        """The policies, scored on draws that had no part in choosing them."""
        return self.guidance.recommendation.comparison

    @property
    def recommended(self) -> str:
        """The name of the policy to follow."""
        return self.guidance.recommendation.name

    @property
    def baseline(self) -> str:
        """The name of the policy from which gains are measured."""
        return self.guidance.recommendation.baseline

    @property
    def policy(self) -> Policy:
        """The recommended policy."""
        return self.guidance.policy

    @property
    def backtest(self) -> Backtest | None:
        """The replay on later trips, where the records allow one."""
        return self.guidance.backtest

    @property
    def rivals(self) -> pd.DataFrame | None:
        """The models that were ranked, best first, with their scores and which was `chosen`."""
        rivals = self.fit.rivals
        return rivals and rivals.table.assign(chosen=rivals.table.index == rivals.chosen)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was left out or assumed in reading the records, and the verdicts of failed checks."""
        return (*self.fit.records.warnings, *(check.verdict for check in self.fit.checks if not check.passed))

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
