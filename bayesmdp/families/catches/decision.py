"""The settings of a decision that a lake and a run share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmdp.core.display import counted, in_words, show
from bayesmdp.core.errors import InputError, positive, whole_number
from bayesmdp.modelling.decision import Decision

_MOST_GROUPS = 30


@dataclass(frozen=True, kw_only=True)
class CatchDecision(Decision):
    """What a planned step is like.

    Attributes:
        effort: The effort of a step, in the records' unit. By default their median.
        covariates: Values to plan for, such as `{"depth": 4, "date": "2025-06-20"}`. The rest are average.
        catch_groups: How many groups of counts a policy tells apart, or the least count of each but the first.
    """

    effort: float | None = None
    covariates: Mapping[str, Any] | None = None
    catch_groups: int | Sequence[int] = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.effort is not None:
            self.__dict__.update(effort=positive("effort", self.effort))
        stated = self.covariates or {}
        if not isinstance(stated, Mapping) or any(
            np.ndim(value) or value is None for value in stated.values()
        ):
            raise InputError(
                f"covariates must give one value for each name, as in {{'depth': 4}}, not {stated!r}."
            )
        self.__dict__.update(catch_groups=_checked_groups(self.catch_groups))

    @property
    def unit(self) -> str:
        return f"fish in {counted(self.horizon, 'step')}"

    def assumptions(self, records: Any) -> list[str]:
        sentences = (
            [] if self.effort is None else [f"Each step is planned with an effort of {show(self.effort)}."]
        )
        if self.covariates is not None:
            stated = [f"{name} {show(value)}" for name, value in self.covariates.items()]
            rest = "otherwise average covariates" if stated else "average covariates"
            sentences.append(f"The plan is for {in_words([*stated, rest])}.")
        return sentences


def _checked_groups(groups: Any) -> int | list[int]:
    if not np.iterable(groups):
        return whole_number("catch_groups", groups, least=2, most=_MOST_GROUPS)
    cuts = sorted({whole_number("A count in catch_groups", cut) for cut in groups})
    whole_number("The number of catch_groups", len(cuts) + 1, least=2, most=_MOST_GROUPS)
    return cuts
