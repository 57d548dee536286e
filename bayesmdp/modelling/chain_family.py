"""What a family of catches from a hidden Markov chain adds, so that the checks can ask whether there is one."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from bayesmdp.modelling.family import Family
from bayesmdp.modelling.forecaster import Forecaster


@dataclass(frozen=True, kw_only=True, repr=False)
class ChainFamily(Family):
    """It gives the hooks of a `Forecaster`, as methods of its own or in its `forecaster_type`."""

    # What the hidden state is, to follow "no sign of".
    hidden_name: ClassVar[str]
    forecaster_type: ClassVar[type[Forecaster]] = Forecaster

    @abstractmethod
    def without_hidden_state(self) -> Self:
        """The same model, but with catches that do not depend on the hidden state."""
