"""What a family of catches from a hidden Markov chain adds, so that the checks can ask whether there is one."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from bayesmdp.modelling.family import Family
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.forecaster import Forecaster
from bayesmdp.records.records import Records


@dataclass(frozen=True, kw_only=True, repr=False)
class ChainFamily(Family):
    """It gives the hooks of a `Forecaster`, as methods of its own or in its `forecaster_type`."""

    # What the hidden state is, to follow "no sign of".
    hidden_name: ClassVar[str]
    forecaster_type: ClassVar[type[Forecaster]] = Forecaster

    @abstractmethod
    def without_hidden_state(self) -> Self:
        """The same model, but with catches that do not depend on the hidden state."""

    @property
    def has_hidden_state(self) -> bool:
        return self != self.without_hidden_state()

    def best_without_hidden_state(self, records: Records, seed: int) -> Fit:
        """A quick fit of the model that the hidden state has to beat."""
        return self.without_hidden_state().fit(records, seed=seed, chains=2, search=False)
