"""What a decision needs that the records cannot say: costs, the discount and the horizon."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from bayesmdp.core.errors import InputError, number, whole_number

MOST_STEPS = 100_000


@dataclass(frozen=True, kw_only=True)
class Decision:
    """A family adds its own settings as fields with defaults, in plain JSON values.

    Attributes:
        discount: The weight of the next step's reward.
        horizon: The number of steps over which policies are compared.
    """

    # The field for the cost that decides the advice, if there is one.
    cost: ClassVar[str | None] = None
    # Whether to plan for no end, since a plan that knows its last step would strip what is left.
    plans_without_end: ClassVar[bool] = False

    discount: float = 1.0
    horizon: int = 100

    def __post_init__(self) -> None:
        for name, check, limits in (
            ("discount", number, {"least": 0, "most": 1}),
            ("horizon", whole_number, {"most": MOST_STEPS}),
        ):
            # A subclass may leave either open, to be settled later.
            if getattr(self, name) is not None or getattr(type(self), name) is not None:
                check(name, getattr(self, name), **limits)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        names = [field.name for field in dataclasses.fields(cls)]
        if unknown := sorted(settings.keys() - names):
            raise InputError(f"This model has no setting {unknown[0]!r}. It has {', '.join(names)}.")
        return cls(**settings)

    @property
    def planning_horizon(self) -> int | None:
        return None if self.plans_without_end else self.horizon

    @property
    def paid_steps(self) -> float:
        """What turns a reward a step into a return."""
        return sum(self.discount**step for step in range(self.horizon))

    @property
    def unit(self) -> str:
        """What follows a return in a sentence."""
        return f"in {self.horizon} steps"

    @property
    def return_unit(self) -> str:
        """The same, to stand alone in a heading."""
        return self.unit.removeprefix("of ")

    def limits(self) -> dict[str, float]:
        """The most that the recommended policy may have of each measure, by the measure's name."""
        return {}

    def trade_off(self, own: Mapping[str, float], other: Mapping[str, float], name: str) -> list[str]:
        """Sentences on what the return leaves out, from the measures of the advice and of the policy `name`."""
        return []

    def assumptions(self, records: Any) -> list[str]:
        """Sentences that state what else the comparison assumes, such as the effort."""
        return []
